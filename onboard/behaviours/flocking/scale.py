"""From the model's radii and steps to a fleet's metres and seconds."""

import math
from typing import NamedTuple

import numpy as np

from onboard.behaviours.flocking.model import SPEED, SPEEDS
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.safety.spacing import smallest_spacing

# The median distance to the nearest neighbour in the model, in radii, against the size of the flock.
SIZES, NEAREST = (3, 5, 10, 20), (4.1, 5.9, 6.8, 7.6)
CRUISE = 0.6  # share of the slowest drone's top speed, unless one is chosen; the rest is for catching up
SPURT = float(SPEEDS.max() / SPEED)
MOVING, TURNING = 0.25, 0.4  # shares of the weakest acceleration, for the network's moves and for turns together
QUICKEST_TURN = math.radians(30)  # a second


class Scale(NamedTuple):
    radius: float  # m, the model's unit of length
    step: float  # s
    turn_rate: float  # rad/s
    extent: float  # m from the middle, within which the model's flock stays
    margin: float  # m from the fence at which the flock starts to turn


def scale(fleet: Fleet, drones: int, spacing: float, speed: float) -> Scale:
    radius, accel = spacing / float(np.interp(drones, SIZES, NEAREST)), _least(fleet, "max_accel")
    rate = min(TURNING * accel / speed, QUICKEST_TURN)
    # A head-on turn begins halfway in. It needs its own radius, and room to stop so that the gate leaves it alone.
    margin = 2 * (speed / rate + (SPURT * speed) ** 2 / (2 * accel) + spacing / 2)
    return Scale(radius, SPEED * radius / speed, rate, 1.1 * spacing * math.sqrt(drones), margin)


def chosen(fleet: Fleet, spacing: float | None = None, speed: float | None = None) -> tuple[float, float]:
    """The spacing and speed to fly: these, or the fleet file's, or what suits the airframes."""
    spacing, speed, top = spacing or fleet.flocking.spacing, speed or fleet.flocking.speed, _least(fleet, "max_speed")
    least = float(smallest_spacing(fleet, min(SPURT * (speed / top if speed else CRUISE), 1.0))[0])
    if spacing and spacing < least:
        raise CoveyError(f"flocking.spacing: too close for this speed; use at least {math.ceil(10 * least) / 10} m")
    spacing = spacing or max(fleet.formation.spacing, least)
    # From the slowest move to the fastest within a step: ptp(SPEEDS) / SPEED · v ≤ MOVING · a · SPEED · radius / v.
    agile = SPEED * math.sqrt(MOVING * _least(fleet, "max_accel") * spacing / max(NEAREST) / np.ptp(SPEEDS))
    if speed and speed > (most := min(top / SPURT, agile)):
        raise CoveyError(
            f"flocking.speed: the airframes could not make its moves; use at most {math.floor(10 * most) / 10} m/s"
        )
    return spacing, speed or min(CRUISE * top, agile)


def _least(fleet: Fleet, limit: str) -> float:
    return min(float(getattr(airframe, limit)) for airframe in fleet.flown.values())
