"""Timed paths: rows of t, north, east, down, joined by straight lines, and at rest before and after."""

import bisect

import numpy as np

from onboard.behaviours.trajectory import MAX_ROWS
from onboard.errors import CoveyError
from onboard.vectors import Array, to_planes

TOLERANCE = 0.05  # m


def at(path: Array, times: Array) -> Array:
    """(times, 3) positions."""
    return np.stack([np.interp(times, path[:, 0], column) for column in path.T[1:]], -1)


def speeds(path: Array) -> Array:
    """(legs, 2) horizontal and vertical speeds."""
    legs = np.diff(path, axis=0)
    rates: Array = np.abs(to_planes(legs[:, 1:])) / legs[:, :1]
    return rates


def thinned(path: Array) -> Array:
    """Only the rows needed to stay within TOLERANCE at equal times. Each line runs on until one more row would not."""
    kept, end = [0], len(path) - 1

    def strays(last: int) -> bool:
        rows = path[kept[-1] : last + 1] - path[kept[-1]]
        error = rows - rows[:, :1] / rows[-1, 0] * rows[-1]
        return bool((error * error).sum(1).max() > TOLERANCE**2)

    while (first := kept[-1]) < end:
        step = 2
        while first + step <= end and not strays(first + step):
            step *= 2
        beyond = bisect.bisect_left(range(end + 1), True, first + step // 2 + 1, min(first + step, end + 1), key=strays)
        kept.append(beyond - 1)
        if len(kept) > MAX_ROWS:
            raise CoveyError(f"the path needs more than {MAX_ROWS:,} rows to stay within 5 cm; shorten or smooth it")
    return path[kept]
