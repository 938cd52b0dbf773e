"""Where each drone should go for a move, and whether it can."""

import cmath
import math

import numpy as np
from msgspec.structs import replace
lazy from scipy.optimize import linear_sum_assignment

from groundstation.requests import Flock, Form, GoTo, Move, Place, Turn
from onboard import orders
from onboard.behaviours.consensus import network
from onboard.behaviours.flocking.scale import chosen
from onboard.behaviours.shapes import slots
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.safety.fence import Airspace
from onboard.safety.spacing import tightest_pair
from onboard.vectors import Array, to_ned, to_planes

FULL_SPEED = 1000.0  # m/s; each drone keeps to its own limit


def assign(positions: Array, points: Array) -> Array:
    """A point for each position. With the least sum of squared distances, drones that fly straight and arrive together
    never meet (Turpin, Michael and Kumar, 2014)."""
    assigned: Array = points[linear_sum_assignment(((positions[:, None] - points) ** 2).sum(-1))[1]]
    return assigned


def move(fleet: Fleet, request: Move, ids: tuple[int, ...], positions: Array) -> orders.Go | orders.Flock:
    """The order for drones `ids` at `positions`, unless they could not fly it."""
    if isinstance(request, Flock):
        centre, scale = tuple(positions.mean(0)[:2].tolist()), chosen(fleet, request.spacing, request.speed)
        return orders.Flock(centre, request.heading, *scale, fleet.flocking.range)
    points, airspace = _points(fleet, request, ids, positions), Airspace(fleet.fence)
    for drone, point in zip(ids, points, strict=True):
        if not airspace.holds(point, fleet.airframe(fleet.ids.index(drone))):
            raise CoveyError(f"drone {drone} would be outside the fence; choose another place or a smaller shape")
    # A few drones of a sparse graph may have no links between them. They can still be moved, each on its own.
    formation = not isinstance(request, Place)
    try:
        network(fleet, ids, points)
    except CoveyError:
        if isinstance(request, Form):
            raise
        formation = False
    speed = request.speed if isinstance(request, GoTo) else FULL_SPEED
    return orders.Go(tuple(map(tuple, np.round(points, 3).tolist())), speed, formation)


def _points(fleet: Fleet, request: Move, ids: tuple[int, ...], positions: Array) -> Array:
    centre: Array = positions.mean(0)
    if isinstance(request, Form):
        shape, spacing = request.shape or fleet.formation.shape, request.spacing or fleet.formation.spacing
        offsets = slots(replace(fleet.formation, shape=shape, spacing=spacing), len(ids), math.radians(request.heading))
        if pair := tightest_pair(fleet, offsets):
            raise CoveyError(
                f"spacing: {pair[2]:.1f} m is too tight for this fleet; use at least {pair[3] + 0.05:.1f} m"
            )
        return assign(positions, offsets + (request.centre or centre))
    if isinstance(request, Place):
        return np.array([request.points[drone] for drone in ids])
    if isinstance(request, GoTo):
        return np.asarray(positions - centre + request.point)
    turn = cmath.exp(1j * math.radians(request.degrees if isinstance(request, Turn) else 180))
    return np.asarray(centre + to_ned(to_planes(positions - centre) * (turn, 1)))
