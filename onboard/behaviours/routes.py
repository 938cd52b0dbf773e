"""Shortest routes round the fence, on a visibility graph. Zones may be concave and may overlap."""

import functools

import numpy as np

from onboard.fleet import Fence
from onboard.safety.fence import Airspace
from onboard.vectors import Array, along, dot, unit

RING = np.exp(2j * np.pi * (np.arange(12) + 0.5) / 12)  # a route may turn at these bearings from each corner
SPARE = 0.1  # share of its distance from an edge that a leg keeps to spare; turns keep twice that
GRAZING = np.sin(1.5 * np.pi / len(RING))
BATCH = 50_000  # pairs of a leg and an edge tested at once
RUN = 32  # neighbouring edges that are passed over together, where they are all far away


class Roadmap:
    def __init__(self, airspace: Airspace, margin: float) -> None:
        self.airspace, self.margin = airspace, margin
        # The barrier lets no drone through a gap that only just fits.
        spare = SPARE * (margin + airspace.fence.clearance)
        self.keep = margin + spare
        radius = (airspace.margin + self.keep + spare) / np.cos(np.pi / len(RING))
        nodes = (airspace.start[:, None] + radius[:, None] * RING).ravel()
        allowed = self._spared(nodes, nodes, self.keep - 1e-6)  # most are too near the next edge, which is quick to see
        blocks = np.array_split(nodes[allowed], 1 + allowed.sum() * len(radius) // BATCH)
        allowed[allowed] = np.concatenate([airspace.allows(block, self.keep) for block in blocks])
        self.nodes, outward = nodes[allowed], np.tile(RING, len(radius))[allowed]
        # A taut route only grazes a corner, which rules out most legs before the costly test.
        legs = [np.zeros((2, 0), int)]
        for i, node in enumerate(self.nodes):
            leg = unit(self.nodes[:i] - node)
            ends = np.flatnonzero(np.maximum(np.abs(dot(leg, outward[:i])), np.abs(dot(leg, outward[i]))) <= GRAZING)
            legs.append(np.array([ends, np.full_like(ends, i)]))
        a, b = np.concatenate(legs, 1)
        clear = self._spared(self.nodes[a], self.nodes[b], self.keep)
        self.tail, self.head = np.append(a[clear], b[clear]), np.append(b[clear], a[clear])
        self.length = np.abs(self.nodes[self.tail] - self.nodes[self.head])

    def clear(self, starts: Array, ends: Array, margin: float, edges: slice = slice(None)) -> Array:
        """Which of the straight legs keep `margin` from every edge."""
        space, starts = self.airspace, np.broadcast_to(starts, ends.shape)
        corner, side, keep = space.start[edges], space.span[edges], space.margin[edges] + margin
        clear, size = np.ones(len(ends), bool), BATCH // max(len(corner), 1)
        for first in range(0, len(ends), size):
            origin = starts[first : first + size]
            span = ends[first : first + size] - origin
            middle = corner + side / 2 - origin[:, None]
            beside = np.abs(middle - along(middle, span[:, None])) - np.abs(side) / 2
            leg, edge = np.nonzero(beside < keep)
            distance = between(corner[edge] - origin[leg], side[edge], span[leg])
            clear[first + leg[distance < np.maximum(keep[edge], 1e-9)]] = False
        return clear

    def distances(self, goal: Array) -> Array:
        """The length of the shortest route from each node to `goal`."""
        cost = np.where(self._spared(goal, self.nodes, self._leeway(goal)), np.abs(self.nodes - goal), np.inf)
        while True:  # Bellman-Ford
            before = cost.copy()
            np.minimum.at(cost, self.tail, before[self.head] + self.length)
            if (cost == before).all():
                return cost

    def next_turn(self, here: Array, goal: Array, distances: Array) -> tuple[complex, float]:
        """The point to head for, and the length of the route beyond it: infinite if there is no route."""
        points, beyond = np.append(goal, self.nodes), np.append(0.0, distances)
        away = np.abs(points - here)
        total = np.where((away < self.keep - self.margin) & (beyond > 0), np.inf, away + beyond)  # already at that node
        order = total.argsort()[: np.isfinite(total).sum()]
        leeway = min(self._leeway(here), self._leeway(goal))
        for some in np.split(order, [8, 64]):
            seen = some[self.clear(here, points[some], leeway)]
            if len(seen):
                return complex(points[seen[0]]), float(beyond[seen[0]])
        return complex(here), np.inf

    def _spared(self, starts: Array, ends: Array, margin: float) -> Array:
        """`clear`, for very many legs. Each run of edges meets only those that are still clear, and come near it."""
        space, starts, clear = self.airspace, np.broadcast_to(starts, ends.shape), np.ones(len(ends), bool)
        for first in range(0, len(space.start), RUN):
            run, legs = slice(first, first + RUN), np.flatnonzero(clear)
            corners = np.append(space.start[run], space.start[run] + space.span[run])
            reach = np.abs(corners - corners.mean()).max() + space.margin[run].max() + margin
            centre = corners.mean() - starts[legs]
            legs = legs[np.abs(centre - along(centre, ends[legs] - starts[legs])) <= reach]
            clear[legs] = self.clear(starts[legs], ends[legs], margin, run)
        return clear

    def _leeway(self, point: Array) -> float:
        """The margin for legs from `point`, which may itself be closer than that to an edge."""
        return min(self.keep, float(self.airspace.room(point).min(initial=np.inf)) - 1e-6)


@functools.lru_cache(maxsize=4)
def roadmap_for(fence: Fence, margin: float) -> Roadmap:
    """A fence of a thousand edges takes a second, so an agent's next life and its simulated peers share the result."""
    return Roadmap(Airspace(fence), margin)


def between(start: Array, span: Array, leg: Array) -> Array:
    """The distance between each segment from `start` along `span`, and the one from zero along `leg`."""
    points, segments = np.array([start, start + span, -start, leg - start]), np.array([leg, leg, span, span])
    side = (points * segments.conj()).imag
    crossing = (side[0] * side[1] < 0) & (side[2] * side[3] < 0)
    return np.where(crossing, 0.0, np.abs(points - along(points, segments)).min(0))
