"""A flock in real processes, scored by the simulators' truth: AUTOPILOT BINARY DRONES [PICTURE]."""

import asyncio
import json
import sys
import time
from pathlib import Path

import numpy as np

from groundstation import requests
from onboard.fleet import TICK, Zone
from sim.plot import draw
from sim.scored import fly
from sim.sitl import Setup, rehearse
from sim.world import nearest
from tests.support import stock

FENCE = 75.0  # m of radius


def velocities(rehearsal, since):
    """Level, over each second."""
    places = rehearsal.truth.track(since)[:: round(2 / TICK), :, :2] @ [1, 1j]
    return np.diff(places, axis=0)


def flight(operator, rehearsal, notes):
    """North from a hover to the fence, then steered across the field, where the fence does not bend its course."""
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form())
    yield from operator.settle()
    operator.begin("flocking")
    yield from operator.order(requests.Flock())
    notes["began"] = began = time.monotonic()
    yield from operator.wait(30)
    east = -float(np.sign(rehearsal.truth.track(began)[-1, :, 1].mean()))
    yield from operator.steer((0.0, east, 0.0), 10.0)
    velocity, places = velocities(rehearsal, began)[4:], rehearsal.truth.track(began)[..., :2]
    notes["order"] = round(float(np.abs((velocity / np.abs(velocity)).mean(1)).mean()), 3)
    notes["speed"] = round(float(np.abs(velocity.mean(1)).mean()), 2)
    notes["slowest"] = round(float(np.abs(velocity.mean(1)).min()), 2)
    notes["fence_room_m"] = round(FENCE - float(np.linalg.norm(places, axis=-1).max()), 1)
    notes["off_course_degrees"] = round(float(np.angle(velocity[-1].mean() / (1j * east), deg=True)))
    yield from operator.land()


async def main(kind, binary, drones, picture=None):
    fleet, notes = stock(int(drones), kind, fence={"keep_in": (Zone(radius=FENCE),)}, flocking={"range": 1000}), {}
    async with rehearse(fleet, Setup({kind: Path(binary).resolve()})) as rehearsal:
        result = await fly(rehearsal, lambda operator: flight(operator, rehearsal, notes))
        track = rehearsal.truth.track(notes.pop("began"))
    print(json.dumps(result | notes))
    if picture:
        draw(Path(picture), track[::2], nearest(track[::2]), fleet.safety.separation, fleet.fence, fleet.ids)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
