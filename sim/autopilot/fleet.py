"""A simulated autopilot for each drone of a fleet. Run as a module, it serves them over UDP in real time."""

import contextlib
import io
import sys
import time
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard import fleetfile
from onboard.autopilot.link import Link
from onboard.fleet import Fleet
from onboard.vectors import to_planes
from sim.airframes import STEP, ArduCopter, Px4Copter
from sim.autopilot.ardupilot import ArduPilot
from sim.autopilot.base import Autopilot, together
from sim.autopilot.chart import charted
from sim.autopilot.px4 import Px4


def autopilots(fleet: Fleet, rng: np.random.Generator, epoch: float, *indices: int) -> list[Autopilot]:
    """Of those drones, or all, to be stepped `together`. Each stands at home, which is also its own local origin."""
    chosen = indices or range(len(fleet.drones))
    made: dict[int, Autopilot] = {}
    for name, kind in ("ardupilot", ArduPilot), ("px4", Px4):
        if batch := [index for index in chosen if fleet.airframe(index).autopilot == name]:
            homes = to_planes([(*fleet.drones[index].home, 0.0) for index in batch])
            craft = Px4Copter(homes) if kind is Px4 else ArduCopter(homes, [*map(fleet.airframe, batch)])
            craft.wind = np.zeros_like(homes)
            made |= {index: kind(fleet, index, craft, row, rng, epoch) for row, index in enumerate(batch)}
    return [made[index] for index in chosen]


def serve(fleet: Fleet, truth_port: int, *ids: int) -> None:
    """Speak to the agents `ids` on their `udp:` links, and send true positions to `truth_port`, as firmware does."""
    pilots, due = autopilots(fleet, np.random.default_rng(), time.time(), *map(fleet.ids.index, ids)), time.monotonic()
    links = [Link(fleet.drones[fleet.ids.index(drone)].link.replace("udp:", "udpout:")) for drone in ids]
    encoders = [mavlink.MAVLink(io.BytesIO(), drone, mavlink.MAV_COMP_ID_AUTOPILOT1) for drone in ids]
    truth = Link(f"udpout:127.0.0.1:{truth_port}")
    while True:
        faults = truth.read()  # each autopilot takes what is addressed to it
        sent = together(pilots, [faults + link.read() for link in links])
        for link, data, pilot, encoder in zip(links, sent, pilots, encoders, strict=True):
            link.write(data)
            if round(pilot.now / STEP) % 2:
                place = charted(fleet.site, pilot.truth)
                message = encoder.hil_state_quaternion_encode(0, [1, 0, 0, 0], 0, 0, 0, *place, *[0] * 8)
                truth.write(message.pack(encoder))
        due += STEP
        time.sleep(max(due - time.monotonic(), 0.0))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        serve(fleetfile.load(Path(sys.argv[1])), *map(int, sys.argv[2:]))
