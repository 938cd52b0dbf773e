import itertools
import json

import numpy as np
import pytest

from groundstation.cli import main
from onboard.safety import guard
from sim.multitude import Multitude


def flown(count, ticks, seed=0):
    swarm = Multitude(count, ["ardupilot", "px4"], seed)
    list(itertools.islice(swarm.swap(), ticks))
    return swarm


def test_the_command_flies_a_whole_tour_of_a_swarm_too_large_for_the_radio(tmp_path, capsys):
    main(["sim", "--drones=41", "--autopilot=mixed", "--plot", str(tmp_path / "flight.png"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["drones"], result["neighbours"]) == (41, "sensed")
    assert result["separation_m"] < result["closest_m"] < 8
    assert result["formation_error_m"] < 2  # the steered half flew 15 m
    assert (tmp_path / "flight.png").stat().st_size > 10_000


def test_without_avoidance_and_the_gate_the_same_swarm_collides(monkeypatch):
    monkeypatch.setattr(guard.Guard, "detours", False)
    monkeypatch.setattr(guard, "reach", lambda bodies, free: np.full(len(bodies), -np.inf))
    assert min(flown(41, 200).gaps) < 2


def test_a_drones_work_depends_on_its_neighbours_and_not_on_the_fleet(monkeypatch):
    rows, step = [], guard.Guard.step
    monkeypatch.setattr(guard.Guard, "step", lambda *args: rows.append(np.bincount(args[3].owner).max()) or step(*args))
    flown(64, 1), flown(4096, 1)
    assert rows[0] == rows[1] < 16


def test_planning_in_batches_changes_no_decision(monkeypatch):
    monkeypatch.setattr(guard, "BATCH", 5)
    batched = flown(48, 20)
    monkeypatch.setattr(guard, "BATCH", 1000)
    assert batched.team.guard.plans["wait"].any()
    np.testing.assert_allclose(batched.bodies["command"], flown(48, 20).bodies["command"], atol=1e-9)


@pytest.mark.parametrize("options", [["--fault=loss=0.3"], ["random"]])
def test_what_needs_a_radio_is_refused(options):
    with pytest.raises(SystemExit, match="use fewer, or a fleet file"):
        main(["sim", "--drones=1024", *options])
