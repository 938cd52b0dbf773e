"""Formation flight by consensus, after Hatanaka, Chopra and Fujita (2015).

With p = position − offset, gain k, sums over neighbours, and the operator's velocity u given to accessible drones only:

    P:   v = k Σ(pⱼ − pᵢ) + u
    PI:  v = k Σ(pⱼ − pᵢ) + k Σ(ξᵢ − ξⱼ) + u,    dξ/dt = k Σ(pⱼ − pᵢ)
"""

from collections.abc import Sequence

import numpy as np

from onboard.behaviours.graph import Graph
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fleet, Law
from onboard.vectors import TINY, Array


def consensus(
    law: Law, weights: Array, own: Array, others: Array, steering: Array, limit: Array
) -> tuple[Array, Array]:
    """The (n, 2) velocities and rates of ξ for n drones, in planes.

    `own` is (n, 2, 2) and `others` (m, 2, 2), holding p then ξ. `weights` is (n, m): the gain where two are neighbours.
    """
    pull = (weights @ others.reshape(-1, 4)).reshape(own.shape) - weights.sum(1)[:, None, None] * own
    velocity = pull[:, 0] + steering - (pull[:, 1] if law == "pi" else 0)
    scale = np.minimum(1.0, (limit / (np.abs(velocity) + TINY)).min(1, keepdims=True))
    return velocity * scale, pull[:, 0] * ((scale == 1.0) & (law == "pi"))  # ξ is frozen while speed is limited


def network(fleet: Fleet, ids: Sequence[int], offsets: Array) -> Array:
    """The (n, n) weights between the drones `ids` in their slots. Refuses a swarm that would split or oscillate."""
    settings, node = fleet.consensus, {drone: i for i, drone in enumerate(ids)}
    if settings.graph == "custom":
        graph = Graph(len(ids), [(node[a], node[b]) for a, b in settings.edges if a in node and b in node])
    elif settings.graph == "distance":
        graph = Graph.within(offsets, settings.range or 0.0)
    else:
        graph = Graph.named(settings.graph, len(ids))
    if cut_off := [drone for drone, hops in zip(ids, graph.hops([0]), strict=True) if np.isinf(hops)]:
        fix = "raise consensus.range" if settings.graph == "distance" else "add to consensus.edges"
        raise CoveyError(f"consensus.graph: no path joins drone {ids[0]} to {cut_off}, so the swarm would split; {fix}")
    lag = max(airframe.max_accel / airframe.max_jerk for airframe in fleet.flown.values())
    timing = {"lag": lag, "delay": fleet.safety.link_delay, "step": TICK}
    if settings.gain is None:
        # Agents use their lead points, which cancel the lag. Half is kept, for the acceleration limit acts like one.
        return graph.default_gain(settings.law, **timing | {"lag": lag / 2}) * graph.adjacency
    if settings.gain >= (most := graph.max_gain(settings.law, **timing)):
        raise CoveyError(
            f"consensus.gain: {settings.gain:g} is unstable on this graph with {lag:g} s of lag and "
            f"{fleet.safety.link_delay:g} s of delay; use less than {most:.3g}, or remove it for the default"
        )
    return settings.gain * graph.adjacency
