"""The real loop and its sockets, on GPS time from a simulated autopilot, with the clocks in our hands."""

import contextlib
import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from onboard import runtime
from onboard.autopilot.link import Link
from onboard.fleet import TICK
from onboard.keys import Keys
from onboard.orders import Order, TakeOff
from onboard.supervisor import Alert, Phase
from onboard.vectors import to_planes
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
            autopilots(fleet, np.random.default_rng(0), GPS_EPOCH)[0],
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

    def take_off(self):
        agent = self.run(5)
        order = Order(agent.stamp, agent.stamp + 1, (1,), TakeOff(6))
        assert agent.obedience.obey(agent.stamp, order, agent.vehicle, set()).name == "ACCEPTED"
        assert self.run(12).supervisor.phase == Phase.HOLDING
        return agent


@pytest.fixture
def companion(tmp_path, monkeypatch):
    companion = Companion(tmp_path, monkeypatch)
    yield companion
    companion.runtime.close(), companion.wire.close()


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
