"""The barrier-certificate filter: the command nearest to the wanted one that uses up clearance only gradually.

The certificate h is the clearance between stopping trajectories. Braking keeps it, so with δ = command − braking,

    minimise |command − wanted|²   subject to   h(command) ≥ (1 − SHARE)·h(braking),   that is   −∇h·δ ≤ SHARE·h,

always has the solution δ = 0, whatever the crowd and however weak the brakes. The gate checks the result exactly.
"""

import daqp
import numpy as np

from onboard.safety.clearance import clearance
from onboard.safety.gate import Scene
from onboard.safety.stopping import braking, lead_point
from onboard.vectors import LEVEL, TINY, VERTICAL, Array, capped, dot, to_ned, to_planes, unit

SHARE = 0.7  # of the clearance that one tick may use
SIDES = 16  # of the polygon that stands in for the acceleration limit
_NORMALS = np.exp(1j * np.pi * (2 * np.arange(SIDES) + 1) / SIDES)
_IDENTITY = np.eye(3)


class SolverError(Exception):
    """The QP solver gave up on a problem that has a solution."""


def barrier(scene: Scene, wanted: Array) -> Array:
    """The (n, 2) commands to propose, for wanted velocities of any size."""
    own, elapsed = scene.own, scene.elapsed
    last, step = own["command"], own["accel"] * elapsed
    wanted = capped(wanted, own["speed"])
    wanted[:, VERTICAL] = _between_heights(scene, wanted[:, VERTICAL].real)
    command: Array = last + capped(wanted - last, step)
    if not len(scene.owner):
        return command
    brake = braking(own, elapsed)
    stopping = scene.paired(scene.claim(brake))
    gap, towards = clearance(stopping, scene.others)
    planes = gap.shape[1]
    # The leading end of the tube is at w·G(|w|), so it moves by G·δ, and by |w|·G′ ≈ `near` more along w.
    heading = unit(brake)[scene.owner, :planes, None]
    closing = dot(towards, heading)
    near, far = stopping.near[..., 1:], stopping.far[..., 1:]
    slope = towards * (np.where(closing < 0, near, far) + elapsed) + heading * (closing * near)
    room = SHARE * np.maximum(gap, 0.0)
    if planes > 1:  # either plane separates a stacked pair, so guard the one with more room
        room[np.arange(planes)[:, None] != gap.argmax(1)[:, None]] = np.inf
    used = dot(slope, (command - brake)[scene.owner, :planes, None])
    blocked = scene.owner[(used > room).any((1, 2))]
    if len(blocked):
        pair, plane, interval = np.nonzero(np.abs(slope) * (2 * step[scene.owner, :planes, None]) > room)
        rows = np.zeros((len(pair), 2), complex)
        rows[np.arange(len(pair)), plane] = slope[pair, plane, interval]
        bounds, owner = room[pair, plane, interval], scene.owner[pair]
        for i in set(blocked.tolist()):
            mine = slice(*owner.searchsorted((i, i + 1)))
            command[i] = _solve(own[i], step[i], brake[i], command[i], rows[mine], bounds[mine])
    return command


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
