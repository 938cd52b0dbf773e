"""The full search: score each first move by the number of different views that can follow it.

The views are exact to single precision. Every inner loop runs along the tree's nodes without a branch, so that the
compiler does 8 or 16 nodes at once; that is why arcs are sorted by a fixed list of comparisons.
"""

from collections.abc import Callable
from typing import cast

import numba
import numpy as np

from onboard.behaviours.flocking.model import PER_RADIAN, SENSORS, SPEED, SPEEDS, STRAIGHT, TURNS
from onboard.vectors import Array
from sim.flocking.tree import comparisons, futures

DEPTH = 4
LANES = 64  # nodes are padded to a multiple of this, which leaves no slow remainder in a loop
MOVES = len(SPEEDS)
TOUCH = 2.0  # two radii
SWERVE = float(np.abs(SPEEDS * TURNS - SPEED).max())  # the furthest that a move ends from straight flight
F = np.float32
ZERO, HALF, ONE, ROUND, FAR = F(0), F(0.5), F(1), F(SENSORS), F(1e-12)
# atan(x)/x in sensors, as a polynomial in x² on [0, 1], highest power first. Its error is below single precision.
_X = np.cos(np.linspace(0, np.pi / 2, 200, endpoint=False))
ATAN = tuple(map(F, PER_RADIAN * np.polyfit(_X**2, np.arctan(_X) / _X, 7)))


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, fastmath=True, error_model="numpy")(function))


def scores(paths: Array, headings: Array) -> Array:
    """(agents, 5) scores. `paths` is (depth + 1, agents): where each agent is, then where the others expect it."""
    tree = futures(len(paths) - 1)
    lanes = np.arange(-len(tree.depth) % LANES + len(tree.depth)) % len(tree.depth)
    paths = paths - paths[0].mean()  # single precision is for the flock's size, not for how far it has flown
    others = paths[tree.depth[lanes]].T
    others, poses = _parts(others), _parts(np.array([tree.position[lanes], tree.heading[lanes]]))
    pairs, result = comparisons(len(headings) - 1), np.zeros((len(headings), MOVES), np.int64)
    _search(paths, headings, tree.position, tree.depth, tree.children, others, poses, pairs, result)
    return result


def _parts(rows: Array) -> Array:
    return np.ascontiguousarray(np.stack([rows.real, rows.imag], 1), F)


@compiled
def _search(
    paths: Array,
    headings: Array,
    position: Array,
    depth: Array,
    children: Array,
    others: Array,
    poses: Array,
    pairs: Array,
    result: Array,
) -> None:
    agents, lanes = len(headings), poses.shape[2]
    arcs, views = np.empty((agents - 1, 2, lanes), F), np.empty(lanes, np.int64)
    for agent in range(agents):
        here, heading = paths[0, agent], headings[agent]
        _arcs(others, agent, poses, F(here.real), F(here.imag), F(heading.real), F(heading.imag), arcs)
        # Floats that aren't negative sort as their bits do, and integers compare five times as fast.
        _sort(arcs.reshape(agents - 1, 2 * lanes).view(np.int32), pairs)
        _views(arcs, views)
        _count(views, _reached(paths, agent, heading, position, depth, children), result[agent])


@compiled
def _atan(x: F) -> F:
    total = ZERO
    for coefficient in ATAN:
        total = total * x * x + coefficient
    return total * x


@compiled
def _arcs(others: Array, agent: int, poses: Array, north: F, east: F, cos: F, sin: F, arcs: Array) -> None:
    """Where each other agent's arc starts and ends at each node, in sensors from the node's heading."""
    for row in range(len(arcs)):
        other = row + (row >= agent)
        for node in range(arcs.shape[2]):
            x, y = others[other, 0, node] - north, others[other, 1, node] - east
            x, y = x * cos + y * sin - poses[0, 0, node], y * cos - x * sin - poses[0, 1, node]
            x, y = x * poses[1, 0, node] + y * poses[1, 1, node], y * poses[1, 0, node] - x * poses[1, 1, node]
            bearing = _atan(min(abs(x), abs(y)) / (max(abs(x), abs(y)) + FAR))
            bearing = ROUND / F(4) - bearing if abs(y) > abs(x) else bearing
            bearing = ROUND * HALF - bearing if x < 0 else bearing
            half = _atan(ONE / np.sqrt(max(x * x + y * y, ONE)))  # a node any closer is pruned
            start = (-bearing if y < 0 else bearing) - half
            start = start + ROUND if start < 0 else start
            arcs[row, 0, node], arcs[row, 1, node] = start, start + half + half


