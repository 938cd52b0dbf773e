"""The commands as users run them, in real processes on simulated autopilots."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from groundstation.swarm import Swarm
from groundstation.template import fleet_text
from onboard.errors import CoveyError

EXAMPLES = Path(__file__).parents[2] / "examples"
COVEY = [sys.executable, "-m", "groundstation.cli"]


def covey(folder, *arguments, status=0):
    run = subprocess.run([*COVEY, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)
    assert run.returncode == status, run.stderr
    assert "Traceback" not in run.stderr
    return json.loads(run.stdout) if "--json" in arguments else run.stdout + run.stderr


def eventually(get, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(CoveyError):
            if result := get():
                return result
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextlib.contextmanager
def sitl(folder, *options, stop=signal.SIGINT):
    """A running rehearsal. However it is stopped, it must leave no process behind."""
    with subprocess.Popen([*COVEY, "sitl", "--headless", "--port", "0", *options], cwd=folder) as launcher:
        try:
            swarm = eventually(lambda: Swarm(folder / "fleet.toml"))
            eventually(lambda: swarm.get("preflight")["go"])
            children = psutil.Process(launcher.pid).children(recursive=True)
            yield swarm
        finally:
            launcher.send_signal(stop)
    assert len(children) > len(swarm.fleet.drones)
    eventually(lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 10)


def with_behaviour(folder, name):
    (folder / "fleet.toml").write_text(f'behaviour = "{name}"\n' + (folder / "fleet.toml").read_text())


def test_the_demo_lands_every_drone_and_prints_only_its_result(tmp_path):
    result = covey(tmp_path, "demo", "--headless", "--json", "--drones", "4", "--autopilot", "mixed")
    assert result["landed"] == result["drones"] == 4
    assert result["closest_m"] >= result["separation_m"] > 0
    assert min(result[key] for key in ("formation_error_m", "agent_rss_mb", "agent_cpu_percent")) > 0
    assert not list(tmp_path.iterdir())


def test_the_example_script_flies_and_its_black_boxes_replay(tmp_path):
    covey(tmp_path, "init", "--drones", "3")
    with sitl(tmp_path, "--fault", "loss=0.2"):
        assert "drone 3   GO (simulated" in covey(tmp_path, "check", "--fleet", "fleet.toml")
        assert "already running" in covey(tmp_path, "station", "--headless", "--port", "0", status=1)
        script = subprocess.run([sys.executable, EXAMPLES / "square.py"], cwd=tmp_path, capture_output=True, text=True)
        assert script.stdout == "{1: 'ready', 2: 'ready', 3: 'ready'}\n", script.stderr
    assert covey(tmp_path, "gather", "--json")["black_boxes"] >= 3
    assert "<h1>Rehearsal of" in (tmp_path / covey(tmp_path, "report", "--json")["report"]).read_text()
    assert "is not a .html file" in covey(tmp_path, "report", "-o", "operator.key", status=1)
    result = covey(tmp_path, "replay", "--json", str(min(tmp_path.glob("flights/black-boxes/*.box"))))
    assert result["identical"]
    assert any(event.startswith("returning") for event in result["events"].values())


def test_the_example_behaviour_and_an_example_route(tmp_path):
    covey(tmp_path, "init", "--drones", "2")
    shutil.copy(EXAMPLES / "orbit.py", tmp_path)
    with_behaviour(tmp_path, "orbit.py:Orbit")
    with sitl(tmp_path) as swarm:
        swarm.take_off()
        swarm.behave()
        eventually(lambda: all(abs(np.hypot(*row["position"][:2]) - 15) < 2 for row in swarm.drones.values()))
        swarm.hold()
        time.sleep(3)
        assert covey(tmp_path, "fly", str(EXAMPLES / "missions" / "triangle.waypoints"), "--json")
        assert {row["phase"] for row in swarm.drones.values()} <= {"ready", "holding"}


def test_a_behaviour_that_spins_for_ever_makes_the_drone_hold_and_dies_with_a_killed_launcher(tmp_path):
    covey(tmp_path, "init", "--drones", "1")
    (tmp_path / "spin.py").write_text(
        "class Spin:\n  def step(self, view):\n    while view.time > 2: pass\n    return 2, 0, 0\n"
    )
    with_behaviour(tmp_path, "spin.py:Spin")
    with sitl(tmp_path, stop=signal.SIGKILL) as swarm:
        swarm.take_off()
        swarm.behave()
        eventually(lambda: swarm.drones[1]["position"][0] > 2)
        eventually(lambda: "behaviour_silent" in (row := swarm.drones[1])["alerts"] and abs(row["velocity"][0]) < 0.2)
        assert swarm.drones[1]["position"][0] < 8


def test_a_busy_port_gets_a_clear_message(tmp_path):
    covey(tmp_path, "init", "--drones", "1")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])
        assert f"port {port} is busy" in covey(tmp_path, "sitl", "--headless", "--port", port, status=1)


def test_sim_is_seeded_and_draws_the_flight(tmp_path):
    def run(seed):
        result = covey(tmp_path, "sim", "swap", "--drones", "3", "--fault", "loss=0.3", "--seed", seed, "--json")
        assert result.pop("times_real_time") > 0
        return result

    assert run("1") == run("1") != run("2")
    assert (tmp_path / "flight.png").read_bytes().startswith(b"\x89PNG")


def test_check_gives_the_smallest_spacing_and_refuses_a_tighter_formation(tmp_path):
    covey(tmp_path, "init")
    text, least = (
        (tmp_path / "fleet.toml").read_text(),
        covey(tmp_path, "check", "--file-only", "--json")["smallest_spacing_m"],
    )

    def check(old, new, *options, **more):
        (tmp_path / "fleet.toml").write_text(text.replace(old, new).replace("spacing = 11", "spacing = 30"))
        return covey(tmp_path, "check", "--file-only", *options, **more)

    for worse in (
        ("max_speed = 5.0", "max_speed = 7"),
        ("error = 1.0", "error = 2"),
        ("link_delay = 0.15", "link_delay = 0.25"),
    ):
        assert check(*worse, "--json")["smallest_spacing_m"] > least
    check("spacing = 11", f"spacing = {least} #")
    assert f"use at least {least} m" in check("spacing = 11", f"spacing = {least - 0.2} #", status=1)


@pytest.mark.parametrize(("top", "warned"), [("", True), ('broadcast = "10.0.0.255:14800"\n', False)])
def test_check_warns_of_a_fleet_too_large_for_its_radio(tmp_path, top, warned):
    (tmp_path / "fleet.toml").write_text(top + fleet_text(["px4"] * 5).replace("127.0.0.1", "10.0.0.2"))
    assert ("set broadcast" in covey(tmp_path, "check", "--file-only", "--json").get("warning", "")) == warned


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init"], "already exists"),
        (["init", "other.toml", "--site", "91", "0", "0"], "site.latitude"),
        (["init", "other.toml", "--site", "91,", "0,", "0"], "site.latitude"),
        (["import", "mine.pln"], "No such file"),
        (["fit"], "record a flight first"),
        (["check", "missing.toml"], "`covey init` writes"),
        (["fly", "x.plan"], "no station is running"),
        (["replay", "fleet.toml"], "not a black box"),
        (["demo", "--ardupilot", "fleet.toml"], "is not a program"),
        (["sim", "--fault", "gremlins"], "KIND one of"),
        (["sim", "--fault", "takeover=99"], "name drones of the fleet"),
    ],
)
def test_an_error_is_one_line(tmp_path, arguments, message):
    covey(tmp_path, "init")
    (line,) = covey(tmp_path, *arguments, status=1).splitlines()
    assert message in line


def test_help_loads_nothing_heavy_and_the_agent_nothing_from_the_ground():
    def modules(code):
        return set(
            subprocess.check_output(
                [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True
            ).split()
        )

    assert "numpy" not in modules("import groundstation.cli")
    assert not {"scipy", "pymavlink.mavutil", "groundstation"} & modules("import onboard.runtime, onboard.fleetfile")


def test_a_rehearsed_rogue_is_reported_by_its_neighbour(tmp_path):
    covey(tmp_path, "init", "--drones", "2")
    with sitl(tmp_path, "--fault", "drift=2@3") as swarm:
        swarm.take_off()
        assert eventually(lambda: swarm.drones[1]["suspects"]) == [{"id": 2, "reason": "drifting"}]
