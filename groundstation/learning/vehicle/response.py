"""The known structure of a multicopter's response, which is the mean of its Gaussian process.

    demand = (gain·u(t − delay) − v) / lag
    rise·da/dt = limited(demand + drag·v) − drag·v − a

For a position setpoint, u is the distance still to go. The limit is `braking` against the velocity, and
`thrust` with it.
"""

from typing import Any, NamedTuple

import numpy as np

from groundstation.learning.vehicle.windows import AHEAD, NOW, Windows
from onboard.fleet import TICK
from onboard.vectors import Array, dot

WARM = 10  # ticks of measured velocity that settle the acceleration before a prediction
MAX_DELAY = (NOW - WARM) * TICK
CREEP = 0.2  # m/s along the demand, over which one limit blends into the other


class Response(NamedTuple):
    """Each is a number, or an array that broadcasts against the windows."""

    gain: Any
    delay: Any  # s
    lag: Any  # s
    rise: Any  # s
    thrust: Any  # m/s²
    braking: Any  # m/s²
    drag: Any  # 1/s

    def step(self, setpoint: Array, velocity: Array, accel: Array) -> tuple[Array, Array]:
        """The acceleration over the next tick, and the demand as a share of its limit: negative when braking."""
        drag = self.drag * velocity
        demand = (self.gain * setpoint - velocity) / self.lag + drag
        size = np.abs(demand) + 1e-9
        along = np.tanh(dot(demand, velocity) / (size * CREEP))
        load = 2 * size / (self.thrust + self.braking + (self.thrust - self.braking) * along)
        # load⁸ rounds the limit off, since the fit needs a slope and not a corner.
        limited = demand * (1 + np.square(np.square(load * load))) ** -0.125 - drag
        return accel + (limited - accel) * -np.expm1(-TICK / self.rise), np.copysign(load, along)


class Rollout(NamedTuple):
    velocity: Array  # (..., windows, AHEAD), at the end of each tick
    load: Array  # likewise; see Response.step
    flown: Array  # (..., windows) m


def roll(response: Response, windows: Windows, homing: bool = False) -> Rollout:
    """Predict each window's future from its past and its setpoints. `homing` says that those are positions."""
    late, count = np.asarray(response.delay) / TICK + np.zeros(len(windows.time)), len(windows.time)
    rows, ticks = np.arange(count)[:, None], np.arange(NOW - WARM, NOW + AHEAD) - late[..., None]
    before = np.floor(ticks + 1e-9).astype(int)
    setpoints = windows.setpoint[rows, before]
    setpoints += (windows.setpoint[rows, before + 1] - setpoints) * (ticks - before)
    accel = (windows.velocity[:, NOW - WARM + 2] - windows.velocity[:, NOW - WARM - 2]) / (4 * TICK)
    velocities, loads = [], []
    for k in range(NOW - WARM, NOW + AHEAD):
        if k <= NOW:
            position, velocity = windows.position[:, k], windows.velocity[:, k]
        setpoint = setpoints[..., k - NOW + WARM]
        accel, load = response.step(setpoint - position if homing else setpoint, velocity, accel)
        if k >= NOW:
            position, velocity = position + (velocity + accel * (TICK / 2)) * TICK, velocity + accel * TICK
            velocities.append(velocity)
            loads.append(load)
    return Rollout(np.stack(velocities, -1), np.stack(loads, -1), position)
