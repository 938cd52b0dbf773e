"""Following a timed path, which the station uploads in pieces beforehand."""

import numpy as np

from onboard.safety.guard import Want
from onboard.safety.stopping import lead_point
from onboard.vectors import LEVEL, Array, to_planes

ROW = np.dtype(("<f4", 4))  # s, north, east, down
MAX_ROWS = 5000
GAIN = 1.0  # 1/s
WINDOW = 0.25  # s either side over which the path's velocity is taken, which rounds its corners
COURSE = 3.0  # s ahead that it announces
ARRIVED = 0.3  # m


class Trajectory:
    def __init__(self, rows: Array, start: int) -> None:
        """`start` is the stamp of the path's time zero."""
        self.times, self.points, self.start = rows[:, 0].astype(float), to_planes(rows[:, 1:]), start
        self.finished = False

    def want(self, now: int, bodies: Array) -> Want:
        t, here = (now - self.start) / 1000, lead_point(bodies)
        # The lead point runs one lag ahead of the aircraft.
        before, at, after, later = np.transpose(
            [
                np.interp(t + lag + np.array([-WINDOW, 0, WINDOW, COURSE]), self.times, points)
                for lag, points in zip(bodies["lag"][0], self.points.T, strict=True)
            ]
        )
        self.finished = bool(t > self.times[-1] and np.abs(self.points[-1] - here).max() < ARRIVED)
        return Want((after - before) / (2 * WINDOW) + GAIN * (at - here), later[LEVEL : LEVEL + 1])
