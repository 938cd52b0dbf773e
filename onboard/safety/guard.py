"""The control path from what n drones want to what they fly: look-ahead, then the barrier, then the gate."""

from typing import NamedTuple

import numpy as np

from onboard.safety.barrier import barrier
from onboard.safety.fence import Airspace
from onboard.safety.gate import Scene, gate
from onboard.safety.lookahead import PLAN, TUNE, foresight, replan
from onboard.safety.stopping import Horizon, braking, lead_point
from onboard.vectors import LEVEL, TINY, Array, along, capped


class Want(NamedTuple):
    velocity: Array  # (n, 2) planes, m/s
    target: Array  # (n,) horizontal point where that is leading, for others to plan around


class Traffic(NamedTuple):
    """Other aircraft. Row k concerns drone `owner[k]`, and margins include the fleet's separation."""

    bodies: Array
    plans: Array
    owner: Array
    bound: Array  # which of them run Covey's gate; the others are avoided by look-ahead alone


def stopping_point(bodies: Array) -> Array:
    """Midway between where braking would end, and where the drone would stop if its agent died now."""
    seconds = np.abs(bodies["command"]) / (2 * bodies["accel"]) + bodies["overrun"] / 2
    point: Array = lead_point(bodies) + bodies["command"] * seconds
    return point


def reach(bodies: Array, free: Array | float) -> Array:
    """The radius around its position that holds a body's whole tube and margin."""
    top = np.minimum(np.abs(bodies["command"]) + bodies["accel"] * free, bodies["speed"])
    flown = top * (free + bodies["overrun"] + top / (2 * bodies["accel"])) + np.abs(bodies["velocity"]) * bodies["lag"]
    radius: Array = flown + bodies["margin"] + bodies["blur"]
    return radius


class Guard:
    def __init__(self, bodies: Array, kinds: Array, airspace: Airspace, separation: float, stacking: bool) -> None:
        """`bodies` are the drones to fly, and `kinds` holds a body of every kind that they can meet."""
        self.bodies, self.airspace, self.planes = bodies, airspace, 1 + stacking
        self.horizon = Horizon(kinds)
        self.foresight = foresight(bodies[:, LEVEL], separation + 2 * float(kinds["margin"][:, LEVEL].max()))
        self.plans = np.zeros(len(bodies), PLAN)
        self.plans["smear"] = bodies["overrun"][:, LEVEL] / 2
        self.passed = np.ones(len(bodies), bool)
        self.failure: Exception | None = None  # why the last step braked, if something broke
        self.ticks = 0

    def brake(self, elapsed: float) -> None:
        self.bodies["command"] = braking(self.bodies, elapsed)
        self.plans["goal"], self.plans["wait"] = stopping_point(self.bodies[:, LEVEL]), 0.0

    def step(self, elapsed: float, want: Want, traffic: Traffic, leased: Array) -> None:
        """Give each body its next command. The bodies must already have been advanced to this instant."""
        try:
            wanted = self._look_ahead(elapsed, want, traffic)
            scene = self.scene(elapsed, traffic)
            self.bodies["command"], self.passed = gate(scene, barrier(scene, wanted), leased)
            self.failure = None
        except Exception as error:  # whatever broke, braking is what the last check covered
            self.failure, self.passed = error, np.zeros(len(self.bodies), bool)
            self.brake(elapsed)

    def scene(self, elapsed: float, traffic: Traffic) -> Scene:
        own, level = self.bodies[:, LEVEL], traffic.bodies[:, LEVEL]
        # Twice the tick leaves the barrier room to act before the gate has to.
        mine = reach(own, 2 * elapsed) + 3 * self.horizon.sag[LEVEL]
        apart = np.abs(level["position"] - own["position"][traffic.owner])
        near = np.flatnonzero(~(apart > mine[traffic.owner] + reach(level, level["free"])) & traffic.bound)
        others, owner = traffic.bodies.take(near, 0), traffic.owner[near]
        if len(self.airspace.edges):
            drone, edge = np.nonzero(self.airspace.room(own["position"]) <= mine[:, None])
            others, owner = _merged(others, owner, self.airspace.edges.take(edge, 0), drone)
        tubes, fence = self.horizon.tube(others[:, : self.planes]), self.airspace.fence
        return Scene(self.bodies, tubes, owner, self.horizon, elapsed, fence.floor, fence.ceiling)

    def _look_ahead(self, elapsed: float, want: Want, traffic: Traffic) -> Array:
        own, plans = self.bodies[:, LEVEL], self.plans
        if not (np.isfinite(want.velocity).all() and np.isfinite(want.target).all()):
            raise ValueError("the behaviour asked for a velocity that is not finite")
        plans["point"], plans["goal"], plans["margin"] = stopping_point(own), want.target, own["margin"]
        plans["cruise"] = np.minimum(np.abs(want.velocity[:, LEVEL]), own["speed"])
        plans["wait"] = np.maximum(plans["wait"] - elapsed, 0.0)
        self.ticks += 1
        if self.ticks % TUNE["every"] == 0:
            replan(plans, own, *self._in_sight(traffic), self.foresight)
        detour = capped((plans["via"] - plans["point"]) / (plans["wait"] + TINY), own["speed"])
        wanted = want.velocity.astype(complex)
        wanted[:, LEVEL] = np.where(plans["wait"] > elapsed, detour, wanted[:, LEVEL])
        return wanted

    def _in_sight(self, traffic: Traffic) -> tuple[Array, Array]:
        """The plans and edges that a drone could meet within its foresight."""
        point, sight = self.plans["point"], self.foresight * self.bodies["speed"][:, LEVEL]
        plans, owner = traffic.plans, traffic.owner
        offset = point[owner] - plans["point"]
        course = capped(plans["goal"] - plans["point"], plans["cruise"] * self.foresight[owner])
        within = np.abs(offset - along(offset, course)) < 0.8 * sight[owner] + plans["margin"]
        near = np.flatnonzero(within & (plans["weight"] > 0))
        plans, owner = plans.take(near), owner[near]
        if not len(self.airspace.edges):
            return plans, owner
        drone, edge = np.nonzero(self.airspace.room(point) < sight[:, None])
        walls = np.zeros(len(edge), PLAN)
        walls["span"] = self.airspace.span[edge] / 2
        walls["point"] = walls["goal"] = self.airspace.start[edge] + walls["span"]
        # Routes already keep clear of edges, so they need no buffer.
        walls["margin"] = (self.airspace.margin[edge] + self.plans["margin"][drone]) / (1 + TUNE["buffer"])
        walls["margin"] -= self.plans["margin"][drone]
        walls["weight"] = 1.0
        return _merged(plans, owner, walls, drone)


def _merged(rows: Array, owner: Array, more: Array, their_owner: Array) -> tuple[Array, Array]:
    owner = np.concatenate([owner, their_owner])
    order = owner.argsort(kind="stable")
    return np.concatenate([rows, more]).take(order, 0), owner[order]
