"""One drone on a lagging airframe in gusts, flying a figure of eight. No MAVLink and no radio."""

from collections.abc import Callable

import numpy as np

from onboard.airborne import fleet_of, hovering, launched
from onboard.behaviours.calibration import Calibration
from onboard.behaviours.trajectory import Trajectory
from onboard.fleet import TICK, Airframe, Fence, Safety
from onboard.supervisor import Alert, Event
from onboard.vectors import LEVEL, Array, to_ned, to_planes
from sim.airframes import STEP, ArduCopter, Px4Copter

HOVER = np.array([0.0, 0.0, -10.0])
WIND, GUSTS = 4.0, 1.0  # m/s: steady from any side, and the deviation about that on each axis
GUST_TIME = 4.0  # s in which a gust is forgotten; they are random, so that no model can learn them
NOISE = 0.01, 0.03  # m and m/s in each estimate
EASE = 4.0  # s that the figure takes to reach its pace, and to stop
SETTLE = 6.0  # s before a path begins, for the autopilot to lean into the wind
STOCK = Airframe()

Pilot = Callable[[float, Array, Array], Array]  # time, position and velocity to a setpoint; north, east, down


def eight(size: float = 8.0, lap: float = 20.0) -> Array:
    """The rows of one lap that reaches `size` north and south of HOVER, from rest to rest."""
    times = np.arange(0, lap + EASE + TICK, 2 * TICK)
    pace = np.sin(np.pi / 2 * np.clip(np.minimum(times, times[-1] - times) / EASE, 0, 1)) ** 2
    angle = 2 * np.pi * pace.cumsum() / pace.sum()
    return np.column_stack([times, HOVER + size * np.column_stack([np.sin(angle), np.sin(2 * angle) / 2, 0 * angle])])


def fly(pilot: Pilot, seed: int, seconds: float, airframe: Airframe = STOCK) -> Array:
    """The true horizontal position on each tick from time zero. One seed gives every pilot the same wind and noise."""
    rng, start = np.random.default_rng(seed), to_planes([HOVER])
    craft = Px4Copter(start) if airframe.autopilot == "px4" else ArduCopter(start, [airframe])
    wind, gust, setpoint, flown = WIND * np.exp(2j * np.pi * rng.random()), 0j, 0 * start, []
    for tick in range(-round(SETTLE / TICK), round(seconds / TICK)):
        flown.append(craft.position[0, LEVEL])
        position, velocity = to_ned(np.array([craft.position[0], craft.velocity[0]])) + rng.normal(0, NOISE, (3, 2)).T
        gust += complex(*rng.normal(0, GUSTS * np.sqrt(2 * TICK / GUST_TIME), 2)) - gust * (TICK / GUST_TIME)
        craft.wind[LEVEL] = wind + gust
        for _ in range(round(TICK / STEP)):
            craft.step(setpoint)
        setpoint = to_planes([pilot(tick * TICK, position, velocity)])  # it arrives a tick after the state it answers
    return np.array(flown[round(SETTLE / TICK) :])


class Solo:
    """A real agent as the pilot, gate and all, for one flight."""

    def __init__(self, airframe: Airframe = STOCK) -> None:
        self.agent = launched(fleet_of([airframe], Safety(), Fence()), 0, 0.0, HOVER, HOVER)
        self.learner, self.start = self.agent.task.learner, round(1000 * SETTLE)  # the stamp of time zero
        self.alerts: list[Alert] = []  # on each tick from then

    def play(self, path: Trajectory) -> Pilot:
        self.agent.task.play(path, 1)
        self.agent.supervisor.handle(0.0, {Event.GO})
        return self._step

    def _step(self, time: float, position: Array, velocity: Array) -> Array:
        output = self.agent.step(SETTLE + time, hovering(position, velocity), [])
        self.alerts += [self.agent.alerts] * (time >= 0)
        return output.directive.velocity


def calibrated(seed: int, airframe: Airframe = STOCK, radius: float = 12.0) -> Array:
    """The samples of one calibration flight."""
    solo = Solo(airframe)
    path = Calibration(solo.agent.fleet, radius, solo.start, solo.learner)
    fly(solo.play(path), seed, path.times[-1] + 1, airframe)
    return solo.learner.samples


def along(rows: Array, times: Array) -> Array:
    """A path's horizontal points at those times."""
    return np.asarray(np.interp(times, rows[:, 0], rows[:, 1] + 1j * rows[:, 2]))


def misses(pilot: Pilot, rows: Array, seed: int, airframe: Airframe = STOCK) -> Array:
    """From where the aircraft should be to where it is, on each tick of a path."""
    flown = fly(pilot, seed, rows[-1, 0], airframe)
    return np.asarray(flown - along(rows, TICK * np.arange(len(flown))))


def rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(errors) ** 2)))
