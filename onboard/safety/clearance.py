"""The clearance between two tubes: the barrier's certificate, and what the gate checks.

Each interval between knots gets one direction, and both of its ends are measured along it. Any direction gives a lower
bound on the distance throughout the interval, so a poor choice costs room, never safety.
"""

import numpy as np

from onboard.safety.stopping import Tube
from onboard.vectors import Array, along, unit


def ahead(own: Tube, other: Tube, direction: Array) -> Array:
    """In each interval, the least distance along `direction` from any point of `own` to any point of `other`."""
    sides = np.array([other.start - own.start, own.span, other.span])
    turn = direction.conj()
    offset, mine, theirs = np.array([(sides[..., :-1] * turn).real, (sides[..., 1:] * turn).real]).swapaxes(0, 1)
    ends = offset - np.maximum(mine, 0.0) + np.minimum(theirs, 0.0)
    radius = own.radius + other.radius
    least: Array = np.minimum(ends[0] - radius[..., :-1], ends[1] - radius[..., 1:])
    return least


def facing(own: Tube, other: Tube) -> Array:
    """In each interval, the normal towards `other` if that is a fixed edge with all of `own` alongside it, else 0."""
    if not (fixed := (other.radius[..., 1:] == 0) & (other.span[..., 1:] != 0)).any():
        return np.zeros(fixed.shape, complex)
    ends = np.array([own.start, own.start + own.span]) - other.start
    # In coordinates where the edge runs from 0 to 1.
    ends = np.concatenate([ends[..., 1:], ends[..., :-1]]) / np.where(fixed, other.span[..., 1:], 1)
    side = np.sign(ends[0].imag)
    alongside = ((ends.real >= 0) & (ends.real <= 1) & (ends.imag * side > 0)).all(0)
    return np.where(fixed & alongside, -1j * side * unit(other.span[..., 1:]), 0)


def clearance(own: Tube, other: Tube) -> tuple[Array, Array]:
    """For (pairs, planes, intervals): metres to spare beyond both margins, and the direction towards the other."""
    sides = np.array([other.start - own.start, own.span, other.span])
    offset, mine, theirs = (sides[..., 1:] + sides[..., :-1]) * 0.5
    # Project from one segment to the other and back, which lands at or close to their nearest points.
    point = along(offset + along(mine * 0.5 - offset, theirs), mine) - offset
    direction = unit(along(point, theirs) - point)
    return ahead(own, other, direction) - (own.margin + other.margin), direction
