"""Adapters for outside referees. Each turns a brief into ordinary configuration, and runs the code that flies."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from onboard.agent import Agent
from onboard.fleet import FORMAT, Airframe, Drone, Fence, Fleet, Safety, Site, Zone
from onboard.keys import Keys
from onboard.supervisor import Phase
from onboard.vectors import LEVEL, Array, to_planes
from onboard.vehicle import Mode, Vehicle
from sim.team import Team

HEIGHT = 20.0  # m; the referees are flat
KEYS = Keys.generate().shared

Pilot = Callable[[float, Array, Array, list[bytes], Array], tuple[Array, Array, bytes]]


def fleet_of(airframes: list[Airframe], safety: Safety, fence: Fence) -> Fleet:
    """A fleet for simulation in one process, where addresses and the site mean nothing."""
    drones = tuple(Drone(i + 1, f"127.0.0.1:{i + 1}", airframe=str(i)) for i in range(len(airframes)))
    kinds = {str(i): airframe for i, airframe in enumerate(airframes)}
    return Fleet(FORMAT, Site(0, 0, 0), drones, safety=safety, fence=fence, airframes=kinds)


def hovering(position: Array, velocity: Array) -> Vehicle:
    return Vehicle(position, velocity, located=True, armed=True, airborne=True, mode=Mode.GUIDED)


def launched(fleet: Fleet, index: int, now: float, position: Array, goal: Array) -> Agent:
    """An agent that has taken off to `position`, and been told to go to `goal`."""
    agent = Agent(fleet, index, KEYS, os.urandom(8), now)
    agent.body["position"] = to_planes(position)
    agent.supervisor.phase = Phase.FLYING
    agent.task.go(to_planes(goal))
    return agent


def pilot(brief: dict[str, Any], index: int) -> Pilot:
    """One drone's real agent, exchanging real frames."""
    airframe = Airframe(
        max_speed=brief["max_speed"],
        max_accel=brief["max_accel"],
        max_jerk=brief["max_jerk"],
        delay=brief["actuation_delay"],
        setpoint_timeout=brief["setpoint_timeout"],
        position_error=brief["position_error"],
        # A gust can swing from one bound to the other faster than the position loop follows.
        tracking_error=2 * brief["drift"] + brief["velocity_error"] * brief["max_accel"] / brief["max_jerk"],
    )
    safety = Safety(separation=brief["separation"], clock_error=brief["clock_error"])
    fleet, agents = fleet_of([airframe] * brief["drones"], safety, Fence()), []

    def fly(now: float, position: Array, velocity: Array, inbox: list[bytes], tracks: Array) -> tuple[Array, Array, bytes]:
        vehicle = hovering(np.array([*position, -HEIGHT]), np.array([*velocity, 0.0]))
        if not agents:
            agents.append(launched(fleet, index, now - 0.001, vehicle.position, np.array([*brief["goal"], -HEIGHT])))
        tracks = np.hstack([tracks[:, :2] + tracks[:, 2:] * brief["track_age"], tracks[:, 2:]])
        directive, frame = agents[0].step(now, vehicle, inbox, tracks)
        return directive.velocity[:2], np.zeros(2), frame

    return fly


def team(brief: dict[str, Any]) -> Callable[[Array, Array], Array]:
    """Ideal double integrators that sense their neighbours and have a map of the obstacles."""
    tick, corners = brief["dt"], np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2
    outlines = [
        complex(x, y) + (corners.real * width + 1j * corners.imag * height) * np.exp(1j * angle)
        for x, y, width, height, angle in brief["obstacles"]
    ]
    zones = tuple(Zone(polygon=tuple((point.real, point.imag) for point in outline)) for outline in outlines)
    airframe = Airframe(
        max_speed=brief["max_speed"],
        max_accel=brief["max_accel"],
        max_jerk=1e6,
        delay=0.0,
        setpoint_timeout=0.0,
        position_error=0.0,
        tracking_error=0.0,
    )
    fence = Fence(clearance=brief["obstacle_clearance"], keep_out=zones)
    goals = to_planes([(*goal, -HEIGHT) for goal in brief["goals"]])
    swarm = Team(airframe, brief["separation"], fence, goals, brief["sensing"], tick)

    def fly(position: Array, velocity: Array) -> Array:
        bodies = swarm.guard.bodies
        level = bodies[:, LEVEL]
        bodies["position"][:, 1] = -HEIGHT
        level["position"] = position @ (1, 1j)
        level["velocity"] = level["command"] = velocity @ (1, 1j)
        swarm.step()  # this plant flies one more step at its old velocity, as a reference does between ticks
        accel: Array = (np.column_stack([level["command"].real, level["command"].imag]) - velocity) / tick
        return accel

    return fly
