"""A flock of the model's agents in an unbounded plane, and what is measured of its flight."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from onboard.behaviours.flocking.model import SPEED, TURN, view
from onboard.behaviours.flocking.network import senses
from onboard.vectors import Array, dot, unit

AREA = 100 * 100 / 50  # for each agent at the start
SETTLING = 100  # steps left out of every measure
SAMPLING = 10  # steps between the flocks whose views and pairs are measured
LINK = 50.0  # agents this close are in one cluster


class Flock(NamedTuple):
    position: Array
    velocity: Array  # over the last step

    @property
    def heading(self) -> Array:
        return unit(self.velocity)

    def moved(self, velocity: Array) -> Flock:
        return Flock(self.position + velocity, velocity)

    def offsets(self) -> Array:
        """(agents, 2, others): where each sees the rest, now and a step ago, about its present heading."""
        count, places = len(self.position), np.array([self.position, self.position - self.velocity])
        others = (np.arange(count)[:, None] + np.arange(1, count)) % count
        offsets: Array = (places[:, others] - places[..., None]).swapaxes(0, 1) * self.heading.conj()[:, None, None]
        return offsets.astype(np.complex64)

    def senses(self) -> Array:
        return senses(self.offsets())

    def order(self) -> float:
        return float(abs(self.heading.mean()))

    def distances(self) -> Array:
        distances: Array = np.abs(self.position - self.position[:, None])
        return distances

    def cohesion(self) -> float:
        return float(np.bincount(connected_components(self.distances() < LINK)[1]).max() / len(self.position))


Pilot = Callable[[Flock, np.random.Generator], Array]  # gives every agent's next velocity


def scattered(agents: int, rng: np.random.Generator) -> Flock:
    """The published start, at its density whatever the number of agents."""
    north, east = rng.uniform(0, np.sqrt(AREA * agents), (2, agents))
    return Flock(north + 1j * east, SPEED * np.exp(1j * rng.normal(0, TURN, agents)))


def fly(pilot: Pilot, start: int | Flock, steps: int, seed: int) -> list[Flock]:
    """The flock after each step. `start` is a flock, or a number of agents to scatter."""
    rng = np.random.default_rng(seed)
    flock = start if isinstance(start, Flock) else scattered(start, rng)
    return [flock := flock.moved(pilot(flock, rng)) for _ in range(steps)]


def measures(flight: list[Flock]) -> dict[str, float]:
    settled = flight[min(SETTLING, len(flight) // 2) :]
    sample, agents = settled[::SAMPLING], len(flight[0].position)
    return {
        "order": float(np.mean([flock.order() for flock in settled])),
        "opacity": float(np.mean([view(flock.offsets()[:, 0]).mean() for flock in sample])),
        "cohesion": flight[-1].cohesion(),
        "correlation_length": correlation_length(sample),
        "diameter": float(np.mean([flock.distances().max() for flock in sample])),
        "touching": float(np.mean([((flock.distances() < 2).sum() - agents) / 2 for flock in sample])),
    }


def correlation_length(flocks: list[Flock]) -> float:
    """The first zero of the mean uᵢ·uⱼ against distance, where u is velocity less the flock's mean.

    It is read as the peak of their sum up to each distance, so that the few pairs that nearly touch cannot fake a zero.
    """
    a, b = np.triu_indices(len(flocks[0].position), 1)
    bins = np.concatenate([flock.distances()[a, b].astype(int) for flock in flocks])
    products = np.concatenate([dot(u[a], u[b]) for u in (f.velocity - f.velocity.mean() for f in flocks)])
    return float(np.bincount(bins, products).cumsum().argmax() + 1)
