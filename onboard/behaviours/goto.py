"""Fly to a point by the shortest route, and stay there."""

import numpy as np

from onboard.behaviours.routes import Roadmap
from onboard.safety.guard import Want
from onboard.safety.stopping import lead_point
from onboard.vectors import LEVEL, Array, unit

EASE = 2.0  # ticks over which the last of the speed is shed, so that the approach ends without chatter
REROUTE = 4  # ticks between looks at the route
PATIENCE = 10.0  # times the time to stop; a drone that gains no ground for this long reports its goal unreachable


class GoTo:
    def __init__(self, roadmap: Roadmap, goals: Array, tick: float, speed: float = np.inf) -> None:
        """`goals` are (n, 2) planes. `speed` limits the horizontal speed below the airframe's."""
        self.roadmap, self.goals, self.tick, self.speed = roadmap, goals, tick, np.array([speed, np.inf])
        self.turn, self.beyond = goals[:, LEVEL].copy(), np.zeros(len(goals))
        self.distances = [roadmap.distances(goal) for goal in self.turn] if len(roadmap.airspace.start) else []
        self.left, self.least = np.full(len(goals), np.inf), np.full(len(goals), np.inf)
        self.stalled, self.unreachable = np.zeros(len(goals)), np.zeros(len(goals), bool)
        self.ticks = 0

    def want(self, bodies: Array) -> Want:
        here = lead_point(bodies)
        if self.ticks % REROUTE == 0:
            for i, distances in enumerate(self.distances):
                self.turn[i], self.beyond[i] = self.roadmap.next_turn(here[i, LEVEL], self.goals[i, LEVEL], distances)
        self.ticks += 1
        offset = self.goals - here
        offset[:, LEVEL] = self.turn - here[:, LEVEL]
        left, lost = np.abs(offset), np.isinf(self.beyond)
        left[:, LEVEL] += np.where(lost, 0.0, self.beyond)
        # The fastest speed that still stops at the goal: left = speed·ease + speed² / 2·accel.
        ease = bodies["accel"] * (EASE * self.tick)
        speed = np.minimum(
            np.sqrt(ease**2 + 2 * bodies["accel"] * left) - ease, np.minimum(bodies["speed"], self.speed)
        )
        self._watch(bodies[:, LEVEL], np.hypot(*left.T), lost)
        return Want(unit(offset) * speed, self.turn)

    def _watch(self, level: Array, left: Array, lost: Array) -> None:
        gained = (left < self.least - level["margin"]) | (left < level["margin"])
        self.left, self.least = left, np.where(gained, left, self.least)
        self.stalled = np.where(gained, 0.0, self.stalled + self.tick)
        self.unreachable = lost | (self.stalled > PATIENCE * level["speed"] / level["accel"])
