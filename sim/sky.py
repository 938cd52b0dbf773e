"""Real agents that start in the air, on batched airframes with gusts, estimator errors and a radio. No MAVLink."""

import os

import numpy as np

from onboard.agent import Agent
from onboard.fleet import FORMAT, TICK, Airframe, Drone, Failsafe, Fence, Fleet, Safety, Site
from onboard.keys import Keys
from onboard.supervisor import Phase
from onboard.vectors import Array, to_ned, to_planes
from onboard.vehicle import Action, Mode, Vehicle
from sim.airframes import STEP, ArduCopter, Wander
from sim.radio import Conditions, Radio

KEYS = Keys.generate()


def fleet_of(airframes: list[Airframe], safety: Safety, fence: Fence) -> Fleet:
    """A fleet for simulation in one process, where addresses and the site mean nothing."""
    drones = tuple(Drone(i + 1, f"127.0.0.1:{i + 1}", airframe=str(i)) for i in range(len(airframes)))
    kinds = {str(i): airframe for i, airframe in enumerate(airframes)}
    failsafe = Failsafe(station_loss=3600)  # there need be no station
    return Fleet(FORMAT, Site(0, 0, 0), drones, failsafe=failsafe, safety=safety, fence=fence, airframes=kinds)


def hovering(position: Array, velocity: Array) -> Vehicle:
    return Vehicle(position, velocity, located=True, armed=True, airborne=True, mode=Mode.GUIDED, linked=True, fix=3)


def launched(fleet: Fleet, index: int, now: float, position: Array, goal: Array) -> Agent:
    """An agent that has taken off to `position`, and been told to go to `goal`."""
    agent = Agent(fleet, index, KEYS.shared, os.urandom(8), now)
    agent.body["position"] = to_planes(position)
    agent.supervisor.phase, agent.tracker.placed = Phase.FLYING, True
    agent.task.go(to_planes(goal))
    return agent


class Sky:
    def __init__(self, fleet: Fleet, starts: Array, goals: Array, conditions: Conditions, seed: int) -> None:
        """`starts` and `goals` are (n, 3). Errors reach the bounds that the fleet states."""
        count, rng = len(starts), np.random.default_rng(seed)
        airframes = [fleet.airframe(index) for index in range(count)]
        self.fleet, self.now, self.craft = fleet, 0.0, ArduCopter(to_planes(starts), airframes)
        self.radio = Radio(count + 1, conditions, rng)  # the last node is the station's, if a caller runs one
        self.clocks = rng.uniform(-1, 1, count) * fleet.safety.clock_error
        self._error = Wander(rng, count, np.array([(a.position_error, a.height_error / 3) for a in airframes]), 0.5)
        self._gusts = Wander(rng, count, np.array([(a.tracking_error / 3, a.height_error / 6) for a in airframes]), 1.5)
        self._timeout = np.array([airframe.setpoint_timeout for airframe in airframes])
        self._setpoint, self._sent = np.zeros((count, 2), complex), np.zeros(count)
        seen = self.truth + to_ned(self._error.at(0.0))
        # By index. Remove one to kill it, or put a new one in to restart it.
        self.agents = {i: launched(fleet, i, self.clocks[i], seen[i], goals[i]) for i in range(count)}
        self.track: list[Array] = []  # true positions, twice a tick

    @property
    def truth(self) -> Array:
        return to_ned(self.craft.position + self._gusts.at(self.now))

    def step(self) -> None:
        for _ in range(round(TICK / STEP)):
            self.craft.step(self._setpoint * (self.now - self._sent < self._timeout - 1e-9)[:, None])
            self.now += STEP
            self.track.append(self.truth)
        seen, velocity = self.truth + to_ned(self._error.at(self.now)), to_ned(self.craft.velocity).copy()
        for index in range(len(seen)):
            inbox = self.radio.receive(self.now, index)
            if agent := self.agents.get(index):
                directive, frame = agent.step(
                    self.now + self.clocks[index], hovering(seen[index], velocity[index]), inbox
                )
                self.radio.send(self.now, index, frame)
                if directive.action == Action.FLY:
                    self._setpoint[index], self._sent[index] = to_planes(directive.velocity), self.now
