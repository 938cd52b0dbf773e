"""Agents that start in the air, with no autopilot: for simulation, and for timing a board."""

import os

from onboard.agent import Agent
from onboard.fleet import FORMAT, Airframe, Drone, Failsafe, Fence, Fleet, Safety, Site
from onboard.keys import Keys
from onboard.supervisor import Phase
from onboard.vectors import Array, to_planes
from onboard.vehicle import Mode, Vehicle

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
