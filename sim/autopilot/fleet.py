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
from onboard.site import to_globe
from onboard.vectors import to_planes
from sim.airframes import STEP, ArduCopter, Px4Copter
from sim.autopilot.ardupilot import ArduPilot
from sim.autopilot.base import Autopilot
from sim.autopilot.px4 import Px4


def autopilots(fleet: Fleet, rng: np.random.Generator, epoch: float) -> list[Autopilot]:
    """Each stands at its drone's home, which is also its own local origin."""
    made: list[Autopilot] = []
    for index, drone in enumerate(fleet.drones):
        home, airframe = to_planes([(*drone.home, 0.0)]), fleet.airframe(index)
        if airframe.autopilot == "px4":
            made.append(Px4(fleet, index, Px4Copter(home), rng, epoch))
        else:
            made.append(ArduPilot(fleet, index, ArduCopter(home, [airframe]), rng, epoch))
    return made


def serve(fleet: Fleet, truth_port: int, *ids: int) -> None:
    """Speak to the agents `ids` on their `udp:` links, and send true positions to `truth_port`, as firmware does."""
    every, due = autopilots(fleet, np.random.default_rng(), time.time()), time.monotonic()
    pilots = [every[fleet.ids.index(drone)] for drone in ids]
    links = [Link(fleet.drones[fleet.ids.index(drone)].link.replace("udp:", "udpout:")) for drone in ids]
    encoders = [mavlink.MAVLink(io.BytesIO(), drone, mavlink.MAV_COMP_ID_AUTOPILOT1) for drone in ids]
    truth = Link(f"udpout:127.0.0.1:{truth_port}")
    while True:
        faults = truth.read()  # each autopilot takes what is addressed to it
        for link, pilot, encoder in zip(links, pilots, encoders, strict=True):
            link.write(pilot.step(faults + link.read()))
            if round(pilot.now / STEP) % 2:
                latitude, longitude, altitude = to_globe(fleet.site, pilot.truth)
                place = round(latitude * 1e7), round(longitude * 1e7), round(altitude * 1000)
                message = encoder.hil_state_quaternion_encode(0, [1, 0, 0, 0], 0, 0, 0, *place, *[0] * 8)
                truth.write(message.pack(encoder))
        due += STEP
        time.sleep(max(due - time.monotonic(), 0.0))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        serve(fleetfile.load(Path(sys.argv[1])), *map(int, sys.argv[2:]))
