"""The fleet file that `covey init` writes, and that the demo flies."""

import math
from collections.abc import Sequence

from onboard.fleet import FORMAT, Airframe, Drone, Fleet, Site
from onboard.safety.spacing import smallest_spacing

SITE = Site(47.3977, 8.5456, 488.0)
FIRST_PORT = 14700

HEAD = """\
# A Covey fleet. Units are metres and seconds, and points are [north, east] from the site.
# docs/fleet-file.md lists every field. Run `covey check` after a change.
format = {format}
station = "127.0.0.1:{port}"  # for flight, the laptop's address on the drones' network
# broadcast = "192.168.4.255:14699"  # for flight with more than four drones: that network's broadcast address
# behaviour = "orbit.py:Orbit"

[site]
latitude = {site.latitude}
longitude = {site.longitude}
altitude = {site.altitude}  # above mean sea level; heights count from here

[safety]
separation = 2.0  # horizontal, between centres
link_delay = 0.15

[fence]
floor = 2.0
ceiling = 60.0
keep_in = [{{ centre = [0, 0], radius = {radius} }}]
# keep_out = [{{ polygon = [[40, -10], [40, 10], [55, 10], [55, -10]] }}]

[formation]
shape = "circle"  # line, grid, circle, v or custom
spacing = {spacing}
height = 6.0

[consensus]
law = "pi"  # p or pi
graph = "complete"  # line, ring, star, complete, custom or distance
accessible = {accessible}  # the drones that the operator steers; the others follow by consensus
"""
AIRFRAME = """
[airframes.{name}]
autopilot = "{name}"
max_speed = 5.0
max_accel = 2.5  # on ArduPilot, these two must be the autopilot's own limits
max_jerk = 5.0
setpoint_timeout = 0.5  # GUID_TIMEOUT on ArduPilot, COM_OF_LOSS_T on PX4
position_error = 1.0  # at least what the GPS receiver reports; RTK allows 0.2, and plain GPS may need 2.5
tracking_error = 0.7
"""
DRONE = """
[[drones]]
id = {id}  # the autopilot's MAVLink system id
airframe = "{airframe}"
address = "127.0.0.1:{port}"  # for flight, the companion's own address
link = "serial:/dev/serial0:921600"
home = [{north:g}, {east:g}]  # where simulation puts it
"""


def fleet_text(autopilots: Sequence[str], site: Site = SITE) -> str:
    """A fleet with one drone for each autopilot named, parked on a grid."""
    count, kinds = len(autopilots), sorted(set(autopilots))
    airframes = {
        name: Airframe(autopilot="px4" if name == "px4" else "ardupilot", position_error=1.0) for name in kinds
    }
    one_of_each = tuple(Drone(i, "", airframe=name) for i, name in enumerate(kinds, 1))
    sample = Fleet(FORMAT, site, one_of_each, airframes=airframes)
    spacing, columns = math.ceil(smallest_spacing(sample)[0] + 0.5), math.ceil(math.sqrt(count))
    text = HEAD.format(
        format=FORMAT,
        port=FIRST_PORT,
        site=site,
        radius=100 + count * spacing // 2,
        spacing=spacing,
        accessible=list(range(1, (count + 1) // 2 + 1)),
    )
    text += "".join(AIRFRAME.format(name=name) for name in kinds)
    for i, name in enumerate(autopilots):
        north, east = spacing * (i // columns - (count - 1) // columns / 2), spacing * (i % columns - (columns - 1) / 2)
        text += DRONE.format(id=i + 1, airframe=name, port=FIRST_PORT + 1 + i, north=north, east=east)
    return text


def autopilots(choice: str, count: int) -> list[str]:
    return [("ardupilot", "px4")[i % 2] if choice == "mixed" else choice for i in range(count)]
