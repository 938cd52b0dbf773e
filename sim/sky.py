"""Real agents that start in the air, on batched airframes with gusts, estimator errors and a radio. No MAVLink."""

import numpy as np

from onboard.airborne import hovering, launched
from onboard.fleet import TICK, Fleet
from onboard.vectors import Array, to_ned, to_planes
from onboard.vehicle import Action
from sim.airframes import STEP, ArduCopter, Wander
from sim.radio import Conditions, Radio


class Sky:
    def __init__(self, fleet: Fleet, starts: Array, goals: Array, conditions: Conditions, seed: int) -> None:
        """`starts` and `goals` are (n, 3). Errors reach the bounds that the fleet states."""
        count, rng = len(starts), np.random.default_rng(seed)
        airframes = [*fleet.flown.values()]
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
