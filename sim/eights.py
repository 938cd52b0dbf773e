"""One real agent on a lagging airframe in gusts, flying a figure of eight. No MAVLink and no radio."""

from collections.abc import Callable

import numpy as np

from onboard.airborne import fleet_of, hovering, launched
from onboard.behaviours.calibration import Calibration
from onboard.behaviours.trajectory import Trajectory
from onboard.fleet import TICK, Airframe, Fence, Safety
from onboard.supervisor import Alert, Event, Phase
from onboard.vectors import LEVEL, Array, to_ned, to_planes
from sim.airframes import STEP, ArduCopter, Px4Copter

HOVER = np.array([0.0, 0.0, -10.0])
WIND, GUSTS = 4.0, 1.0  # m/s: steady from any side, and the deviation about that on each axis
GUST_TIME = 4.0  # s in which a gust is forgotten; they are random, so that no model can learn them
NOISE = 0.01, 0.03  # m and m/s in each estimate
EASE = 4.0  # s that the figure takes to reach its pace, and to stop


def eight(size: float = 8.0, lap: float = 20.0) -> Array:
    """The rows of one lap that reaches `size` north and south of HOVER, from rest to rest."""
    times = np.arange(0, lap + EASE + TICK, 2 * TICK)
    pace = np.sin(np.pi / 2 * np.clip(np.minimum(times, times[-1] - times) / EASE, 0, 1)) ** 2
    angle = 2 * np.pi * pace.cumsum() / pace.sum()
    return np.column_stack([times, HOVER + size * np.column_stack([np.sin(angle), np.sin(2 * angle) / 2, 0 * angle])])


class Solo:
    def __init__(self, seed: int, airframe: Airframe = Airframe(), gusts: float = GUSTS) -> None:  # noqa: B008
        self._rng, start = np.random.default_rng(seed), to_planes([HOVER])
        self.fleet, self.now = fleet_of([airframe], Safety(), Fence()), 0.0
        self.craft = Px4Copter(start) if airframe.autopilot == "px4" else ArduCopter(start, [airframe])
        self.agent = launched(self.fleet, 0, self.now, HOVER, HOVER)
        self.wind = WIND * np.exp(2j * np.pi * self._rng.random())
        self.gusts, self._gust, self._setpoint = gusts, 0j, 0 * start
        self.alerts: list[Alert] = []  # on each tick of the last path
        while self.now < 6.0:  # for a lease, and for the autopilot to lean into the wind
            self.step()

    def step(self) -> None:
        """A setpoint reaches the autopilot one tick after the state that it answers."""
        position, velocity = (
            to_ned(vector)[0] + self._rng.normal(0, noise, 3)
            for vector, noise in zip((self.craft.position, self.craft.velocity), NOISE, strict=True)
        )
        directive = self.agent.step(self.now, hovering(position, velocity), []).directive
        kick = complex(*self._rng.normal(0, self.gusts * np.sqrt(2 * TICK / GUST_TIME), 2))
        self._gust += kick - self._gust * (TICK / GUST_TIME)
        self.craft.wind[LEVEL] = self.wind + self._gust
        for _ in range(round(TICK / STEP)):
            self.craft.step(self._setpoint)
        self._setpoint, self.now = to_planes([directive.velocity]), self.now + TICK

    def calibrate(self, radius: float = 12.0) -> None:
        self.fly(lambda start: Calibration(self.fleet, radius, start, self.agent.task.learner))
        for _ in range(round(3 / TICK)):
            self.step()

    def fly(self, path_from: Callable[[int], Trajectory]) -> tuple[Array, Array]:
        """Fly a path to its end. Gives where the aircraft should have been on each tick of it, and where it was."""
        path, times, flown, self.alerts = path_from(self.agent.stamp + 1500), [], [], []
        self.agent.task.play(path, 1)
        self.agent.supervisor.handle(self.now, {Event.GO})
        while self.agent.supervisor.phase == Phase.FLYING and (t := self.now - path.start / 1000) < path.times[-1] + 5:
            if 0 <= t <= path.times[-1]:
                times.append(t)
                flown.append(self.craft.position[0, LEVEL])
                self.alerts.append(self.agent.alerts)
            self.step()
        return np.interp(times, path.times, path.points[:, LEVEL]), np.array(flown)


def rms(wanted: Array, flown: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(wanted - flown) ** 2)))
