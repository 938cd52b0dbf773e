"""What a drone has been told to do, and its answer to each order."""

import numpy as np

from onboard.behaviours.formation import InFormation
from onboard.behaviours.goto import GoTo
from onboard.behaviours.routes import Roadmap
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fleet
from onboard.mesh.node import Node
from onboard.orders import Answer, Drop, Go, Hold, Land, Order, Resume, Steer, TakeOff
from onboard.safety.guard import Want
from onboard.supervisor import Event, Phase, Supervisor
from onboard.vectors import LEVEL, Array, to_planes

EVENTS = {TakeOff: Event.TAKE_OFF, Hold: Event.HOLD, Resume: Event.RESUME, Land: Event.LAND, Go: Event.GO}


class Task:
    def __init__(self, fleet: Fleet, node: Node, supervisor: Supervisor, roadmap: Roadmap) -> None:
        self.fleet, self.node, self.supervisor, self.roadmap = fleet, node, supervisor, roadmap
        self.height = 0.0  # of the take-off
        self.goto: GoTo | None = None
        self.formation: InFormation | None = None
        self._steering, self._steer_until = np.zeros(2, complex), 0
        self._newest = self._newest_steer = node.boot  # an order from before this life may be a recording

    def obey(self, now: int, order: Order, here: Array) -> Answer:
        command = order.command
        if now > order.expires:
            return Answer.EXPIRED
        if isinstance(command, Steer):
            if order.id > self._newest_steer:
                self._steering, self._steer_until = to_planes(command.velocity), order.expires
                self._newest_steer = order.id
            return Answer.ACCEPTED
        if isinstance(command, Drop):
            return self._drop(order, command)
        if order.id <= self._newest:
            return Answer.SUPERSEDED
        event = EVENTS[type(command)]
        if not self.supervisor.allows(event):
            return Answer.NO_POSITION if self.supervisor.phase == Phase.STARTING else Answer.WRONG_PHASE
        answer = Answer.ACCEPTED
        if isinstance(command, TakeOff):
            answer = self._take_off(command, here)
        elif isinstance(command, Go):
            answer = self._go(order, command)
        if answer == Answer.ACCEPTED:
            self._newest, self._steer_until = order.id, 0
            self.supervisor.handle(now / 1000, {event})
        return answer

    def go(self, point: Array, speed: float = np.inf) -> GoTo:
        """Head for a point, in planes."""
        self.goto, self.formation = GoTo(self.roadmap, point[None], TICK, speed), None
        return self.goto

    def forget(self) -> None:
        self.goto = self.formation = None

    def want(self, now: int, bodies: Array) -> Want:
        if self.formation:
            return self.formation.want(now, bodies, self.node.recent(now), self._steering * (now <= self._steer_until))
        return (self.goto or self.go(bodies["position"][0].copy())).want(bodies)

    def _take_off(self, command: TakeOff, here: Array) -> Answer:
        if not self._allows(here[LEVEL], command.height):
            return Answer.OUTSIDE_FENCE
        if self.node.unknown().any():
            return Answer.PEERS_UNHEARD
        self.height = command.height
        return Answer.ACCEPTED

    def _go(self, order: Order, command: Go) -> Answer:
        if len(command.points) != len(order.to) or not set(order.to) <= set(self.fleet.ids):
            return Answer.BAD_FORMATION
        point = command.points[order.to.index(self.fleet.ids[self.node.index])]
        if not self._allows(np.array(complex(*point[:2])), -point[2]):
            return Answer.OUTSIDE_FENCE
        goto = GoTo(self.roadmap, to_planes([point]), TICK, command.speed)
        try:
            formation = InFormation(self.fleet, self.node.index, order, command, goto) if command.formation else None
        except CoveyError:
            return Answer.BAD_FORMATION
        self.goto, self.formation = goto, formation
        return Answer.ACCEPTED

    def _drop(self, order: Order, command: Drop) -> Answer:
        if order.id <= self.node.boot or command.drone not in self.fleet.ids:
            return Answer.SUPERSEDED
        index = self.fleet.ids.index(command.drone)
        self.node.dropped[index] = order.id
        if command.down:
            self.node.down[index] = order.id
        return Answer.ACCEPTED

    def _allows(self, point: Array, height: float) -> bool:
        fence, keep = self.fleet.fence, self.fleet.airframe(self.node.index).height_error
        between = fence.floor + keep <= height <= fence.ceiling - keep
        return between and bool(self.roadmap.airspace.allows(point, self.roadmap.margin))
