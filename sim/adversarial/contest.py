"""Many episodes side by side, flown by one way of avoiding against one kind of bad actor, and scored by the truth.

Row d·episodes + e is drone d of episode e, and bad actors come first. Drones run the code that flies, on the state
of their neighbours a few ticks ago. Each aircraft follows its reference late, and is pushed off it by its whole margin.
"""

from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from onboard.behaviours.goto import GoTo
from onboard.behaviours.routes import Roadmap
from onboard.fleet import Fence
from onboard.safety.barrier import barrier
from onboard.safety.fence import Airspace
from onboard.safety.gate import gate
from onboard.safety.guard import Guard, Traffic, Want
from onboard.safety.intents import with_strangers
from onboard.safety.learned import advice
from onboard.safety.methods import LearnedGuard, distinct
from onboard.safety.network import Neighbours, Own, Weights
from onboard.safety.plans import EVEN, move_on, note_motion
from onboard.safety.pursuit import Pursuit
from onboard.safety.stopping import advance, body_of
from onboard.vectors import LEVEL, VERTICAL, Array, along, capped
from sim.adversarial.worlds import BAD_SPEED, World
from sim.airframes import Wander

HEIGHT = 20.0  # m
SOON = 0.1  # s at constant velocity, within which the published safety rate counts a touch
GUSTS = 1.5  # rad/s, at most
Opponent = Callable[[Own, Neighbours], Array]  # the velocity that each bad actor wants


class Pilot(NamedTuple):
    method: Literal["still", "lqr", "analytic", "learned", "both"]
    gate: bool = False
    weights: Weights = {}  # noqa: RUF012


class Outcome(NamedTuple):
    """Each is (drones, episodes). All but the first leave out the bad actors."""

    safe: Array  # share of the steps with no touch now or SOON
    untouched: Array
    clear_of_peers: Array  # not touched by a good drone
    arrival: Array  # s, or infinity
    distance: Array  # m from the goal at the end


