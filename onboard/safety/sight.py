"""What the look-ahead need consider. Row k of `others` concerns drone `owner[k]`, and `owner` ascends."""

import numpy as np

from onboard.safety.fence import Airspace
from onboard.safety.plans import PLAN
from onboard.safety.stopping import lead_point
from onboard.vectors import Array, along


def in_sight(plans: Array, seconds: Array, berth: float, others: Array, owner: Array) -> tuple[Array, Array]:
    """The other plans that a drone could come within a berth of in `seconds`."""
    sight = (plans["cruise"][owner] + others["cruise"]) * seconds[owner] + berth
    near = np.abs(others["lead"] - plans["lead"][owner]) < sight + others["margin"] + np.abs(others["span"])
    return others.compress(near), owner[near]


def edges_in_sight(airspace: Airspace, plans: Array, seconds: Array, drones: Array) -> tuple[Array, Array]:
    """The fence's edges that a detour could meet, as plans that stay put."""
    sight = seconds * plans["cruise"] + plans["margin"]
    row, edge = np.nonzero(airspace.room(plans["lead"][drones]) < sight[drones, None])
    edges = np.zeros(len(edge), PLAN)
    edges["span"], edges["margin"] = airspace.span[edge] / 2, airspace.margin[edge]
    edges["lead"] = edges["goal"] = airspace.start[edge] + edges["span"]
    edges["fence"], edges["weight"], edges["burden"] = True, 1.0, 1.0
    edges["accel"] = 1.0  # any but zero
    return edges, drones[row]


def stacked(own: Array, sink: Array, other: Array, seconds: Array, allowance: Array) -> Array:
    """Which pairs of vertical bodies are clear of each other, and stay so for `seconds` if ours sinks as it wants."""
    now = other["position"] - own["position"]
    soon = lead_point(other) - lead_point(own) + (other["command"] - sink) * seconds
    clear: Array = np.abs(now + along(-now, soon - now)) > own["margin"] + other["margin"] + allowance
    return clear
