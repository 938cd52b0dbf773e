"""The one loop that owns the sockets and the clock."""

import contextlib
import gc
import logging
import os
import time

from onboard.agent import Agent
from onboard.autopilot.driver import Driver
from onboard.autopilot.link import Link
from onboard.clock import FleetClock
from onboard.fleet import TICK, Fleet
from onboard.keys import MeshKeys
from onboard.mesh.transport import Transport
from onboard.supervisor import Alert

log = logging.getLogger(__name__)

DEADLINE = TICK  # s; a step that takes longer was checked against a world that has moved on


def run(fleet: Fleet, index: int, keys: MeshKeys) -> None:
    """Fly one drone until interrupted."""
    drone = fleet.drones[index]
    driver, clock = Driver(drone.id, fleet.site, fleet.airframe(index)), FleetClock(_system_offset())
    with contextlib.closing(Transport(fleet, index)) as mesh, contextlib.closing(Link(drone.link)) as link:
        agent = Agent(fleet, index, keys, os.urandom(8), time.monotonic() + clock.offset)
        gc.freeze()  # a full collection of the imports would take most of a tick
        due, shown = time.monotonic(), ""
        while True:
            data, inbox, now = link.read(), mesh.receive(), time.monotonic()
            vehicle = driver.sense(now, data)
            offset = driver.telemetry.gps_offset if fleet.safety.clock == "gps" else _system_offset()
            if offset is None:
                vehicle.located = False
            elif clock.follow(offset, TICK, may_jump=not (vehicle.armed and agent.placed)):
                agent = Agent(fleet, index, keys, os.urandom(8), now + clock.offset)
            output = agent.step(now + clock.offset, vehicle, inbox)
            if time.monotonic() - now > DEADLINE:
                output = agent.brake_instead()
            link.write(driver.act(output.directive))
            mesh.send(output.frame)
            if (state := _describe(agent)) != shown:
                log.info("%s", shown := state)
            due = max(due + TICK, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0.0))


def _system_offset() -> float:
    # Of a few readings, the largest is the one that was not interrupted between its two halves.
    return max(time.time() - time.monotonic() for _ in range(3))


def _describe(agent: Agent) -> str:
    alerts = [str(alert.name).lower() for alert in Alert if alert in agent.alerts and alert != Alert.AVOIDING]
    return " ".join([agent.supervisor.phase.name.lower(), *alerts, *filter(None, [str(agent.guard.failure or "")])])
