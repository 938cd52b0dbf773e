import doctest
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundstation import requests
from groundstation.moves import assign
from onboard.behaviours import graph as graph_module
from onboard.behaviours.consensus import consensus, network
from onboard.behaviours.graph import Graph
from onboard.behaviours.shapes import slots
from onboard.errors import CoveyError
from onboard.fleet import Formation
from onboard.vectors import along
from tests.support import Flight, stock

RING = Graph.named("ring", 5)
UNLIMITED = np.full(2, 1e9)


def simulate(law, graph, gain, steering=0.0, seconds=60.0, step=0.01, lag=0.0, delay=0.0, start=None, limit=UNLIMITED):
    """The state (p and ξ) and velocity at the end, with the first node steered."""
    state, velocity = np.zeros((len(graph.adjacency), 2, 2), complex), np.zeros((len(graph.adjacency), 2), complex)
    state[:, 0, 0] = 0 if start is None else start
    push, history = np.zeros_like(velocity), [state] * (round(delay / step) + 1)
    push[0, 0] = steering
    for _ in range(round(seconds / step)):
        wanted, rate = consensus(law, gain * graph.adjacency, history[0], history[0], push, limit)
        state = state + step * np.stack([velocity if lag else wanted, rate], 1)
        velocity = velocity + (wanted - velocity) * (step / lag) if lag else wanted
        history = [*history[1:], state]
    return state, velocity


@pytest.mark.parametrize(("law", "stretch"), [("p", (5 / 9, -1 / 9, -4 / 9)), ("pi", (0, 0, 0))])
def test_a_line_of_three_drifts_at_a_third_and_only_p_stretches(law, stretch):
    state, velocity = simulate(law, Graph.named("line", 3), 1.0, steering=1.0)
    assert velocity[:, 0] == pytest.approx([1 / 3] * 3)
    assert state[:, 0, 0] - state[:, 0, 0].mean() == pytest.approx(stretch, abs=1e-6)


def test_pi_has_the_published_poles():
    assert np.sort_complex(Graph.named("line", 2).poles("pi", 0.5))[:2] == pytest.approx(
        [-0.5 - 0.866j, -0.5 + 0.866j], abs=1e-3
    )


@pytest.mark.parametrize(
    ("law", "effect", "product"),
    [
        ("p", "step", 2),
        ("pi", "step", 1),
        ("p", "delay", np.pi / 2),
        ("pi", "delay", np.pi / 6),
        ("pi", "lag", 1),
        ("p", "lag", np.inf),
    ],
)
def test_the_stability_limits_are_the_published_ones(law, effect, product):
    assert RING.max_gain(law, **{effect: 0.2}) * RING.spectrum[-1] * 0.2 == pytest.approx(product, rel=0.01)


@pytest.mark.parametrize("law", ["p", "pi"])
def test_the_combined_limit_divides_settling_from_diverging(law):
    timing, start = {"lag": 0.5, "delay": 0.2, "step": 0.02}, np.arange(5) ** 2
    for share, diverges in (0.93, False), (1.07, True):
        state, _ = simulate(law, RING, share * RING.max_gain(law, **timing), seconds=400, start=start, **timing)
        assert (state[:, 0, 0].std() > start.std()) == diverges


@pytest.mark.parametrize(("law", "kind"), list(itertools.product(["p", "pi"], ["line", "ring", "star", "complete"])))
def test_default_gains_settle(law, kind):
    graph, timing = Graph.named(kind, 5), {"lag": 0.5, "delay": 0.2, "step": 0.05}
    state, _ = simulate(law, graph, graph.default_gain(law, **timing), seconds=300, start=np.arange(5.0), **timing)
    assert state[:, 0, 0].std() < 0.01


def test_the_speed_limit_keeps_the_direction_and_freezes_the_integral():
    state = np.zeros((2, 2, 2), complex)
    state[1, 0] = 30 + 40j, 5
    velocity, rate = consensus("pi", Graph.named("line", 2).adjacency, state, state, np.zeros(2), np.array([5.0, 2.0]))
    assert velocity[0] == pytest.approx([3 + 4j, 0.5])
    assert not rate.any()


@pytest.mark.parametrize(
    ("kind", "node", "modes"), [("line", 19, 20), ("ring", 19, 11), ("star", 19, 3), ("complete", 19, 2)]
)
def test_observable_modes(kind, node, modes):
    assert Graph.named(kind, 20).observable_modes([node]) == modes


def test_relative_degree_is_the_first_markov_parameter_that_is_not_zero():
    graph = Graph.named("line", 6)
    for watched in range(6):
        first = next(k for k in range(9) if np.linalg.matrix_power(-graph.laplacian, k)[watched, 0])
        assert graph.relative_degree([0], [watched]) == first + 1
    assert doctest.testmod(graph_module).failed == 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"gain": 3.0}, r"unstable .* use less than 0\.\d+"),
        ({"graph": "custom", "edges": ((1, 2),)}, r"no path joins drone 1 to \[3\]"),
        ({"graph": "distance", "range": 1.0}, "raise consensus.range"),
    ],
)
def test_a_swarm_that_would_split_or_oscillate_is_refused(settings, reason):
    with pytest.raises(CoveyError, match=reason):
        network(stock(consensus=settings), [1, 2, 3], slots(Formation(), 3))


@pytest.mark.parametrize("shape", ["line", "grid", "circle", "v"])
@pytest.mark.parametrize("count", [2, 3, 7, 16])
def test_shapes_are_centred_and_spaced_as_asked(shape, count):
    offsets = slots(Formation(shape, spacing=7), count, heading=0.4)
    distance = np.linalg.norm(offsets[:, None] - offsets, axis=2)[np.triu_indices(count, 1)]
    assert offsets.mean(0) == pytest.approx(np.zeros(3), abs=1e-9)
    assert distance.min() == pytest.approx(7)


@given(st.integers(2, 12), st.integers(0, 2**32))
def test_assigned_drones_flying_straight_never_meet(count, seed):
    rng = np.random.default_rng(seed)
    starts = rng.permutation(slots(Formation("grid"), count, rng.uniform(0, 6)))
    ends = assign(starts, slots(Formation("v"), count, rng.uniform(0, 6)))
    a, b = np.triu_indices(count, 1)
    first, last = ((points[a] - points[b])[:, :2] @ (1, 1j) for points in (starts, ends))
    assert np.abs(first + along(-first, last - first)).min() >= 10 / np.sqrt(2) - 1e-6


@pytest.mark.parametrize(("law", "graph"), [("pi", "ring"), ("p", "star")])
def test_steering_one_drone_moves_them_all_and_the_formation_holds_without_the_station(law, graph):
    flight = Flight(stock(4, consensus={"law": law, "graph": graph, "accessible": (1,)})).airborne()
    flight.play(flight.operator.move("forming", requests.Form(spacing=14)))
    flight.run(2)
    before = flight.truth
    flight.play(flight.operator.steer((1.0, 0.5, -0.25), seconds=8))
    flight.run_station(False)
    flight.run(35)
    # One of four is steered, for 8 s and the last order's half second.
    assert (flight.truth - before).mean(0) == pytest.approx(np.array([1.0, 0.5, -0.25]) * 8.4 / 4, abs=0.5)
    references = np.array([agent.task.formation.state[0, 0] for agent in flight.agents.values()])
    assert np.abs(references - references.mean(0)).max() < 0.05
    assert references.mean(0) == pytest.approx(np.array([1 + 0.5j, -0.25]) * 8.4 / 4, abs=0.25)
