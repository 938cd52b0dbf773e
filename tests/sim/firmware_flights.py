"""Flights that test_firmware.py runs in a network namespace: FLIGHT AUTOPILOT BINARY DRONES [FOLDER]."""

import asyncio
import io
import json
import sys
import time
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from groundstation import requests, views
from groundstation.station import measured
from onboard.autopilot.parameters import as_float
from onboard.fleet import TICK
from onboard.safety.stopping import Horizon, body_of
from onboard.supervisor import Alert, Phase
from onboard.vectors import to_planes
from sim.faults import Fault
from sim.scored import fly
from sim.sitl import Setup, rehearse
from tests.support import stock

FACTORY = {
    "ardupilot": {"GUID_TIMEOUT": 3.0, "FENCE_ENABLE": 0.0},
    "px4": {"COM_OF_LOSS_T": 1.0, "COM_OBL_RC_ACT": as_float(0)},
}


def inject(rehearsal, text, seconds):
    fault, now = Fault.parse(text, rehearsal.fleet), time.monotonic() - rehearsal.injector.zero
    rehearsal.injector.faults.append(Fault(fault.kind, fault.values, now, now + seconds))


def speed(status):
    return float(np.linalg.norm(measured(status)[1]))


def bad_radio(operator, rehearsal, notes):
    """Across a circle of 30 m radius with 30% loss, and 3 s of silence as they near the middle."""
    station = operator.station
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form(spacing=60 * np.sin(np.pi / len(station.ids))))
    yield from operator.wait(2)
    centre = np.mean(list(station.slots.values()), 0)
    operator.begin("swapping sides")
    ticket = yield from operator.order(requests.Swap())
    while min(np.linalg.norm(measured(status)[0] - centre) for status in station.statuses().values()) > 18:
        yield
    notes["speed_at_silence"] = round(max(map(speed, station.statuses().values())), 1)
    inject(rehearsal, "silence", 3)
    yield from operator.wait(4)
    yield from operator.until(lambda status: status.formation == ticket.order.id)
    yield from operator.settle()
    yield from operator.land()


def field_day(operator, rehearsal, notes):
    """The parameter audit, an agent killed at full speed and restarted, and a pilot's takeover."""
    station, kind, mav = operator.station, rehearsal.fleet.airframe(0).autopilot, mavlink.MAVLink(io.BytesIO(), 255)
    yield from operator.until(lambda status: status.phase == Phase.READY and not status.alerts & Alert.NO_GO)
    for name, value in FACTORY[kind].items():
        kind_of_value = mavlink.MAV_PARAM_TYPE_INT32 if name == "COM_OBL_RC_ACT" else mavlink.MAV_PARAM_TYPE_REAL32
        rehearsal.tell_autopilot(0, mav.param_set_encode(1, 1, name.encode(), value, kind_of_value).pack(mav))
    yield from operator.wait(13)
    notes["audit"] = views.preflight(station)["drones"][0]["parameters"]
    refused = operator.command(requests.TakeOff(to=(1,)))
    yield from operator.wait(1)
    notes["take_off_on_no_go"] = refused.view(station.now)["answers"]["1"]
    yield from operator.order(requests.Repair())
    yield from operator.take_off()

    yield from operator.move("forming up", requests.Form(shape="line"))
    yield from operator.order(requests.GoTo(point=(80, 0, -6)))
    yield from operator.wait(6)
    rehearsal.run_agent(0, False)
    yield from operator.wait(3 * TICK)
    body = body_of(rehearsal.fleet.airframe(0))[None]
    body["position"], body["velocity"], body["command"] = to_planes(station.node.states["motion"][0])
    claim, notes["speed_at_kill"] = Horizon(body).tube(body), round(float(abs(body["command"][0, 0])), 1)
    inject(rehearsal, "takeover=2", 1)
    since = time.monotonic()
    yield from operator.wait(9)
    start, north = body["position"][0, 0].real, rehearsal.truth.track(since)[:, 0, 0]
    ends = [claim.start[0, 0, -1].real - start, (claim.start + claim.span)[0, 0, -1].real - start]
    notes["claimed_stop_m"] = np.round([ends[0] - claim.margin[0, 0, 0], ends[1] + claim.margin[0, 0, 0]], 1).tolist()
    notes["flown_after_kill_m"] = np.round([north[-1] - start, north.max() - start], 1).tolist()
    notes["after_takeover"] = station.statuses()[2].phase.name.lower()
    rehearsal.run_agent(0, True)
    yield from operator.order(requests.Hold())
    yield from operator.order(requests.Resume(to=(2,)))
    yield from operator.until(lambda status: status.phase == Phase.HOLDING)
    yield from operator.order(requests.Yaw(degrees=90))
    yield from operator.wait(3)
    yield from operator.land()


async def main(flight, kind, binary, drones, *record):
    fleet, notes = stock(int(drones), kind), {}
    faults = [Fault.parse("loss=0.3", fleet)] if flight == "bad_radio" else []
    async with rehearse(
        fleet, Setup({kind: Path(binary).resolve()}, faults, record=Path(*record) if record else None)
    ) as rehearsal:
        result = await fly(rehearsal, lambda operator: globals()[flight](operator, rehearsal, notes))
    print(json.dumps(result | notes))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
