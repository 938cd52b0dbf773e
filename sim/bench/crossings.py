"""Drones that must cross each other's paths, flown by Covey or by a rival, and scored by the simulator's truth."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from onboard.agent import Output
from onboard.airborne import fleet_of
from onboard.fleet import Airframe, Fence, Safety
from onboard.vectors import LEVEL, Array
from onboard.vehicle import Vehicle
from sim.radio import Conditions
from sim.sky import Sky

AIRFRAME = Airframe(position_error=0.2, tracking_error=0.45)  # a stock ArduCopter with good GPS, in light gusts
SAFETY = Safety(clock_error=0.01)
HEIGHT = 20.0  # m
SIZE = 60.0  # m across the circle or the square
GAP = 6.0  # m, at least, between random starts and between random goals
ARRIVED, SETTLED = 1.0, 0.5  # within this many m of the goal, and slower than this many m/s
TIME_LIMIT = 60.0  # s, which is also the arrival time of a drone that never arrives

Pilot = Callable[[int, Array, Array], Any]  # from an index, every start and its goal, to a stand-in for the agent


@dataclass(frozen=True)
class Case:
    drones: int
    circle: bool
    radio: Conditions


def _outages(now: float) -> Array | bool:
    """Three seconds each of silence, one-way links and an even split, among 24 drones and the absent station."""
    odd = np.arange(25) % 2 == 1
    cuts: dict[int, Array | bool] = {1: True, 3: odd[:, None] & ~odd, 5: odd[:, None] != odd}
    return cuts.get(int(now // 3), False)


CASES = {
    "swap": Case(16, True, Conditions((0.05, 0.05))),
    "crowd": Case(32, False, Conditions((0.05, 0.15), 0.2, 2.0)),
    "outage": Case(24, False, Conditions((0.05, 0.25), 0.3, 4.0, _outages)),
}


class Outcome(NamedTuple):
    closest: Array  # m from each drone to any other
    arrival: Array  # s, or NaN
    ticks: Array  # s of processor time for every step of every drone


@dataclass
class _Timed:
    pilot: Any
    ticks: list[float] = field(default_factory=list)

    def step(self, now: float, vehicle: Vehicle, inbox: Iterable[bytes]) -> Output:
        began = time.thread_time()
        output: Output = self.pilot.step(now, vehicle, inbox)
        self.ticks.append(time.thread_time() - began)
        return output


def fly(case: Case, seed: int, rival: Pilot | None = None) -> Outcome:
    """A seed gives every pilot the same starts, goals, gusts and errors."""
    starts, goals = layout(case, np.random.default_rng(seed))
    sky = Sky(fleet_of([AIRFRAME] * case.drones, SAFETY, Fence()), starts, goals, case.radio, seed)
    pilots: dict[int, Any] = {i: _Timed(rival(i, starts, goals[i]) if rival else a) for i, a in sky.agents.items()}
    sky.agents, arrival = pilots, np.full(case.drones, np.nan)
    while np.isnan(arrival).any() and sky.now < TIME_LIMIT:
        sky.step()
        there = np.linalg.norm((sky.truth - goals)[:, :2], axis=1) < ARRIVED
        arrival[np.isnan(arrival) & there & (np.abs(sky.craft.velocity[:, LEVEL]) < SETTLED)] = sky.now
    closest = squareform(np.min([pdist(points[:, :2]) for points in sky.track], axis=0))
    np.fill_diagonal(closest, np.inf)
    return Outcome(closest.min(1), arrival, np.concatenate([pilot.ticks for pilot in pilots.values()]))


def pooled(outcomes: Iterable[Outcome]) -> Outcome:
    return Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))


def score(outcome: Outcome) -> dict[str, float]:
    return {
        "flights": len(outcome.closest),
        "too_close": int((outcome.closest < SAFETY.separation).sum()),
        "closest_m": round(float(outcome.closest.min()), 2),
        "not_arrived": int(np.isnan(outcome.arrival).sum()),
        "mean_arrival_s": round(float(np.nan_to_num(outcome.arrival, nan=TIME_LIMIT).mean()), 2),
    }


def layout(case: Case, rng: np.random.Generator) -> Array:
    """Starts and goals, as (2, drones, 3)."""
    if case.circle:
        rim = SIZE / 2 * np.exp(2j * np.pi * (rng.random() + np.arange(case.drones) / case.drones))
        points = np.array([rim, -rim])
    else:
        points = np.array([_scattered(case.drones, rng) for _ in range(2)])
    return np.stack([points.real, points.imag, np.full(points.shape, -HEIGHT)], -1)


def _scattered(count: int, rng: np.random.Generator) -> list[complex]:
    placed: list[complex] = []
    while len(placed) < count:
        spot = SIZE * complex(*rng.random(2))
        placed += [spot] * all(abs(spot - other) >= GAP for other in placed)
    return placed
