"""From what a drone has heard to where each peer could be."""

from collections.abc import Sequence

import numpy as np

from onboard.fleet import Fleet
from onboard.mesh.frames import GIVES_WAY, GROUNDED, NEVER, UNBOUND
from onboard.mesh.node import Node
from onboard.safety.guard import Traffic, reach, stopping_point
from onboard.safety.lookahead import PLAN, TUNE
from onboard.safety.stopping import body_of, resumed
from onboard.vectors import LEVEL, Array, capped, to_planes, unit

WIRE_ROUNDING = 0.005  # m; float32 at the 50 km limit of the site frame
FRESH = 0.6  # s after which a peer's plan no longer says where it will be


class Regions:
    def __init__(self, fleet: Fleet) -> None:
        self.kinds = np.array([body_of(fleet.airframe(index)) for index in range(len(fleet.drones))])
        self.separation = np.array([fleet.safety.separation, fleet.safety.stacking or 0.0])

    def traffic(self, node: Node, now: int, mates: Sequence[int] = ()) -> Traffic:
        """Consensus keeps `mates` in step with us, so only the barrier and the gate look at them."""
        known = (node.states["stamp"] > np.maximum(node.down, NEVER)) & (node.states["node"] != node.index)
        peers = np.flatnonzero(known)
        states, bodies = node.states.take(peers), self.kinds.take(peers, 0)
        stamp, motion = states["stamp"], to_planes(states["motion"])
        bodies["position"], bodies["velocity"], bodies["command"] = motion[:, 0], motion[:, 1], motion[:, 2]
        bodies["margin"] = states["margin"] + self.separation
        bodies["age"] = (now - stamp)[:, None] / 1000

        # A peer is free to manoeuvre through this tick, on its own clock, except while it can have had no lease.
        latest = now + node.skew
        expiry, vouched = (times[peers] for times in node.leases.quiet(now, node.roster.majority))
        again = vouched - node.skew
        paused = again > expiry
        parked = (states["flags"] & GROUNDED > 0) & ~node.on_roster[peers]  # it must rejoin before it can arm
        bodies["free"] = (~parked * (np.where(paused, expiry, latest) - stamp))[:, None] / 1000
        top = np.minimum(np.abs(motion[:, 1:]).max(1) + bodies["accel"] * bodies["free"], bodies["speed"])
        bodies["blur"] = top * (node.skew / 1000) + WIRE_ROUNDING
        if (paused := paused & ~parked).any():
            rested, free = (np.where(paused, span, 0)[:, None] / 1000 for span in (again - expiry, latest - again))
            bodies["blur"] += resumed(bodies, rested, free)
        plans = _plans(bodies[:, LEVEL], states)
        plans["weight"][peers.searchsorted(mates)] = 0.0
        return Traffic(bodies, plans, np.zeros(len(peers), int), np.ones(len(peers), bool))

    def with_tracks(self, traffic: Traffic, tracks: Array, own: Array) -> Traffic:
        """Add aircraft that don't run Covey. They are taken to fly straight on, and given a wide berth."""
        position, velocity = np.ascontiguousarray(tracks, float).view(complex).T
        plans = np.zeros(len(tracks), PLAN)
        plans["point"] = position + velocity * (own["lag"] + own["overrun"])[LEVEL]
        plans["goal"], plans["cruise"] = position + velocity * 60, np.abs(velocity)
        plans["smear"], plans["margin"], plans["weight"] = 1.0, 2 * self.separation[LEVEL], 2.0
        extra = np.tile(own, (len(tracks), 1)), plans, np.zeros(len(tracks), int), np.zeros(len(tracks), bool)
        return Traffic(*map(np.concatenate, zip(traffic, extra, strict=True)))


def _plans(level: Array, states: Array) -> Array:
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
