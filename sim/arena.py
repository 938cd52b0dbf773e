"""Adapters for outside referees. Each turns a brief into ordinary configuration, and runs the code that flies."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from onboard.agent import Agent
from onboard.airborne import fleet_of, hovering, launched
from onboard.fleet import Airframe, Avoidance, Fence, Method, Safety, Zone
from onboard.vectors import LEVEL, Array, to_planes
from sim.team import Team

HEIGHT = 20.0  # m; the referees are flat

Pilot = Callable[[float, Array, Array, list[bytes], Array], tuple[Array, Array, bytes]]


def pilot(brief: dict[str, Any], index: int, method: Method = "analytic") -> Pilot:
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
    safety = Safety(
        separation=brief["separation"], clock_error=brief["clock_error"], traffic_separation=brief["separation"]
    )
    fleet = replace(fleet_of([airframe] * brief["drones"], safety, Fence()), avoidance=Avoidance(method))
    agents: list[Agent] = []  # it starts on the first call, which gives the time

    def fly(
        now: float, position: Array, velocity: Array, inbox: list[bytes], tracks: Array
    ) -> tuple[Array, Array, bytes]:
        vehicle = hovering(np.array([*position, -HEIGHT]), np.array([*velocity, 0.0]))
        if not agents:
            agents.append(launched(fleet, index, now - 0.001, vehicle.position, np.array([*brief["goal"], -HEIGHT])))
        vehicle.traffic = np.hstack([tracks[:, :2] + tracks[:, 2:] * brief["track_age"], tracks[:, 2:]])
        directive, frame = agents[0].step(now, vehicle, inbox)
        return directive.velocity[:2], np.zeros(2), frame

    return fly


learned, both = partial(pilot, method="learned"), partial(pilot, method="both")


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
        # The slower plane spaces the gate's knots, so a copter's climb would triple these agents' margins.
        climb_speed=brief["max_speed"],
        climb_accel=brief["max_accel"],
        climb_jerk=1e6,
        delay=0.0,
        setpoint_timeout=0.0,
        position_error=0.0,
        tracking_error=0.0,
    )
    fence = Fence(clearance=brief["obstacle_clearance"], keep_out=zones)
    goals = to_planes([(*goal, -HEIGHT) for goal in brief["goals"]])
    swarm = Team([airframe], brief["separation"], fence, goals, brief["sensing"], tick)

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
