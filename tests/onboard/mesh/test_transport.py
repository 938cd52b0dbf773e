import contextlib
import os
import socket
import subprocess
import time

import pytest
import zmq
from msgspec.structs import replace

from onboard.errors import CoveyError
from onboard.mesh.frames import MAX_BYTES, USUAL_BYTES
from onboard.mesh.transport import READS_PER_NODE, Transport, endpoint
from sim.bench import airtime, mesh
from sim.bench.namespaces import network
from tests.support import stock

HOST = "127.0.0.1"


def free_ports(count):
    """Free for both TCP and UDP."""
    ports = []
    with contextlib.ExitStack() as stack:
        while len(ports) < count:
            tcp, udp = (
                stack.enter_context(socket.socket(type=kind)) for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)
            )
            tcp.bind((HOST, 0))
            with contextlib.suppress(OSError):
                udp.bind(tcp.getsockname())
                ports.append(tcp.getsockname()[1])
    return ports


@pytest.fixture
def fleet():
    plain, addresses = stock(3), [f"{HOST}:{port}" for port in free_ports(4)]
    drones = tuple(replace(drone, address=address) for drone, address in zip(plain.drones, addresses, strict=False))
    return replace(plain, drones=drones, station=addresses[-1])


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start(stack):
    return lambda *args, **options: stack.enter_context(contextlib.closing(Transport(*args, **options)))


@pytest.fixture
def deaf_to_zeromq(fleet, stack):
    """The fleet as a station sees it if no TCP connection to a drone ever completes."""
    ports = [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in fleet.drones]
    drones = (replace(drone, address=f"{HOST}:{port}") for drone, port in zip(fleet.drones, ports, strict=True))
    return replace(fleet, drones=tuple(drones))


