"""Following a point that the station streams, such as a boat: a path that each report draws afresh."""

import math

import numpy as np

from onboard.behaviours.learned import Learner
from onboard.behaviours.trajectory import Trajectory
from onboard.orders import Target
from onboard.safety.guard import Want, stopping_point
from onboard.vectors import LEVEL, VERTICAL, Array, capped

STALE = 2000  # ms after the last report at which the drone brakes; a GPS receiver may report only once a second
MEMORY = 0.3  # s over which a velocity that is not reported is estimated
AHEAD = 20.0  # s of path, which is more than any look-ahead


class Following(Trajectory):
    def __init__(self, offset: complex, body: Array, learner: Learner | None) -> None:
        """The drone keeps its height, and stays at `offset` from the target."""
        super().__init__(np.array([(0, 0, 0, stopping_point(body)[VERTICAL].real)]).repeat(2, 0), 0, learner)
        self.times[1], self._offset, self._speed = AHEAD, offset, float(body["speed"][LEVEL])
        self._heard, self._point, self._velocity = -math.inf, 0j, 0j

    def hear(self, stamp: int, target: Target) -> None:
        point, velocity = complex(*target.point), complex(*target.velocity) if target.velocity else None
        seconds = (stamp - self._heard) / 1000
        if seconds <= 0:
            return
        if velocity is None and seconds < STALE / 1000:  # a critically damped α-β filter, for any spacing of reports
            fade, surprise = math.exp(-seconds / MEMORY), point - self._point - self._velocity * seconds
            point, velocity = point - fade**2 * surprise, self._velocity + (1 - fade) ** 2 * surprise / seconds
        self._heard, self._point, self._velocity = stamp, point, complex(capped(np.array(velocity or 0j), self._speed))
        self.points[:, LEVEL] = point + self._offset + self._velocity * self.times

    def want(self, now: int, bodies: Array) -> Want | None:
        return self._track(now, (now - self._heard) / 1000, bodies) if now - self._heard <= STALE else None
