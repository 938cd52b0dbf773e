"""What other aircraft are expected to do, for the look-ahead. No promise rests on it."""

import numpy as np

from onboard.mesh.frames import GIVES_WAY, UNBOUND
from onboard.safety.guard import Traffic, reach, stopping_point
from onboard.safety.plans import PLAN, note_motion
from onboard.vectors import LEVEL, Array

FRESH = 0.6  # s after which a peer's plan no longer says where it will be
STRAIGHT_ON = 60.0  # s, longer than any foresight
WIDE = 0.8  # a stranger gets this share of the distance flown before braking bites, beyond the separation asked for
WARY = 4.0  # the weight of a conflict with it


def burdens(accel: Array) -> Array:
    """For [i, j], drone i's share of avoiding drone j. The more agile of the two takes more."""
    shares: Array = accel[:, None] ** 2 / (accel[:, None] ** 2 + accel**2)
    return shares


def plans_of(level: Array, states: Array, burden: Array) -> Array:
    """Each peer's plan, moved on to the present."""
    plans, stale = np.zeros(len(level), PLAN), level["age"] > FRESH
    note_motion(plans, level)
    plans["detour"], plans["wait"] = states["detour"], states["wait"] - level["age"]
    plans["goal"], plans["cruise"], plans["weight"] = states["goal"], states["cruise"], 1.0
    plans["parked"] = states["flags"] & (GIVES_WAY | UNBOUND) == GIVES_WAY
    plans["burden"] = np.where(plans["cruise"] > 0, burden, 1.0)  # one that is braking or holding will not give way
    # One peer's age jumps with every lost frame, and a plan should not.
    plans["doubt"] = level["free"][~stale].sum() / max(len(level) - stale.sum(), 1)
    if stale.any():
        plans[stale] = _regions(level[stale])
    return plans


def _regions(level: Array) -> Array:
    """Plans that stay put, and fill the regions in which silent peers will have stopped."""
    plans, command, free, accel = np.zeros(len(level), PLAN), level["command"], level["free"], level["accel"]
    top = np.minimum(np.abs(command) + accel * free, level["speed"])
    spread = accel * free * (free / 2 + level["overrun"] + top / (2 * accel))
    plans["lead"] = plans["goal"] = stopping_point(level) + command * free
    plans["span"] = command * (level["overrun"] + free / 2) / 2
    plans["margin"] = level["margin"] + np.minimum(spread, reach(level, free)) + level["blur"]
    plans["accel"], plans["weight"], plans["burden"] = accel, 1.0, 1.0
    return plans


def distrust(plans: Array, doubted: Array, lying: Array) -> None:
    """Count on no help from the `doubted` peers, and take those that are `lying` to fly straight on."""
    plans["burden"][doubted] = plans["weight"][doubted] = 1.0
    plans["parked"][doubted] = False
    lying = lying & (plans["span"] == 0)  # a silent one keeps its region
    plans["detour"][lying], plans["wait"][lying] = plans["command"][lying], STRAIGHT_ON


def with_strangers(
    traffic: Traffic, own: Array, motion: Array, keep: Array, chase: Array, quarry: Array, owner: Array | None = None
) -> Traffic:
    """Add aircraft that will not give way, from their (2, n) positions and velocities, and the distance to `keep`.

    Each concerns drone `owner`, or the only one, and is credited with that drone's body in `own`. A passer-by is taken
    to fly straight on, and given a wide berth. A pursuer gets two rows, since it may follow us or fly straight on.
    `chase` and `quarry` are as in a plan.
    """
    rows = np.append(np.arange(len(keep)), np.flatnonzero(chase))
    (position, velocity), plans = motion[:, rows], np.zeros(len(rows), PLAN)
    bodies = np.broadcast_to(own, (len(keep), 2)).take(rows, 0)
    level, chase = bodies[:, LEVEL], chase[rows]
    level["position"], level["velocity"], level["command"], level["margin"] = position, velocity, velocity, keep[rows]
    note_motion(plans, level)
    plans["margin"] += WIDE * level["speed"] * (level["lag"] + level["overrun"]) * (chase == 0)
    plans["goal"], plans["cruise"] = position + velocity * STRAIGHT_ON, np.maximum(np.abs(velocity), chase)
    plans["weight"], plans["burden"], plans["chase"], plans["quarry"] = WARY, 1.0, chase, -np.inf
    plans["quarry"][: len(keep)] = quarry
    extra = bodies, plans, np.zeros(len(rows), int) if owner is None else owner[rows], np.zeros(len(rows), bool)
    # Naming the type spares NumPy a slow comparison of record types.
    both = Traffic(*(np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(traffic, extra, strict=True)))
    order = both.owner.argsort(kind="stable")
    return both if owner is None else Traffic(*(part.take(order, 0) for part in both))
