"""Flights of the real agents and station to learn from, with simulated autopilots and a lossy radio."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from groundstation import requests
from groundstation.desk import Desk
from groundstation.recording import Recording
from groundstation.template import fleet_text
from onboard import fleetfile
from onboard.behaviours import excitation
from onboard.fleet import Consensus, Fleet
from sim.flights import Operator, Steps
from sim.radio import Conditions
from sim.world import World

RADIO = Conditions(delay=(0.02, 0.1), loss=0.2, burst=3.0)
STICK = 2.0  # m/s at full deflection, as on the page


def fleet_of(count: int, consensus: Consensus) -> Fleet:
    return replace(fleetfile.parse(fleet_text(["ardupilot"] * count)), consensus=consensus)


def wander(operator: Operator, rng: np.random.Generator, seconds: float) -> Steps:
    """Push the stick some way for 1 to 4 s at a time, and now and then let go."""
    while seconds > 0:
        push = STICK * np.sqrt(rng.uniform()) * np.exp(2j * np.pi * rng.uniform()) * (rng.uniform() > 0.2)
        yield from operator.steer((float(push.real), float(push.imag), 0.0), held := min(rng.uniform(1, 4), seconds))
        seconds -= held
    yield from operator.steer((0.0, 0.0, 0.0), 0.1)


def lesson(operator: Operator, rng: np.random.Generator, seconds: float) -> Steps:
    """Form up, fly the excitation manoeuvre, and be steered about for `seconds`."""
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form())
    yield from operator.order(requests.Excite())
    yield from operator.wait(excitation.duration(len(operator.station.ids)) + 1)
    yield from wander(operator, rng, seconds)


def record(world: World, seed: int, seconds: float, folder: Path) -> Path:
    world.radio.conditions = RADIO
    desk = Desk(world.station, Recording(folder, world.fleet))
    for _ in lesson(Operator(world.station, desk.command, lambda stage: None), np.random.default_rng(seed), seconds):
        world.step()
        desk.stepped()
    desk.recording.close()
    return desk.recording.path
