import json
import sys

import pytest

from groundstation.cli import main
from sim.bench import avoidance, commands, scale, soak
from sim.bench.crossings import Case
from sim.radio import Conditions


def test_the_avoidance_bench_scores_every_pilot(monkeypatch, capsys):
    pytest.importorskip("pyrvo")
    monkeypatch.setattr(avoidance, "CASES", {"crowd": Case(4, True, Conditions((0.05, 0.1), 0.1))})
    monkeypatch.setattr(avoidance, "REPEATS", 1)
    monkeypatch.setattr(avoidance, "FILTER_CALLS", 5)
    main(["bench", "avoidance", "--seed", "3", "--json"])
    out, err = capsys.readouterr()
    result = json.loads(out)
    scores = result["crowd"]
    assert {pilot: score["too_close"] for pilot, score in scores.items()} == {
        "covey": 0,
        "orca": 0,
        "distance_barrier": 0,
        "straight": 4,
    }
    assert not any(score["not_arrived"] for score in scores.values())
    assert 0 < result["tick_ms"]["p50"] <= result["tick_ms"]["p99"]
    assert set(result["barrier_us"]) == {"filter", "with_clearances"}
    assert "crowd: orca" in err


def test_without_pyrvo_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrvo", None)
    with pytest.raises(SystemExit, match=r"pip install .*\[bench\]"):
        main(["bench", "avoidance"])


def test_a_short_soak_flies_real_processes_through_a_fault(monkeypatch):
    monkeypatch.setattr(soak, "DRONES", 3)
    monkeypatch.setattr(soak, "MINUTES", 0.2)
    result = soak.run(0)
    assert (result["faults"], len(result["agent_rss_mb"])) == (1, soak.SAMPLES)
    assert result["closest_m"] >= result["separation_m"]
    assert 0 < result["drone_hours"] < 0.02


def test_the_cost_of_a_large_simulation_is_reckoned_for_each_drone(monkeypatch):
    monkeypatch.setattr(scale, "SIZES", (16, 64))
    monkeypatch.setattr(scale, "SECONDS", 0.5)
    result = scale.run(0)
    assert result["cost_growth"] == pytest.approx(result["realtime_factor_16"] / result["realtime_factor_64"] / 4, 0.05)


def test_commands_are_timed_at_both_sizes_and_beside_a_peer(capsys):
    main(["bench", "commands", "--row", "import_plan", "--row", "read_waypoints", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert list(result) == ["seed", "import_plan", "read_waypoints"]
    assert {size: list(row) for size, row in result["import_plan"].items()} == {
        "usual": ["cpu_s"],
        "tenfold": ["cpu_s"],
    }
    assert list(result["read_waypoints"]["tenfold"]) == ["cpu_s", "pymavlink_cpu_s"]


def test_a_command_that_fails_gives_no_figure(monkeypatch):
    monkeypatch.setitem(commands.COMMANDS, "init", "init {0.fleet}")
    for words, message in [
        (["commands", "--row", "init"], "init failed: .* already exists"),
        (["commands", "--row", "nothing"], "there is no nothing; choose from init"),
        (["scale", "--row", "init"], "only `covey bench commands` has rows"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["bench", *words])
