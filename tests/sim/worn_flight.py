"""The flight that test_worn_firmware.py runs in a network namespace: AUTOPILOT BINARY FOLDER.

Three drones dash to and fro, and their models are fitted. They dash on under watch, and then drone 2 is weakened.
"""

import asyncio
import io
import json
import subprocess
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

WEAKENED = {"ardupilot": {"ANGLE_MAX": 1000, "ATC_ANGLE_MAX": 10}, "px4": {"MPC_XY_VEL_P_ACC": 0.9}}
LEGS = [((40, 0, -10), 8), ((0, 0, -6), 10), ((15, 30, -12), 6), ((0, -10, -6), 10)]  # where to, and for how many s


def dash(operator):
    for point, seconds in LEGS:
        yield from operator.order(requests.GoTo(point=point))
        yield from operator.wait(seconds)


def flight(operator, rehearsal, folder, notes):
    service, mav = rehearsal.service, mavlink.MAVLink(io.BytesIO(), 255)
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form(shape="line", spacing=20))
    yield from dash(operator)
    command = [sys.executable, "-m", "groundstation.cli", "fit", "--json", service.recording.path]
    command += ["-o", folder / "sound"]
    with (folder / "sound.json").open("w") as output, subprocess.Popen(command, stdout=output) as fit:
        while fit.poll() is None:
            yield
    vehicles = json.loads((folder / "sound.json").read_text())["vehicles"]
    notes |= {key: [vehicle[key] for vehicle in vehicles.values()] for key in ("held_out", "level", "proposed")}
    service.watch, flagged = Watch(rehearsal.fleet, load_all(folder / "sound")), {}
    operator.begin("under watch")
    yield from dash(operator)
    notes |= {"watched": service.watch.watched, "flagged_when_sound": service.watch.unlike}
    operator.begin("weakening drone 2")
    for name, value in WEAKENED[rehearsal.fleet.airframe(0).autopilot].items():
        rehearsal.tell_autopilot(1, mav.param_set_encode(2, 1, name.encode(), value, 9).pack(mav))
    began = time.monotonic()
    for _ in dash(operator):
        flagged = dict.fromkeys(service.watch.unlike, round(time.monotonic() - began, 1)) | flagged
        yield
    notes["flagged_after_s"] = flagged
    yield from operator.land()


async def main(kind, binary, folder):
    notes = {}
    async with rehearse(stock(3, kind), Setup({kind: Path(binary).resolve()}, record=Path(folder))) as rehearsal:
        result = await fly(rehearsal, lambda operator: flight(operator, rehearsal, Path(folder), notes))
    print(json.dumps(result | notes))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
