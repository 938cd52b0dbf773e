"""A campaign's results as JSON lines: the sweep, then each flight as it lands. A cut loses at most the last line."""

import fcntl
from typing import BinaryIO

import msgspec

from onboard.errors import CoveyError
from sim.campaign.sweep import Key, Sweep
from sim.trial import Outcome

FORMAT = 1
FILE = "flights.jsonl"


class Versioned(msgspec.Struct):
    format: int


class Head(Versioned):
    sweep: Sweep


class Line(msgspec.Struct):
    setting: int
    seed: int
    outcome: Outcome


def read(data: bytes) -> tuple[Sweep, dict[Key, Outcome]]:
    head, *lines = data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    try:
        if msgspec.json.decode(head, type=Versioned).format != FORMAT:
            raise CoveyError(f"this Covey reads campaigns of format {FORMAT}; upgrade it")
        flights = [msgspec.json.decode(line, type=Line) for line in lines[:-1] if line.strip()]
        sweep = msgspec.json.decode(head, type=Head).sweep
    except (msgspec.DecodeError, UnicodeError) as error:
        raise CoveyError(f"not a campaign's results ({error}); name another folder") from None
    return sweep, {(flight.setting, flight.seed): flight.outcome for flight in flights}


def resume(file: BinaryIO, sweep: Sweep) -> dict[Key, Outcome]:
    """What has been flown already. `file` is open to read and append, and stays ours until it is closed."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CoveyError("another campaign is writing it; wait for that, or name another --out") from None
    file.seek(0)
    before, flown = read(data) if (data := file.read()) else (sweep, {})
    if other := [name for name in sweep.__struct_fields__ if getattr(before, name) != getattr(sweep, name)]:
        raise CoveyError(f"it holds a campaign that differs in its {other[0]}; name another --out")
    if not file.truncate(data.rfind(b"\n") + 1):
        _append(file, Head(FORMAT, sweep))
    return flown


def record(file: BinaryIO, key: Key, outcome: Outcome) -> None:
    _append(file, Line(*key, outcome))


def _append(file: BinaryIO, line: msgspec.Struct) -> None:
    file.write(msgspec.json.encode(line) + b"\n")
    file.flush()
