"""The barrier-certificate filter: the command nearest to the wanted one that uses up clearance only gradually.

The certificate h is the clearance between stopping trajectories. Braking keeps it, so with δ = command − braking,

    minimise |command − wanted|²   subject to   h(command) ≥ (1 − SHARE)·h(braking),   that is   −∇h·δ ≤ SHARE·h,

always has the solution δ = 0, whatever the crowd and however weak the brakes. The gate checks the result exactly.
"""

from typing import NamedTuple

import daqp
import numpy as np

from onboard.safety.clearance import clearance
from onboard.safety.gate import Scene
from onboard.safety.retreat import backing_off, ways_out
from onboard.safety.stopping import Tube, braking, lead_point
from onboard.vectors import LEVEL, TINY, VERTICAL, Array, capped, dot, to_ned, to_planes, unit

SHARE = 0.7  # of the clearance that one tick may use
# Ticks of flight at top speed that are never used: a peer's region flickers with the age of its state, and even an edge
# needs room for rounding. Under 1 / SHARE − 1, so that this never widens a formation.
STAND_OFF, FENCE_STAND_OFF = 0.4, 0.04
AIM = 3.0  # ticks of acceleration
SIDES = 16  # of the polygon that stands in for the acceleration limit
_NORMALS = np.exp(1j * np.pi * (2 * np.arange(SIDES) + 1) / SIDES)
_IDENTITY = np.eye(3)


class SolverError(Exception):
    """The QP solver gave up on a problem that has a solution."""


class Certificates(NamedTuple):
    """The clearances that braking would leave, as (pairs, planes, intervals)."""

    brake: Array  # (n, 2) commands
    stopping: Tube  # the owner's under that command, for each pair
    gap: Array  # m
    towards: Array


def barrier(scene: Scene, wanted: Array) -> Array:
    """The (n, 2) commands to propose, for wanted velocities of any size."""
    own = scene.own
    wanted = capped(wanted, own["speed"])
    wanted[:, VERTICAL] = _between_heights(scene, wanted[:, VERTICAL].real)
    if len(scene.owner):
        return filtered(scene, certificates(scene), wanted)
    command: Array = own["command"] + capped(wanted - own["command"], own["accel"] * scene.elapsed)
    return command


def certificates(scene: Scene) -> Certificates:
    brake = braking(scene.own, scene.elapsed)
    stopping = scene.paired(scene.claim(brake))
    return Certificates(brake, stopping, *clearance(stopping, scene.others))


def filtered(scene: Scene, held: Certificates, wanted: Array) -> Array:
    """The commands nearest to `wanted`, which is within the speed limit, that keep the certificates."""
    (brake, stopping, gap, towards), own, owner, planes = held, scene.own, scene.owner, held.gap.shape[1]
    last, step = own["command"], own["accel"] * scene.elapsed
    # The leading end of the tube is at w·G(|w|), so it moves by G·δ, and by |w|·G′ ≈ `near` more along w.
    heading = unit(brake)[owner, :planes, None]
    closing = dot(towards, heading)
    near, far = stopping.near[..., 1:], stopping.far[..., 1:]
    slope = towards * (np.where(closing < 0, near, far) + scene.elapsed) + heading * (closing * near)
    stride = own["speed"][owner, :planes, None] * scene.elapsed
    stand_off = stride * np.where(scene.others.radius[..., -1:] > 0, STAND_OFF, FENCE_STAND_OFF)
    room = np.maximum(np.minimum(SHARE * gap, gap - stand_off), 0.0)
    best = gap
    if planes > 1:  # either plane separates a stacked pair, so guard the one with more room
        room[np.arange(planes)[:, None] != gap.argmax(1)[:, None]] = np.inf
        best = gap.max(1, keepdims=True)
    pair, plane, interval = np.nonzero(np.abs(slope) * (2 * step[owner, :planes, None]) > room)
    rows, bounds, drone = slope[pair, plane, interval], room[pair, plane, interval], owner[pair]
    trapped = None
    if best.min() < 0:
        inside = np.broadcast_to(best < 0, gap.shape)
        wanted = backing_off(scene, gap, towards, inside, wanted)
        sides, their_drone, their_plane, trapped = ways_out(scene, stopping, towards, inside)
        order = np.append(drone, their_drone).argsort(kind="stable")
        rows, bounds, drone, plane = (
            np.append(*parts)[order]
            for parts in ((rows, sides), (bounds, np.zeros(len(sides))), (drone, their_drone), (plane, their_plane))
        )
    command: Array = last + capped(wanted - last, step)
    if len(blocked := drone[dot(rows, (command - brake)[drone, plane]) > bounds]):
        # Aiming beyond this tick's reach makes a blocked drone slide along the barrier at full acceleration.
        aim, matrix = last + capped(wanted - last, AIM * step), np.zeros((len(rows), 2), complex)
        aim[:, VERTICAL], matrix[np.arange(len(rows)), plane] = command[:, VERTICAL], rows
        for i in set(blocked.tolist()):
            mine = slice(*drone.searchsorted((i, i + 1)))
            command[i] = _solve(own[i], step[i], brake[i], aim[i], matrix[mine], bounds[mine])
    return command if trapped is None else np.where(trapped, brake, command)


def _solve(body: Array, step: Array, brake: Array, wanted: Array, rows: Array, bounds: Array) -> Array:
    """One drone's QP, in δ / step so that the solver's tolerances suit any airframe."""
    last, scale = body["command"], step[LEVEL]
    shed = last - brake
    limits = np.zeros((SIDES + 2, 2), complex)
    # A corner of the polygon points at the braking command, which keeps that feasible.
    limits[:SIDES, LEVEL] = _NORMALS * (np.sign(last[LEVEL]) or 1)
    limits[SIDES:, VERTICAL] = 1, -1
    reach = dot(limits, shed).sum(1)
    reach[:SIDES] += scale * np.cos(np.pi / SIDES)
    reach[SIDES:] += step[VERTICAL]
    matrix = np.ascontiguousarray(to_ned(np.concatenate([limits, rows])))
    upper = np.concatenate([reach, bounds]) / scale + 1e-9
    change, _, status, _ = daqp.solve(_IDENTITY, to_ned(brake - wanted) / scale, matrix, upper)
    if status < 1:
        raise SolverError(f"daqp status {status}")
    command: Array = last + capped(capped(brake + to_planes(change) * scale, body["speed"]) - last, step)
    return command


def _between_heights(scene: Scene, sink: Array) -> Array:
    """Limit the vertical speed to what can still stop short of the floor and the ceiling."""
    body = scene.own[:, VERTICAL]
    height, keep = -lead_point(body).real, body["margin"] + 2 * scene.horizon.sag[VERTICAL]
    room = np.array([scene.ceiling - keep - height, height - keep - scene.floor])
    # Solve room = speed·wait + speed² / 2·accel; a negative room gives a speed back towards the inside.
    wait = body["accel"] * (body["overrun"] + 2 * scene.elapsed + TINY)
    up, down = np.sign(room) * np.minimum(np.sqrt(wait**2 + 2 * body["accel"] * np.abs(room)) - wait, body["speed"])
    limited: Array = np.minimum(np.maximum(sink, -up), down)
    return limited
