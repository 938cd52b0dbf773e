"""Ways to fly the model's flock, and the three things that a searching agent can assume of the others."""

from collections.abc import Callable, Iterator

import numpy as np

from onboard.behaviours.flocking.model import SPEED, SPEEDS, STRAIGHT, TURN, TURNS
from onboard.behaviours.flocking.network import Layers, predict
from onboard.vectors import Array, unit
from sim.flocking.flock import LINK, Flock, Pilot, fly, measures
from sim.flocking.search import DEPTH, scores

# Points for a turn towards the operator's course. The network's scores differ less than the search's, so it needs
# fewer. Three times as many stretch the flock, or split it.
SEARCH_STEERING, NETWORK_STEERING = 3.0, 1.0
VICSEK_NOISE = np.radians(10)  # which gives it the search's order while it is still together

Judge = Callable[[Flock, np.random.Generator], Array]  # gives (agents, 5) scores


def straight(flock: Flock, rng: np.random.Generator) -> Array:
    return SPEED * flock.heading


def target_order(order: float) -> Pilot:
    """One at a time, in random order, each turns or goes straight: whichever brings the flock nearest that order."""

    def pilot(flock: Flock, rng: np.random.Generator) -> Array:
        headings, turns = flock.heading.tolist(), TURNS[[STRAIGHT, 0, 1]].tolist()
        total, wanted = sum(headings), order * len(headings)
        for i in rng.permutation(len(headings)).tolist():
            total -= headings[i]
            headings[i] = min((headings[i] * turn for turn in turns), key=lambda new: abs(abs(total + new) - wanted))
            total += headings[i]
        return np.array([SPEED * heading for heading in headings])

    return pilot


def vicsek(flock: Flock, rng: np.random.Generator) -> Array:
    """Take the mean heading of everyone within reach, plus noise."""
    mean = unit((flock.distances() < LINK) @ flock.heading)
    velocity: Array = SPEED * mean * np.exp(1j * rng.normal(0, VICSEK_NOISE, len(mean)))
    return velocity


def search(others: Pilot = straight, depth: int = DEPTH) -> Judge:
    """Everyone expects the flock to be flown by `others`. That forecast does not react to the futures explored."""

    def judge(flock: Flock, rng: np.random.Generator) -> Array:
        future = flock
        paths = [flock.position, *((future := future.moved(others(future, rng))).position for _ in range(depth))]
        return scores(np.array(paths), flock.heading)

    return judge


def network(layers: Layers) -> Judge:
    return lambda flock, rng: predict(layers, flock.senses())


def best(flock: Flock, points: Array, rng: np.random.Generator) -> Array:
    """The velocity of each agent's best move. Ties go in move order, with a coin tossed between the two turns."""
    moves = points.argmax(1)
    moves[(moves == 0) & (points[:, 0] == points[:, 1]) & (rng.random(len(moves)) < 0.5)] = 1
    velocity: Array = flock.heading * TURNS[moves] * SPEEDS[moves]
    return velocity


def following(judge: Judge) -> Pilot:
    return lambda flock, rng: best(flock, judge(flock, rng), rng)


def turn_gain(headings: Array, course: Array | complex) -> Array:
    """How much nearer each move brings each heading to the course, in turns of 15°, as (..., 5)."""
    error = np.asarray(headings * np.conj(course))[..., None]
    gain: Array = (np.abs(np.angle(error)) - np.abs(np.angle(error * TURNS))) / TURN
    return gain


def steered(judge: Judge, course: complex, weight: float) -> Judge:
    """Add `weight` points for a whole turn towards the course, except to a move that has no future at all."""

    def judged(flock: Flock, rng: np.random.Generator) -> Array:
        points = judge(flock, rng)
        total: Array = points + weight * turn_gain(flock.heading, course) * (points != 0)
        return total

    return judged


def learned(layers: Layers) -> Pilot:
    return following(network(layers))


def rules(layers: Layers) -> dict[str, Pilot]:
    return {"search": following(search()), "network": learned(layers), "vicsek": vicsek}


def fixed_point(order: float, agents: int, steps: int, seed: int) -> Iterator[float]:
    """The order assumed, then again and again the order that flying on the last assumption gives."""
    while True:
        yield order
        order = measures(fly(following(search(target_order(order))), agents, steps, seed))["order"]
