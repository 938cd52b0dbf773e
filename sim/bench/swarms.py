"""Point masses under the onboard consensus law, for benchmarks of learning that need many flights."""

from dataclasses import dataclass

import numpy as np

from groundstation.learning.swarm.episodes import STEP, Episode, Flights
from onboard.behaviours.consensus import consensus
from onboard.behaviours.formation import HELD_BACK
from onboard.behaviours.graph import Graph
from onboard.fleet import Law
from onboard.vectors import Array, capped, to_ned

GRAPHS = "line", "ring", "star", "complete"


@dataclass(frozen=True)
class Plant:
    """Points are north + i·east, less the drone's slot."""

    graph: Graph
    gain: float
    steered: int  # the last so many drones are accessible
    law: Law = "p"
    speed: float = np.inf
    accel: float = np.inf
    lag: float = 0.0
    noise: float = 0.02  # m on each axis of a measurement

    @property
    def count(self) -> int:
        return len(self.graph.adjacency)

    @property
    def accessible(self) -> Array:
        return np.arange(self.count) >= self.count - self.steered


class Swarm:
    """Or several alike, each steered on its own, if `start` has a leading axis."""

    def __init__(self, plant: Plant, start: Array) -> None:
        self.plant, self.position = plant, start.astype(complex)
        self._weights = np.kron(np.eye(start.size // plant.count), plant.gain * plant.graph.adjacency + 0j)
        self._velocity, self._command, self._integral = np.zeros((3, start.size), complex)

    def step(self, steering: Array | complex, dither: Array | float = 0.0) -> None:
        plant, state = self.plant, np.zeros((self.position.size, 2, 2), complex)
        state[:, 0, 0], state[:, 1, 0] = self.position.ravel(), self._integral
        drive = np.outer(np.multiply.outer(steering, plant.accessible) + dither, (1, 0))
        wanted, rate = consensus(plant.law, self._weights, state, state, drive, np.full(drive.shape, plant.speed))
        held_back = np.abs(wanted[:, 0] - self._command) > HELD_BACK
        self._command += capped(wanted[:, 0] - self._command, plant.accel * STEP)
        self._velocity += (self._command - self._velocity) * (STEP / (plant.lag + STEP))
        self._integral += rate[:, 0] * STEP * ~held_back
        self.position = self.position + self._velocity.reshape(self.position.shape) * STEP

    def measure(self, rng: np.random.Generator) -> Array:
        return level(self.position + rng.normal(0, self.plant.noise, (*self.position.shape, 2)) @ (1, 1j))


def level(points: Array) -> Array:
    return to_ned(np.asarray(points)[..., None] * (1, 0))


def scatter(rng: np.random.Generator, bound: float, count: int) -> Array:
    return np.asarray(rng.uniform(-bound, bound, (count, 2)) @ (1, 1j))


def fly(
    plant: Plant, rng: np.random.Generator, start: Array, steering: Array, dither: Array | float = 0.0
) -> tuple[Episode, Array]:
    """What is measured at each step of `steering`, and the true positions."""
    swarm, dither, rows = Swarm(plant, start), np.broadcast_to(dither, (len(steering), plant.count)), []
    for push, added in zip(steering, dither, strict=True):
        rows.append((swarm.measure(rng), level(swarm.position)))
        swarm.step(push, added)
    measured, truth = map(np.array, zip(*rows, strict=True))
    return Episode(measured, np.ones(dither.shape, bool), level(steering), level(dither)), truth


def pushes(rng: np.random.Generator, steps: int, held: int = 10) -> Array:
    """Up to 2 m/s on each axis, each kept for `held` steps."""
    return scatter(rng, 2.0, steps // held + 1).repeat(held)[:steps]


def flights(plant: Plant, episodes: list[Episode]) -> Flights:
    """All that a learner is told: not the graph, the gain, the law, the offsets or which drones are accessible."""
    return Flights(tuple(range(1, plant.count + 1)), episodes)
