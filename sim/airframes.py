"""How n aircraft answer velocity setpoints, as fitted to recordings of each firmware. Arrays are (n, 2) planes."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from onboard.fleet import Airframe
from onboard.vectors import LEVEL, VERTICAL, Array, capped, unit

STEP = 0.025  # s


class Aircraft:
    """Position and velocity under an acceleration that each firmware's model supplies."""

    def __init__(self, position: Array, delay: float) -> None:
        self.position = position.astype(complex)
        self.velocity, self.accel = np.zeros_like(self.position), np.zeros_like(self.position)
        self._pending = deque([self.velocity.copy()] * round(delay / STEP))

    def step(self, setpoint: Array) -> None:
        self._pending.append(setpoint)
        self._control(self._pending.popleft())
        self.position += (self.velocity + self.accel * (STEP / 2)) * STEP
        self.velocity += self.accel * STEP

    def rest(self) -> None:
        self.velocity[:] = self.accel[:] = 0

    def _control(self, setpoint: Array) -> None:
        raise NotImplementedError


class ArduCopter(Aircraft):
    """It chases the setpoint with gain jerk / accel, turning to a square-root law for large errors, within both limits."""

    CLIMB, DESCENT = 2.5, 1.5  # m/s beyond which it scales its vertical limits up

    def __init__(self, position: Array, airframes: Sequence[Airframe]) -> None:
        super().__init__(position, airframes[0].delay)
        self.limits = np.array([[(a.max_accel, a.climb_accel), (a.max_jerk, a.climb_jerk)] for a in airframes])

    def _control(self, setpoint: Array) -> None:
        sink, scale = self.velocity[:, VERTICAL].real, np.ones((len(self.limits), 1, 2))
        scale[:, 0, VERTICAL] = np.maximum(np.maximum(sink / self.DESCENT, -sink / self.CLIMB), 1.0)
        accel, jerk = (self.limits * scale).swapaxes(0, 1)
        error, gain = setpoint - self.velocity, jerk / accel
        size, knee = np.abs(error), jerk / gain**2
        wanted = np.where(size < knee, gain * size, np.sqrt(2 * jerk * np.abs(size - knee / 2)))
        self.accel += capped(unit(error) * np.minimum(wanted, accel) - self.accel, jerk * STEP)


class Px4Copter(Aircraft):
    """Setpoints enter a velocity PID unshaped, and the airframe follows its output with a short lag."""

    GAIN, INTEGRAL, DAMPING = np.array([1.8, 4.0]), np.array([0.4, 1.0]), np.array([0.2, 0.0])
    LAG, DRAG, MOST = np.array([0.12, 0.05]), np.array([0.15, 0.15]), np.array([9.8, 8.0])
    CLIMB, DESCENT = 3.1, 1.6  # m/s

    def __init__(self, position: Array) -> None:
        super().__init__(position, delay=0.075)
        self._sum, self._thrust = np.zeros_like(self.position), np.zeros_like(self.position)

    def rest(self) -> None:
        super().rest()
        self._sum[:] = self._thrust[:] = 0

    def _control(self, setpoint: Array) -> None:
        error = -self.velocity
        error[:, LEVEL] += setpoint[:, LEVEL]
        error[:, VERTICAL] += np.clip(setpoint[:, VERTICAL].real, -self.CLIMB, self.DESCENT)
        wanted = self.GAIN * error + self._sum - self.DAMPING * self.accel
        self._sum += self.INTEGRAL * error * STEP * (np.abs(wanted) < self.MOST)
        self._thrust += (capped(wanted, self.MOST) - self._thrust) * (STEP / self.LAG)
        self.accel = self._thrust - self.DRAG * self.velocity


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
