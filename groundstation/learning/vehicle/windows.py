"""Short stretches of one drone's flight, evenly resampled: a past to start from, and a future to predict."""

from typing import NamedTuple

import numpy as np

from groundstation.learning.tracks import Track
from onboard.fleet import TICK
from onboard.vectors import Array, to_planes

NOW, AHEAD = 24, 20  # ticks of past and of future
HORIZON = AHEAD * TICK
OFFSETS = np.arange(-NOW, AHEAD + 1) * TICK
GAP = 0.6  # s without a sample that spoils a window
SMOOTHING = 0.25  # s; the width of the weights that find a velocity where the log has none


class Windows(NamedTuple):
    """In one plane, as in onboard/vectors.py. All but `time` are (windows, OFFSETS)."""

    time: Array
    position: Array  # m from where it is now
    velocity: Array
    setpoint: Array  # during the tick that follows; a position is relative, like `position`

    def take(self, rows: Array) -> Windows:
        return Windows(*(part[rows] for part in self))

    @property
    def flown(self) -> Array:
        return self.position[:, -1]

    @property
    def coasted(self) -> Array:
        """Where constant velocity leads."""
        return self.velocity[:, NOW] * HORIZON


def _differentiator() -> Array:
    """Slopes of local parabolas through the positions. Those of the past use no future sample."""
    rows = []
    for k, offset in enumerate(OFFSETS):
        apart = OFFSETS - offset
        weights = np.exp(-((apart / SMOOTHING) ** 2) / 4) * ((k > NOW) | (OFFSETS <= 0))
        rows.append(np.linalg.pinv(np.vander(apart, 3) * weights[:, None])[1] * weights)
    return np.array(rows).T


_SLOPES = _differentiator()


def cut(track: Track, rows: Array) -> list[Windows]:
    """For each plane, the windows around those of the samples `rows` that have unbroken flight and setpoints."""
    time, broken = track.time, ~track.flying
    faults = np.append(0, np.cumsum(broken[1:] | broken[:-1] | (np.diff(time) > GAP)))
    first = time.searchsorted(time[rows] + OFFSETS[0] + 1e-6) - 1
    last = time.searchsorted(time[rows] + OFFSETS[-1] - 1e-6)
    inside = (first >= 0) & (last < len(time))
    rows = rows[inside][faults[first[inside]] == faults[last[inside]]]
    grid, setpoint = time[rows, None] + OFFSETS, np.zeros((len(rows), len(OFFSETS), 2), complex)
    if track.setpoints:
        setpoint = to_planes(track.setpoints.at(grid + TICK / 2))
        known = np.isfinite(setpoint).all((1, 2))
        rows, grid, setpoint = rows[known], grid[known], setpoint[known]
    planes, speeds = [], None if track.velocity is None else to_planes(track.velocity)
    for plane, places in enumerate(to_planes(track.position).T):
        here = places[rows, None]
        position = np.interp(grid, time, places) - here
        velocity = position @ _SLOPES if speeds is None else np.interp(grid, time, speeds[:, plane])
        planes.append(Windows(time[rows], position, velocity, setpoint[..., plane] - here * (track.kind == "position")))
    return planes


def every(track: Track, seconds: float) -> Array:
    """Samples about that far apart."""
    return np.unique((track.time + 1e-6) // seconds, return_index=True)[1]