@compiled
def _sort(rows: Array, pairs: Array) -> None:
    for pair in range(len(pairs)):
        low, high = rows[pairs[pair, 0]], rows[pairs[pair, 1]]
        for lane in range(len(low)):
            low[lane], high[lane] = min(low[lane], high[lane]), max(low[lane], high[lane])


@compiled
def _views(arcs: Array, views: Array) -> None:
    """A bit for each sensor that is more than half covered, by one sweep over the pieces of `model.view`."""
    lanes = len(views)
    reach, cover = np.empty(lanes, F), np.empty(lanes, F)  # where the sweep is, and the cover of that sensor so far
    for node in range(lanes):
        reach[node] = max(arcs[-1, 1, node] - ROUND, ZERO)
        cover[node] = reach[node] - np.floor(reach[node])
        views[node] = (1 << np.int32(reach[node] + HALF)) - 1
    for row in range(len(arcs)):
        for node in range(lanes):
            start = max(arcs[row, 0, node], reach[node])
            end = min(max(arcs[row, 1, node], start), ROUND)
            first, last = np.floor(start), np.floor(end)
            before = cover[node] if first <= reach[node] else ZERO
            reach[node], cover[node] = end, end - last if last > first else before + end - start
            low = first if before + min(end, first + ONE) - start > HALF else first + ONE
            high = last + ONE if cover[node] > HALF else last
            views[node] |= (1 << np.int32(max(low, high))) - (1 << np.int32(low))


@compiled
def _reached(paths: Array, agent: int, heading: complex, position: Array, depth: Array, children: Array) -> Array:
    """For each node, a bit for each first move that gets there without touching anyone."""
    reached, near = np.zeros(len(position), np.int64), np.empty((paths.shape[1], 2), np.complex128)
    count = 0
    for node in range(len(children)):
        level = depth[node]
        if node == 0 or level != depth[node - 1]:
            count = 0
            for other in range(paths.shape[1]):
                near[count, 0] = (paths[level, other] - paths[0, agent]) * heading.conjugate()
                near[count, 1] = (paths[level + 1, other] - paths[0, agent]) * heading.conjugate()
                count += other != agent
        if node and not reached[node]:
            continue
        blocked, here, ahead = 0, position[node], position[children[node, STRAIGHT]]
        for other in range(count):
            before, after = near[other, 0] - here, near[other, 1] - ahead
            # Most are out of reach at a glance, being far from the middle of the step.
            if _square(before + after) < 2 * (_square(after - before) + 4 * (TOUCH + SWERVE) ** 2):
                for move in range(MOVES):
                    blocked |= _touches(before, near[other, 1] - position[children[node, move]]) << move
        for move in range(MOVES):
            if not blocked >> move & 1:
                reached[children[node, move]] |= reached[node] if node else 1 << move
    return reached


@compiled
def _square(vector: complex) -> float:
    return vector.real * vector.real + vector.imag * vector.imag


@compiled
def _touches(before: complex, after: complex) -> bool:
    """At the closest approach of a step, or only at its end if they overlap already."""
    change = after - before
    share = min(max(-(before * change.conjugate()).real / (_square(change) + 1e-12), 0.0), 1.0)
    return _square(after if _square(before) < TOUCH**2 else before + share * change) < TOUCH**2


@compiled
def _count(views: Array, reached: Array, result: Array) -> None:
    size = 4 * len(views) + 1
    keys, counted = np.empty(size, np.int64), np.zeros(size, np.int64)
    for node in range(len(reached)):
        if reached[node]:
            slot = views[node] % size
            while counted[slot] and keys[slot] != views[node]:
                slot = (slot + 1) % size
            for move in range(MOVES):
                result[move] += (reached[node] & ~counted[slot]) >> move & 1
            keys[slot], counted[slot] = views[node], counted[slot] | reached[node]
