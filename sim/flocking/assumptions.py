"""Whether what the agents assume of each other can be made to agree with what they then do."""

from collections.abc import Iterator

from sim.flocking.flock import fly, measures
from sim.flocking.pilots import following, search, target_order

AGENTS = 50


def fixed_point(order: float, steps: int, seed: int) -> Iterator[float]:
    """The order assumed, then again and again the order that flying on the last assumption gives."""
    while True:
        yield order
        order = measures(fly(following(search(target_order(order))), AGENTS, steps, seed))["order"]
