"""The flights that test_worn_firmware.py runs in a network namespace: AUTOPILOT BINARY FOLDER [MODELS].

Three drones dash to and fro. Given models, the station watches them, and then drone 2 is weakened.
"""

import asyncio
import io
import json
import sys
import time
from pathlib import Path

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from groundstation import requests
from groundstation.learning.vehicle.drift import Watch
from groundstation.learning.vehicle.model import load_all
from sim.scored import fly
from sim.sitl import Setup, rehearse
from tests.support import stock

WEAKENED = {"ardupilot": {"ANGLE_MAX": 1000, "ATC_ANGLE_MAX": 10}, "px4": {"MPC_TILTMAX_AIR": 10}}  # degrees of lean
LEGS = [((35, 0, -10), 7), ((0, 0, -6), 9), ((15, 30, -12), 6), ((0, -10, -6), 9)]  # where to, and for how many s


def dash(operator):
    for point, seconds in LEGS:
        yield from operator.order(requests.GoTo(point=point))
        yield from operator.wait(seconds)


def flight(operator, rehearsal, models, notes):
    service, mav, flagged = rehearsal.service, mavlink.MAVLink(io.BytesIO(), 255), {}
    service.watch = Watch(rehearsal.fleet, models)
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form(shape="line", spacing=20))
    for _ in dash(operator):
        flagged |= dict.fromkeys(service.watch.unlike)
        yield
    notes |= {"watched": service.watch.watched, "flagged_when_sound": list(flagged)}
    if models:
        operator.begin("weakening drone 2")
        for name, value in WEAKENED[rehearsal.fleet.airframe(0).autopilot].items():
            rehearsal.tell_autopilot(1, mav.param_set_encode(2, 1, name.encode(), value, 9).pack(mav))
    began, flagged = time.monotonic(), {}
    for _ in dash(operator):
        flagged = dict.fromkeys(service.watch.unlike, round(time.monotonic() - began, 1)) | flagged
        yield
    notes["flagged_after_s"] = flagged
    yield from operator.land()


async def main(kind, binary, folder, models=None):
    notes, models = {}, load_all(Path(models)) if models else {}
    async with rehearse(stock(3, kind), Setup({kind: Path(binary).resolve()}, record=Path(folder))) as rehearsal:
        result = await fly(rehearsal, lambda operator: flight(operator, rehearsal, models, notes))
    print(json.dumps(result | notes))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
