"""The search against the published test vector and a plain reading of the model; its measures; and training."""

import argparse
import cmath
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("numba")

from onboard.behaviours.flocking import network
from onboard.behaviours.flocking.model import SPEED, SPEEDS, TURNS, view
from onboard.errors import CoveyError
from sim.bench import flocking as bench
from sim.commands import train_flocking
from sim.flocking import pilots
from sim.flocking.flock import Flock, correlation_length, fly, measures, scattered
from sim.flocking.search import scores
from sim.flocking.tree import comparisons, futures

RNG = np.random.default_rng


def plain_scores(paths, heading):
    """Agent 0's, by recursion over every sequence of moves, in double precision."""

    def touches(before, after):
        change = after - before
        if abs(before) < 2 or not change:
            return abs(after) < 2
        return abs(before + min(max(-(before / change).real, 0), 1) * change) < 2

    def seen(here, heading, move, level):
        heading *= TURNS[move]
        there = here + SPEEDS[move] * heading
        if any(map(touches, paths[level - 1, 1:] - here, paths[level, 1:] - there, strict=True)):
            return set()
        later = [seen(there, heading, move, level + 1) for move in range(5) if level + 1 < len(paths)]
        return {(view((paths[level, 1:] - there) / heading) > 0.5).tobytes()}.union(*later)

    return [len(seen(paths[0, 0], heading, move, 1)) for move in range(5)]


@pytest.mark.parametrize(("shift", "turn"), [(0, 0), (1e7 - 3e6j, 2.5)])
def test_the_reference_scores_wherever_the_flock_is(shift, turn):
    position, heading = np.array([0, 8 + 5j, -6 + 7j, 3 - 9j]), np.exp(1j * np.array([0, 0.1, -0.1, 0]))
    flock = Flock(position * cmath.rect(1, turn) + shift, SPEED * heading * cmath.rect(1, turn))
    assert pilots.search()(flock, RNG(0))[0].tolist() == [88, 99, 93, 102, 97]


@pytest.mark.parametrize(
    ("agents", "depth", "squeeze"), [(2, 4, 1), (9, 4, 0.6), (50, 4, 1), (70, 3, 0.5), (6, 1, 0.1)]
)
def test_the_compiled_search_agrees_with_plain_recursion(agents, depth, squeeze):
    for seed in range(3):
        flock = scattered(agents, RNG(seed))
        paths = squeeze * flock.position + np.arange(depth + 1)[:, None] * flock.velocity
        assert scores(paths, flock.heading)[0].tolist() == plain_scores(paths, flock.heading[0])


def test_a_move_through_another_agent_has_no_future():
    def judged(east):
        return pilots.search()(Flock(np.array([0, 10 + 1j * east]), np.array([SPEED, -SPEED], complex)), RNG(0))[0]

    assert not judged(0).any()
    assert judged(5).all()


def test_the_tree_merges_equal_poses():
    assert len(futures(4).depth) - 1 == 395


@settings(max_examples=40)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=70))
def test_the_comparisons_sort(values):
    wanted = sorted(values)
    for a, b in comparisons(len(values)).tolist():
        values[a], values[b] = sorted((values[a], values[b]))
    assert values == wanted


def test_the_search_flocks_and_too_short_a_search_does_not():
    deep, shallow = (measures(fly(pilots.following(pilots.search(depth=depth)), 50, 200, 0)) for depth in (4, 2))
    assert deep["order"] > 0.97 > shallow["order"]
    assert deep["cohesion"] > 0.95 > shallow["cohesion"]
    assert 0.3 < deep["opacity"] < 0.45


def test_the_shipped_network_holds_together_where_vicsek_drifts_apart():
    learned, vicsek = (measures(fly(pilot, 50, 600, 1)) for pilot in (pilots.learned(network.load()), pilots.vicsek))
    assert learned["order"] > 0.97
    assert learned["cohesion"] >= 0.95 > vicsek["cohesion"]


