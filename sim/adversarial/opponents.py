"""Simulated bad actors, to test avoidance against. They see every drone exactly, and fly slower than the drones do."""

from typing import Any

import numpy as np

from onboard.safety.network import Neighbours, Own, Weights, evaluate
from onboard.vectors import Array
from sim.adversarial.worlds import BAD_SPEED

KIND, FORMAT = "bad actor", 1  # which no agent will load
EVERYWHERE = 30.0  # lengths of sight
KEEN, LEAD = 10.0, 2.0  # the scripted pursuer's m/s for each metre to go, and the most s by which it leads


def trained(xp: Any, weights: Weights, own: Own, others: Neighbours) -> Array:
    """The velocity that a trained bad actor wants. It has no goal, and bad actors show as a burden of one."""
    return evaluate(xp, weights, own._replace(wanted=own.wanted * 0.0), others, EVERYWHERE)[0] * 2.0


def scripted(own: Own, others: Neighbours) -> Array:
    """Full speed towards where the nearest drone will be, by the time that it would take to fly the distance."""
    distance = np.where(others.burden < 1, np.abs(others.offset), np.inf)
    nearest, lead = distance.argmin(0)[None], np.minimum(distance * (BAD_SPEED / own.speed), LEAD)
    aim: Array = KEEN * np.take_along_axis(others.offset + lead * others.velocity, nearest, 0)[0]
    return aim


def blind(own: Own, others: Neighbours) -> Array:
    """Straight to its goal, through anyone in the way."""
    return own.wanted
