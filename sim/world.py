"""A whole fleet in one process: the real agents and station, simulated autopilots and radio, and no waiting."""

import numpy as np

from groundstation.station import Station
from onboard.agent import Agent
from onboard.autopilot.driver import Driver
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from onboard.vectors import Array
from sim.airframes import STEP
from sim.autopilot.fleet import autopilots
from sim.radio import Conditions, Radio

EPOCH = 1.8e9  # s; any GPS time will do


class World:
    def __init__(self, fleet: Fleet, seed: int = 0, conditions: Conditions | None = None) -> None:
        self.fleet, self.keys, self.now, self._rng = fleet, Keys.generate(), 0.0, np.random.default_rng(seed)
        count = len(fleet.drones)
        self.autopilots = autopilots(fleet, self._rng, EPOCH)
        self.radio = Radio(count + 1, conditions or Conditions(), self._rng)
        self.station, self.station_on = Station(fleet, self.keys), True
        self._clocks = EPOCH + self._rng.uniform(-1, 1, count) * fleet.safety.clock_error
        self.agents: dict[int, Agent] = {}  # by index; remove one to kill it
        self.drivers: dict[int, Driver] = {}
        for index in range(count):
            self.start(index)
        self._from_autopilot = [b""] * count
        self.track: list[Array] = []  # true positions on each tick

    def start(self, index: int) -> None:
        """Start a drone's agent, or start it again."""
        now, fleet = self.now + self._clocks[index], self.fleet
        self.agents[index] = Agent(fleet, index, self.keys.shared, self._rng.bytes(8), now)
        self.drivers[index] = Driver(fleet.ids[index], fleet.site, fleet.airframe(index))

    def step(self) -> None:
        self.now += TICK
        for index, autopilot in enumerate(self.autopilots):
            inbox, data = self.radio.receive(self.now, index), b""
            if agent := self.agents.get(index):
                vehicle = self.drivers[index].sense(self.now, self._from_autopilot[index])
                directive, frame = agent.step(self.now + self._clocks[index], vehicle, inbox)
                self.radio.send(self.now, index, frame)
                data = self.drivers[index].act(directive)
            steps = range(round(TICK / STEP))
            self._from_autopilot[index] = b"".join(autopilot.step(b"" if step else data) for step in steps)
        inbox = self.radio.receive(self.now, len(self.autopilots))
        if self.station_on and (sent := self.station.step(self.now, inbox)):
            self.radio.send(self.now, len(self.autopilots), sent)
        self.track.append(np.array([autopilot.truth for autopilot in self.autopilots]))

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK)):
            self.step()


def nearest(track: Array) -> Array:
    """The horizontal distance between the closest pair at each time of a (times, drones, 3) track."""
    level, closest = track[..., 0] + 1j * track[..., 1], np.full(len(track), np.inf)
    for i in range(1, level.shape[1]):
        closest = np.minimum(closest, np.abs(level[:, :i] - level[:, i, None]).min(1))
    return closest
