"""A way round drones that stand still. A row of them is too long for the look-ahead, and routes know only the fence.

So a drone that is stuck draws a small roadmap of its own, on which its nearest such neighbours are discs.
"""

from typing import NamedTuple

import numpy as np

from onboard.behaviours.routes import Roadmap
from onboard.vectors import Array, along

SPARE = 0.25  # berths that a disc has beyond the margins
DISCS, EDGES = 12, 16  # the nearest of each, so that drawing it takes milliseconds


class Bypass(NamedTuple):
    local: Roadmap
    whole: Roadmap  # of the fence alone
    aim: Array
    distances: Array

    def via(self, here: Array) -> complex | None:
        """The point to head for, unless the aim is in plain view or out of reach."""
        turn, beyond = self.local.next_turn(here, self.aim, self.distances)
        return turn if 0 < beyond < np.inf and self.whole.clear(here, np.array([turn]), 0.0)[0] else None


def bypass(roadmap: Roadmap, here: Array, aim: Array, others: Array, berth: float) -> Bypass | None:
    """`others` are peers' plans. Those that are parked would give way, but are passed too if they can be."""
    radius, fixed = others["margin"] + np.abs(others["span"]), others["cruise"] == 0
    offset, least = others["lead"] - here, radius + roadmap.margin
    taken = np.abs(others["lead"] - aim) < least
    blocking = np.abs(offset - along(offset, aim - here)) < least + SPARE * berth
    if (fixed & taken).any() or not (fixed & blocking).any():
        return None
    order = (np.abs(offset) - radius).argsort()
    parked = others["parked"] & ~taken
    for still in [fixed | parked, fixed] if parked.any() else [fixed]:
        rows = order[still[order]][:DISCS]
        local = roadmap.airspace.about(here, EDGES, others["lead"][rows], radius[rows] + SPARE * berth)
        way = Bypass(drawn := Roadmap(local, roadmap.margin), roadmap, aim, drawn.distances(aim))
        if way.via(here) is not None:
            return way
    return None
