"""The tree of an agent's futures, in its own frame, and the order in which the search sorts what it sees."""

from functools import cache
from typing import NamedTuple

import numpy as np

from onboard.behaviours.flocking.model import SPEEDS, TURNS
from onboard.vectors import Array


class Tree(NamedTuple):
    """Sequences of moves that end in the same pose share a node: 395 at depth 4, of 780. Node 0 is the present."""

    position: Array
    heading: Array
    depth: Array
    children: Array  # (nodes short of the last depth, 5): where each move leads


@cache
def futures(depth: int) -> Tree:
    nodes, children = [(0j, 1 + 0j, 0)], []
    known: dict[tuple[complex, ...], int] = {}
    for position, heading, level in nodes:  # the list grows as it is read
        if level == depth:
            break
        for speed, turn in zip(SPEEDS, TURNS, strict=True):
            node = position + speed * heading * turn, heading * turn, level + 1
            children.append(known.setdefault(tuple(np.round(node, 6)), len(nodes)))
            if children[-1] == len(nodes):
                nodes.append(node)
    positions, headings, depths = map(np.array, zip(*nodes, strict=True))
    return Tree(positions, headings, depths, np.reshape(children, (-1, len(SPEEDS))))


@cache
def comparisons(count: int) -> Array:
    """Pairs that sort any `count` values if each is put in order in turn: Batcher's merge exchange."""
    pairs, top = [], 1 << max(count - 1, 1).bit_length() - 1
    bit = top
    while bit:
        span, wanted, gap = top, 0, bit
        while gap:
            pairs += [(i, i + gap) for i in range(count - gap) if i & bit == wanted]
            span, wanted, gap = span // 2, bit, span - bit
        bit //= 2
    return np.array(pairs, np.int64).reshape(-1, 2)