class Contest:
    def __init__(self, world: World, layout: Array, bad: int, pilot: Pilot, opponent: Opponent) -> None:
        """`layout` holds (2, drones, episodes) starts and goals."""
        self.world, self.pilot, self.opponent, self.shape = world, pilot, opponent, layout.shape[1:]
        self.bad, self.goals = bad * self.shape[1], layout[1].ravel()
        self.episode = np.arange(len(self.goals)) % self.shape[1]
        kind, airspace = body_of(world.airframe, world.tick), Airspace(Fence())
        self.bodies = np.tile(kind, (len(self.goals), 1))
        self.level, self.bodies["position"][:, VERTICAL] = self.bodies[:, LEVEL], -HEIGHT
        self.level["position"] = layout[0].ravel()
        self.level["speed"][: self.bad] *= BAD_SPEED
        self.level["accel"][: self.bad] = kind["accel"][LEVEL] if world.disguised else world.airframe.max_accel
        arguments = self.bodies, kind[None], airspace, world.separation, False
        self.delay = (world.news - 1) * world.tick + world.airframe.delay
        self.guard = LearnedGuard(*arguments) if pilot.weights else Guard(*arguments)
        if isinstance(self.guard, LearnedGuard):
            self.guard.weights, self.guard.delay, self.guard.detours = pilot.weights, self.delay, pilot.method == "both"
        goals = np.column_stack([self.goals, self.bodies["position"][:, VERTICAL]])
        self.goto = GoTo(Roadmap(airspace, float(kind["margin"][LEVEL])), goals, world.tick)
        self.past = deque([(self.bodies.copy(), self.guard.plans.copy())], world.news)
        self.pursuit = [Pursuit(kind["speed"][LEVEL], self.guard.foresight[-1]) for _ in range(self.shape[1])]

    def fly(self, seed: int) -> Outcome:
        world, count, bad = self.world, len(self.goals), self.bad
        wind = Wander(np.random.default_rng(seed), count, self.bodies["margin"][-1], GUSTS)
        live, (safe, steps, distance) = np.ones(count, bool), np.zeros((3, count))
        (touched, by_peer), arrival = np.zeros((2, count), bool), np.full(count, np.inf)
        for tick in range(world.ticks):
            self.step()
            velocity = self.level["command" if world.disguised else "velocity"]
            truth = self.level["position"] - velocity * world.airframe.delay + wind.at(tick * world.tick)[:, LEVEL]
            one, other = self._pairs(truth, world.separation + 2 * SOON * np.abs(velocity).max())
            offset, closing = truth[other] - truth[one], SOON * (velocity[other] - velocity[one])
            touching = (np.abs(offset) < world.separation) & live[one]
            touched[one[touching]] = by_peer[one[touching & (other >= bad)]] = True
            unsafe = one[np.abs(offset + along(-offset, closing)) < world.separation]
            safe, steps = safe + live * (np.bincount(unsafe, minlength=count) == 0), steps + live
            distance = np.where(live, np.abs(self.goals - truth), distance)
            there = live & (distance < world.arrived[0]) & (np.abs(velocity) < world.arrived[1])
            arrival[there & np.isinf(arrival)] = (tick + 1) * world.tick
            live &= (distance.reshape(self.shape).mean(0) >= world.enough)[self.episode]
            if not live.any() or (not bad and there.all()):
                break
        good = (part[bad:].reshape(-1, self.shape[1]) for part in (~touched, ~by_peer, arrival, distance))
        return Outcome((safe / steps).reshape(self.shape), *good)

    def step(self) -> None:
        """Fly one tick on the present commands, then choose the next ones."""
        level, tick, bad = self.level, self.world.tick, self.bad
        if self.world.disguised:  # with no lag, the velocity is the command from the start of the tick
            level["velocity"] = level["command"]
        self.past.append((self.bodies.copy(), self.guard.plans.copy()))
        advance(self.bodies, tick)
        want, last = self.goto.want(self.bodies), level["command"][:bad].copy()
        chase = self.opponent(*self._seen_by_bad_actors(want)) if bad else last
        self._steer(want)
        aim = capped(chase.ravel(), level["speed"][:bad])
        level["command"][:bad] = last + capped(aim - last, level["accel"][:bad] * tick)

    def _steer(self, want: Want) -> None:
        (method, gated, weights), guard, level, tick = self.pilot, self.guard, self.level, self.world.tick
        leased, wanted = np.ones(len(level), bool), np.zeros(self.bodies.shape, complex)
        traffic = self._traffic() if gated or method not in ("still", "lqr") else None
        if method == "lqr":
            state = self.past[-1][0][:, LEVEL]
            wanted[:, LEVEL] = level["command"] + tick * (self.goals - state["position"] - 3**0.5 * state["velocity"])
        elif traffic and gated:
            guard.step(tick, want, traffic, leased)
            if guard.failure:
                raise guard.failure
            return
        elif traffic and method == "learned":
            once, wanted = distinct(traffic.plans), want.velocity
            others = traffic.plans[once], traffic.owner[once]
            wanted[:, LEVEL] += advice(weights, level, wanted[:, LEVEL], *others, tick + self.delay)[0]
        elif traffic:
            wanted = guard.steer(tick, want, traffic, leased)
            wanted = barrier(guard.scene(tick, traffic), wanted)
        last = self.bodies["command"]
        command = last + capped(capped(wanted, self.bodies["speed"]) - last, self.bodies["accel"] * tick)
        self.bodies["command"] = gate(guard.scene(tick, traffic), command, leased)[0] if traffic and gated else command

    def _traffic(self) -> Traffic:
        world, bad, (sensed, plans) = self.world, self.bad, (part.copy() for part in self.past[0])
        level, age = sensed[:, LEVEL], len(self.past) * world.tick
        sensed["age"] = sensed["free"] = age
        sensed["margin"] += world.separation
        note_motion(plans, level)
        move_on(plans, age)
        plans["doubt"], plans["weight"], plans["burden"], plans["curl"] = age, 1.0, EVEN, 0.0
        plans["goal"] = np.where(plans["cruise"] > 0, plans["goal"], plans["lead"])  # before it has a plan
        owner, other = self._pairs(level["position"], world.sensing)
        owner, other = owner[owner >= bad], other[owner >= bad]
        peer = (other >= bad) | world.disguised
        traffic = Traffic(sensed.take(other[peer], 0), plans.take(other[peer]), owner[peer], peer[peer])
        if peer.all():
            return traffic
        motion = np.array([level["position"] + level["velocity"] * age, level["velocity"]])
        grid, first, owner, other = motion.reshape(2, *self.shape), bad // self.shape[1], owner[~peer], other[~peer]
        # Every drone of an episode has the same tracks, so one of them judges for all which are pursuers.
        chase = [
            judge.watch(world.tick, grid[:, :first, e], grid[:, first:, e]) for e, judge in enumerate(self.pursuit)
        ]
        apart = np.sort(np.abs(grid[0, first:, None] - grid[0, :first]).reshape(-1, bad), 0)[:2, other]
        quarry = np.where(np.abs(motion[0, other] - motion[0, owner]) > apart[0], apart[0], apart[-1])
        keep, chase = np.full(len(owner), world.separation), np.transpose(chase).ravel()[other]
        return with_strangers(traffic, self.bodies[owner], motion[:, other], keep, chase, quarry, owner)

    def _seen_by_bad_actors(self, want: Want) -> tuple[Own, Neighbours]:
        level, first = self.level.reshape(self.shape), self.bad // self.shape[1]
        mine, wanted, drone = level[:first], want.velocity[: self.bad, LEVEL], np.arange(len(level))[:, None, None]
        state = mine["velocity"], mine["command"], mine["speed"], mine["accel"], mine["lag"]
        offset, keep = level["position"][:, None] - mine["position"], self.world.separation + mine["margin"]
        keep = np.broadcast_to(keep, offset.shape)
        seen = Neighbours(
            offset, level["velocity"][:, None], keep, (1 + (drone < first)) / 2, drone != drone[:first, 0]
        )
        return Own(*state, wanted.reshape(mine.shape), self.world.tick + self.delay), seen

    def _pairs(self, position: Array, reach: float) -> Array:
        """Both orders of each pair of one episode that is within `reach`, as two arrays of which the first ascends."""
        points = np.column_stack([position.real, position.imag, 2 * reach * self.episode])
        pairs = KDTree(points).query_pairs(reach, output_type="ndarray")
        pairs = np.vstack([pairs, pairs[:, ::-1]])
        ordered: Array = pairs[np.lexsort(pairs.T[::-1])].T
        return ordered
