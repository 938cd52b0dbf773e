"""A simulated person steering the accessible drones' mean along a path, with and without the forecast."""

import collections

import numpy as np

from groundstation.learning.swarm.episodes import AHEAD, PAST, STEP, Windows
from groundstation.learning.swarm.model import Model
from onboard.vectors import Array, capped
from sim.bench.swarms import Plant, Swarm, level

GAINS = 0.5 * 2 ** (np.arange(11) / 2)  # 1/s, from 0.5 to 16
REACTION, STICK = 5, 2.0  # steps, and m/s at most
WATCHED = REACTION  # the operator attends to the point on the forecast at which their answer will begin
AIMS = 0, 5, 10, 15, 20  # steps further along the path that a practised operator might aim
PACE, LEG, LEGS = 0.5, 80, 5  # m/s along the path, steps in each straight leg, and legs


def path(rng: np.random.Generator) -> Array:
    """Straight legs with turns of 45° to 135° either way, and then a stop."""
    turns = rng.uniform(np.pi / 4, 3 * np.pi / 4, LEGS) * rng.choice([-1, 1], LEGS)
    velocity = PACE * np.exp(1j * turns.cumsum()).repeat(LEG)
    return np.cumsum(STEP * np.concatenate([np.zeros(AHEAD), velocity, np.zeros(LEG + 2 * AHEAD)]))


def steer(plant: Plant, rng: np.random.Generator, points: Array, model: Model | None) -> Array:
    """The RMS distance from the moving point on the path, for each aim and gain.

    The stick is proportional to the gap that the display showed REACTION steps ago: between the mean and its point on
    the path, or between the forecast mean and the path's point for that time. An aim is steps further along the path.
    """
    gains, aim = np.tile(GAINS, len(AIMS)), np.repeat(AIMS, len(GAINS))
    swarms, steps = Swarm(plant, np.zeros((len(gains), plant.count))), PAST + 1 + WATCHED
    position, steering = np.zeros((len(gains), steps, plant.count, 3)), np.zeros((len(gains), steps, 3))
    cut = Windows(position, np.ones(position.shape[:3], bool), steering, position.copy(), np.full(len(gains), PAST))
    shown, errors = collections.deque([np.zeros(len(gains), complex)] * REACTION), []
    for step in range(len(points) - 2 * AHEAD):
        stick = capped(gains * shown.popleft(), STICK)
        position[:, :PAST], steering[:, :PAST] = position[:, 1 : PAST + 1], steering[:, 1 : PAST + 1]
        position[:, PAST], steering[:, PAST:] = swarms.measure(rng), level(stick)[:, None]
        mean = model.forecast(cut).mean[:, WATCHED] if model else position[:, PAST, plant.accessible].mean(1)
        shown.append(points[step + aim + WATCHED * bool(model)] - mean[:, :2] @ (1, 1j))
        errors.append(swarms.position[:, plant.accessible].mean(1) - points[step])
        swarms.step(stick)
    return np.asarray(np.sqrt((np.abs(errors) ** 2).mean(0)).reshape(len(AIMS), -1))
