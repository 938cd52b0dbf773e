"""Reading a recording, even while the station is still writing it."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from groundstation.recording import APPLICATION, FORMAT, STAMPED, SUFFIX, UPGRADE
from groundstation.samples import RADIO, Sample
from groundstation.scene import Row, Scene
from groundstation.tickets import KEPT
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.orders import Order

# SQLite keeps no checksums, so damage can also show as a cell of the wrong type or range.
_DAMAGE = sqlite3.Error, msgspec.DecodeError, UnicodeError, TypeError, IndexError, OverflowError


class Given(NamedTuple):
    name: str
    operator: str
    order: Order
    answers: dict[str, str]

    def view(self) -> Row:
        return {"id": self.order.id, "command": self.name, "answers": self.answers}


class Flight:
    def __init__(self, path: Path, db: sqlite3.Connection, write: bool = False) -> None:
        self.path, self.db = path, db
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
            raise CoveyError(f"{path}: not a Covey recording; name a {SUFFIX} file that `covey station` wrote")
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) not in (1, FORMAT):
            raise CoveyError(f"{path}: recording format {found} is newer than this Covey; upgrade Covey")
        if write and found < FORMAT:
            db.executescript(UPGRADE)
        software, fleet = db.execute("SELECT software, fleet FROM flight").fetchone() or ("", "")
        self.software, self.fleet = str(software), msgspec.json.decode(fleet, type=Fleet)

    def span(self, radio: bool = False) -> tuple[int, int]:
        """The first and last stamps. A drone that is still starting may have no GPS time yet, and does not count."""
        heard = f"AND source = {RADIO}" * radio
        ends = [
            stamp
            for drone in self.fleet.ids
            for way in ("ASC", "DESC")
            for (stamp,) in self.db.execute(
                f"SELECT stamp FROM samples WHERE drone = ? AND phase > 0 {heard} ORDER BY stamp {way} LIMIT 1",
                (drone,),
            )
        ]
        if not ends:
            raise CoveyError(f"{self.path}: no drone with a position was heard, so it is empty; name another recording")
        return min(ends), max(ends)

    def samples(self, drone: int | None = None) -> Iterator[Sample]:
        """In order of time, of one drone or of all."""
        one = "AND drone = ?" * (drone is not None)
        query = f"SELECT * FROM samples WHERE stamp BETWEEN ? AND ? {one} ORDER BY stamp, drone"
        return itertools.starmap(Sample, self.db.execute(query, (*self.span(), *[drone] * bool(one))))

    def newest(self, stamp: int) -> dict[int, Sample]:
        query = "SELECT * FROM samples WHERE drone = ? AND stamp <= ? ORDER BY stamp DESC LIMIT 1"
        return {i: Sample(*row) for i in self.fleet.ids for row in self.db.execute(query, (i, stamp))}

    def orders(self, skip: Sequence[str] = ("steer", "load")) -> list[Given]:
        """Oldest first, without those named in `skip`, and without reports of a target."""
        answers: dict[int, dict[int, str]] = {}
        for stamp, drone, answer in self.db.execute("SELECT stamp, drone, answer FROM answers"):
            answers.setdefault(stamp, {})[drone] = answer
        given, marks = [], ", ?" * len(skip)
        query = f"SELECT name, operator, body FROM orders WHERE name NOT IN ('target'{marks}) ORDER BY stamp"
        for name, operator, body in self.db.execute(query, skip):
            order = msgspec.json.decode(body, type=Order)
            heard = answers.get(order.id, {})
            given.append(Given(name, operator, order, {str(i): heard.get(i, "no_answer") for i in order.to}))
        return given

    def states(self, stamps: list[int]) -> Iterator[Row]:
        """What the page shows at each of the rising `stamps`."""
        scene, waiting = Scene(self.fleet), self.orders(skip=["steer"])[::-1]
        shown: list[Row] = []
        for stamp in stamps:
            while waiting and waiting[-1].order.id <= stamp:
                scene.note((given := waiting.pop()).order)
                shown += [given.view()] * (given.name != "load")
            yield scene.view(stamp, self.newest(stamp)) | {"orders": shown[-KEPT:]}

    def lives(self) -> set[str]:
        """Each life of an agent that was heard, as it ends the name of its black box."""
        return {life for (life,) in self.db.execute("SELECT life FROM lives")}

    def boxes(self) -> list[tuple[Any, ...]]:
        return self.db.execute("SELECT drone, name, software, ticks FROM boxes ORDER BY drone, name").fetchall()


@contextlib.contextmanager
def opened(path: Path, write: bool = False) -> Iterator[Flight]:
    """Damage that shows only later, inside the block, is reported in the same way."""
    if not path.is_file():
        raise CoveyError(f"{path}: no such file; name a {SUFFIX} file that `covey station` wrote")
    try:
        address = f"{path.resolve().as_uri()}?mode={'rw' if write else 'ro'}"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=30 if write else 1)) as db:
            yield Flight(path, db, write)
    except _DAMAGE as error:
        raise CoveyError(f"{path}: {error}; name an intact {SUFFIX} file that `covey station` wrote") from None


def latest(path: Path) -> Path:
    """A folder stands for its newest recording, by the time in its name. One that was renamed counts as older."""
    if not path.is_dir():
        return path
    if not (found := list(path.glob("*" + SUFFIX))):
        raise CoveyError(f"{path}: it holds no recording; name a {SUFFIX} file that `covey station` wrote")
    return max(found, key=lambda file: (file.match(STAMPED), file))
