"""Writing a flight's telemetry and orders to one SQLite file. docs/station.md describes the tables."""

import collections
import contextlib
import logging
import sqlite3
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from groundstation.samples import Sample, Sampler
from groundstation.station import Station
from groundstation.tickets import Ticket
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.mesh.node import MAX_AGE
from onboard.preflight import SOFTWARE
from onboard.supervisor import Phase

log = logging.getLogger(__name__)

FORMAT, SUFFIX = 2, ".sqlite"
STAMPED = f"????-??-??_*{SUFFIX}"  # the names that the station gives, which sort by time
APPLICATION = int.from_bytes(b"Covy", "big")
COMMIT_EVERY = 400  # ms
BACKLOG = 100  # commits waiting for a slow disk, beyond which rows are dropped
REATTACH = 600.0  # s within which a new station goes on with a recording that ends in the air
SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE flight (software TEXT NOT NULL, fleet TEXT NOT NULL);
CREATE TABLE samples (
    drone INTEGER, stamp INTEGER, source INTEGER, phase INTEGER, cause INTEGER, alerts INTEGER, battery INTEGER,
    fix INTEGER, formation INTEGER, north REAL, east REAL, down REAL, v_north REAL, v_east REAL, v_down REAL,
    stop_north REAL, stop_east REAL, margin REAL, slot_north REAL, slot_east REAL, slot_down REAL, deaf BLOB,
    set_north REAL, set_east REAL, set_down REAL, suspects BLOB,
    PRIMARY KEY (drone, stamp)
) WITHOUT ROWID;
CREATE TABLE orders (stamp INTEGER PRIMARY KEY, name TEXT, operator TEXT, body TEXT);
CREATE TABLE answers (stamp INTEGER, drone INTEGER, answer TEXT, PRIMARY KEY (stamp, drone));
CREATE TABLE lives (drone INTEGER, life TEXT, PRIMARY KEY (drone, life));
CREATE TABLE boxes (name TEXT PRIMARY KEY, drone INTEGER, software TEXT, ticks INTEGER);
"""
UPGRADE = f"""
BEGIN;
ALTER TABLE samples ADD set_north REAL; ALTER TABLE samples ADD set_east REAL; ALTER TABLE samples ADD set_down REAL;
ALTER TABLE samples ADD suspects BLOB DEFAULT x'';
PRAGMA user_version = {FORMAT};
COMMIT;
"""  # from format 1, which had no setpoints and no suspects
SAMPLE_VALUES = f"INTO samples VALUES ({', '.join('?' * len(Sample._fields))})"
Rows = dict[str, list[tuple[Any, ...]]]  # by table


class Recording:
    """A thread does the writing, and a disk that is slow or full never takes away the operator's commands."""

    def __init__(self, folder: Path, fleet: Fleet) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        flight = SOFTWARE, msgspec.json.encode(fleet).decode()
        earlier = _unfinished(folder, flight, fleet.ids)
        self.path = earlier or folder / f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}{SUFFIX}"
        self.resumed, self.failure = bool(earlier), ""
        try:
            self._db = sqlite3.connect(self.path, check_same_thread=False)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if not earlier:
                self._db.executescript(SCHEMA)
                self._db.execute("INSERT INTO flight VALUES (?, ?)", flight)
                self._db.commit()
        except sqlite3.Error as error:
            raise CoveyError(f"{self.path}: {error}; choose another folder with --record") from None
        self._sampler, self._writer, self._committed = Sampler(fleet), ThreadPoolExecutor(1), 0
        self._rows: Rows = collections.defaultdict(list)
        self._waiting: list[Future[None]] = []
        self._lives: dict[int, int] = {}
        self._answered: dict[int, int] = {}  # how many answers of each order are written

    def order(self, ticket: Ticket, operator: str = "") -> None:
        self._rows["orders"].append(
            (ticket.order.id, ticket.name, operator, msgspec.json.encode(ticket.order).decode())
        )

    def step(self, station: Station) -> None:
        for frame in station.node.opened:  # not only the newest of each drone, so that a slow tick loses nothing
            if self._sampler.fits(frame) and abs(frame.stamp - station.now) < MAX_AGE:
                self._rows["samples"].append(self._sampler.of_frame(frame))
                if self._lives.get(frame.node) != frame.life:
                    self._lives[frame.node] = frame.life
                    life = (frame.life % 2**24).to_bytes(3, "little").hex()  # as in the name of its black box
                    self._rows["lives"].append((station.ids[frame.node], life))
        for ticket in station.tickets.issued:
            if len(ticket.answers) != self._answered.get(ticket.order.id, 0):
                self._rows["answers"] += [(ticket.order.id, i, why.name.lower()) for i, why in ticket.answers.items()]
        self._answered = {ticket.order.id: len(ticket.answers) for ticket in station.tickets.issued}
        if abs(station.now - self._committed) >= COMMIT_EVERY:
            self._committed = station.now
            self._hand_over()

    def flush(self) -> None:
        """Wait until everything so far is in the file."""
        self._writer.submit(self._write, self._take()).result()

    def close(self) -> None:
        self.flush()
        self._writer.shutdown()
        empty = False
        with contextlib.suppress(sqlite3.Error):
            empty = not self._db.execute("SELECT EXISTS (SELECT * FROM samples)").fetchone()[0]
            # One file, which can be read from a disk that cannot be written.
            self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
        self._db.close()
        if empty:  # or it would hide the last real flight from `covey report`
            self.path.unlink(missing_ok=True)

    def _take(self) -> Rows:
        rows, self._rows = self._rows, collections.defaultdict(list)
        return rows

    def _hand_over(self) -> None:
        rows, self._waiting = self._take(), [write for write in self._waiting if not write.done()]
        if len(self._waiting) < BACKLOG:
            self._waiting.append(self._writer.submit(self._write, rows))
        else:
            self._fail("the disk is too slow")

    def _write(self, rows: Rows) -> None:
        try:
            with self._db:
                for table, values in rows.items():
                    marks = ", ".join("?" * len(values[0]))
                    self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", values)
        except sqlite3.Error as error:
            self._fail(str(error))

    def _fail(self, why: str) -> None:
        if not self.failure:
            log.error("%s: %s; part of the flight is not recorded", self.path, why)
        self.failure = why


def _unfinished(folder: Path, flight: tuple[str, str], ids: list[int]) -> Path | None:
    """The newest recording, if it is recent, of this fleet, and last saw a drone in the air."""
    last = "SELECT phase FROM samples WHERE drone = ? ORDER BY stamp DESC LIMIT 1"
    for path in sorted(folder.glob(STAMPED))[-1:]:
        written = max(file.stat().st_mtime for file in (path, Path(f"{path}-wal")) if file.exists())
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(path)) as db:
            aloft = any(phase > Phase.CLEARING for drone in ids for (phase,) in db.execute(last, (drone,)))
            same = db.execute("SELECT * FROM flight, pragma_user_version").fetchone() == (*flight, FORMAT)
            if aloft and time.time() - written < REATTACH and same:
                return path
    return None
