"""What an operator can ask of the station, and the order that each request becomes."""

import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment

from onboard import orders
from onboard.behaviours.consensus import network
from onboard.behaviours.shapes import slots
from onboard.errors import CoveyError
from onboard.fleet import DroneId, Fleet, Length, Rate, Shape
from onboard.orders import Point
from onboard.safety.fence import Airspace
from onboard.safety.spacing import tightest_pair
from onboard.vectors import LEVEL, Array, to_planes


class Addressed(msgspec.Struct, kw_only=True, tag_field="command", tag=str.lower, forbid_unknown_fields=True):
    to: tuple[DroneId, ...] = ()  # every drone if empty; for a move, every drone that is flying


class TakeOff(Addressed):
    height: Annotated[float, msgspec.Meta(gt=0, le=1000)] | None = None


class Hold(Addressed):
    pass


class Resume(Addressed):
    pass


class Land(Addressed):
    pass


class Steer(Addressed):
    velocity: Point


class Form(Addressed):
    """Take up a shape. What is left out comes from the fleet file, and the centre from where the drones are."""

    shape: Shape | None = None
    spacing: Length | None = None
    heading: Annotated[float, msgspec.Meta(ge=-360, le=360)] = 0.0  # degrees east of north
    centre: Point | None = None


class GoTo(Addressed):
    """Move the drones' mean to a point, keeping their relative positions."""

    point: Point
    speed: Rate = 1000.0


class Swap(Addressed):
    """Send every drone to the opposite side of their mean."""


class Drop(Addressed):
    drone: DroneId
    down: bool = False


Move = Form | GoTo | Swap
Request = TakeOff | Hold | Resume | Land | Steer | Move | Drop


def assign(positions: Array, points: Array) -> Array:
    """A point for each position. With the least sum of squared distances, drones that fly straight and arrive together
    never meet (Turpin, Michael and Kumar, 2014)."""
    assigned: Array = points[linear_sum_assignment(((positions[:, None] - points) ** 2).sum(-1))[1]]
    return assigned


def move(fleet: Fleet, request: Move, ids: tuple[int, ...], positions: Array) -> orders.Go:
    """The order for drones `ids` at `positions`, unless they could not fly it."""
    centre, speed = positions.mean(0), 1000.0
    if isinstance(request, Form):
        shape, spacing = request.shape or fleet.formation.shape, request.spacing or fleet.formation.spacing
        offsets = slots(replace(fleet.formation, shape=shape, spacing=spacing), len(ids), math.radians(request.heading))
        if pair := tightest_pair(fleet, offsets):
            raise CoveyError(
                f"spacing: {pair[2]:.1f} m is too tight for this fleet; use at least {pair[3] + 0.05:.1f} m"
            )
        points = assign(positions, offsets + (request.centre or centre))
    elif isinstance(request, GoTo):
        points, speed = positions - centre + request.point, request.speed
    else:
        points = centre + (positions - centre) * (-1, -1, 1)
    airspace, fence = Airspace(fleet.fence), fleet.fence
    for drone, point in zip(ids, points, strict=True):
        airframe = fleet.airframe(fleet.ids.index(drone))
        high = fence.floor + airframe.height_error <= -point[2] <= fence.ceiling - airframe.height_error
        if not (high and airspace.allows(to_planes(point)[LEVEL], airframe.position_error + airframe.tracking_error)):
            raise CoveyError(f"drone {drone} would be outside the fence; choose another place or a smaller shape")
    network(fleet, ids, points)
    return orders.Go(tuple(map(tuple, np.round(points, 3).tolist())), speed, formation=True)