def test_the_measures_of_a_known_flock():
    flock = Flock(np.array([0, 1j, 40j, 200j]), np.array([8, 10, 12j, 10j]))
    figures = measures([flock])
    assert figures["order"] == pytest.approx(math.sqrt(0.5))
    assert (figures["cohesion"], figures["diameter"], figures["touching"]) == (0.75, 200, 1)
    pair = measures([Flock(np.array([0, 5j]), np.full(2, SPEED + 0j))])
    assert pair["opacity"] == pytest.approx(math.atan(1 / 5) / math.pi, rel=1e-4)


def test_the_correlation_of_a_wave_first_vanishes_at_a_quarter_of_its_length():
    places = np.arange(400.0)
    waves = [Flock(places + 0j, SPEED + 1j * np.sin(places * math.tau / 80 + phase)) for phase in (0, math.pi / 2)]
    assert correlation_length(waves) == pytest.approx(20, abs=1)


@pytest.mark.parametrize("order", [0.7, 0.9, 0.99])
def test_others_who_keep_a_target_order_reach_it(order):
    assert fly(pilots.target_order(order), 50, 10, 0)[-1].order() == pytest.approx(order, abs=0.005)


def test_each_assumption_about_the_others_changes_the_scores():
    flock, others = scattered(20, RNG(0)), (pilots.straight, pilots.target_order(0.9), pilots.learned(network.load()))
    for a, b in itertools.combinations([pilots.search(pilot)(flock, RNG(0)) for pilot in others], 2):
        assert (a != b).mean() > 0.5


@pytest.mark.parametrize(("weight", "turns"), [(pilots.SEARCH_STEERING, True), (0, False)])
def test_steering_turns_the_flock_whole(weight, turns):
    flock = fly(pilots.following(pilots.steered(pilots.search(), 1j, weight)), 30, 50, 0)[-1]
    assert (abs(np.angle(flock.heading.mean() / 1j)) < np.radians(15)) == turns
    assert flock.cohesion() == 1


def test_the_benchmark_names_its_targets(monkeypatch):
    small = {"AGENTS": 6, "STEPS": 20, "FLIGHTS": 1, "SHORT": 10, "SETTLING": 4, "SIZES": {5: (1, 10)}}
    for name, value in small.items():
        monkeypatch.setattr(bench, name, value)
    result = bench.run(0)
    assert all(0 < result[key] <= 1 for key in ("order", "opacity", "network_order", "network_cohesion"))
    assert {"step_ms", "decision_us"} < result.keys()
    assert list(result["sizes"]["5"]) == ["search", "network", "vicsek"]


def train(*options):
    parser = argparse.ArgumentParser()
    train_flocking.configure(parser)
    return train_flocking.run(parser.parse_args(map(str, options), argparse.Namespace(seed=0)))


def test_training_learns_the_search_and_writes_a_network_that_loads(tmp_path, monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.setattr("sim.flocking.training.TRIAL", (10, 20))
    result = train("--out", tmp_path / "own.npz", "--rounds", 2, "--samples", 3000, "--assume", "network")
    assert len(result["rounds"]["order"]) == 2
    assert (tmp_path / "own.png").exists()
    flocks, layers = [scattered(14, RNG(seed)) for seed in range(40)], network.load(tmp_path / "own.npz")
    taught, wanted = (
        np.vstack([judge(flock, RNG(0)) for flock in flocks]) for judge in (pilots.network(layers), pilots.search())
    )
    assert np.take_along_axis(wanted, taught.argmax(1)[:, None], 1).mean() > wanted.mean() + 2


def test_training_refuses_before_it_starts(tmp_path):
    (tmp_path / "kept.npz").write_text("mine")
    for options, message in [
        (["--out", tmp_path / "kept.npz"], "--force"),
        (["--out", tmp_path / "absent" / "new.npz"], "folder that exists"),
        (["--out", tmp_path / "new.npz", "--rounds", 1000], "ask for fewer"),
    ]:
        with pytest.raises(CoveyError, match=message):
            train(*options)
    assert (tmp_path / "kept.npz").read_text() == "mine"
