"""The flight that test_learning_firmware.py runs in a network namespace: AUTOPILOT BINARY FOLDER.

Four drones in a ring under PI are excited and steered. Then the model that the station has fitted meanwhile takes the
one accessible drone to a point.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import numpy as np

from sim.bench.steered import lesson
from sim.scored import fly
from sim.sitl import Setup, rehearse
from tests.support import stock

STEERED, ASSISTED, AWAY = 60.0, 30.0, 8.0  # s, s, and m north to the goal


def flight(operator, rehearsal, notes):
    foresight = rehearsal.service.foresight
    yield from lesson(operator, np.random.default_rng(0), STEERED)
    yield from operator.wait(10)
    yield from operator.until(lambda status: not foresight.lacking)
    operator.begin("going to a point through the model")
    began, (north, east, *_) = time.monotonic(), foresight.forecast()["mean"][0]
    for tick, _ in enumerate(operator.wait(ASSISTED)):
        if tick % 2 == 0:
            operator.command(foresight.guide(north + AWAY, east)[0])
        yield
    track = rehearsal.truth.track(began)[:, -1, :2] @ [1, 1j]
    gap = track - track[0] - AWAY
    notes["overshoot_m"] = round(float(gap.real.max()), 2)
    notes["off_goal_m"] = round(float(abs(gap[-1])), 2)
    notes["arrived_s"] = round((time.monotonic() - began) * np.flatnonzero(abs(gap) > 0.5)[-1] / len(gap), 1)
    yield from operator.land()


async def main(kind, binary, folder):
    fleet, notes = stock(4, kind, consensus={"law": "pi", "graph": "ring", "accessible": (4,)}), {}
    async with rehearse(fleet, Setup({kind: Path(binary).resolve()}, record=Path(folder))) as rehearsal:
        result = await fly(rehearsal, lambda operator: flight(operator, rehearsal, notes))
    print(json.dumps(result | notes))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
