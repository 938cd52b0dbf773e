"""The calibration flight: dashes to and fro about where the drone is, with a shake, through the gate like any path."""

import cmath
import random

import numpy as np

from onboard.behaviours import transitions
from onboard.behaviours.learned import Learner
from onboard.behaviours.trajectory import Trajectory
from onboard.behaviours.transitions import STEP, Reading
from onboard.fleet import TICK, Fleet
from onboard.safety.fence import Airspace
from onboard.safety.guard import Want, stopping_point
from onboard.safety.stopping import HEADROOM
from onboard.vectors import LEVEL, Array, to_ned

SECONDS = 26.0
PACE = 0.9  # share of the speed and acceleration of the fleet's slowest airframe, which leaves room to correct
SHAKE, KEEP = 0.7, 0.4  # share of that acceleration that is random, and its chance of lasting another step
HOVER, HOMING = 3.0, 7.0  # s of shaking on the spot at the start, and of coming back to it at the end
TURN = cmath.exp(2.7j)  # from one dash's goal to the next


def pattern(fleet: Fleet, radius: float) -> Array:
    """Horizontal offsets within `radius`, one for each tick, from rest to rest. Every drone gets the same ones."""
    airframes, rng = fleet.flown.values(), random.Random(0)
    speed = PACE * min(airframe.max_speed for airframe in airframes)
    accel = PACE * HEADROOM * min(airframe.max_accel for airframe in airframes)
    here, velocity, shake, goal, velocities = 0j, 0j, 0j, 0.95 * radius + 0j, [0j]
    while (t := STEP * (len(velocities) - 1)) < SECONDS or velocity:
        goal *= TURN if abs(goal - here) < 0.2 * radius else 1
        gap = goal * (HOVER < t < SECONDS - HOMING) - here
        pull = _capped((_capped(gap, min(abs(accel * gap) ** 0.5, speed)) - velocity) / (2 * STEP), accel)
        if rng.random() > KEEP:
            shake = cmath.rect(SHAKE * accel * rng.random() ** 0.5, cmath.tau * rng.random())
        change = STEP * (pull + shake) if t < SECONDS else -velocity
        velocities.append(velocity := _capped(velocity + _capped(change, STEP * accel), speed))
        here += STEP * (velocities[-2] + velocity) / 2
    ticks = np.arange(0, STEP * len(velocities), TICK)
    offsets = TICK * np.interp(ticks, STEP * np.arange(len(velocities)), velocities).cumsum()
    return np.asarray(offsets * min(1.0, radius / np.abs(offsets).max()))


def _capped(vector: complex, limit: float) -> complex:
    """For one vector this is ten times quicker than NumPy, and the pattern is drawn within a tick."""
    return vector if abs(vector) <= limit else vector * (limit / abs(vector))


class Calibration(Trajectory):
    WINDOW = TICK / 2  # the corners are what it is for

    def __init__(self, fleet: Fleet, radius: float, start: int, pupil: Learner) -> None:
        points = to_ned(stopping_point(pupil.tracker.body) + pattern(fleet, radius)[:, None] * (1, 0))
        super().__init__(np.column_stack([TICK * np.arange(len(points)), points]), start)
        self._pupil = pupil
        self._readings: list[Reading] = []

    def fits(self, airspace: Airspace) -> bool:
        return bool(airspace.allows(self.points[::4, LEVEL], self._pupil.tracker.bound[LEVEL]).all())

    def want(self, now: int, bodies: Array) -> Want | None:
        want = super().want(now, bodies)
        if 0 <= (now - self.start) / 1000 + bodies["lag"][0, LEVEL] <= self.times[-1]:
            self._readings.append(transitions.reading(self._pupil.tracker, now / 1000))
        if self.finished and not self._pupil.study(transitions.transitions(self._readings)[: transitions.MOST]):
            self._pupil.fail()
        return want
