"""The API as scripts and viewers meet it."""

import asyncio
import sys
import time
import urllib.request
from urllib.parse import quote

import aiohttp
import pytest

from groundstation import control, web
from groundstation.scene import Scene
from groundstation.swarm import RefusedError, Swarm
from onboard.errors import CoveyError
from tests.groundstation.desks import Recorded, served, until
from tests.support import stock

BEEP = {"command": "identify"}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with served(Recorded(tmp_path_factory.mktemp("web"), stock(2)).airborne(), speed=2) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setattr(control, "LAPSE", 600)
    running.world.desk.control = control.Control()
    return running


def listen(server, act, query="", token=None, **options):
    async def main():
        address = f"{server.origin}/api/stream?token={server.token if token is None else token}{query}"
        async with aiohttp.ClientSession() as session, session.ws_connect(address, **options) as stream:
            return await act(stream)

    return asyncio.run(main())


@pytest.mark.parametrize("path", ["fleet", "state", "preflight", "session", "stream", "commands", "flights/x"])
def test_everything_needs_the_token_and_a_matching_origin(server, path):
    body = BEEP if path == "commands" else None
    for token in "", "wrong", "é", server.token[:-1]:
        assert server.call(path, body, token)[0] == 403
    for origin in "null", "http://127.0.0.1:1", f"{server.origin}.example":
        assert server.call(path, body, Origin=origin)[0] == 403
    assert server.call(path, body, Origin=server.origin)[0] != 403


def test_a_stream_from_another_origin_is_refused(server):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        listen(server, None, origin="http://127.0.0.1:1")


def test_a_viewer_sees_everything_and_commands_nothing(server):
    token = server.viewer_url.partition("#")[2]
    assert server.call("session", token=token)[1]["role"] == "viewer"
    for path, body in ("commands", {"command": "land"}), ("control", {"action": "seize"}), ("missions", b"x"):
        assert server.call(path, body, token)[0] == 403
    server.call("control", {"action": "take"}, Covey_Operator="ann")
    state = listen(server, lambda stream: stream.receive_json(), "&operator=ann", token)
    assert [row["phase"] for row in state["drones"]] == ["holding"] * 2
    assert state["closest"]["distance"] == pytest.approx(server.world.fleet.formation.spacing, abs=1)
    time.sleep(0.3)
    assert server.call("state")[1]["operator"] == "ann"  # a viewer that borrows the name cannot end her control


def test_one_operator_at_a_time_until_released_or_seized(server):
    assert server.call("commands", BEEP, Covey_Operator="ann")[1]["answers"] == {"1": "accepted", "2": "accepted"}
    status, reply = server.call("commands", BEEP, Covey_Operator="bob")
    assert status == 423 and "'ann' is operating" in reply["error"]
    assert server.call("control", {"action": "take"}, Covey_Operator="bob")[0] == 423
    assert server.call("control", {"action": "release"}, Covey_Operator="bob")[1] == {"operator": "ann"}
    assert server.call("control", {"action": "seize"}, Covey_Operator="bob")[1] == {"operator": "bob"}
    assert server.call("control", {"action": "release"}, Covey_Operator="bob")[1] == {"operator": None}
    assert server.call("commands", BEEP, Covey_Operator="ann")[0] == 200


def test_control_lapses_without_a_sign_of_the_operator():
    lock = control.Control()
    lock.take(0.0, "ann")
    lock.touch(2.0, "ann")
    lock.touch(4.0, "bob")
    assert (lock.holder(4.9), lock.holder(5.1)) == ("ann", None)


def test_hold_gets_through_to_a_script_and_stops_it_flying_on(server):
    swarm = Swarm(url=server.url)
    swarm.send("identify")
    assert server.call("commands", {"command": "hold"}, Covey_Operator="ann")[0] == 200
    with pytest.raises(CoveyError, match="'ann' is operating") as caught:
        swarm.send("resume")
    assert not isinstance(caught.value, RefusedError)  # which `covey check --write` would pass over in silence
    server.call("control", {"action": "release"}, Covey_Operator="ann")
    swarm.send("identify")
    swarm.release()
    assert server.call("state")[1]["operator"] is None


def test_a_mission_for_a_drone_that_is_not_in_the_fleet_is_not_flown_by_the_rest(server):
    with pytest.raises(CoveyError, match="no drone 9"):
        Swarm(url=server.url).fly("route.plan", to=[1, 9])


def test_a_wait_names_a_drone_that_the_station_has_forgotten(server, monkeypatch):
    swarm = Swarm(url=server.url)
    monkeypatch.setattr(swarm, "send", lambda *_, **__: {"id": 1, "command": "turn", "answers": {"2": "accepted"}})
    monkeypatch.setattr(server.world.desk, "state", lambda: Scene(swarm.fleet).view(0, {}))
    with pytest.raises(CoveyError, match="turn did not finish: drone 2 is unheard"):
        swarm.turn(90)


def test_a_stream_that_ends_stops_its_steering_and_gives_up_control(server, monkeypatch):
    monkeypatch.setattr("groundstation.desk.STEER_LIFE", 600_000)

    async def steer(stream):
        server.call("commands", {"command": "steer", "velocity": [1, 0, 0]}, Covey_Operator="ann")

    listen(server, steer, "&operator=ann")
    until(lambda: server.call("state")[1]["operator"] is None)
    assert [command[1] for _, command in server.orders("steer")[-2:]] == [[1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *(("commands", body) for body in (b"", b"\xff", b"[" * 50_000, {"command": "fly"}, {**BEEP, "to": [9]})),
        ("commands", b'{"command": "steer", "velocity": [1e999, 0, 0]}'),
        ("control", {"action": "steal"}),
        ("missions?name=a.plan", b"{"),
        (f"missions?name={quote('../a.plan', safe='')}", b"{}"),
        ("missions?name=a.plan&to=9", b"{}"),
        (f"flights/{quote('../other.sqlite', safe='')}", None),
        ("flights/{name}/states?time=nan", None),
        ("flights/{name}/states?time=1&count=9999", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_gets_one_line(server, path, body):
    status, reply = server.call(path.format(name=server.world.desk.recording.path.name), body)
    assert status == 400 and "\n" not in reply["error"] and "/tmp" not in reply["error"]


def test_the_page_may_load_only_from_the_station(server):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.origin) as response:
        policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';") and f"ws://127.0.0.1:{server.port}" in policy


def test_it_listens_on_loopback_and_explains_a_bad_address(server):
    with web.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
    with pytest.raises(CoveyError, match="--port"):
        web.listen(server.port)
    with pytest.raises(CoveyError, match="own IPv4 address"):
        web.listen(0, "tablet")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a second loopback address by default")
def test_on_another_host_address_that_is_the_origin(tmp_path):
    async def main():
        with web.listen(0, "127.0.0.2") as listener:
            async with web.serve(listener, tmp_path / "a.sqlite") as (url, _), aiohttp.ClientSession() as session:
                own, _, token = url.partition("/#")
                origins, address = (own, own.replace(".2:", ".1:")), f"{own}/api/session?token={token}"
                return [(await session.get(address, headers={"Origin": origin})).status for origin in origins]

    assert asyncio.run(main()) == [200, 403]
