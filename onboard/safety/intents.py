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


def plans_of(level: Array, states: Array) -> Array:
    """Each peer's plan, moved on to the present."""
    plans, stale = np.zeros(len(level), PLAN), level["age"] > FRESH
    note_motion(plans, level)
    plans["detour"], plans["wait"] = states["detour"], states["wait"] - level["age"]
    plans["goal"], plans["cruise"], plans["weight"] = states["goal"], states["cruise"], 1.0
    plans["parked"] = states["flags"] & (GIVES_WAY | UNBOUND) == GIVES_WAY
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
    plans["accel"], plans["weight"] = accel, 1.0
    return plans


def with_tracks(traffic: Traffic, tracks: Array, own: Array, separation: float) -> Traffic:
    """Add aircraft that don't run Covey. They are taken to fly straight on, and given a wide berth."""
    position, velocity = np.ascontiguousarray(tracks, float).view(complex).T
    plans = np.zeros(len(tracks), PLAN)
    plans["lead"], plans["command"] = position + velocity * own["lag"][LEVEL], velocity
    plans["goal"], plans["cruise"] = position + velocity * STRAIGHT_ON, np.abs(velocity)
    plans["accel"], plans["overrun"] = own["accel"][LEVEL], own["overrun"][LEVEL]
    plans["margin"] = separation + WIDE * (own["speed"] * (own["lag"] + own["overrun"]))[LEVEL]
    plans["weight"] = WARY
    extra = np.tile(own, (len(tracks), 1)), plans, np.zeros(len(tracks), int), np.zeros(len(tracks), bool)
    return Traffic(*map(np.concatenate, zip(traffic, extra, strict=True)))
