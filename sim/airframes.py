"""How n aircraft answer velocity setpoints, as fitted to recordings of each firmware. Arrays are (n, 2) planes."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from onboard.fleet import Airframe
from onboard.vectors import LEVEL, VERTICAL, Array, capped, dot, unit

STEP = 0.025  # s


class Aircraft:
    """An airframe with drag, whose thrust follows a firmware's demand with a lag, up to a limit. Pairs are by plane."""

    DELAY = 0.05  # s
    LAG: Array  # s
    DRAG: Array  # 1/s
    MOST: Array  # m/s²

    def __init__(self, position: Array) -> None:
        self.position = position.astype(complex)
        self._state = np.zeros((6, *position.shape), complex)
        self.velocity, self.accel, self._thrust, self._integral, self._target, self._target_accel = self._state
        self.wind = np.zeros(2, complex)  # m/s; like MOST, it may be given a row for each aircraft
        self._pending = deque([self.velocity.copy()] * round(self.DELAY / STEP))

    def step(self, setpoint: Array) -> None:
        self._pending.append(setpoint)
        self._thrust += (capped(self._demand(self._pending.popleft()), self.MOST) - self._thrust) * (STEP / self.LAG)
        self.accel[:] = self._thrust - self.DRAG * (self.velocity - self.wind)
        self.position += (self.velocity + self.accel * (STEP / 2)) * STEP
        self.velocity += self.accel * STEP

    def rest(self, row: int) -> None:
        """Keep one aircraft still through the next step, given no setpoint and no wind."""
        self._state[:, row] = 0
        for setpoint in self._pending:
            setpoint[row] = 0

    def _demand(self, setpoint: Array) -> Array:
        raise NotImplementedError


class ArduCopter(Aircraft):
    """A target velocity chases the setpoint within limits on acceleration and jerk. A PI loop follows it."""

    GAIN, INTEGRAL = np.array([2.35, 1.87]), np.array([4.44, 1.86])
    LAG, DRAG, MOST = np.array([0.13, 0.12]), np.array([0.34, 0.04]), np.array([5.46, 21.5])
    JERK_CAP = 6.8  # its attitude limits cap jerk near this times √accel
    CLIMB, DESCENT = 2.5, 1.5  # m/s; beyond these it raises its vertical limits, to twice the excess ratio

    def __init__(self, position: Array, airframes: Sequence[Airframe]) -> None:
        super().__init__(position)
        self.limits = np.array([[(a.max_accel, a.climb_accel), (a.max_jerk, a.climb_jerk)] for a in airframes])
        accel, jerk = self.limits[:, :, LEVEL].T
        jerk[:] = np.minimum(jerk, self.JERK_CAP * np.sqrt(accel))

    def _demand(self, setpoint: Array) -> Array:
        sink, scale = self._target[:, VERTICAL].real, np.ones((len(self.limits), 1, 2))
        excess = np.maximum(sink / self.DESCENT, -sink / self.CLIMB)
        scale[:, 0, VERTICAL] = np.where(excess > 1, 2 * excess, 1.0)
        accel, jerk = (self.limits * scale).swapaxes(0, 1)
        error = setpoint - self._target
        accel[:, VERTICAL] = np.where(
            error[:, VERTICAL].real > 0, np.minimum(accel[:, VERTICAL], 7.5), accel[:, VERTICAL]
        )
        # The gain is jerk / accel, and turns into a square-root law beyond the knee.
        size, knee = np.abs(error), accel**2 / jerk
        wanted = np.where(size < knee, jerk / accel * size, np.sqrt(2 * jerk * np.abs(size - knee / 2)))
        self._target_accel += capped(unit(error) * np.minimum(wanted, accel) - self._target_accel, jerk * STEP)
        behind = self._target - self.velocity
        demand: Array = self._target_accel + self.GAIN * behind + self._integral
        # At the tilt limit the target waits for the aircraft, and the integral stops growing.
        stuck = (np.abs(demand) >= self.MOST) & (dot(behind, demand) > 0)
        pulling = (dot(self._target_accel, behind) > 0) & (dot(self._target_accel, self._target) > 0)
        self._target += self._target_accel * STEP * ~(stuck & pulling)
        self._integral += self.INTEGRAL * behind * STEP * ~stuck
        return demand


class Px4Copter(Aircraft):
    """Setpoints enter a velocity PID unshaped."""

    GAIN, INTEGRAL, DAMPING = np.array([1.76, 6.0]), np.array([0.39, 1.9]), np.array([0.17, 0.13])
    LAG, DRAG, MOST = np.array([0.21, 0.09]), np.array([0.12, 0.31]), np.array([9.6, 13.0])
    CLIMB, DESCENT = 3.1, 1.6  # m/s, at most

    def _demand(self, setpoint: Array) -> Array:
        error = -self.velocity
        error[:, LEVEL] += setpoint[:, LEVEL]
        error[:, VERTICAL] += np.minimum(np.maximum(setpoint[:, VERTICAL].real, -self.CLIMB), self.DESCENT)
        demand: Array = self.GAIN * error + self._integral - self.DAMPING * self.accel
        self._integral += self.INTEGRAL * error * STEP * (np.abs(demand) < self.MOST)
        return demand


class Wander:
    """A smooth random offset for each of n drones, never longer than its (2,) or (n, 2) bound."""

    def __init__(self, rng: np.random.Generator, count: int, bound: Array, rate: float) -> None:
        self._size = np.asarray(bound) * (0.5, 0.5)
        self._rate = rng.uniform(rate / 4, rate, (2, count, 2)) * rng.choice([-1, 1], (2, count, 2))
        self._phase = rng.uniform(0, 2 * np.pi, (2, count, 2))

    def at(self, now: float) -> Array:
        offset: Array = np.exp(1j * (self._rate * now + self._phase)).sum(0) * self._size
        offset[:, VERTICAL] = offset[:, VERTICAL].real
        return offset
