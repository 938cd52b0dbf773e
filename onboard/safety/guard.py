"""The control path from what n drones want to what they fly: look-ahead, then the barrier, then the gate."""

from typing import NamedTuple

import numpy as np

from onboard.safety.barrier import barrier
from onboard.safety.fence import Airspace
from onboard.safety.gate import Scene, gate
from onboard.safety.lookahead import foresight, replan
from onboard.safety.patience import Patience
from onboard.safety.plans import PLAN, move_on, note_motion
from onboard.safety.sight import edges_in_sight, in_sight, stacked
from onboard.safety.stopping import Horizon, braking, lead_point
from onboard.vectors import LEVEL, VERTICAL, Array

REPLAN = 3  # ticks between a drone's rounds of planning, which is about the time for its peers to hear of the last
BATCH = 24  # drones planned for at once in a large simulation, so that the arrays stay in the processor's cache
THERE, STILL = 0.25, 0.1  # a drone is parked once within this many berths of its goal, at this share of its speed
SHUT_OUT = 0.7  # foresights for which one that gave way is kept from its goal before others must give way to it
SIDESTEP = 0.5  # share of its speed at which a drone may dodge, unless its behaviour sets a limit


class Want(NamedTuple):
    velocity: Array  # (n, 2) planes, m/s
    target: Array  # (n,) horizontal point where that is leading, for others to plan around
    cruise: Array | None = None  # (n,) m/s, the limit on horizontal speed along the way
    destination: Array | None = None  # (n,) the end of the route, if the drone may be late; see patience.py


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
    detours = True  # whether the look-ahead plans any; drones wait their turn either way

    def __init__(self, bodies: Array, kinds: Array, airspace: Airspace, separation: float, stacking: bool) -> None:
        """`bodies` are the drones to fly, and `kinds` holds a body of every kind that they can meet."""
        self.bodies, self.airspace, self.planes = bodies, airspace, 1 + stacking
        self.horizon = Horizon(kinds)
        self.berth = separation + 2 * float(kinds["margin"][:, LEVEL].max())
        self.foresight = foresight(bodies[:, LEVEL], self.berth)
        self.patience = Patience(self.foresight, self.berth)
        self.plans = np.zeros(len(bodies), PLAN)
        self.passed = np.ones(len(bodies), bool)
        self.failure: Exception | None = None  # why the last step braked, if something broke
        self.ticks = 0

    def brake(self, elapsed: float) -> None:
        self.bodies["command"] = braking(self.bodies, elapsed)
        self.plans["goal"], self.plans["wait"] = stopping_point(self.bodies[:, LEVEL]), 0.0
        self.plans["cruise"], self.plans["parked"] = 0.0, False  # it will stay there, and not give way
        self.patience.waiting[:] = 0.0

    def step(self, elapsed: float, want: Want, traffic: Traffic, leased: Array) -> None:
        """Give each body its next command. The bodies must already have been advanced to this instant."""
        try:
            wanted = self.steer(elapsed, want, traffic, leased)
            scene = self.scene(elapsed, traffic)
            self.bodies["command"], self.passed = gate(scene, barrier(scene, wanted), leased)
            self.failure = None
        except Exception as error:  # whatever broke, braking is what the last check covered
            self.failure, self.passed = error, np.zeros(len(self.bodies), bool)
            self.brake(elapsed)

    def steer(self, elapsed: float, want: Want, traffic: Traffic, leased: Array) -> Array:
        """The (n, 2) velocities to ask of the barrier."""
        self._intend(elapsed, want, leased, np.bincount(traffic.owner, traffic.plans["chase"], len(leased)) > 0)
        return self._look_ahead(elapsed, want, traffic)

    def scene(self, elapsed: float, traffic: Traffic) -> Scene:
        own, level = self.bodies[:, LEVEL], traffic.bodies[:, LEVEL]
        # Twice the tick leaves the barrier room to act before the gate has to.
        mine = reach(own, 2 * elapsed) + 3 * self.horizon.sag[LEVEL]
        apart = np.abs(level["position"] - own["position"][traffic.owner])
        near = np.flatnonzero(~(apart > mine[traffic.owner] + reach(level, level["free"])) & traffic.bound)
        others, owner = traffic.bodies.take(near, 0), traffic.owner[near]
        if len(self.airspace.edges):
            drone, edge = np.nonzero(self.airspace.room(own["position"]) <= mine[:, None])
            others, owner = _merged(others, owner, np.take(self.airspace.edges, edge, 0), drone)
        tubes, fence = self.horizon.tube(others[:, : self.planes]), self.airspace.fence
        return Scene(self.bodies, tubes, owner, self.horizon, elapsed, fence.floor, fence.ceiling)

    def _intend(self, elapsed: float, want: Want, leased: Array, hunted: Array) -> None:
        """Start the plans afresh from where the drones are, and what they want."""
        own, plans = self.bodies[:, LEVEL], self.plans
        if not (np.isfinite(want.velocity).all() and np.isfinite(want.target).all()):
            raise ValueError("the behaviour asked for a velocity that is not finite")
        speed, still = np.abs(want.velocity[:, LEVEL]), np.abs(own["velocity"]) < STILL * own["speed"]
        effort = np.minimum(speed / own["speed"], 1.0) * leased
        self.patience.watch(elapsed, own["position"], want.destination, effort, still)
        self.patience.waiting[hunted] = 0.0
        down = self.patience.waiting > 0
        goal = np.where(down, stopping_point(own), want.target)
        settled = still & (np.abs(goal - own["position"]) < THERE * self.berth)
        giving_way = plans["parked"] & (plans["goal"] == goal) & (self.patience.held < SHUT_OUT)
        plans["parked"] = down | settled | giving_way
        note_motion(plans, own)
        dodge = np.where(hunted, 1.0, SIDESTEP) * own["speed"]
        cruise = np.maximum(speed, dodge) if want.cruise is None else want.cruise
        plans["goal"], plans["cruise"] = goal, np.minimum(cruise, own["speed"])
        move_on(plans, elapsed)

    def _look_ahead(self, elapsed: float, want: Want, traffic: Traffic) -> Array:
        plans, patience = self.plans, self.patience
        self.ticks += 1
        # Drones take turns, so that each usually answers a plan that its neighbour is keeping.
        rounds, turn = np.divmod(self.ticks + np.arange(len(plans)), REPLAN)
        if (due := (turn == 0) & (patience.waiting == 0)).any():
            others, owner = self._in_sight(want, traffic, due)
            patience.queue(plans, stopping_point(self.bodies[:, LEVEL]), due, others, owner)
            if len(self.airspace.edges):
                edges = edges_in_sight(self.airspace, plans, self.foresight, np.unique(owner))
                others, owner = _merged(others, owner, *edges)
            busy, owner = np.unique(owner, return_inverse=True)
            before, plans["wait"][due] = plans[busy], 0.0
            for first in range(0, len(busy) * self.detours, BATCH):
                batch, rows = slice(first, first + BATCH), slice(*owner.searchsorted((first, first + BATCH)))
                some, seen = busy[batch], (others[rows], owner[rows] - first)
                plans[some] = replan(before[batch], *seen, self.foresight[some], self.berth, rounds[some])
        if (idle := (patience.waiting > 0) | patience.queueing).any():
            plans["detour"][idle] = patience.making_room(plans, *self._in_sight(want, traffic, idle))[idle]
            plans["wait"][idle] = np.where(patience.queueing, self.foresight, elapsed)[idle]
        wanted = want.velocity.astype(complex)
        wanted[:, LEVEL] = np.where(plans["wait"] > elapsed / 2, plans["detour"], wanted[:, LEVEL])
        return wanted

    def _in_sight(self, want: Want, traffic: Traffic, chosen: Array) -> tuple[Array, Array]:
        owner = traffic.owner
        matters = chosen[owner] & (traffic.plans["weight"] > 0)
        if self.planes > 1:
            # Half the foresight is enough to notice a change of height and still turn aside.
            heights = self.bodies[owner, VERTICAL], want.velocity[owner, VERTICAL], traffic.bodies[:, VERTICAL]
            matters &= ~(stacked(*heights, self.foresight[owner] / 2, 3 * self.horizon.sag[VERTICAL]) & traffic.bound)
        return in_sight(self.plans, self.foresight, self.berth, traffic.plans.compress(matters), owner[matters])


def _merged(rows: Array, owner: Array, more: Array, their_owner: Array) -> tuple[Array, Array]:
    owner = np.concatenate([owner, their_owner])
    order = owner.argsort(kind="stable")
    return np.concatenate([rows, more]).take(order, 0), owner[order]
