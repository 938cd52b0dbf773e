"""Fly as a flock, and steer it. Start `covey sitl` or `covey station` first, then run this beside the fleet file."""

import time

from groundstation.swarm import Swarm

swarm = Swarm("fleet.toml")
swarm.take_off()
swarm.flock(heading=0)
time.sleep(15)
swarm.steer(north=0, east=1, seconds=15)  # only the direction counts; the flock keeps its own speed
print({drone: row["velocity"] for drone, row in swarm.drones.items()})
swarm.return_home()
print({drone: row["phase"] for drone, row in swarm.drones.items()})
