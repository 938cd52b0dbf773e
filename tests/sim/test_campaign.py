import contextlib
import json
import shlex
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundstation.cli import main
from groundstation.template import fleet_text
from onboard.errors import CoveyError
from sim.campaign import ledger, report
from sim.campaign.sweep import Sweep
from sim.referee import Finding
from sim.trial import Outcome, changed
from tests.support import stock

FLEET = stock(2)
SWEEP = ["campaign", "swap", "--drones=1", "--faults", "none", "loss=0.2 wind=3", "--json"]


def covey(capsys, *argv):
    main(list(map(str, argv)))
    return json.loads(capsys.readouterr().out)


def flights(folder):
    return ledger.read((folder / ledger.FILE).read_bytes())[1]


def until(done):
    deadline = time.monotonic() + 120
    while not done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def running(*argv):
    with subprocess.Popen([sys.executable, "-m", *map(str, argv)]) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_cut_campaign_goes_on_and_a_cluster_that_loses_a_worker_agrees_with_it(tmp_path, capsys):
    here, there = tmp_path / "here", tmp_path / "there"
    covey(capsys, *SWEEP, "--seeds=1", "--out", here)
    first = (here / ledger.FILE).read_bytes()
    (here / ledger.FILE).write_bytes(first + b'{"setting":1,"se')
    result = covey(capsys, *SWEEP, "--seeds=2", "--out", here)
    assert (result["flights"], result["failed"], list(result["settings"])[1]) == (4, 0, "2: swap loss=0.2 wind=3")
    assert (here / ledger.FILE).read_bytes().startswith(first)
    assert len((here / ledger.FILE).read_bytes().splitlines()) == 5
    assert len({outcome.track for outcome in flights(here).values()}) == 4

    card = tmp_path / "scheduler.json"
    loopback = "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard", f"--scheduler-file={card}"
    worker = "distributed.cli.dask_worker", *loopback, "--no-nanny", "--nthreads=1", f"--local-directory={tmp_path}"
    with running("distributed.cli.dask_scheduler", *loopback, "--port=0"):
        until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        options = "--seeds=2", "--out", there, "--dask", json.loads(card.read_text())["address"]
        with running(*worker) as doomed, running("groundstation.cli", *SWEEP, *options) as campaign:
            # Alone at first, the doomed worker is sure to be holding flights when it dies.
            until(lambda: (there / ledger.FILE).exists() and (there / ledger.FILE).read_bytes().count(b"\n") > 1)
            with running(*worker):
                doomed.kill()
                assert len(flights(there)) < 4
                assert campaign.wait(120) == 0
    assert flights(there) == flights(here)

    with pytest.raises(SystemExit, match="differs in its faults; name another --out"):
        main(["campaign", "swap", "--drones=1", "--out", str(here)])
    assert len(flights(here)) == 4


def test_a_failure_names_the_command_that_replays_it_even_after_the_fleet_file_has_gone(tmp_path, capsys):
    fleet, out = tmp_path / "fleet.toml", tmp_path / "my <b> campaign"
    fleet.write_text(fleet_text(["px4"] * 2))
    with pytest.raises(SystemExit, match="1 of 1 flights failed; unfinished: ") as stop:
        covey(capsys, "campaign", "swap", "--fleet", fleet, "--vary=formation.spacing=400", "--seeds=1", "--out", out)
    capsys.readouterr()
    fleet.unlink()
    with pytest.raises(SystemExit, match="outside the fence"):
        main([*shlex.split(str(stop.value).partition("see it with: ")[2])[1:], "--json"])
    assert json.loads(capsys.readouterr().out)["same"]
    assert (out / "flight-1-0.png").exists()
    assert "my &lt;b&gt; campaign" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--vary=safety.leas=1", "did you mean `lease`"),
        ("--vary=safety.lease=0.8,99", "safety.lease: expected `float` <= 5"),
        ("--vary=safty.lease=1", "no such table"),
        ("--vary=safety.lease", "like safety.lease=0.5,1"),
        ("--vary=safety.lease=" + "1," * 1000 + "1", "more than 1000 settings"),
        ("--faults=los=0.3", "write KIND"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_flies(tmp_path, option, complaint):
    with pytest.raises(SystemExit, match=complaint):
        main(["campaign", "tour", option, "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


def test_results_cut_at_the_end_of_their_first_line_keep_their_sweep(tmp_path):
    sweep = Sweep(["swap"], [[]], {}, None, b"", 2, "px4", "any")
    for _ in range(2):
        with (path := tmp_path / ledger.FILE).open("a+b") as file:
            ledger.resume(file, sweep)
        assert ledger.read(path.read_bytes()) == (sweep, {})
        path.write_bytes(path.read_bytes().rstrip())


def test_a_star_changes_every_airframe():
    assert changed(FLEET, {"airframes.*.max_speed": 3}).airframe(1).max_speed == 3


@given(st.text("safety.*lease_drones", max_size=20), st.integers() | st.text(max_size=3))
def test_any_change_gives_a_fleet_or_a_clear_error(name, value):
    with contextlib.suppress(CoveyError):
        assert changed(FLEET, {name: value}).drones


@given(st.binary(max_size=40), st.sampled_from([b"", b'{"format":1}\n', b'{"format":2}\n']))
def test_anything_else_is_refused_as_results(data, start):
    with pytest.raises(CoveyError):
        ledger.read(start + data)


def test_the_bounds_are_the_textbook_ones():
    clean, breached = Outcome({}, 3600.0, [], ""), Outcome({}, 3600.0, [Finding("breach", 1.0, "")] * 2, "")
    none, one = report.figures([clean] * 100), report.figures([clean] * 99 + [breached])
    assert none["breaches_per_drone_hour_at_most"] == pytest.approx(0.03, abs=1e-4)  # the rule of three
    assert none["failed_share_95"] == [0, pytest.approx(1 - 0.025**0.01, abs=1e-4)]
    assert (one["breached"], one["breaches_per_drone_hour_at_most"]) == (1, pytest.approx(0.0474, abs=1e-4))
