"""A whole fleet in one process: the real agents and station, simulated autopilots and radio, and no waiting."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from groundstation.station import Station
from onboard.agent import Agent, Output
from onboard.autopilot.driver import Driver
from onboard.behaviours.custom import Adviser, locate
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from onboard.vectors import Array
from onboard.vehicle import Vehicle
from sim import rogues
from sim.airframes import STEP
from sim.autopilot.base import together
from sim.autopilot.fleet import autopilots
from sim.faults import Fault, Injector
from sim.flights import taken_off
from sim.radio import Conditions, Radio

EPOCH = 1.8e9  # s; any GPS time will do


class World:
    def __init__(self, fleet: Fleet, seed: int = 0, faults: Sequence[Fault] = (), folder: Path = Path()) -> None:
        """`folder` holds the fleet's behaviour, if it has one."""
        self.fleet, self.keys, self.now, self._rng = fleet, Keys.generate(), 0.0, np.random.default_rng(seed)
        count, self._behaviour = len(fleet.drones), locate(fleet.script, folder) if fleet.script else None
        self.autopilots = autopilots(fleet, self._rng, EPOCH)
        self.radio = Radio(count + 1, Conditions(), self._rng)
        self.station, self.injector, self._station_on = Station(fleet, self.keys), Injector(faults, self), True
        self.clocks = EPOCH + self._rng.uniform(-1, 1, count) * fleet.safety.clock_error
        self.agents: dict[int, Agent] = {}  # the running ones, by index
        self.drivers: dict[int, Driver] = {}
        self.advisers: dict[int, Adviser] = {}
        for index in range(count):
            self.run_agent(index, True)
        self._from_autopilot, self._to_autopilot = [b""] * count, [b""] * count
        self.track: list[Array] = []  # true positions on each tick

    def run_agent(self, index: int, running: bool) -> None:
        self.agents.pop(index, None)
        if running:
            now = self.now + self.clocks[index]
            self.agents[index] = Agent(self.fleet, index, self.keys.shared, self._rng.bytes(8), now)
            self.drivers[index] = Driver(self.fleet, index)
            if self._behaviour:
                self.advisers[index] = Adviser(*self._behaviour)

    def corrupt(self, index: int, fault: str | None) -> None:
        if index in self.agents:
            rogues.corrupt(self.agents[index], fault)

    def run_station(self, running: bool) -> None:
        self._station_on = running

    def tell_autopilot(self, index: int, data: bytes) -> None:
        self._to_autopilot[index] += data

    def step(self) -> None:
        self.now += TICK
        self.injector.step(self.now, taken_off(self.station))
        inboxes = [self.radio.receive(self.now, index) for index in range(len(self.autopilots))]
        # Doing each job for every drone in turn keeps its code in the processor's cache.
        vehicles = {i: self.drivers[i].sense(self.now, self._from_autopilot[i]) for i in sorted(self.agents)}
        outputs = {i: self._think(i, vehicle, inboxes[i]) for i, vehicle in vehicles.items()}
        for index, output in outputs.items():
            self.radio.send(self.now, index, output.frame)
            self._to_autopilot[index] += self.drivers[index].act(output.directive)
        reports = []
        for _ in range(round(TICK / STEP)):
            reports.append(together(self.autopilots, self._to_autopilot))
            self._to_autopilot = [b""] * len(self.autopilots)
        self._from_autopilot = [b"".join(parts) for parts in zip(*reports, strict=True)]
        inbox = self.radio.receive(self.now, len(self.autopilots))
        if self._station_on and (sent := self.station.step(self.now, inbox)):
            self.radio.send(self.now, len(self.autopilots), sent)
        self.track.append(np.array([autopilot.truth for autopilot in self.autopilots]))

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK)):
            self.step()

    def _think(self, index: int, vehicle: Vehicle, inbox: list[bytes]) -> Output:
        agent = self.agents[index]
        advice = self.advisers[index].advise(view) if (view := agent.view()) else None
        return agent.step(self.now + self.clocks[index], vehicle, inbox, advice)


def apart(one: Array, other: Array, stacking: float | None) -> Array:
    """The horizontal distance between points, or infinity where height alone separates them."""
    north, east, down = np.moveaxis(one - other, -1, 0)
    return np.where(np.abs(down) < (stacking or np.inf), np.hypot(north, east), np.inf)


def nearest(track: Array, stacking: float | None = None) -> Array:
    """How far apart the closest pair is at each time of a (times, drones, 3) track."""
    closest = np.full(len(track), np.inf)
    for i in range(1, track.shape[1]):
        closest = np.minimum(closest, apart(track[:, :i], track[:, i, None], stacking).min(1))
    return closest
