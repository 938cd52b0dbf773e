"""One refereed flight in one process, from its seed. `covey sim` flies one, and `covey campaign` many."""

import hashlib
import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from groundstation.template import autopilots, fleet_text
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from sim import chance
from sim.chance.fleets import draw_faults, draw_fleet, laid_out
from sim.chance.hostile import Hostile
from sim.faults import Fault
from sim.flights import FLIGHTS, Operator
from sim.referee import Finding, Referee
from sim.summary import summary
from sim.world import World

RANDOM = "random"
SCENARIOS = (*FLIGHTS, RANDOM)
STOCK_DRONES = 8


class Trial(msgspec.Struct, frozen=True):
    scenario: str
    seed: int
    fleet: Fleet | None = None  # by default a stock one, or for the random scenario a drawn one
    drones: int | None = None
    autopilot: str = "ardupilot"
    faults: Sequence[str] = ()
    changes: Mapping[str, Any] = {}  # to fields of the fleet file, by dotted name

    def staged(self) -> tuple[Fleet, list[Fault]]:
        rng = np.random.default_rng([self.seed, 1])
        if self.fleet is None and self.scenario == RANDOM:
            fleet = laid_out(changed(draw_fleet(rng, self.drones), self.changes), rng)
        else:
            fleet = self.fleet or fleetfile.parse(fleet_text(autopilots(self.autopilot, self.drones or STOCK_DRONES)))
        fleet = changed(fleet, self.changes)
        fleetfile.validate(fleet)
        drawn = draw_faults(rng, fleet) if self.scenario == RANDOM else []
        return fleet, [Fault.parse(text, fleet) for text in (*self.faults, *drawn)]


class Outcome(msgspec.Struct, frozen=True):
    figures: dict[str, Any]
    drone_seconds: float  # in the air
    findings: list[Finding]
    track: str  # a digest of every true position, so that two runs can be compared


def changed(fleet: Fleet, changes: Mapping[str, Any]) -> Fleet:
    """`*` in a name stands for every airframe."""
    table = msgspec.to_builtins(fleet)
    for name, value in changes.items():
        *path, field = name.split(".")
        sections = [table]
        for part in path:
            sections = [inner for outer in sections for key, inner in outer.items() if part in (key, "*")]
            if not (sections and all(isinstance(section, dict) for section in sections)):
                raise CoveyError(f"{name}: the fleet file has no such table; write it like safety.lease")
        for section in sections:
            section[field] = value
    return fleetfile.convert(table)


def fly(trial: Trial, folder: Path, say: Callable[[str], None]) -> tuple[World, Outcome]:
    """`folder` holds the fleet's behaviour, if it has one."""
    fleet, faults = trial.staged()
    random.seed(trial.seed)  # for a user's behaviour
    np.random.seed(trial.seed % 2**32)
    world = World(fleet, trial.seed, faults, folder if trial.fleet else Path(chance.__file__).parent)
    operator = Operator(world.station, world.station.command, lambda stage: say(f"{world.now:6.1f} s  {stage}"))
    referee, rng = Referee(world), np.random.default_rng([trial.seed, 2])
    try:
        for _ in Hostile(operator, rng).fly() if trial.scenario == RANDOM else FLIGHTS[trial.scenario](operator):
            world.step()
            referee.watch()
    except CoveyError as error:
        if not world.track:
            raise
        referee.note("unfinished", str(error))
    track = np.array(world.track)
    figures = summary(operator, track, None) | {"flight_s": round(world.now, 1)}
    figures.pop("failure", None)  # the findings say more
    digest = hashlib.blake2s(track.tobytes(), digest_size=8).hexdigest()
    return world, Outcome(figures, round(referee.drone_seconds, 2), referee.findings(), digest)
