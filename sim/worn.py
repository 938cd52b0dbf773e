"""Simulated drones that are not what their fleet file says: weak, late or sluggish, and in wind."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from groundstation.learning.tracks import Signal, Track
from onboard.airborne import hovering
from onboard.fleet import TICK, Airframe, Fence, Safety, Zone
from onboard.safety.fence import Airspace
from onboard.safety.gate import gate
from onboard.safety.guard import Guard, Traffic
from onboard.safety.stopping import advance, body_of
from onboard.safety.tracking import Tracker
from onboard.vectors import LEVEL, VERTICAL, Array, capped, to_ned
from sim.airframes import STEP, ArduCopter, Px4Copter, Wander

NOISE = 0.02  # m/s on each axis of the velocity estimate
FENCE, SQUARE = 500.0, ((1, 1), (1, -1), (-1, -1), (-1, 1))  # m to each side
GENTLE, CRUISE = 0.4, 6.0  # m/s² and s, of the run-up to a ramming


class Condition(NamedTuple):
    most: float | None = None  # m/s² of horizontal thrust, if it is weakened
    late: float = 0.0  # s added to its delay
    slow: float = 0.0  # s of first-order lag added to its setpoints
    onset: float = 0.0  # s at which those three begin
    wind: float = 0.0  # m/s at the top of a gust
    loss: float = 0.1  # share of its frames that the station misses


class Worn:
    """Aircraft, each in its own condition. Arrays are (n, 2) planes."""

    def __init__(
        self, position: Array, drones: Sequence[tuple[Airframe, Condition]], rng: np.random.Generator, downwind: complex
    ) -> None:
        self._crafts = [
            Px4Copter(start) if airframe.autopilot == "px4" else ArduCopter(start, [airframe])
            for start, (airframe, _) in zip(position[:, None], drones, strict=True)
        ]
        self._conditions, self._now, self._felt = [condition for _, condition in drones], 0.0, 0j * position
        self._sent = deque([0j * position], 1 + max(round(c.late / STEP) for c in self._conditions))
        half = np.array([(condition.wind / 2, 0) for condition in self._conditions])
        self._steady, self._gusts = half * downwind, Wander(rng, len(drones), half, 1.5)

    @property
    def position(self) -> Array:
        return np.vstack([craft.position for craft in self._crafts])

    @property
    def velocity(self) -> Array:
        return np.vstack([craft.velocity for craft in self._crafts])

    def step(self, setpoint: Array) -> None:
        self._sent.append(setpoint.copy())
        self._now += STEP
        wind = (self._steady + self._gusts.at(self._now)) * min(self._now / 3, 1)
        for i, (craft, condition) in enumerate(zip(self._crafts, self._conditions, strict=True)):
            most, late, slow, *_ = condition if self._now >= condition.onset else Condition()
            sent = self._sent[-min(1 + round(late / STEP), len(self._sent))][i]
            self._felt[i] += (sent - self._felt[i]) * (STEP / (STEP + slow))
            craft.wind, craft.MOST = wind[i], np.array([most or craft.MOST[LEVEL], craft.MOST[VERTICAL]])
            craft.step(self._felt[i, None].copy())


def fly(airframe: Airframe, condition: Condition, seconds: float, seed: int, pace: float = 1.0) -> tuple[Track, float]:
    """The agent's reference and tracker, through random dashes and stops at up to `pace` times the speed limit.

    Returns what the station would record, and the furthest that the drone got from its reference, horizontally.
    """
    rng, body = np.random.default_rng(seed), body_of(airframe)
    body["position"] = 0, -20
    craft = Worn(body["position"][None], [(airframe, condition)], rng, np.exp(2j * np.pi * rng.random()))
    tracker = Tracker(body, airframe)
    error = Wander(rng, 1, np.array([airframe.position_error, airframe.height_error]) / 2, 0.2)
    wanted, change, rows, path = np.zeros(2, complex), 3.0, [], []
    for now in np.arange(0, seconds, TICK):
        if now >= change:
            direction = np.exp(2j * np.pi * rng.random()), rng.choice([-1, 0, 1])
            wanted, change = pace * body["speed"] * direction * rng.choice([0, 0.5, 1, 1]), now + rng.uniform(2, 6)
        advance(body, TICK)
        seen = craft.position[0] + error.at(now)[0]
        vehicle = hovering(to_ned(seen), to_ned(craft.velocity[0]) + rng.normal(0, NOISE, 3))
        tracker.measure(now, vehicle, bound=True)
        body["command"] += capped(wanted - body["command"], body["accel"] * TICK)
        tracker.widen(vehicle, TICK)
        setpoint = tracker.setpoint()
        rows.append([now, *vehicle.position, *vehicle.velocity, *to_ned(setpoint), body["margin"][LEVEL]])
        path.append((body["position"][LEVEL], seen[LEVEL]))
        for _ in range(round(TICK / STEP)):
            craft.step(setpoint[None])
    table, (planned, flown) = np.array(rows), np.array(path).T
    strayed = np.abs(np.interp(table[:, 0] - airframe.delay, table[:, 0], planned) - flown).max()
    table = table[rng.random(len(table)) >= condition.loss]
    time, margin = table[:, 0], table[:, 10]
    track = Track(1, time, table[:, 1:4], time >= 0, table[:, 4:7], Signal(time, table[:, 7:10]))
    return track._replace(alerts=np.zeros(len(time), int), margin=margin), float(strayed)


def ram(peer: Airframe, airframe: Airframe, condition: Condition, seed: int) -> tuple[float, float]:
    """The gate alone, with no avoidance. One such drone and a sound peer fly at each other. Another flies at the fence,
    and its agent dies when the gate first brakes it. Returns the metres that each had to spare, by truth.

    They fly downwind and gather speed gently, so that no margin has widened when they need their brakes.
    """
    rng, airframes = np.random.default_rng(seed), (peer, airframe, airframe)
    bodies, separation = np.array([body_of(one) for one in airframes]), Safety().separation
    speed, accel = bodies["speed"][:, LEVEL], bodies["accel"][:, LEVEL]
    ramp = float((speed / np.minimum(accel, GENTLE)).max())  # s
    run = speed * (ramp / 2 + CRUISE + speed / accel / 2)
    bodies["position"][:, LEVEL] = run[0], -run[1], FENCE - run[2] + 1j * FENCE / 2
    fence = Fence(floor=-100, keep_in=(Zone(tuple((FENCE * n, FENCE * e) for n, e in SQUARE)),))
    guard = Guard(bodies, bodies.copy(), Airspace(fence), separation, stacking=False)
    craft = Worn(bodies["position"], list(zip(airframes, (Condition(), condition, condition), strict=True)), rng, 1)
    trackers = [Tracker(body, one) for body, one in zip(bodies, airframes, strict=True)]
    error = Wander(rng, 3, np.array([(one.position_error, 0) for one in airframes]), 0.2)
    setpoints, died, track = np.zeros((3, 2), complex), np.inf, []
    for now in np.arange(0, ramp + CRUISE + (speed / accel).max() + CRUISE, TICK):
        sensed = bodies[[1, 0]]
        sensed["age"] = sensed["free"] = TICK
        sensed["margin"] += separation
        advance(bodies, TICK)
        seen = to_ned(craft.position + error.at(now) * min(now / 3, 1))
        vehicles = list(map(hovering, seen, to_ned(craft.velocity), strict=True))
        scene = guard.scene(TICK, Traffic(sensed, guard.plans[:2], np.arange(2), np.ones(2, bool)))
        wanted = np.outer(speed * min(now / ramp, 1) * (-1, 1, 1), (1, 0))
        proposal = bodies["command"] + capped(wanted - bodies["command"], bodies["accel"] * TICK)
        bodies["command"], passed = gate(scene, proposal, np.ones(3, bool))
        died = died if passed[2] else min(died, now)
        for i, (tracker, vehicle) in enumerate(zip(trackers, vehicles, strict=True)):
            tracker.measure(now, vehicle, bound=True)
            tracker.widen(vehicle, TICK)
            dead = i == 2 and now >= died
            setpoints[i] = (
                setpoints[i] * (now < died + bodies["overrun"][i, LEVEL] - TICK) if dead else tracker.setpoint()
            )
        for _ in range(round(TICK / STEP)):
            craft.step(setpoints)
        track.append(craft.position[:, LEVEL])
    first, second, third = np.array(track).T
    return float(np.abs(first - second).min() - separation), float(FENCE - third.real.max())
