"""Calibrate, follow a boat, then fly a show, by kernel tracking. Run it beside the fleet file of three drones, after
`covey sitl` or `covey station`."""

import math
import time
from pathlib import Path

from groundstation.swarm import Swarm

swarm = Swarm("fleet.toml")
swarm.take_off()
swarm.form("circle")
swarm.calibrate()

swarm.follow(tracking="kernel")
began = time.monotonic()
while (t := time.monotonic() - began) < 30:  # a real script would read the boat's GPS here
    swarm.target(north=10 * math.sin(t / 5), east=10 - 10 * math.cos(t / 5))
    time.sleep(0.1)
swarm.hold()

swarm.fly(Path(__file__).parent / "missions" / "carousel", tracking="kernel")  # it ends by landing
print({drone: row["phase"] for drone, row in swarm.drones.items()})
