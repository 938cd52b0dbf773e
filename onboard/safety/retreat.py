"""Getting out of a margin. There the gate passes only motion away from the whole of the other's region.

`inside` marks the (pairs, planes, intervals) in which a drone's stopping trajectory is within a margin.
"""

import numpy as np

from onboard.safety.clearance import facing
from onboard.safety.gate import Scene
from onboard.safety.stopping import Tube
from onboard.vectors import LEVEL, TINY, Array, capped, dot

CREEP = 0.05  # share of the speed limit at which it leaves the very edge of a margin
NARROWER = 1e-3  # radians of the way out left unused at each side, so that rounding never puts a command outside it


def backing_off(scene: Scene, gap: Array, towards: Array, inside: Array, wanted: Array) -> Array:
    """`wanted`, changed to lead horizontally out of each margin in about the time that it takes to stop."""
    pair = np.flatnonzero(inside[:, LEVEL].any(1))
    worst, drone = (pair, LEVEL, gap[pair, LEVEL].argmin(1)), scene.owner[pair]
    body = scene.own[drone, LEVEL]
    speed = CREEP * body["speed"] - gap[worst] * body["accel"] / body["speed"]
    excess = np.maximum(dot(wanted[drone, LEVEL], towards[worst]) + speed, 0.0)
    changed = wanted.copy()
    np.subtract.at(changed[:, LEVEL], drone, towards[worst] * excess)
    changed[drone, LEVEL] = capped(changed[drone, LEVEL], body["speed"])
    return changed


def ways_out(scene: Scene, stopping: Tube, towards: Array, inside: Array) -> tuple[Array, Array, Array, Array]:
    """Rows with row·δ ≤ 0 for every change δ that retreats, the drone and plane of each, and (n, 2) where none does.

    Seen from our tube, the other fills an angle. Its two sides are the rows, unless it is half a turn or more.
    """
    pair, plane, interval = np.nonzero(inside)
    knots, axis, other = (pair, plane, np.array([interval, interval + 1])), towards[inside], scene.others
    offset, mine, theirs = other.start[knots] - stopping.start[knots], stopping.span[knots], other.span[knots]
    corners = np.array([offset, offset + theirs, offset - mine, offset + theirs - mine]) * axis.conj()
    width = np.arcsin(np.minimum((stopping.radius[knots] + other.radius[knots] + TINY) / (np.abs(corners) + TINY), 1.0))
    left, right = (np.angle(corners) - width).min((0, 1)), (np.angle(corners) + width).max((0, 1))
    normal = facing(stopping, other)[inside]  # an edge alongside bars only motion towards its line
    left, right = (np.where(normal != 0, np.angle(normal * axis.conj()), side) for side in (left, right))
    opening, drone = np.pi - (right - left), scene.owner[pair]
    trapped, shut = np.zeros(scene.own.shape, bool), opening <= 0
    trapped[drone[shut], plane[shut]] = True
    spare = np.minimum(NARROWER, opening / 4)
    sides = axis * np.exp(1j * np.array([left - spare, right + spare]))
    return sides[:, ~shut].ravel(), np.tile(drone[~shut], 2), np.tile(plane[~shut], 2), trapped
