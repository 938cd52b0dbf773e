"""Fly to a point by the shortest route, and stay there."""

import numpy as np

from onboard.behaviours.bypass import Bypass, bypass
from onboard.behaviours.routes import Roadmap
from onboard.safety.guard import Want
from onboard.safety.stopping import lead_point
from onboard.vectors import LEVEL, Array, unit

ARRIVED = 0.3  # m
EASE = 1.0  # ticks over which the last of the speed is shed, so that the approach ends without chatter
REROUTE = 4  # ticks between looks at the route, except near a turn
STUCK = 3.0  # s without gaining before it looks for a way round drones that stand still, and between looks
GRACE = 15.0  # s on such a way, at most, that do not count as stalled
PATIENCE = 10.0  # times the time to stop; a drone that gains no ground for this long reports its goal unreachable


class GoTo:
    def __init__(self, roadmap: Roadmap, goals: Array, tick: float, speed: float = np.inf) -> None:
        """`goals` are (n, 2) planes. `speed` limits the horizontal speed below the airframe's."""
        self.roadmap, self.goals, self.tick, self.speed = roadmap, goals, tick, np.array([speed, np.inf])
        self.turn, self.beyond = goals[:, LEVEL].copy(), np.zeros(len(goals))
        self.distances = [roadmap.distances(goal) for goal in self.turn] if len(roadmap.airspace.start) else []
        self.left, self.least = np.full(len(goals), np.inf), np.full(len(goals), np.inf)
        self.stalled, self.unreachable = np.zeros(len(goals)), np.zeros(len(goals), bool)
        self.ticks, self._drawn, self._grace, self.excused = 0, 0, GRACE, False
        self.pace = 1.0  # the share of its horizontal speed that it may use
        self._bypass: Bypass | None = None
        self.via: complex | None = None  # on a lone drone's way round others, to its turn

    def want(self, bodies: Array) -> Want:
        here = lead_point(bodies)
        if self.distances:
            self._reroute(here[:, LEVEL], np.abs(bodies["command"][:, LEVEL]))
        offset, lost = self.goals - here, np.isinf(self.beyond)
        turn, beyond = self.turn, np.where(lost, 0.0, self.beyond)
        if self.via is not None:
            turn, beyond = np.array([self.via]), beyond + np.abs(turn - self.via)
        offset[:, LEVEL] = turn - here[:, LEVEL]
        left = np.abs(offset)
        left[:, LEVEL] += beyond
        # The fastest speed that still stops at the goal: left = speed·ease + speed² / 2·accel.
        ease, limit = bodies["accel"] * (EASE * self.tick), np.minimum(bodies["speed"] * (self.pace, 1.0), self.speed)
        speed = np.minimum(np.sqrt(ease**2 + 2 * bodies["accel"] * left) - ease, limit)
        self._watch(bodies[:, LEVEL], np.hypot(*left.T), lost)
        # It will not stop at a turn, so it announces the rest of its route as if that ran straight on.
        heading = unit(offset)
        target = turn + heading[:, LEVEL] * beyond
        return Want(heading * speed, target, limit[:, LEVEL], self.goals[:, LEVEL])

    def look_round(self, now: int, level: Array, others: Array, berth: float) -> None:
        """For a lone drone, on each tick that it is free to move. `others` are its peers' plans."""
        if not (self._bypass or self.stalled[0] > STUCK):
            return
        here = lead_point(level)
        if now - self._drawn > 1000 * STUCK:
            self._drawn, self._bypass = now, bypass(self.roadmap, here, self.turn[0], others, berth)
        self.via = self._bypass.via(here) if self._bypass else None
        if self.via is None:
            self._bypass = None

    def _reroute(self, here: Array, speed: Array) -> None:
        turning = (self.beyond > 0) & (np.abs(self.turn - here) < 2 * speed * self.tick)
        for i in np.flatnonzero(turning | (self.ticks % REROUTE == 0)):
            self.turn[i], self.beyond[i] = self.roadmap.next_turn(here[i], self.goals[i, LEVEL], self.distances[i])
        self.ticks += 1

    def _watch(self, level: Array, left: Array, lost: Array) -> None:
        stride = np.maximum(level["margin"], level["speed"] * self.tick)
        gained = (left < self.least - stride) | (left < np.minimum(stride, ARRIVED))
        self.left, self.least = left, np.where(gained, left, self.least)
        self.excused = self.via is not None and self._grace > 0
        self._grace = GRACE if gained[0] else self._grace - self.tick * self.excused
        self.stalled = np.where(gained, 0.0, self.stalled + self.tick * (not self.excused))
        self.unreachable = lost | (self.stalled > PATIENCE * level["speed"] / level["accel"])
