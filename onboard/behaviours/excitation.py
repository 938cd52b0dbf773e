"""A short manoeuvre that shows who listens to whom: each drone of a formation circles its slot at a rate of its own.

Steering alone cannot reveal a graph, for drones that are placed alike in it move alike. Here every drone turns a whole
number of times, left or right, and no two the same, so each one's circle can be picked out of its neighbours' motion.
"""

import numpy as np

from onboard.vectors import Array

RADIUS, SPEED = 1.0, 0.8  # m and m/s, at most
SLOWEST = 0.5  # rad/s; consensus would cancel a slower circle
EASING = 3.0  # s in which the circle grows from the slot, and shrinks back to it
COUNTDOWN = 0.5  # s for the order to reach everyone
SHORTEST, LONGEST, EACH = 20.0, 120.0, 3.0  # s; more drones need more distinct rates
MAX_DRONES = 40  # beyond this the rates would be too fast to fly


def duration(count: int) -> float:
    return min(max(EACH * count, SHORTEST), LONGEST)


def circling(count: int, since: Array | float) -> Array:
    """The horizontal velocity that each of `count` drones adds, `since` seconds after the order, on a last axis."""
    seconds, rank = duration(count), np.arange(count)
    turns = np.ceil(SLOWEST * seconds / (2 * np.pi)) + rank // 2
    rate = 2 * np.pi / seconds * turns * (-1) ** rank
    time = np.clip(np.asarray(since)[..., None] - COUNTDOWN, 0, seconds)
    eased = np.minimum(np.minimum(time, seconds - time) / EASING, 1) * np.pi / 2
    # The derivative of radius · sin²(eased) · e^(i·rate·t), which starts and ends at the slot.
    growth = np.sin(2 * eased) * np.pi / (2 * EASING) * np.sign(seconds / 2 - time)
    radius = np.minimum(RADIUS, SPEED / np.abs(rate))
    velocity: Array = radius * (growth + 1j * rate * np.sin(eased) ** 2) * np.exp(1j * (rate * time + 2.4 * rank))
    return velocity
