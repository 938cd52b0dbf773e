"""The benchmark's referee, its statistics, and the weights that it compares."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import onboard
from groundstation.cli import main
from onboard import arrays
from onboard.safety import learned
from sim.adversarial import opponents
from sim.adversarial.contest import Contest, Pilot
from sim.adversarial.figures import ratio, share
from sim.adversarial.worlds import FIELD, SCENARIO_B, scenario_b
from sim.bench import adversarial, detection

BENCH = adversarial.Bench(0)
SQUARES = scenario_b(np.random.default_rng(7), 10, 32)


def test_lqr_in_scenario_b_follows_the_published_dynamics_and_measures():
    position, goals = SQUARES[..., 0]
    velocity, safe, touched = 0 * position, [], np.zeros(32, bool)
    velocity += 0.1 * (goals - position)  # the first step moves nobody
    safe.append(np.ones(32))
    while np.abs(goals - position).mean() >= 0.07:
        position, velocity = position + 0.1 * velocity, velocity + 0.1 * (goals - position - 3**0.5 * velocity)
        ahead = position + np.linspace(0, 0.1, 50)[:, None] * velocity
        close = np.abs(ahead[:, :, None] - ahead[:, None]) + np.eye(32) < 0.07
        touched |= close[0].any(1)
        safe.append(~close.any((0, 2)))
    outcome = BENCH.fly(SCENARIO_B, SQUARES[..., :1], Pilot("lqr"), "none")
    assert touched.any()
    assert np.array_equal(outcome.untouched[:, 0], ~touched)
    assert np.allclose(outcome.distance[:, 0], np.abs(goals - position))
    assert outcome.safe.mean() == pytest.approx(np.mean(safe), abs=0.003)


def test_standing_still_has_a_perfect_safety_rate_and_does_not_arrive():
    outcome = BENCH.fly(SCENARIO_B, SQUARES, Pilot("still"), "none")
    assert outcome.safe.all()
    assert np.isfinite(outcome.arrival).mean() < 0.05


def test_adversarial_training_resists_held_out_bad_actors_better():
    pilots = [Pilot("learned", False, BENCH.weights[name]) for name in ("adversarial", "cooperative")] + [Pilot("lqr")]
    touched = [(~BENCH.fly(SCENARIO_B, SQUARES, pilot, "trained").untouched).sum() for pilot in pilots]
    assert touched[0] < touched[1] < touched[2]


@pytest.mark.parametrize("method", ["learned", "both"])
def test_a_hovering_drone_escapes_a_pursuer_that_catches_one_that_stays(method):
    layout, world = np.array([[[25], [0]], [[0], [0]]], complex), replace(FIELD, ticks=240)
    pilots = Pilot(method, True, BENCH.weights["adversarial"]), Pilot("still")
    assert [Contest(world, layout, 1, pilot, opponents.scripted).fly(0).untouched.all() for pilot in pilots] == [1, 0]


def test_intervals_widen_when_drones_share_their_luck():
    assert share(np.ones((10, 10))) == [1.0, 0.963, 1.0]  # Wilson's, for 100 of 100
    together = np.arange(10) < np.full((10, 1), 8)
    assert share(together.T) == [0.8, 0.7112, 0.8666]
    assert share(together)[1] < 0.5
    gain, low, high = ratio(np.array([4, 8, 6, 2]), np.array([1, 1, 3, 0]))
    assert low < gain == 4 < high


def test_only_the_policy_is_among_what_flies_and_both_trainings_had_one_budget():
    kinds = {path.name: str(np.load(path)["kind"]) for path in Path(onboard.__file__).parent.rglob("*.npz")}
    assert kinds["barrier.npz"] == learned.KIND
    assert opponents.KIND not in kinds.values()
    paths = learned.SHIPPED, adversarial.FOLDER / "cooperative.npz"
    shipped, cooperative = (str(arrays.load(path, learned.KIND, learned.FORMAT)["command"]) for path in paths)
    assert cooperative == f"{shipped} --cooperative"


def test_the_bench_reports_every_pilot_without_jax(monkeypatch, capsys):
    sizes = dict(GOOD=2, DISCS=8, MANY=64, FIELDS=2, SQUARES=2, MORE_FIELDS=2, MORE_SQUARES=2, CALLS=3)  # noqa: C408
    worlds = {"FIELD": replace(FIELD, ticks=4), "SCENARIO_B": replace(SCENARIO_B, ticks=4)}
    for name, value in (sizes | worlds).items():
        monkeypatch.setattr(adversarial, name, value)
    monkeypatch.setattr(detection, "run", lambda seed: {"detection_recall": seed})
    monkeypatch.setitem(sys.modules, "jax", None)
    main(["bench", "adversarial", "--seed", "3", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["detection_recall"] == 3
    assert {"adversarial_gain", "untouched_cooperative", "untouched_4_bad"} == set(result["intervals"]) < set(result)
    names = {name + gate for name in ("lqr", "analytic", "cooperative", "adversarial") for gate in ("", "_gated")}
    for table in *result["field"].values(), *result["scenario_b"].values():
        assert set(table) == names | {"still", "both_gated"}
        for row in table.values():
            assert all(row[key][1] <= row[key][0] <= row[key][2] for key in ("safety_rate", "untouched", "arrived"))
    assert result["scenario_b_64"]["none"]["adversarial"]["untouched"][0] == 1
