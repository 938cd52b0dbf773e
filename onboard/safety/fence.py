"""Fence zones as edges. The gate keeps clear of an edge exactly as it does of a peer that cannot move."""

import copy

import numpy as np

from onboard.fleet import Airframe, Fence, Zone
from onboard.safety.stopping import BODY
from onboard.vectors import LEVEL, VERTICAL, Array, along

CIRCLE_SIDES = 64  # a keep-in circle becomes the polygon inside it, which gives up 0.12% of its radius
UNSTACKABLE = 1e9  # m; no height clears an edge


def corners(zone: Zone) -> Array:
    if zone.radius is None:
        return np.array([complex(*point) for point in zone.polygon])
    return complex(*zone.centre) + zone.radius * np.exp(2j * np.pi * np.arange(CIRCLE_SIDES) / CIRCLE_SIDES)


def _contains(zone: Zone, points: Array) -> Array:
    if zone.radius is not None:
        return np.asarray(np.abs(points - complex(*zone.centre)) < zone.radius)
    rays = corners(zone) - points[..., None]
    winding = np.angle(np.roll(rays, -1, -1) * rays.conj()).sum(-1)
    return np.asarray(np.abs(winding) > np.pi)


class Airspace:
    """Where flight is allowed: inside every keep-in zone, outside every keep-out zone, between floor and ceiling."""

    def __init__(self, fence: Fence) -> None:
        self.fence = fence
        rows = [(complex(*zone.centre), 0j, zone.radius) for zone in fence.keep_out if zone.radius is not None]
        for zone in (*fence.keep_in, *(zone for zone in fence.keep_out if zone.radius is None)):
            points = corners(zone)
            rows += [(start, end - start, 0.0) for start, end in zip(points, np.roll(points, -1), strict=True)]
        table = np.array(rows, complex).reshape(-1, 3)
        self.start, self.span, self.margin = table[:, 0], table[:, 1], table[:, 2].real + fence.clearance
        self.edges = np.zeros((len(rows), 2), BODY)
        self.edges["speed"] = self.edges["accel"] = self.edges["lag"] = 1.0  # unused, but never zero
        level = self.edges[:, LEVEL]
        level["position"], level["edge"], level["margin"] = self.start, self.span, self.margin
        self.edges["margin"][:, VERTICAL] = UNSTACKABLE

    def about(self, point: Array, edges: int, centres: Array, radii: Array) -> "Airspace":
        """For routes only: that many of the edges nearest to `point`, and these discs as well."""
        local, near = copy.copy(self), self.room(point).argsort()[:edges]
        local.start, local.span = np.append(self.start[near], centres), np.append(self.span[near], 0 * centres)
        local.margin = np.append(self.margin[near], radii)
        return local

    def room(self, points: Array) -> Array:
        """Metres from each horizontal point to each edge's margin, as (..., edges)."""
        offset = points[..., None] - self.start
        distance: Array = np.abs(offset - along(offset, self.span)) - self.margin
        return distance

    def allows(self, points: Array, margin: float = 0.0) -> Array:
        allowed = np.asarray((self.room(points) >= margin).all(-1))
        for zone in self.fence.keep_in:
            allowed &= _contains(zone, points)
        for zone in self.fence.keep_out:
            allowed &= ~_contains(zone, points)
        return allowed

    def holds(self, point: Array, airframe: Airframe) -> bool:
        """Whether a drone can hover at (north, east, down) with all its errors inside the fence."""
        between = self.fence.floor + airframe.height_error <= -point[2] <= self.fence.ceiling - airframe.height_error
        margin = airframe.position_error + airframe.tracking_error
        return bool(between and self.allows(np.array(complex(point[0], point[1])), margin))
