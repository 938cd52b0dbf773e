"""The one loop that owns the sockets, the clock and the black box."""

import contextlib
import gc
import logging
import os
import time
from pathlib import Path

from onboard import blackbox
from onboard.agent import Agent
from onboard.autopilot.driver import Driver
from onboard.autopilot.link import Link
from onboard.behaviours import custom
from onboard.boxserver import BoxServer
from onboard.clock import FleetClock
from onboard.fleet import TICK, Fleet
from onboard.installed import Interlock, Notifier
from onboard.keys import MeshKeys
from onboard.mesh.transport import Transport
from onboard.supervisor import Alert, Phase
from onboard.vehicle import Vehicle

log = logging.getLogger(__name__)

DEADLINE = TICK  # s; a step that takes longer was checked against a world that has moved on


class Runtime:
    def __init__(self, fleet: Fleet, index: int, keys: MeshKeys, folder: Path, boxes: Path) -> None:
        """`folder` holds the fleet file, and `boxes` the black boxes."""
        self.fleet, self.index, self.keys, self.boxes = fleet, index, keys, boxes
        self.driver, self.clock = Driver(fleet, index), FleetClock(_system_offset())
        with contextlib.ExitStack() as stack:
            self.mesh = stack.enter_context(contextlib.closing(Transport(fleet, index)))
            self.link = stack.enter_context(contextlib.closing(Link(fleet.drones[index].link)))
            self.host = None
            if fleet.script:
                self.host = stack.enter_context(contextlib.closing(custom.Host(*custom.locate(fleet.script, folder))))
            self.server = stack.enter_context(contextlib.closing(BoxServer(fleet.drones[index], keys, boxes)))
            self.interlock = stack.enter_context(contextlib.closing(Interlock()))
            self.notifier = stack.enter_context(contextlib.closing(Notifier()))
            self._open = stack.pop_all()
        self.agent, self.box = self._new_life(time.monotonic())
        self._shown, self._sent = "", time.monotonic()

    def run(self) -> None:
        """Fly until interrupted."""
        gc.freeze()  # a full collection of the imports would take most of a tick
        due = time.monotonic()
        while True:
            self.tick()
            due = max(due + TICK, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0.0))

    def tick(self) -> None:
        data, inbox, began = self.link.read(), self.mesh.receive(), time.monotonic()
        vehicle = self.driver.sense(began, data)
        offset = self.driver.telemetry.gps_offset if self.fleet.safety.clock == "gps" else _system_offset()
        self.server.idle = idle = self._idle(vehicle)
        updating = not self.interlock.take(idle) and idle
        vehicle.located &= offset is not None and not updating  # no override lets it take off without a position
        jumped = offset is not None and self.clock.follow(offset, TICK, may_jump=idle or not self.agent.tracker.placed)
        # A replay starts from the agent's birth, so a long wait on the ground is cut by starting afresh.
        if jumped or (idle and self.box.size > blackbox.MAX_FILE / 8):
            self.box.close(wait=0)
            self.agent, self.box = self._new_life(began, self.agent.task.learner.samples.tobytes())
        now, agent = began + self.clock.offset, self.agent
        output = agent.step(now, vehicle, inbox, self.host.advice() if self.host else None)
        done, late = time.monotonic(), blackbox.ON_TIME
        if done - began > DEADLINE:
            missed = done - self._sent > self.driver.airframe.setpoint_timeout
            output, late = agent.brake_instead(missed), blackbox.MISSED if missed else blackbox.LATE
        self.link.write(self.driver.act(output.directive))
        self.mesh.send(output.frame)
        self._sent = done
        if self.host and (view := agent.view()):
            self.host.show(view)
        self.box.record(now, agent, output.directive, late)
        if self._idle(vehicle):
            self.interlock.release()
        self._log()
        arming = "armed" if not self._idle(vehicle) else "disarmed" if vehicle.linked else "unknown"
        self.notifier.ticked(done, f"{arming}: {self._shown}")

    def close(self) -> None:
        self.box.close()
        self._open.close()

    def _idle(self, vehicle: Vehicle) -> bool:
        return not vehicle.armed and self.agent.supervisor.phase <= Phase.READY

    def _new_life(self, monotonic: float, samples: bytes = b"") -> tuple[Agent, blackbox.BlackBox]:
        life, now = os.urandom(8), monotonic + self.clock.offset
        agent = Agent(self.fleet, self.index, self.keys, life, now)
        agent.task.learner.inherit(samples)
        return agent, blackbox.BlackBox(self.boxes, agent, self.keys, life, now)

    def _log(self) -> None:
        agent, supervisor = self.agent, self.agent.supervisor
        cause = [f"({supervisor.cause.name.lower()})"] if supervisor.cause else []
        problems = filter(None, [agent.vehicle.refusal, str(agent.guard.failure or "")])
        state = " ".join([supervisor.phase.name.lower(), *cause, *(agent.alerts & ~Alert.AVOIDING).names(), *problems])
        if state != self._shown:
            log.info("%s", state)
        self._shown = state


def _system_offset() -> float:
    # Of a few readings, the largest is the one that was not interrupted between its two halves.
    return max(time.time() - time.monotonic() for _ in range(3))
