"""What a battery must allow for: the flying that comes before and after a mission's paths, and what it has left."""

import functools

import numpy as np

from groundstation.missions.bounds import blocked
from groundstation.missions.limits import slowest
from onboard.behaviours.routes import Roadmap
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.orders import Ending
from onboard.safety.fence import Airspace
from onboard.vectors import LEVEL, VERTICAL, Array, to_planes

LAND_SPEED, LAND_HEIGHT = 0.5, 10.0  # m/s for the last m; ArduCopter's defaults, and slower than PX4's
DETOUR = 1.5  # times a lone drone's travel time, for giving way to the others


def overheads(
    fleet: Fleet, paths: dict[int, Array], positions: dict[int, Array], ending: Ending
) -> tuple[float, float]:
    """Seconds until the last drone is at its start, and from the end until the last is down. A hold must land too."""
    airspace, (speed, accel) = Airspace(fleet.fence), slowest(fleet)
    roadmap = functools.cache(lambda margin: Roadmap(airspace, margin))

    def travel(start: Array, goal: Array, margin: float) -> float:
        distance, ends = np.abs(goal - start), np.array([start[LEVEL], goal[LEVEL]])
        if airspace.allows(ends, margin).all() and blocked(airspace, ends, margin) is not None:
            turn, beyond = roadmap(margin).next_turn(ends[0], ends[1], roadmap(margin).distances(ends[1]))
            distance[LEVEL] = abs(turn - ends[0]) + beyond
        peak = np.minimum(speed, np.sqrt(distance * accel))
        return DETOUR * float((peak / accel + np.maximum(distance / speed, peak / accel)).max())

    before = after = 0.0
    for i, drone in enumerate(fleet.drones):
        margin = fleet.airframe(i).position_error + fleet.airframe(i).tracking_error
        here, first, last = to_planes([positions[drone.id], *paths[drone.id][[0, -1], 1:]])
        height = max(-last[VERTICAL].real, 0.0)
        seconds = height / speed[VERTICAL] + min(height, LAND_HEIGHT) * max(1 / LAND_SPEED - 1 / speed[VERTICAL], 0.0)
        if ending == "return":  # only the drone knows where it took off, so take the further of two guesses
            homes = here[LEVEL], complex(*drone.home)
            seconds += max(travel(last, np.array([home, last[VERTICAL]]), margin) for home in homes)
        before, after = max(before, travel(here, first, margin)), max(after, float(seconds))
        if np.isinf(before + after):
            goal = "to its start" if np.isinf(before) else "home"
            raise CoveyError(f"drone {drone.id}: the fence leaves no way {goal}; move the mission, or open the fence")
    return before, after


def endurance_left(fleet: Fleet, drone: int, battery: int) -> float:
    """Seconds until its battery sends it home. A charge that is unknown counts as the least it may take off with."""
    charge = battery if battery >= 0 else fleet.failsafe.battery_take_off
    return fleet.airframe(fleet.ids.index(drone)).endurance * max(charge - fleet.failsafe.battery_return, 0) / 100
