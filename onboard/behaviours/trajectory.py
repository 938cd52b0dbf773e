"""Following a timed path, which the station uploads in pieces beforehand."""

import numpy as np

from onboard.behaviours.goto import ARRIVED
from onboard.behaviours.learned import Learner
from onboard.safety.guard import Want
from onboard.safety.stopping import lead_point
from onboard.vectors import LEVEL, Array, capped, to_planes

ROW = np.dtype(("<f4", 4))  # s, north, east, down
MAX_ROWS = 5000
GAIN = 1.0  # 1/s
COURSE = 3.0  # s ahead that it announces


class Trajectory:
    WINDOW = 0.25  # s either side over which the path's velocity is taken, which rounds its corners

    def __init__(self, rows: Array, start: int, learner: Learner | None = None) -> None:
        """`start` is the stamp of the path's time zero. With a `learner`, that steers wherever it can."""
        self.times, self.points, self.start = rows[:, 0].astype(float), to_planes(rows[:, 1:]), start
        self.learner, self.finished = learner, False

    def want(self, now: int, bodies: Array) -> Want | None:
        t = (now - self.start) / 1000
        self.finished = bool(t > self.times[-1] and np.abs(self.points[-1] - lead_point(bodies)).max() < ARRIVED)
        return self._track(now, t, bodies)

    def _track(self, now: int, t: float, bodies: Array) -> Want:
        # The lead point runs one lag ahead of the aircraft.
        before, at, after, later = np.transpose(
            [
                np.interp(t + lag + np.array([-self.WINDOW, 0, self.WINDOW, COURSE]), self.times, points)
                for lag, points in zip(bodies["lag"][0], self.points.T, strict=True)
            ]
        )
        gap = at - lead_point(bodies)
        closing = capped(GAIN * gap, np.sqrt(bodies["accel"] * np.abs(gap)))  # half its braking ends that in time
        velocity = (after - before) / (2 * self.WINDOW) + closing
        if self.learner:
            path = np.interp(t + self.learner.times, self.times, self.points[:, LEVEL])
            velocity[0, LEVEL] = self.learner.steer(now, path, velocity[0, LEVEL])
        return Want(velocity, later[LEVEL : LEVEL + 1])
