import contextlib
import json
import socket
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from groundstation.template import FIRST_PORT, fleet_text
from onboard import cli, fleetfile
from onboard.doctor import board, peers, rehearsal, wire
from onboard.errors import CoveyError
from onboard.keys import Keys
from onboard.mesh.node import Node
from onboard.mesh.transport import Transport, endpoint
from onboard.safety import guard
from sim.sitl import free_ports
from tests.support import stock


@pytest.fixture
def file(tmp_path):
    *ports, link = free_ports(8)
    text = fleet_text(["ardupilot"] * 6).replace("serial:/dev/serial0:921600", f"udp:127.0.0.1:{link}", 1)
    for index, port in enumerate(ports):
        text = text.replace(f':{FIRST_PORT + index}"', f':{port}"')
    (tmp_path / "fleet.toml").write_text(text)
    Keys.generate().save(tmp_path)
    return tmp_path / "fleet.toml"


def test_each_peer_that_is_not_heard_has_its_reason(file, monkeypatch):
    fleet, keys, ticks = fleetfile.load(file), Keys.load(file.parent).shared, [0]
    other = replace(fleet, safety=replace(fleet.safety, separation=3.0))
    # By index: its fleet file, its key, and the ticks from each frame that gets through to the next.
    senders = {1: (fleet, keys.mesh, 1), 2: (other, keys.mesh, 1), 3: (fleet, bytes(32), 1), 4: (fleet, keys.mesh, 3)}
    with contextlib.ExitStack() as stack:
        meshes = {i: stack.enter_context(contextlib.closing(Transport(fleet, i))) for i in senders}
        nodes = {i: Node(theirs, i, key, bytes([i] * 8), 0) for i, (theirs, key, _) in senders.items()}

        def sleep(_):
            ticks[0] += 1
            for i in (i for i in senders if ticks[0] % senders[i][2] == 0):
                meshes[i].send(nodes[i].send(50 * ticks[0]))

        monkeypatch.setattr(peers, "time", SimpleNamespace(monotonic=lambda: ticks[0] / 20, sleep=sleep))
        found = {finding.seen: bool(finding.fix) for finding in peers.examine(fleet, 0, keys)}
    assert found == {
        "drone 2: heard": False,
        "drone 3: another fleet file": True,
        "drone 4: listening, but no frame of it opens": True,
        "drone 5: over 30% of frames lost": True,
        "drone 6: on the network, with no agent running": True,
        "not heard; it speaks only while it hears a drone": False,
    }


def test_a_peer_that_does_not_answer_is_unreachable(monkeypatch):
    monkeypatch.setattr(peers, "DIAL", 0.1)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        assert peers._dial(f"127.0.0.1:{full.getsockname()[1]}")[0] == "unreachable"


def test_a_full_disk_and_a_folder_that_cannot_be_made(tmp_path, monkeypatch):
    for free, fails in (100e6, True), (1e9, False):
        monkeypatch.setattr(board.shutil, "disk_usage", lambda path, free=free: SimpleNamespace(free=free))
        assert bool(board.disk(tmp_path / "not" / "yet").fix) == fails
    (tmp_path / "file").touch()
    assert "cannot be written" in board.disk(tmp_path / "file" / "boxes").seen


@pytest.mark.parametrize("alarm", [0, 1])
def test_undervoltage(tmp_path, monkeypatch, alarm):
    monkeypatch.setattr(board, "SENSORS", tmp_path)
    assert not list(board.power())
    (tmp_path / "hwmon1").mkdir()
    (tmp_path / "hwmon1/name").write_text("rpi_volt\n")
    (tmp_path / "hwmon1/in0_lcrit_alarm").write_text(f"{alarm}\n")
    assert [bool(finding.fix) for finding in board.power()] == [bool(alarm)]


@pytest.mark.parametrize(("seconds", "fails"), [(0.004, False), (0.04, True)])
def test_the_timed_flight_really_avoids_and_a_slow_board_fails(monkeypatch, seconds, fails):
    clock, agents, launched = iter(range(10**6)), [], board.launched
    monkeypatch.setattr(board, "time", SimpleNamespace(perf_counter=lambda: seconds * next(clock)))
    monkeypatch.setattr(board, "launched", lambda *args: agents.append(launched(*args)) or agents[-1])
    assert bool(board.tick(stock(3), 0).fix) == fails
    assert all(agent.guard.plans["detour"].any() and not agent.guard.failure for agent in agents)


def test_avoidance_that_only_brakes_fails_the_doctor_and_the_rehearsal(file, monkeypatch):
    rehearsal.rehearse(file, 1)
    monkeypatch.setattr(guard, "gate", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in board.tick(stock(3), 0).seen
    with pytest.raises(ZeroDivisionError):
        rehearsal.rehearse(file, 1)


def test_the_rehearsal_looks_for_the_behaviours_class_and_does_not_make_one(file):
    file.write_text(file.read_text().replace("# behaviour", "behaviour"))
    file.with_name("orbit.py").write_text("class Orbit:\n    __init__ = None\n")
    rehearsal.rehearse(file, 1)
    file.with_name("orbit.py").write_text("class Orbits: ...")
    with pytest.raises(CoveyError, match="has no class Orbit"):
        rehearsal.rehearse(file, 1)


def test_the_command_leaves_a_running_agent_alone(file, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["covey-agent", "doctor", str(file), "--id", "1", "--json"])
    monkeypatch.setattr(wire, "Link", None)
    monkeypatch.setattr(cli.signal, "signal", lambda *args: None)
    monkeypatch.setattr(cli.logging, "basicConfig", lambda **options: None)
    with (
        socket.create_server(endpoint(fleetfile.load(file).addresses[0])),
        pytest.raises(SystemExit, match="ready"),
    ):
        cli.main()
    result = json.loads(capsys.readouterr().out)
    assert not result["healthy"] and [row["check"] for row in result["findings"]] == ["disk", "agent"]
