"""Episodes to train on: a few drones with random airframes, in units of about their top speed and their response."""

from typing import NamedTuple

import numpy as np

from onboard.vectors import Array

DRONES, MOST_BAD = 8, 3  # bad actors take the first rows
NIMBLE = 0.3  # share of episodes whose airframes hardly lag, and stop within a few ticks
BLIND = 0.12  # share of bad actors that only fly to a goal, ignoring everyone
UNNOTICED = 0.15  # share of a copter's bad actors that it takes for peers; nimble drones never know


class Episodes(NamedTuple):
    """Every array is (drones, episodes)."""

    position: Array
    velocity: Array
    command: Array
    goal: Array
    speed: Array
    accel: Array
    lag: Array
    delay: Array  # from a command to its first effect
    tick: Array
    radius: Array  # half the distance to keep between two such drones
    wind: Array  # the strength of the gusts that the autopilot lets through
    bad: Array
    blind: Array
    noticed: Array


def scattered(rng: np.random.Generator, centres: Array, reach: Array | float, gap: Array | float) -> Array:
    """(points, episodes), each within `reach` of its centre on both axes, and over `gap` from the others."""
    points, redo = np.zeros(centres.shape, complex), np.ones(centres.shape, bool)
    earlier = np.tri(len(centres), k=-1, dtype=bool)[..., None]
    while redo.any():
        points = np.where(redo, centres + reach * (rng.uniform(-1, 1, (*centres.shape, 2)) @ (1, 1j)), points)
        redo = ((np.abs(points[:, None] - points) <= gap) & earlier).any(1)
    return points


def draw(rng: np.random.Generator, count: int, hostile: bool) -> Episodes:
    shape, nimble = (DRONES, count), rng.random(count) < NIMBLE

    def either(copter: tuple[float, float], quick: tuple[float, float]) -> Array:
        drawn: Array = np.where(nimble, rng.uniform(*quick, count), rng.uniform(*copter, count))
        return drawn

    def varied(low: float, high: float) -> Array:
        return low * (high / low) ** rng.random(shape)

    keep = np.where(nimble, rng.uniform(0.4, 0.8, count), 0.15 + 0.7 * rng.random(count) ** 3)
    reach = keep * 2.2 + either((0.4, 1.5), (0.3, 1.6))
    position, goal = (scattered(rng, np.zeros(shape), reach, 1.2 * keep + 0.1) for _ in range(2))
    bad = np.arange(DRONES)[:, None] < hostile * rng.choice(MOST_BAD + 1, count, p=(0.2, 0.2, 0.35, 0.25))
    parts = (
        position,
        0j,
        0j,
        goal,
        np.where(bad, varied(0.55, 0.85), varied(0.9, 1.15)),
        1.25 * np.where(bad, varied(0.9, 1.35), varied(0.65, 1.5)),
        either((0.08, 0.3), (0.001, 0.03)) * np.where(bad, varied(0.4, 1.0), varied(0.8, 1.25)),
        either((0.0, 0.06), (0.0, 0.01)),
        either((0.06, 0.13), (0.25, 0.45)),
        keep / 2,
        either((0.0, 0.06), (0.0, 0.03)),
        bad,
        bad & (rng.random(shape) < BLIND),
        bad & ~nimble & (rng.random(shape) > UNNOTICED),
    )
    single = {"c": np.complex64, "f": np.float32, "b": bool}
    return Episodes(*(np.broadcast_to(part, shape).astype(single[np.asarray(part).dtype.kind]) for part in parts))


def renewed(rng: np.random.Generator, flown: Episodes, hostile: bool) -> Episodes:
    """Most episodes carry on from where they are, some of them with their goals passed round."""
    count = flown.goal.shape[1]
    lot, fresh = rng.random(count), draw(rng, count, hostile)
    flown = flown._replace(goal=np.where(lot > 0.75, np.roll(flown.goal, 1, 0), flown.goal))
    return Episodes(*(np.where(lot < 0.25, new, old) for new, old in zip(fresh, flown, strict=True)))


def gusts(rng: np.random.Generator, steps: int, count: int) -> Array:
    """(steps, drones, episodes) of unit strength: for each drone a steady drift, and turbulence on top."""
    noise = rng.standard_normal((steps + 1, DRONES, count, 2), "f4").view(np.complex64)[..., 0]
    blown: Array = (noise[0] + noise[1:]) / 2
    return blown
