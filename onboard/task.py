"""What a drone has been told to do, and so what it wants on each tick."""

import numpy as np

from onboard.behaviours import custom
from onboard.behaviours.flocking.member import InFlock
from onboard.behaviours.formation import InFormation
from onboard.behaviours.goto import ARRIVED, GoTo
from onboard.behaviours.learned import Learner
from onboard.behaviours.routes import Roadmap
from onboard.behaviours.trajectory import Trajectory
from onboard.fleet import TICK
from onboard.mesh.node import Node
from onboard.safety.guard import Want, stopping_point
from onboard.supervisor import Event
from onboard.vectors import LEVEL, VERTICAL, Array, to_planes

JAMMED = 45.0  # s without gaining on home before it lands where it is; a jam can take 30 s to clear
COURSE = 3.0  # s of a behaviour's velocity that the drone announces


class Task:
    def __init__(self, node: Node, roadmap: Roadmap, learner: Learner) -> None:
        self.node, self.roadmap, self.learner = node, roadmap, learner
        self.height = 0.0  # of the take-off
        self.home: complex | None = None  # where it took off; a restarted agent doesn't know
        self.yaw: float | None = None
        self.steering, self.steer_until = np.zeros(2, complex), 0
        self.advice: custom.Advice | None = None
        # What it is doing: at most one of these four, or just `goto`.
        self.formation: InFormation | None = None
        self.flock: InFlock | None = None
        self.trajectory: Trajectory | None = None
        self.behaving: int | None = None  # the stamp at which the user's behaviour began
        self.goto: GoTo | None = None
        self.order = 0  # that began the move or the trajectory
        self.homeward = False  # so that a return that was held still ends in a landing
        self.ending = Event.HOLD  # after a trajectory
        self.place: GoTo | None = None  # where it was holding, while it dodges and until it is back

    def forget(self) -> None:
        self.goto = self.formation = self.flock = self.trajectory = self.behaving = self.place = None
        self.order, self.homeward = 0, False

    def go(self, point: Array, speed: float = np.inf) -> GoTo:
        """Head for a point, in planes."""
        self.forget()
        self.goto = GoTo(self.roadmap, point[None], TICK, speed)
        return self.goto

    def play(self, trajectory: Trajectory, order: int, ending: Event = Event.HOLD) -> None:
        self.forget()
        self.trajectory, self.order, self.ending = trajectory, order, ending

    def go_home(self, body: Array) -> None:
        here = stopping_point(body)
        self.go(np.array([here[LEVEL] if self.home is None else self.home, here[VERTICAL]]))
        self.homeward = True

    @property
    def group(self) -> int:
        """The order whose move it has finished or whose path it is flying, or 0."""
        if self.flock:
            return self.flock.id
        if self.formation:
            return self.order * self.formation.joined
        return self.order * bool(self.trajectory or (self.goto and self.goto.left[0] < ARRIVED))

    def events(self) -> set[Event]:
        if self.trajectory and self.trajectory.finished:
            self.forget()
            return {self.ending}
        if (goto := self.goto) and (goto.left[0] < ARRIVED or np.isinf(goto.beyond[0]) or goto.stalled[0] > JAMMED):
            return {Event.HOME}
        return set()

    def want(self, now: int, bodies: Array) -> Want | None:
        """None if the user's behaviour, or a target's stream, has nothing fresh to say."""
        self.place = None
        if self.goto:
            self.goto.pace = self.learner.tracker.pace
        steering = self.steering * (now <= self.steer_until)
        if self.formation:
            return self.formation.want(now, bodies, self.node.recent(now), steering)
        if self.flock:
            return self.flock.want(now, bodies, steering)
        if self.trajectory:
            return self.trajectory.want(now, bodies)
        if self.behaving is None:
            return (self.goto or self.go(stopping_point(bodies[0]))).want(bodies)
        if not (self.advice and self.advice.velocity and now - self.advice.stamp <= custom.LIFE):
            return None
        velocity = to_planes([self.advice.velocity])
        return Want(velocity, stopping_point(bodies[:, LEVEL]) + COURSE * velocity[:, LEVEL])

    def stay(self, bodies: Array, wary: bool) -> Want | None:
        """Keep to where it stopped, but free to dodge. None once there is nothing to dodge and no way back to fly."""
        if wary:
            self.place = self.place or GoTo(self.roadmap, stopping_point(bodies), TICK)
        elif self.place and (self.place.left[0] < ARRIVED or self.place.unreachable[0]):
            self.place = None
        return self.place.want(bodies) if self.place else None
