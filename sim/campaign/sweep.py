"""What a campaign flies: every combination of scenario, faults and changed fields, on each seed."""

import functools
import hashlib
import itertools
import math
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

import groundstation
import onboard
import sim
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from sim.referee import Finding
from sim.trial import Outcome, Trial, fly
from sim.world import World

MAX_SETTINGS = 1000
Key = tuple[int, int]  # of a flight: the number of its setting, from 1, and its seed


class Sweep(msgspec.Struct, frozen=True):
    """It holds the fleet and its behaviour whole, so workers and replays need no other file."""

    scenarios: list[str]
    faults: list[list[str]]
    vary: dict[str, list[Any]]
    fleet: Fleet | None
    behaviour: bytes
    drones: int | None
    autopilot: str
    software: str

    @property
    def settings(self) -> list[Trial]:
        axes: list[list[Any]] = [self.scenarios, self.faults, *self.vary.values()]
        if math.prod(map(len, axes)) > MAX_SETTINGS:
            raise CoveyError(f"that makes more than {MAX_SETTINGS} settings; vary less, or split the campaign")
        return [
            Trial(scenario, 0, self.fleet, self.drones, self.autopilot, faults, dict(zip(self.vary, rest, strict=True)))
            for scenario, faults, *rest in itertools.product(*axes)
        ]

    def fly(self, key: Key, say: Callable[[str], None] = lambda stage: None) -> tuple[World, Outcome]:
        trial = msgspec.structs.replace(self.settings[key[0] - 1], seed=key[1])
        with tempfile.TemporaryDirectory() as folder:
            if self.fleet and self.fleet.script:
                (Path(folder) / Path(self.fleet.script.rpartition(":")[0]).name).write_bytes(self.behaviour)
            return fly(trial, Path(folder), say)


def label(setting: Trial) -> str:
    changes = (f"{name}={value}" for name, value in setting.changes.items())
    return " ".join((setting.scenario, *setting.faults, *changes))


@functools.cache
def software() -> str:
    """A digest of the code and weights that decide a flight."""
    digest = hashlib.blake2s(digest_size=6)
    for package in onboard, groundstation, sim:
        for path in sorted(Path(package.__path__[0]).rglob("*")):
            if path.suffix in (".py", ".npz"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def work(encoded: bytes, key: Key) -> bytes:
    """A worker's whole job. Both ways, it is JSON that crosses."""
    sweep = msgspec.json.decode(encoded, type=Sweep)
    if sweep.software != software():
        raise CoveyError("a worker runs another version of Covey; install this one on each, and run the command again")
    try:
        _, outcome = sweep.fly(key)
    except CoveyError as error:
        outcome = Outcome({}, 0.0, [Finding("unfinished", 0.0, str(error))], "")
    except Exception as error:  # finding these is the point, so one must not end the campaign
        place = traceback.extract_tb(error.__traceback__)[-1]
        outcome = Outcome({}, 0.0, [Finding("error", 0.0, f"{error!r} in {Path(place.filename).name}")], "")
    return msgspec.json.encode(outcome)
