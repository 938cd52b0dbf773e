"""The neural barrier and its policy. This one definition flies in NumPy and trains in JAX: `xp` is either.

Each neighbour is described along and across the line of sight to it, so turning the scene turns the answer. Neighbours
meet only in weighted means, so their order and number don't matter. Speeds are shares of the drone's top speed, times
are in its *response*, about its time to stop, and lengths are in what it flies in that time.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from onboard.vectors import Array

Weights = Mapping[str, Array]
FEATURES, WIDTH = 16, 32  # inputs and units for each neighbour
SIGHT = 1.6  # lengths of clearance, over which a neighbour fades from view
KEENEST = 8.0  # the largest score, which keeps its exponential finite


class Own(NamedTuple):
    """n drones, as (n,) arrays. Vectors are horizontal."""

    velocity: Array
    command: Array
    speed: Array  # its limits
    accel: Array
    lag: Array
    wanted: Array  # the velocity that it would fly if it were alone
    tick: Array | float


class Neighbours(NamedTuple):
    """What each knows of k others, as (k, n) arrays."""

    offset: Array  # m from the drone
    velocity: Array
    keep: Array  # m to stay away from it
    burden: Array  # its share of doing so: a half between equals, and all if it doesn't cooperate
    present: Array | bool  # false where a drone has fewer than k


def shapes(width: int) -> dict[str, tuple[int, int]]:
    return {
        "first": (width, FEATURES),
        "gather": (3, width),
        "context": (width, 2),
        "second": (width, width),
        "third": (width, width),
        "answer": (4, width),
    }


def size(xp: Any, vector: Array) -> Array:
    """The length of each vector, rounded off at zero so that it has a gradient there."""
    length: Array = xp.sqrt(vector.real**2 + vector.imag**2 + 1e-10)
    return length


def within(xp: Any, vector: Array, limit: Array | float) -> Array:
    """`capped`, with a gradient everywhere."""
    shorter: Array = vector * xp.minimum(1.0, limit / size(xp, vector))
    return shorter


def response(speed: Array, accel: Array, lag: Array, tick: Array | float) -> Array:
    seconds: Array = speed / accel + lag + tick / 2
    return seconds


def evaluate(xp: Any, weights: Weights, own: Own, others: Neighbours, sight: float = SIGHT) -> tuple[Array, Array]:
    """The (n,) velocity to add to the wanted one, and the (k, n) barrier h.

    h is the clearance less a learned allowance, so h ≥ 0 implies that the pair is clear whatever the weights are.
    """
    seconds, distance = response(own.speed, own.accel, own.lag, own.tick), size(xp, others.offset)
    length, bearing = own.speed * seconds, others.offset * (1 / distance)
    gap, one = (distance - others.keep) / length, xp.ones(distance.shape)
    back, aside = bearing.conj() * (1 / own.speed), bearing * 1j
    vectors = [back * vector for vector in (own.velocity, own.command, own.wanted, others.velocity - own.velocity)]
    scalars = [
        3 * gap / (1 + xp.abs(gap)) - 1,
        2 / (1 + 6 * xp.maximum(gap, -0.05)) - 1,
        2 * others.keep / (distance + others.keep),
        3 * others.keep / (length + others.keep) - 1,
        one * (4 * own.lag / seconds),
        one * (3 * own.tick / seconds),
        one * (3 * others.burden - 2),
        one,
    ]
    fade = xp.minimum(xp.maximum(1 - gap / sight, 0.0), 1.0) ** 2 * others.present

    def layer(name: str, inputs: Array) -> Array:
        outputs: Array = weights[name] @ inputs.reshape(len(inputs), -1)
        return outputs.reshape(-1, *gap.shape)

    def mean(score: Array, along: Array, across: Array) -> Array:
        """Empty sky has a weight of one and no push, so a drone that sees nobody flies as it wants."""
        weight = fade * xp.exp(xp.minimum(score, KEENEST))
        push: Array = (bearing * (weight * along) + aside * (weight * across)).sum(0) * (1 / (1 + weight.sum(0)))
        return push

    features = xp.array([*(vector.real for vector in vectors), *(vector.imag for vector in vectors), *scalars])
    hidden = xp.maximum(layer("first", features), 0.0)
    crowd = mean(*layer("gather", hidden)) * bearing.conj()  # how each neighbour hears of the others
    hidden = layer("second", hidden) + layer("context", xp.array([crowd.real, crowd.imag]))
    hidden = xp.maximum(layer("third", xp.maximum(hidden, 0.0)), 0.0)
    score, along, across, allowance = layer("answer", hidden)
    allowance = (allowance + xp.sqrt(allowance**2 + 0.01)) / 2
    return mean(2 * score, along, across) * (2 * own.speed), gap - allowance
