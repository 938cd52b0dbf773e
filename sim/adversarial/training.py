"""Training in rounds. In each, the bad actors learn against the policy, and then it learns against a pool of them.

A round depends only on the seed, its number and the `Progress` before it, so a resumed run ends identically.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from onboard.safety.network import WIDTH, Weights, shapes
from onboard.vectors import Array
from sim.adversarial.episodes import Episodes, draw, gusts, renewed
from sim.adversarial.rollout import STEPS, Scores, fly
from sim.adversarial.split import Split, each

BAD_WIDTH = 16
EPISODES = 16  # in one update
BAD_SHARE = 0.2  # the bad actors' updates in a round, over the policy's
NEWEST = 0.4  # how often the policy meets the newest bad actors, and not any from the pool
RATE = 4e-3  # at first; it falls to nothing along a cosine
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


@dataclass(frozen=True)
class Course:
    seed: int
    rounds: int
    updates: int  # of the policy, in each round
    cooperative: bool = False  # no bad actors
    against: Sequence[Weights] = ()  # if any, only bad actors learn, against these finished policies


class Learner(NamedTuple):
    weights: Any
    moments: Any


class Progress(NamedTuple):
    good: Learner
    bad: Learner
    pool: Any  # the bad actors' weights after each round, stacked
    curves: Array  # (rounds, scores): means over each round, and NaN for those to come

    @property
    def done(self) -> int:
        return int(np.isfinite(self.curves[:, 0]).sum())


def begin(course: Course) -> Progress:
    rng = np.random.default_rng(course.seed)
    good, bad = _learner(rng, WIDTH), _learner(rng, BAD_WIDTH)
    pool = {name: np.zeros((course.rounds, *layer.shape), "f4") for name, layer in bad.weights.items()}
    return Progress(good, bad, pool, np.full((course.rounds, len(Scores._fields)), np.nan))


def _learner(rng: np.random.Generator, width: int) -> Learner:
    weights = {name: rng.normal(0, np.sqrt(2 / shape[1]), shape).astype("f4") for name, shape in shapes(width).items()}
    weights["answer"] *= 0.05  # so that it starts by flying as it wants
    return Learner(weights, OPTIMISER.init(weights))


def next_round(course: Course, progress: Progress, updated: Callable[[], object]) -> Progress:
    (good, bad, pool, curves), number, hostile = progress, progress.done, not course.cooperative
    rng = np.random.default_rng([course.seed, number])
    episodes, scores = draw(rng, EPISODES, hostile), []

    def gradients(policy: Weights, opponent: Weights, bad_turn: bool) -> Any:
        nonlocal episodes
        both, (score, flown) = _gradients((policy, opponent), episodes, gusts(rng, STEPS, EPISODES), bad_turn)
        episodes = renewed(rng, jax.device_get(flown), hostile)
        if bad_turn == bool(course.against):
            scores.append(jax.device_get(score))
            updated()
        return both[bad_turn]

    def rate(share: float) -> float:
        return float(RATE * (1 + np.cos(np.pi * (number + share) / course.rounds)) / 2)

    turns = course.updates if course.against else hostile * int(np.ceil(BAD_SHARE * course.updates))
    for turn in range(turns):
        policy = course.against[turn % len(course.against)] if course.against else good.weights
        bad = _improved(bad, gradients(policy, bad.weights, True), rate(turn / turns))
    pool = {name: np.concatenate([old[:number], [bad.weights[name]], old[number + 1 :]]) for name, old in pool.items()}
    for turn in range(0 if course.against else course.updates):
        met = number if rng.random() < NEWEST else rng.integers(number + 1)
        opponent = {name: layers[met] for name, layers in pool.items()}
        good = _improved(good, gradients(good.weights, opponent, False), rate(turn / course.updates))
    curves = curves.copy()
    curves[number] = np.mean(scores, 0)
    return Progress(good, bad, pool, curves)


@jax.jit
def _gradients(both: tuple[Weights, Weights], episodes: Episodes, wind: Array, bad_turn: bool) -> Any:
    """One program serves both sides, because compiling it takes as long as hundreds of updates."""

    def loss(both: tuple[Weights, Weights]) -> Any:
        split = each(lambda part: Split(part.real, part.imag) if part.dtype.kind == "c" else part, (episodes, wind))
        scores, flown = fly(*both, *split)
        flown = Episodes(*(part.real + 1j * part.imag if isinstance(part, Split) else part for part in flown))
        return jax.numpy.where(bad_turn, scores.bad_loss, scores.good_loss), (scores, flown)

    return jax.grad(loss, has_aux=True)(both)


@jax.jit
def _improved(learner: Learner, gradient: Weights, rate: float) -> Learner:
    change, moments = OPTIMISER.update(gradient, learner.moments)
    return Learner(jax.tree.map(lambda layer, step: layer - rate * step, learner.weights, change), moments)
