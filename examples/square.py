"""Fly a V round a square. Start `covey sitl` or `covey station` first, then run this beside the fleet file."""

from groundstation.swarm import Swarm

swarm = Swarm("fleet.toml")
swarm.take_off()
swarm.form("v")
for north, east in (10, 0), (10, 10), (0, 10):
    swarm.go_to(north, east, height=6)
swarm.turn(90)
swarm.return_home()
print({drone: row["phase"] for drone, row in swarm.drones.items()})
