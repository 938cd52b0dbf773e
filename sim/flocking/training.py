"""Teaching the network, in rounds: it flies, the search scores every state that it reaches, and it learns from those.

This is DAgger (Ross, Gordon and Bagnell, 2011). A network that has seen only the search's own flights has never seen
a flock come apart, and so cannot mend one.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from onboard.behaviours.flocking.model import MIRRORED, SENSORS, SPEEDS, TURN
from onboard.behaviours.flocking.network import WINDOW, Layers, forward, predict
from onboard.vectors import Array
from sim.flocking import pilots
from sim.flocking.flock import Pilot, fly, measures, scattered

FILTERS, HIDDEN = 16, (64, 64)
SIZES = 3, 4, 6, 9, 14, 20, 35, 50, 50, 80  # of the flocks flown, with equal chances
EPISODE = 200  # steps, unless the flock has split beyond mending
STEERED = 0.25  # share of episodes in which an operator turns the flock
SOFTNESS = 3.0  # points by which a better move is e times as likely
BATCH, RATE, WARM_UP = 256, 3e-3, 100
REFINING_RATE = 5e-4  # gentler, for a given network has learned from far more states than one round holds
PASSES = 16  # samples learned from in a round, for each that it adds
TRIAL = 50, 400  # agents and steps of the flight that ends a round
PROBE = 4000  # states on which networks are compared
OPTIMISER = optax.adamw(1.0, weight_decay=0.02)  # `_update` applies the rate

Assumption = Callable[[Layers], Pilot]  # how the search expects the others to fly, given the network so far


class Round(NamedTuple):
    layers: Layers
    figures: dict[str, float]


def rounds(
    assume: Assumption, samples: int, seed: int, start: Layers | None = None, memory: int | None = None
) -> Iterator[Round]:
    """Each round adds `samples` states, and learns from those of the last `memory` rounds, or of all."""
    rng, lessons = np.random.default_rng(seed), list[tuple[Array, Array]]()
    layers, rate = (start, REFINING_RATE) if start else (_untrained(rng), RATE)
    while True:
        taught = bool(start or lessons)
        judge = pilots.search(assume(layers) if taught else pilots.straight)  # an untrained network predicts nothing
        lessons = [*lessons, _lesson(judge, layers if taught else None, samples, rng)][-(memory or 0) :]
        inputs = lessons[-1][0][rng.permutation(samples)[:PROBE]]
        before, (layers, loss) = layers, _fit(layers, lessons, PASSES * samples // BATCH, rate, rng)
        flight = measures(fly(pilots.learned(layers), *TRIAL, int(rng.integers(2**32, 2**63))))
        changed = np.mean(predict(layers, inputs).argmax(1) != predict(before, inputs).argmax(1))
        yield Round(layers, {"loss": loss, "changed": float(changed), **flight})


def _untrained(rng: np.random.Generator) -> Layers:
    shapes = (2 * WINDOW, FILTERS), *pairwise((SENSORS * FILTERS, *HIDDEN, len(SPEEDS)))
    layers = [(rng.normal(0, np.sqrt(2 / a), (a, b)).astype("f4"), np.zeros(b, "f4")) for a, b in shapes]
    layers[-1][0][:] /= 10  # so that it starts with no strong opinion
    return layers


def _lesson(judge: pilots.Judge, layers: Layers | None, samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Inputs and the search's scores, from flights by the network, or by the search itself if there is none yet."""
    inputs, points = list[Array](), list[Array]()
    while sum(map(len, inputs)) < samples:
        flock, course = scattered(int(rng.choice(SIZES)), rng), np.exp(1j * rng.uniform(-12, 12) * TURN)
        weight = (pilots.NETWORK_STEERING if layers else pilots.SEARCH_STEERING) * (rng.random() < STEERED)
        for step in range(EPISODE):
            inputs.append(flock.senses())
            points.append(judge(flock, rng))
            own = predict(layers, inputs[-1]) if layers else points[-1]
            if EPISODE // 4 < step < EPISODE // 2:
                own = own + weight * pilots.turn_gain(flock.heading, course)
            flock = flock.moved(pilots.best(flock, own, rng))
            if step % 10 == 0 and flock.cohesion() < 0.8:
                break
    return np.concatenate(inputs, dtype=np.float16)[:samples], np.concatenate(points, dtype=np.float16)[:samples]


def _fit(
    layers: Layers, lessons: list[tuple[Array, Array]], updates: int, rate: float, rng: np.random.Generator
) -> tuple[Layers, float]:
    inputs, points = map(np.concatenate, zip(*lessons, strict=True))
    state, losses = OPTIMISER.init(layers), []
    for update in range(updates):
        rows = rng.integers(len(inputs), size=BATCH)
        x, y = inputs[rows], points[rows]
        x[::2], y[::2] = x[::2].reshape(-1, 2, SENSORS)[..., ::-1].reshape(-1, 2 * SENSORS), y[::2, MIRRORED]
        layers, state, loss = _update(layers, state, x, y, rate * min((update + 1) / WARM_UP, 1 - update / updates))
        losses.append(float(loss))
    return jax.tree.map(np.asarray, layers), float(np.mean(losses[-updates // 10 :]))


@jax.jit
def _update(layers: Layers, state: Any, inputs: Array, points: Array, rate: float) -> tuple[Layers, Any, jax.Array]:
    def loss(layers: Layers) -> Any:
        """Cross-entropy with the scores, softened: near ties teach little, and one fatal move cannot dominate."""
        wanted = jax.nn.softmax(points.astype("f4") / SOFTNESS)
        return optax.softmax_cross_entropy(forward(layers, inputs.astype("f4")) / SOFTNESS, wanted).mean()

    value, gradient = jax.value_and_grad(loss)(layers)
    steps, state = OPTIMISER.update(gradient, state, layers)
    return jax.tree.map(lambda weights, step: weights + rate * step, layers, steps), state, value
