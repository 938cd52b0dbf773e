"""One drone's part in a flock.

Once a step, on the fleet's clock, every drone shows the network its view and makes the move that it scores best. That
alone places the drones among each other. The model turns far too slowly for a field, so the operator and the fence
turn all the headings together, which leaves the flock's shape as it was. The model also never has to stop or dodge,
so a drone that the radio or the gate has held back is fetched by a leash, which is slack in ordinary flight.
"""

import cmath

import numpy as np

from onboard.behaviours.flocking.model import SPEED, SPEEDS, STRAIGHT, TURNS
from onboard.behaviours.flocking.network import load, predict, senses
from onboard.behaviours.flocking.scale import scale
from onboard.fleet import TICK, Fleet
from onboard.mesh.node import Node
from onboard.orders import Flock, Order
from onboard.safety.fence import Airspace
from onboard.safety.guard import Want, stopping_point
from onboard.vectors import LEVEL, VERTICAL, Array, along, to_planes

PERIOD = 200  # ms between looks at the peers and the fence
PATIENCE = 10_000  # ms for which the flock counts a silent member, and so waits for it
LEAD = 3.0  # s of its velocity that it announces as its course
EAGERNESS = 0.7  # 1/s, from the flock's error of course to its rate of turn
ASKEW = np.radians(40)  # from the flock's heading; the network cannot mend much more
MOST_LEFT = np.radians(150)  # a wider turn goes right; head-on, drones that each took the shorter way would disagree
LEVELLING = 0.2  # 1/s, towards the flock's mean height
SLOWEST = 0.3  # share of its speed at which the flock waits for a straggler
COMPASS = np.exp(2j * np.pi * np.arange(8) / 8)


class InFlock:
    def __init__(self, fleet: Fleet, node: Node, airspace: Airspace, order: Order, flock: Flock) -> None:
        self.node, self.airspace, self.id, self.flock, self.layers = node, airspace, order.id, flock, load()
        self.scale = scale(fleet, len(order.to), flock.spacing, flock.speed)
        self.heading, self.move = cmath.rect(1, np.radians(flock.heading)), STRAIGHT
        self.anchor = complex(*flock.centre)  # it roams about here, where the operator last left it
        self._step, self._looked, self._announced = 0, 0, LEAD * flock.speed * self.heading
        self._before = np.full(node.drones, np.nan, complex)  # each member's offset when the step began
        self._turn, self._pace, self._pull, self._climb = 0.0, 1.0, 0j, 0.0

    def want(self, now: int, bodies: Array, steering: Array) -> Want:
        if now - self._looked >= PERIOD:
            self._looked = now
            self._look(now, bodies[0], complex(steering[LEVEL]))
        self.heading *= cmath.rect(1, self._turn * TICK)
        level = self.flock.speed * (self._pace * SPEEDS[self.move] / SPEED * self.heading + self._pull)
        velocity = np.array([[level, self._climb + steering[VERTICAL]]])
        target = stopping_point(bodies[:, LEVEL]) + LEAD * level
        self._announced = complex(target[0] - bodies["position"][0, LEVEL])
        return Want(velocity, target)

    def _look(self, now: int, body: Array, stick: complex) -> None:
        node = self.node
        joined = [i for i, frame in node.frames.items() if frame.status and frame.status.formation == self.id]
        states = node.states[[i for i in joined if i < node.drones and node.states["stamp"][i] > now - PATIENCE]]
        motion, here = to_planes(states["motion"]), body["position"]
        age = np.minimum(now - states["stamp"], node.term) / 1000  # without a lease, it will have stopped
        places = np.vstack([motion[:, 0] + motion[:, 1] * age[:, None], here])
        middle, offsets = places.mean(0), places[:-1, LEVEL] - here[LEVEL]
        # Announced courses say where each means to go, even from a hover or while the gate holds it back. Its own
        # counts just as the others', so that all reckon the same sum.
        common = cmath.rect(1, cmath.phase((states["goal"] - motion[:, 0, LEVEL]).sum() + self._announced))

        if (step := int((now - self.id) / 1000 / self.scale.step) + 1) != self._step and len(offsets):
            self._step = step
            self._decide(states["node"], offsets)
        self.heading = common * cmath.rect(1, np.clip(cmath.phase(self.heading / common), -ASKEW, ASKEW))

        if stick:
            self.anchor = middle[LEVEL]
        course = (stick / abs(stick) if stick else common) + self._repulsion(places[:, LEVEL], middle[LEVEL])
        error = (cmath.phase(course / common) + MOST_LEFT) % cmath.tau - MOST_LEFT
        self._turn = np.clip(EAGERNESS * error, -self.scale.turn_rate, self.scale.turn_rate)

        inward = middle[LEVEL] - places[:, LEVEL]
        strain = np.clip((np.abs(inward) - self.scale.extent) / self.flock.spacing, 0, 1)
        self._pull, self._pace = cmath.rect(strain[-1], cmath.phase(inward[-1])), 1 - (1 - SLOWEST) * strain.max()
        self._climb = LEVELLING * (middle - here)[VERTICAL].real

    def _decide(self, members: Array, offsets: Array) -> None:
        before = self._before[members]
        before = np.where(np.isnan(before), offsets, before)  # from a hover, or a newcomer: as if flying in step
        self._before[:], self._before[members] = np.nan, offsets
        inputs = senses(np.array([offsets, before]) / (self.heading * self.scale.radius))
        self.move = int(predict(self.layers, inputs).argmax())
        self.heading *= TURNS[self.move]

    def _repulsion(self, places: Array, middle: complex) -> complex:
        """Away from the fence and the end of its range: 0 at the margin, 1 halfway, which outweighs the stick."""
        airspace, margin, homeward = self.airspace, self.scale.margin, self.anchor - middle
        away, room = np.array([homeward]), np.array([self.flock.range - abs(homeward)])
        margins = np.array([min(margin, self.flock.range)])
        if len(airspace.edges):
            outermost = places[(places[:, None] * COMPASS).real.argmax(0)]
            rooms = airspace.room(outermost)
            offset = outermost - airspace.start[edge := rooms.argmin(1)]
            away = np.append(away, offset - along(offset, airspace.span[edge]))
            room, margins = np.append(room, rooms.min(1)), np.append(margins, np.full(len(COMPASS), margin))
        urgency = 2 * np.clip(1 - room / margins, 0, 1)
        return cmath.rect(urgency.max(), cmath.phase((urgency**2 * np.exp(1j * np.angle(away))).sum()))
