"""The real loop and its sockets, on GPS time from a simulated autopilot, with the clocks in our hands."""

import contextlib
import fcntl
import os
import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from onboard import runtime
from onboard.autopilot.link import Link
from onboard.errors import CoveyError
from onboard.fleet import TICK
from onboard.keys import Keys
from onboard.orders import Land, Order, TakeOff
from onboard.supervisor import Alert, Phase
from onboard.vectors import to_planes
from sim import eights
from sim.autopilot.fleet import autopilots
from sim.sitl import free_ports
from tests.support import stock

GPS_EPOCH = 1.8e9


class Companion:
    def __init__(self, folder, patch):
        own, station, link = free_ports(3)
        fleet = stock(1)
        drone = replace(fleet.drones[0], address=f"127.0.0.1:{own}", link=f"udp:127.0.0.1:{link}")
        fleet = replace(fleet, drones=(drone,), station=f"127.0.0.1:{station}")
        self.now, self.wall = 0.0, 0.0  # it boots in 1970
        clocks = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.wall + self.now, sleep=self.sleep)
        patch.setattr(runtime, "time", clocks)
        self.autopilot, self.wire = (
            autopilots(fleet, np.random.default_rng(0), GPS_EPOCH, 0)[0],
            Link(f"udpout:127.0.0.1:{link}"),
        )
        self.runtime, self.end, self.sleeps = runtime.Runtime(fleet, 0, Keys.generate().shared, folder, folder), 0.0, []

    def sleep(self, seconds):
        self.now += seconds
        self.sleeps.append(seconds)
        while self.autopilot.now < self.now - 1e-6:
            self.wire.write(self.autopilot.step(self.wire.read()))
        if self.now >= self.end:
            raise KeyboardInterrupt

    def run(self, seconds):
        self.end = self.now + seconds
        with contextlib.suppress(KeyboardInterrupt):
            self.runtime.run()
        return self.runtime.agent

    def accepts(self, command):
        agent = self.run(5)
        order = Order(agent.stamp, agent.stamp + 1, (1,), command)
        return agent.obedience.obey(agent.stamp, order, agent.vehicle, set()).name == "ACCEPTED"

    def take_off(self):
        assert self.accepts(TakeOff(6))
        assert self.run(12).supervisor.phase == Phase.HOLDING
        return self.runtime.agent


@pytest.fixture
def companion(tmp_path, monkeypatch):
    companion = Companion(tmp_path, monkeypatch)
    yield companion
    companion.runtime.close(), companion.wire.close()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """What systemd and the start script give an agent, and the updater's lock. List it before `companion`."""
    (release := tmp_path / "releases/one").mkdir(parents=True)
    (tmp_path / "current").symlink_to(release)
    monkeypatch.setenv("COVEY_RELEASE", str(release))
    monkeypatch.setenv("WATCHDOG_USEC", "2000000")
    monkeypatch.setenv("NOTIFY_SOCKET", f"@covey-test-{os.getpid()}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as systemd:
        systemd.bind(f"\0covey-test-{os.getpid()}")

        def heard():
            messages = []
            with contextlib.suppress(BlockingIOError):
                while True:
                    messages.append(systemd.recv(4096).decode())
            return messages

        yield SimpleNamespace(heard=heard, lock=(lock := os.open(tmp_path, os.O_RDONLY)))
        os.close(lock)


def test_only_ticks_feed_the_watchdog_and_they_say_whether_it_is_armed(installed, companion):
    assert installed.heard() == []
    companion.runtime.tick()
    assert installed.heard()[0].startswith("READY=1\nWATCHDOG=1\nSTATUS=unknown: ")
    for reach, arming in (lambda: companion.run(5), "disarmed"), (companion.take_off, "armed"):
        reach(), installed.heard(), companion.run(2)
        messages = installed.heard()
        assert 4 <= len(messages) <= 6
        assert all(f"WATCHDOG=1\nSTATUS={arming}: " in message for message in messages)


def test_no_text_from_the_autopilot_can_spoil_the_watchdogs_message(installed, companion):
    companion.runtime.notifier.ticked(0.0, "a\0\nSTOPPING=1\udc80" + "!" * 5000)
    (message,) = installed.heard()
    assert (message.split("\n")[2].rstrip("!"), len(message) < 4096) == ("STATUS=aSTOPPING=1", True)


def test_an_update_and_a_flight_shut_each_other_out(installed, companion):
    companion.run(5)
    fcntl.flock(installed.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert not companion.accepts(TakeOff(6))
    fcntl.flock(installed.lock, fcntl.LOCK_UN)
    companion.take_off()
    with pytest.raises(BlockingIOError):
        fcntl.flock(installed.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_an_agent_whose_update_was_cut_makes_way_but_never_in_the_air(installed, companion, tmp_path):
    companion.take_off()
    (tmp_path / "current").unlink()
    assert companion.accepts(Land())
    with pytest.raises(CoveyError, match="did not finish"):
        companion.run(30)
    assert not companion.autopilot.armed


def test_it_boots_in_1970_flies_on_gps_time_and_ignores_a_step_of_the_system_clock(companion):
    agent = companion.take_off()
    companion.wall += 3600
    assert companion.run(2) is agent
    assert agent.stamp / 1000 == pytest.approx(
        GPS_EPOCH + companion.now - TICK, abs=agent.fleet.safety.clock_error, rel=0
    )
    assert (agent.supervisor.phase, agent.alerts) == (Phase.HOLDING, Alert.NO_STATION)


def test_it_ticks_at_20_hz_and_sleeps_in_between_even_when_flooded(companion):
    companion.run(1)
    host, port = companion.runtime.fleet.drones[0].address.split(":")
    with socket.socket(type=socket.SOCK_DGRAM) as flood:
        for _ in range(5000):
            flood.sendto(b"\x01" + bytes(200), (host, int(port)))
    began = time.process_time()
    companion.run(1)
    assert time.process_time() - began < 1
    assert companion.sleeps == pytest.approx([TICK] * len(companion.sleeps))


def test_a_step_that_overruns_its_tick_is_sent_as_braking(companion):
    agent = companion.take_off()
    agent.task.go(to_planes((50, 0, -6)))
    agent.supervisor.phase = Phase.FLYING
    companion.run(1)
    speed, step = abs(agent.body["command"][0]), agent.step

    def slow(*inputs):
        companion.now += 1.5 * TICK
        return step(*inputs)

    agent.step = slow
    companion.runtime.tick()
    assert Alert.OVERRUN in agent.alerts
    assert 1 < abs(agent.body["command"][0]) < speed


def test_a_calibration_outlives_the_black_box_that_it_was_made_in(companion, monkeypatch):
    first = companion.run(3)
    assert first.task.learner.study(eights.calibrated(0))
    with monkeypatch.context() as patch:
        patch.setattr(companion.runtime.box, "size", runtime.blackbox.MAX_FILE // 7)
        second = companion.run(1)
    assert second is not first
    assert second.task.learner.model
    companion.runtime.box.close()
    assert runtime.blackbox.read(companion.runtime.box.path)[0].samples == first.task.learner.samples.tobytes()
