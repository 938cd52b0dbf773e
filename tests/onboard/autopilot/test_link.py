import contextlib
import os
import socket
import time
import tty

import pytest

from onboard.autopilot.link import Link


def arrives(read, expected):
    data, deadline = b"", time.monotonic() + 5
    while expected not in data and time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError):
            data += read()
        time.sleep(0.005)
    return expected in data


def test_serial():
    autopilot, companion = os.openpty()
    tty.setraw(autopilot)
    os.set_blocking(autopilot, False)
    with contextlib.closing(Link(f"serial:{os.ttyname(companion)}:921600")) as link:
        assert link.read() == b""
        os.write(autopilot, b"up")
        assert arrives(link.read, b"up")
        link.write(b"down")
        assert arrives(lambda: os.read(autopilot, 99), b"down")
    os.close(autopilot), os.close(companion)


def test_a_serial_port_stays_open_through_a_slow_write_and_a_full_buffer(monkeypatch):
    autopilot, companion = os.openpty()
    write = os.write
    with contextlib.closing(Link(f"serial:{os.ttyname(companion)}:921600")) as link:
        link.read()
        with monkeypatch.context() as preempted:
            preempted.setattr(os, "write", lambda *args: time.sleep(0.02) or write(*args))
            link.write(b"late")
        assert (os.read(autopilot, 99), link.failure) == (b"late", None)
        for _ in range(100):
            link.write(bytes(4000))
        assert link.failure is None
    os.close(autopilot), os.close(companion)


def test_udp_both_ways():
    with contextlib.closing(Link("udp:127.0.0.1:0")) as listening:
        listening.read()
        with contextlib.closing(Link(f"udpout:127.0.0.1:{listening._port.getsockname()[1]}")) as calling:
            calling.read(), calling.write(b"up")
            assert arrives(listening.read, b"up")
            listening.write(b"down")
            assert arrives(calling.read, b"down")


def test_tcp_reconnects_after_the_autopilot_closes_and_says_so_once(caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(5)
        link = Link(f"tcp:127.0.0.1:{server.getsockname()[1]}")
        for word in b"first", b"second":
            while link._port is None:
                link.read()
                time.sleep(0.01)
            with server.accept()[0] as autopilot:
                autopilot.send(word)
                assert arrives(link.read, word)
                link.write(word)
                assert autopilot.recv(99) == word
            while link._port is not None:
                link.read()
        assert caplog.text.count("closed by the autopilot") == 2


@pytest.mark.parametrize("address", ["serial:/nonexistent/port:57600", "serial:/dev/null:57600"])
def test_a_port_that_will_not_open_is_reported_and_never_raises(caplog, address):
    link = Link(address)
    assert [link.read() for _ in range(100)] == [b""] * 100
    link.write(b"dropped")
    assert caplog.text.count(address) == 1
