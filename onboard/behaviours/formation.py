"""One drone's part in a formation: fly to its slot, then keep it by consensus with the neighbours that have theirs."""

import numpy as np

from onboard.behaviours.consensus import consensus, network
from onboard.behaviours.excitation import circling
from onboard.behaviours.goto import ARRIVED, GoTo
from onboard.fleet import TICK, Fleet
from onboard.mesh.frames import Frame
from onboard.orders import Go, Order
from onboard.safety.guard import Want, stopping_point
from onboard.safety.stopping import lead_point
from onboard.vectors import LEVEL, Array, to_ned, to_planes

LEAD = 3.0  # s of its velocity that it announces as its course
HELD_BACK = 0.5  # m/s between what it wants and what it flies, beyond which ξ is frozen
SHARED = np.dtype(("<f4", (3, 3)))  # p, ξ and the velocity that p is moving at


class InFormation:
    def __init__(self, fleet: Fleet, index: int, order: Order, go: Go, approach: GoTo) -> None:
        own, points = order.to.index(fleet.ids[index]), np.array(go.points)
        weights = network(fleet, order.to, points)[own]
        self.id, self.approach, self.law = order.id, approach, fleet.consensus.law
        self.weights = {fleet.ids.index(drone): float(w) for drone, w in zip(order.to, weights, strict=True) if w}
        self.accessible = not fleet.consensus.accessible or fleet.ids[index] in fleet.consensus.accessible
        self.drone, self.joined = fleet.ids[index], False
        self.excited: Order | None = None
        self.state = np.zeros((1, 2, 2), complex)  # p and ξ
        self.velocity = np.zeros((1, 2), complex)

    def want(self, now: int, bodies: Array, frames: dict[int, Frame], steering: Array) -> Want:
        if not self.joined:
            want = self.approach.want(bodies)
            self.joined = bool(self.approach.left[0] < ARRIVED)
            if not self.joined:
                return want
        self.state[:, 0] = lead_point(bodies) - self.approach.goals  # the lead point takes the lag out of the loop
        shared = {node: s.consensus for node, frame in frames.items() if (s := frame.status) and s.formation == self.id}
        heard = [
            (w, (now - frames[node].stamp) / 1000, shared[node]) for node, w in self.weights.items() if node in shared
        ]
        weights, ages = np.array([row[:2] for row in heard]).reshape(-1, 2).T
        others = to_planes(np.frombuffer(b"".join(row[2] for row in heard), SHARED))
        others[:, 0] += others[:, 2] * ages[:, None]  # without this, delay drags on a moving formation
        held_back = np.abs(self.velocity - bodies["command"]).max() > HELD_BACK
        limit = np.minimum(bodies["speed"], self.approach.speed)
        drive = steering * self.accessible
        if order := self.excited:
            drive[LEVEL] += circling(len(order.to), (now - order.id) / 1000)[order.to.index(self.drone)]
        self.velocity, rate = consensus(self.law, weights[None], self.state, others[:, :2], drive, limit)
        self.state[:, 1] += rate * (TICK * (not held_back))
        return Want(self.velocity, stopping_point(bodies[:, LEVEL]) + self.velocity[:, LEVEL] * LEAD)

    def shared(self, bodies: Array) -> bytes:
        return to_ned(np.concatenate([self.state[0], bodies["command"]])).astype("<f4").tobytes()
