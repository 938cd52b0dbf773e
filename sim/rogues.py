"""Agents that stop cooperating, to rehearse against. Nothing here is ever deployed to a drone.

Run as a module, with the arguments of `covey-agent`, it flies one in a rehearsal: a file beside the fleet file names
the fault of the moment.
"""

import cmath
import dataclasses
import sys
from pathlib import Path
from typing import Any, cast

import numpy as np

from onboard.agent import Agent, Output
from onboard.mesh.frames import GROUNDED, OFF_PLAN
from onboard.safety.stopping import lead_point
from onboard.supervisor import Phase
from onboard.vectors import LEVEL, Array, capped, to_ned, to_planes, unit

AIRCRAFT = "drift", "compass"  # the agent is sound, and the aircraft does not do as it is told
AGENT = "mislead", "pursue", "barge"  # the agent flies without its avoidance and its gate
ROGUES = *AIRCRAFT, *AGENT
DRIFT = 0.5  # share of its speed added to every setpoint, of which the agent can cancel 0.3
COMPASS = cmath.rect(1, 2.0)  # turns every setpoint by more than a right angle, so that corrections make errors grow
PACE = 0.7  # share of its speed at which a rogue agent flies


class Rogue(Agent):
    fault: str | None = None
    _course: complex | None = None  # of a misleading drone

    def _fly(self, leased: bool) -> None:
        super()._fly(leased)
        if self.fault in AGENT and self.supervisor.phase in (Phase.HOLDING, Phase.FLYING):
            level, before, plans = self.guard.bodies[:, LEVEL], self._before[LEVEL], self.guard.plans
            wanted = self._wanted(level) * PACE * level["speed"]
            level["command"] = before + capped(wanted - before, level["accel"] * self._elapsed)
            if self.fault == "barge":  # it makes no secret of its course
                plans["detour"], plans["wait"], plans["parked"] = wanted, self.guard.foresight, False

    def _wanted(self, level: Array) -> Array:
        """The direction to fly in: at right angles to its goal, or to meet the nearest drone."""
        if self.fault == "mislead":
            self._course = self._course or 1j * (unit(self.guard.plans["goal"] - lead_point(level))[0] or 1)
            return unit(np.array([self._course]))
        states = self.node.states[self.regions.peers(self.node)]
        motion = to_planes(states["motion"][states["flags"] & GROUNDED == 0])[..., LEVEL]
        offset = motion[:, 0] - level["position"]
        aims = offset + motion[:, 1] * np.minimum(np.abs(offset) / level["speed"], 2.0)
        return unit(aims[[np.abs(offset).argmin()]]) if len(offset) else np.zeros(1, complex)

    def _publish(self) -> None:
        super()._publish()
        if self.fault in ("mislead", "pursue"):
            self.node.states["flags"][self.node.index] &= ~np.uint8(OFF_PLAN)

    def _output(self) -> Output:
        directive, frame = super()._output()
        setpoint = to_planes(directive.velocity)
        if self.fault == "drift":
            setpoint[LEVEL] += DRIFT * self.body["speed"][LEVEL]
        elif self.fault == "compass":
            setpoint[LEVEL] *= COMPASS
        return Output(dataclasses.replace(directive, velocity=to_ned(setpoint)), frame)


def corrupt(agent: Agent, fault: str | None) -> None:
    """Give a running agent one of ROGUES, or cure it. It keeps all that it knows."""
    agent.__class__ = Rogue
    rogue = cast(Rogue, agent)
    if fault != rogue.fault:
        rogue.fault, rogue._course = fault, None


def switch(fleet_file: Path) -> Path:
    """The file that names the fault of the agent that was started with `fleet_file`."""
    return fleet_file.with_suffix(".rogue")


def _main() -> None:
    from onboard import cli, runtime

    class Switched(runtime.Runtime):
        def tick(self) -> None:
            corrupt(self.agent, switch(Path(sys.argv[1])).read_text("utf-8") or None)
            super().tick()

    cast(Any, runtime).Runtime = Switched
    cli.main()


if __name__ == "__main__":
    _main()