def frame(node, count):
    return bytes([node, count]) * (USUAL_BYTES // 2)


def gets_through(sender, reader, data, seconds=3.0):
    """Whether `data` arrives if it is repeated, as every frame's contents are."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sender.send(data)
        time.sleep(0.02)
        if data in reader.receive():
            return True
    return False


def test_zeromq_alone_reaches_a_peer_that_joins_late(fleet, start):
    first = start(fleet, 0, beacon=False)
    first.send(b"before anyone listens")
    second = start(fleet, 1, beacon=False)
    assert gets_through(first, second, b"land")
    assert gets_through(second, first, b"accepted")


def test_the_beacon_alone_delivers_the_very_first_frame(fleet, deaf_to_zeromq, start):
    reader = start(deaf_to_zeromq, 3)
    start(fleet, 0).send(b"first")
    time.sleep(0.1)
    assert reader.receive() == [b"first"]
    assert not gets_through(start(fleet, 1, beacon=False), reader, b"by ZeroMQ", 0.5)


@pytest.mark.parametrize("way", ["zeromq", "beacon", "both"])
def test_a_paused_reader_gets_each_peers_newest_frame_at_once(fleet, deaf_to_zeromq, start, way):
    reader = start(deaf_to_zeromq if way == "beacon" else fleet, 3)
    senders = [start(fleet, node, beacon=way != "zeromq") for node in range(3)]
    assert all(gets_through(sender, reader, bytes([node])) for node, sender in enumerate(senders))
    for count in range(40):
        for node, sender in enumerate(senders):
            sender.send(frame(node, count))
        time.sleep(0.05)
    time.sleep(0.1)
    newest, before = ({frame(node, count) for node in range(3)} for count in (39, 38))
    assert newest <= set(reader.receive()) <= newest | before
    assert reader.receive() == []


@pytest.mark.parametrize("beacon", [False, True])
def test_a_restarted_peer_is_heard_and_hears_again(fleet, start, beacon):
    steady = start(fleet, 0, beacon)
    for life in range(3):
        with contextlib.closing(Transport(fleet, 1, beacon)) as peer:
            assert gets_through(peer, steady, frame(1, life), 1.5)
            assert gets_through(steady, peer, frame(0, life), 1.5)


def test_an_oversized_frame_is_lost_and_the_link_is_not(fleet, start):
    sender, reader = start(fleet, 0, beacon=False), start(fleet, 1)
    assert gets_through(sender, reader, bytes(MAX_BYTES))
    assert not gets_through(sender, reader, bytes(MAX_BYTES + 1), 0.3)
    assert gets_through(sender, reader, b"after")


def test_oversized_input_is_dropped_either_way(fleet, start, stack):
    publisher = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PUB))
    publisher.linger = 0
    publisher.bind(f"tcp://{fleet.addresses[0]}")
    reader = start(fleet, 1)
    assert gets_through(publisher, reader, b"small")
    publisher.send(bytes(100 * MAX_BYTES))
    stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).sendto(bytes(60_000), endpoint(fleet.addresses[1]))
    time.sleep(0.2)
    assert set(reader.receive()) <= {b"small"}
    assert gets_through(start(fleet, 2, beacon=False), reader, b"another peer")


def test_a_flood_costs_bounded_work_and_zeromq_still_delivers(fleet, start, stack):
    sender, reader = start(fleet, 0, beacon=False), start(fleet, 1)
    assert gets_through(sender, reader, b"before")
    sources = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(100)]
    for source in sources * 50:
        source.sendto(os.urandom(100), endpoint(fleet.addresses[1]))
        sender.send(os.urandom(100))
    time.sleep(0.2)
    sender.send(b"genuine")
    time.sleep(0.2)
    began = time.thread_time()
    frames = reader.receive()
    assert time.thread_time() - began < 0.02
    assert b"genuine" in frames
    assert len(frames) <= 2 * READS_PER_NODE * len(fleet.addresses)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_busy_port_is_named_and_nothing_is_left_open(fleet, start, kind):
    with socket.socket(type=kind) as other:
        other.bind(endpoint(fleet.addresses[0]))
        with pytest.raises(CoveyError, match=f"cannot listen on {fleet.addresses[0]}: Address already in use"):
            start(fleet, 0)
    assert gets_through(start(fleet, 0), start(fleet, 1), b"free again")


def test_one_broadcast_reaches_every_peer(fleet, start):
    fleet = replace(fleet, broadcast=f"127.255.255.255:{free_ports(1)[0]}")
    # Each reader's fleet leaves the sender out, so that it cannot hear it by ZeroMQ.
    readers = [start(replace(fleet, drones=fleet.drones[1:]), node) for node in range(3)]
    start(fleet, 0).send(b"to all")
    time.sleep(0.1)
    assert [reader.receive() for reader in readers] == [[b"to all"]] * 3


@pytest.mark.parametrize("broadcast", [True, False])
def test_a_fleet_that_broadcasts_keeps_zeromq_only_with_the_station(fleet, start, broadcast):
    fleet = replace(fleet, broadcast=f"127.255.255.255:{free_ports(1)[0]}" if broadcast else None)
    one, other, station = (start(fleet, node, beacon=False) for node in (0, 1, 3))
    assert gets_through(one, station, b"state")
    assert gets_through(station, other, b"order")
    assert gets_through(one, other, b"state", 0.5 if broadcast else 3) != broadcast


@pytest.fixture
def namespaces():
    """Skips where they cannot be made, and checks that none is left behind."""
    try:
        with network(1):
            pass
    except CoveyError as error:
        pytest.skip(str(error))
    yield
    assert f"covey-{os.getpid()}-" not in subprocess.check_output(["ip", "netns", "list"], text=True)


def test_state_and_orders_get_through_real_loss(namespaces):
    with mesh.connected(2, True, 0) as swarm:
        swarm.radio.lose(100)
        swarm.run(0.7)
        assert swarm.ages[-1] > 500
        assert mesh.recovery(swarm, 0.5) < 0.5
        swarm.radio.lose(40)
        assert mesh.landing(swarm) < 2


def test_zeromq_leaves_a_connection_that_died_in_silence(namespaces, start):
    fleet = mesh.fleet_of(2)
    with network(2) as radio:
        reader, peer = (radio.inside(node, lambda node=node: start(fleet, node, False)) for node in range(2))
        assert gets_through(peer, reader, b"first life")
        radio.lose(100)
        peer.close()
        peer = radio.inside(1, lambda: start(fleet, 1, False))
        assert not gets_through(peer, reader, b"second life", 1.0)
        radio.lose(0)
        assert gets_through(peer, reader, b"second life", 4.0)


def test_peers_that_are_switched_off_do_not_silence_the_beacon(namespaces, start):
    fleet = mesh.fleet_of(12)
    with network(2) as radio:
        sender = radio.inside(0, lambda: start(fleet, 0))
        with radio.inside(1, lambda: socket.socket(type=socket.SOCK_DGRAM)) as listener:
            listener.bind(endpoint(fleet.addresses[1]))
            listener.settimeout(1.0)
            for count in range(100):
                sender.send(frame(0, count))
                assert listener.recv(MAX_BYTES) == frame(0, count)


def test_an_interrupt_removes_the_namespaces(namespaces):
    with pytest.raises(KeyboardInterrupt), network(2):
        raise KeyboardInterrupt


def test_a_missing_tool_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CoveyError, match="iproute2"):
        mesh.run(0)


def test_every_beacon_is_counted_on_its_way_up_and_down(namespaces, monkeypatch):
    monkeypatch.setattr(airtime, "WARM_UP", 0.5)
    monkeypatch.setattr(airtime, "SECONDS", 1.0)
    unicast, broadcast = (airtime.load(mesh.fleet_of(4), way, 0) for way in (False, True))
    # Each second: 20 frames from 4 drones to 3 others by two hops, and by one hop to and from the station.
    assert unicast["packets_s"] > 20 * (4 * 3 * 2 + 4 * 2)
    assert 20 * (4 * 2 + 1) < broadcast["packets_s"] < unicast["packets_s"]
    assert 0 < broadcast["airtime"] < unicast["airtime"]


def test_an_address_that_this_machine_lacks_says_to_join_the_network(fleet, start):
    with pytest.raises(CoveyError, match="does not have that address; join the fleet's network"):
        start(replace(fleet, station="192.0.2.1:14700"), len(fleet.drones))
