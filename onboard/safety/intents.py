"""What other aircraft are expected to do, for the look-ahead. No promise rests on it."""

import numpy as np

from onboard.mesh.frames import GIVES_WAY, UNBOUND
from onboard.safety.guard import Traffic, reach, stopping_point
from onboard.safety.lookahead import PLAN, TUNE
from onboard.vectors import LEVEL, Array, capped, unit

FRESH = 0.6  # s after which a peer's plan no longer says where it will be


def plans_of(level: Array, states: Array) -> Array:
    """Each peer's plan, moved on to the present."""
    plans, age, point = np.zeros(len(level), PLAN), level["age"], stopping_point(level)
    plans["wait"], plans["cruise"] = states["wait"] - age, states["cruise"]
    plans["via"], plans["goal"] = states["via"], states["goal"]
    plans["point"] = point + capped(level["command"] * age, np.abs(states["goal"] - point))
    plans["smear"], plans["margin"] = level["overrun"] / 2, level["margin"]
    plans["weight"] = np.where(states["flags"] & (GIVES_WAY | UNBOUND) == GIVES_WAY, TUNE["yields"], 1.0)
    if (stale := age > FRESH).any():  # all that is known is its region
        body = level[stale]
        ahead = np.abs(body["command"]) * body["free"]
        plans["point"][stale] = plans["goal"][stale] = point[stale] + unit(body["command"]) * ahead
        top = np.minimum(np.abs(body["command"]) + body["accel"] * body["free"], body["speed"])
        spread = body["accel"] * body["free"] * (body["free"] / 2 + body["overrun"] + top / (2 * body["accel"]))
        plans["margin"][stale] += np.minimum(spread, reach(body, body["free"])) + body["blur"]
        plans["span"][stale] = body["command"] * (body["overrun"] + body["free"] / 2) / 2
        plans["wait"][stale], plans["weight"][stale] = 0.0, 1.0
    return plans


def with_tracks(traffic: Traffic, tracks: Array, own: Array, separation: float) -> Traffic:
    """Add aircraft that don't run Covey. They are taken to fly straight on, and given a wide berth."""
    position, velocity = np.ascontiguousarray(tracks, float).view(complex).T
    plans = np.zeros(len(tracks), PLAN)
    plans["point"] = position + velocity * (own["lag"] + own["overrun"])[LEVEL]
    plans["goal"], plans["cruise"] = position + velocity * 60, np.abs(velocity)
    plans["smear"], plans["margin"], plans["weight"] = 1.0, 2 * separation, 2.0
    extra = np.tile(own, (len(tracks), 1)), plans, np.zeros(len(tracks), int), np.zeros(len(tracks), bool)
    return Traffic(*map(np.concatenate, zip(traffic, extra, strict=True)))
