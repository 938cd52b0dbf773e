import contextlib
import json
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from groundstation import cli, flight
from groundstation.analysis import Analysis
from groundstation.gather import download
from groundstation.samples import OWN_BOX, PEERS_BOX
from groundstation.swarm import Swarm
from groundstation.template import FIRST_PORT, fleet_text
from onboard import boxserver
from onboard.boxserver import Ask, BoxServer, Channel, Reply
from onboard.errors import CoveyError
from onboard.keys import Keys
from sim.processes import Processes
from sim.sitl import free_ports
from sim.world import EPOCH
from tests.groundstation.desks import flown, until


@pytest.fixture
def landed(tmp_path):
    """A recording, and drone 1's box, server and keys."""
    path, boxes, world = flown(tmp_path)
    drone = replace(world.fleet.drones[0], address=f"127.0.0.1:{free_ports(1)[0] - boxserver.PORT_OFFSET}")
    with contextlib.closing(BoxServer(drone, world.keys.shared, boxes[0].parent)) as server:
        server.idle = True
        yield path, next(box for box in boxes if box.name.split("_")[2] == "1"), server, world.keys


def gathered(path, *boxes):
    cli.main(["gather", str(path), *map(str, boxes)])
    with flight.opened(path) as recorded:
        return Analysis(recorded), list(recorded.samples())


def test_black_boxes_fill_a_gap_on_the_same_time_base(tmp_path):
    path, boxes, world = flown(tmp_path)
    analysis, samples = gathered(path, *boxes)
    assert [gap.filled for gap in analysis.gaps] == [1.0] * 3
    gap = analysis.gaps[0]
    assert [round(event.time - gap.start) for event in analysis.failsafes] == [4] * 3
    assert {event.cause for event in analysis.failsafes} == {"station_lost"}
    filled = [s for s in samples if s.source and s.phase]
    truth = [world.track[round((s.stamp / 1000 - EPOCH) / 0.05) - 1][s.drone - 1] for s in filled]
    assert len(filled) > 300 and np.abs([(s.north, s.east, s.down) for s in filled] - np.array(truth)).max() < 1.0
    assert gathered(path, *boxes)[1] == samples


def test_one_box_also_fills_in_for_the_drones_that_it_heard(landed):
    analysis, samples = gathered(*landed[:2])
    assert {(s.drone, s.source) for s in samples if s.source} == {(1, OWN_BOX), (2, PEERS_BOX), (3, PEERS_BOX)}
    assert [gap.filled for gap in analysis.gaps] == [1.0] * 3


def test_a_recording_that_began_in_the_air_gets_its_take_off(tmp_path):
    path, boxes, _ = flown(tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM samples WHERE stamp < ?", (1000 * (EPOCH + 14),))
    assert abs(gathered(path, *boxes)[1][0].down) < 0.5


def test_a_box_of_another_fleet_is_left_out(landed):
    with pytest.raises(SystemExit, match="another fleet file"):
        gathered(landed[0], Path(__file__).parents[1] / "data" / "format_1.box")


def test_a_copy_goes_on_from_where_it_broke_off_and_leaves_other_flights(landed, monkeypatch):
    path, box, server, keys = landed
    box.with_name("2020-01-01_00-00-00_1_abcdef.box").write_bytes(b"an older flight")
    send, replies = Channel.send, []

    def arming(channel, message):
        if isinstance(message, Reply) and message.data:
            replies.append(len(message.data))
            server.idle = len(replies) != 2
        send(channel, message)

    monkeypatch.setattr(Channel, "send", arming)
    for _ in "in the middle", "from the start":
        with pytest.raises(CoveyError, match="disarmed"):
            download(path, server.drone, keys)
    server.idle = True
    (copy,) = download(path, server.drone, keys)
    assert copy.read_bytes() == box.read_bytes() and sum(replies) == box.stat().st_size


def test_only_the_operator_of_this_fleet_is_served(landed):
    path, box, server, keys = landed
    strangers = Keys.generate()
    for wrong in Keys(keys.shared, strangers.operator), Keys(strangers.shared, keys.operator):
        with pytest.raises(CoveyError, match="of this fleet"):
            download(path, server.drone, wrong)
    assert not list(path.with_suffix(".boxes").iterdir())
    with socket.create_connection(boxserver.address(server.drone)) as link:
        channel = Channel(link, 1, keys.shared, keys.operator)
        channel.send(Ask(f"../{path.name}"))
        with pytest.raises(ConnectionError):
            channel.receive(Reply)
    with socket.create_connection(boxserver.address(server.drone)) as link:
        Channel(link, 1, keys.shared, keys.operator).send(Ask(box.name))
        assert box.read_bytes()[:7] not in link.recv(1000, socket.MSG_WAITALL)
    assert download(path, server.drone, keys)


def test_a_killed_station_loses_under_a_second_reattaches_and_gathers(tmp_path):
    *ports, first, second, truth, page = free_ports(7)
    text = fleet_text(["ardupilot"] * 2).replace("[safety]", '[safety]\nclock = "system"').replace("= 6.0", "= 3.5")
    for index, port in enumerate(ports):
        text = text.replace(f':{FIRST_PORT + index}"', f':{port}"')
    for port in first, second:
        text = text.replace("serial:/dev/serial0:921600", f"udp:127.0.0.1:{port}", 1)
    (file := tmp_path / "fleet.toml").write_text(text)
    Keys.generate().save(tmp_path)
    python, flights = [sys.executable, "-m"], tmp_path / "flights"
    station = [*python, "groundstation.cli", "station", file, "--headless", "--port", page, "--record", flights]

    def answer(get):
        with contextlib.suppress(CoveyError):
            return get()

    with contextlib.closing(Processes(tmp_path)) as processes:
        processes.start("station", station)
        processes.start("autopilots", [*python, "sim.autopilot.fleet", file, truth, 1, 2])
        for drone in 1, 2:
            processes.start(f"agent-{drone}", [*python, "onboard.cli", file, "--id", drone])
        swarm = until(lambda: answer(lambda: Swarm(file)))
        swarm.take_off()
        killed = swarm.get("state")["time"]
        processes.kill("station")
        with flight.opened(path := flight.latest(flights)) as recorded:
            assert killed - recorded.span()[1] / 1000 < 1.0
        time.sleep(1.0)
        processes.start("station", station)
        until(lambda: answer(lambda: all(row["phase"] == "holding" for row in swarm.drones.values())))
        swarm.land()
        until(lambda: swarm.get("state")["boxes"] == {"1": "gathered", "2": "gathered"})
        again = subprocess.run([*python, "groundstation.cli", "gather", "--json"], cwd=tmp_path, capture_output=True)
        assert json.loads(again.stdout)["black_boxes"] == 2
    with flight.opened(flight.latest(flights)) as recorded:
        analysis = Analysis(recorded)
        assert recorded.path == path and [given.name for given in recorded.orders()] == ["takeoff", "land"]
    outages = [gap for gap in analysis.gaps if gap.seconds > 1 and gap.start < killed - analysis.start / 1000 + 0.5]
    assert {gap.drone for gap in outages} == {1, 2} and all(gap.filled > 0.7 for gap in outages)
    assert not [event for event in analysis.failsafes if event.cause != "stalled"]
