"""The model's moves and its eye. Agents are discs of radius 1, a step lasts 1, and headings are unit vectors."""

import math

import numpy as np

from onboard.vectors import Array

SENSORS = 40
SPEED, TURN = 10.0, np.radians(15)
SPEEDS = np.array([SPEED, SPEED, SPEED - 2, SPEED, SPEED + 2])  # of the five moves; each turns first, then advances
TURNS = np.exp(1j * TURN * np.array([-1, 1, 0, 0, 0]))
STRAIGHT = 3  # the move that changes nothing
MIRRORED = np.array([1, 0, 2, 3, 4])  # each move's mirror image
PER_RADIAN = SENSORS / (2 * np.pi)
_EDGES = np.linspace(0, math.tau, SENSORS + 1)
_LAP = 10.0  # rad; no arc ends beyond 3π


def view(offsets: Array) -> Array:
    """The covered share of each sensor, as (..., SENSORS), from (..., others) offsets with the heading along +1.

    A disc at distance d covers its bearing ± atan(1/d). The union of arcs depends only on where arcs start and end,
    not on which end is whose, so the two are sorted apart. Their running maximum then alternates between the start
    and the end of each piece, and the cover up to a sensor's edge is an interpolation between those knots.
    """
    rows = offsets.reshape(-1, offsets.shape[-1])
    half = np.arctan2(1.0, np.abs(rows))
    knots = np.zeros((len(rows), rows.shape[1] + 1, 2))
    starts, ends = knots[:, 1:, 0], knots[:, 1:, 1]
    np.subtract(np.arctan2(rows.imag, rows.real), half, out=starts)
    starts += math.tau * (starts < 0)
    np.add(starts, 2 * half, out=ends)
    knots[:, 1:].sort(1)
    knots[:, 0, 1] = ends[:, -1] - math.tau  # the piece that runs past the heading, over the first sensors again
    laps = np.arange(0.0, _LAP * len(rows), _LAP)[:, None]  # all the views lie along one line, for one call
    line = np.maximum.accumulate((knots.reshape(len(rows), -1) + laps).ravel())
    cover = np.zeros(len(line))
    cover[1::2] = line[1::2] - line[::2]
    below = np.interp(_EDGES + laps, line, cover.cumsum())
    covered: Array = (below[:, 1:] - below[:, :-1]) * PER_RADIAN
    return covered.reshape(*offsets.shape[:-1], SENSORS)
