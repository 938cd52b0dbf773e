"""How close a formation can be, and still fly at full speed without the gate stepping in."""

import numpy as np

from onboard.fleet import TICK, Fleet
from onboard.safety.barrier import SHARE
from onboard.safety.clearance import ahead
from onboard.safety.regions import WIRE_ROUNDING, Regions
from onboard.safety.stopping import Horizon
from onboard.vectors import Array


def smallest_spacing(fleet: Fleet, share_of_speed: float = 1.0) -> Array:
    """Metres, horizontal and vertical, for the worst pair of airframes flying one behind the other."""
    regions = Regions(fleet)
    kinds = regions.kinds[list({drone.airframe: i for i, drone in enumerate(fleet.drones)}.values())]
    horizon, speed = Horizon(kinds), share_of_speed * kinds["speed"].min(0)
    follower, leader = np.repeat(kinds, len(kinds), 0), np.tile(kinds, (len(kinds), 1))
    age, skew = fleet.safety.link_delay, 2 * fleet.safety.clock_error
    for bodies in follower, leader:
        bodies["velocity"] = bodies["command"] = speed
    leader["position"], leader["age"], leader["free"] = -speed * age, age, age + skew
    leader["blur"] = skew * leader["speed"] + WIRE_ROUNDING
    leader["margin"] += regions.separation
    behind, front = horizon.tube(follower), horizon.tube(leader)
    needed = behind.margin + front.margin - ahead(behind, front, np.ones(1, complex))
    spacing: Array = needed.max((0, 2)) + speed * TICK / SHARE
    return spacing


def tightest_pair(fleet: Fleet, points: Array, share_of_speed: float = 1.0) -> tuple[int, int, float, float] | None:
    """Two of the (n, 3) points that are too close, their horizontal distance, and the least allowed."""
    level, vertical = smallest_spacing(fleet, share_of_speed)
    offset = points[:, None] - points
    distance = np.hypot(offset[..., 0], offset[..., 1]) + np.diag(np.full(len(points), np.inf))
    if fleet.safety.stacking is not None:
        distance[np.abs(offset[..., 2]) >= vertical] = np.inf
    a, b = divmod(int(distance.argmin()), len(points))
    return (a, b, float(distance[a, b]), float(level)) if distance[a, b] < level - 1e-6 else None
