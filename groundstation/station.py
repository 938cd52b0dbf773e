"""The station's step: frames in, one frame out. It watches, votes and commands, and the swarm flies on without it."""

import os
import statistics
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from groundstation import requests
from onboard import orders
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import Keys
from onboard.mesh.frames import Frame, Sealer, Status
from onboard.mesh.node import Node
from onboard.orders import Answer, Order
from onboard.supervisor import Alert, Phase
from onboard.vectors import Array

ORDER_LIFE, STEER_LIFE = 5000, 500  # ms
MAX_PENDING, KEPT = 8, 20  # orders being repeated, and shown
RESYNC = 0.5  # s of disagreement with the drones' clocks at which the station starts afresh
LEAK = 0.001  # s by which an estimate of a clock's offset decays on each frame, to follow drift
SILENT = 2000  # ms


@dataclass
class Ticket:
    """An order, and who has answered it."""

    name: str
    order: Order
    signed: bytes
    answers: dict[int, Answer] = field(default_factory=dict)

    def open(self, now: int) -> bool:
        return now <= self.order.expires and len(self.answers) < len(self.order.to)

    def view(self, now: int) -> dict[str, Any]:
        missing = "waiting" if self.open(now) else "no_answer"
        answers = {str(i): self.answers[i].name.lower() if i in self.answers else missing for i in self.order.to}
        return {"id": self.order.id, "command": self.name, "answers": answers}


def measured(status: Status) -> Array:
    """Position and velocity, as (2, 3)."""
    return np.frombuffer(status.measured, "<f4").reshape(2, 3).astype(float)


class Station:
    def __init__(self, fleet: Fleet, keys: Keys) -> None:
        self.fleet, self.keys, self.ids = fleet, keys, fleet.ids
        self.now, self.offset = 0, 0.0  # fleet time in ms, and its lead over the caller's clock in s
        self.node = self._new_node()
        self.tickets: list[Ticket] = []
        self.news: list[Frame] = []  # what the last step heard
        self.slots: dict[int, orders.Point] = {}  # of the last formation ordered
        self._steering: Ticket | None = None
        self._offsets: dict[int, tuple[int, float]] = {}
        self._peek, self._last_id = Sealer(keys.shared.mesh, b""), 0

    def step(self, clock: float, inbox: list[bytes]) -> bytes | None:
        """`clock` is any monotonic time. A laptop in a field cannot know GPS time, so the drones' stamps set ours."""
        self._synchronise(clock, inbox)
        if not self._offsets:
            return None
        self.news = [frame for frame in self.node.receive(self.now, inbox) if frame.status]
        tickets = {ticket.order.id: ticket for ticket in self.tickets}
        for frame in self.news:
            for order, answer in frame.status.answers if frame.status else ():
                if order in tickets:
                    tickets[order].answers[self.ids[frame.node]] = Answer(answer)
        pending = [ticket.signed for ticket in (*self.tickets, self._steering) if ticket and ticket.open(self.now)]
        return self.node.send(self.now, orders=pending)

    def statuses(self) -> dict[int, Status]:
        """The drones heard lately, by id."""
        frames = sorted(self.node.frames.items())
        return {self.ids[i]: frame.status for i, frame in frames if frame.status and frame.stamp > self.now - SILENT}

    def command(self, request: requests.Request) -> Ticket:
        if strangers := sorted({*request.to, getattr(request, "drone", self.ids[0])} - set(self.ids)):
            raise CoveyError(f"there is no drone {strangers[0]}; the fleet has {self.ids}")
        if not self._offsets:
            raise CoveyError("no drone has been heard yet; check that the agents are running")
        to, command = self._translate(request, tuple(sorted(set(request.to or self.ids))))
        self._last_id = max(self.now, self._last_id + 1)
        steering = isinstance(command, orders.Steer)
        order = Order(self._last_id, self.now + (STEER_LIFE if steering else ORDER_LIFE), to, command)
        ticket = Ticket(type(request).__name__.lower(), order, orders.sign(order, self.keys.operator))
        if steering:
            self._steering = ticket
            return ticket
        # Stopping must always get through, so past the limit it is the oldest order that gives way.
        if len(pending := [old for old in self.tickets if old.open(self.now)]) >= MAX_PENDING:
            self.tickets.remove(pending[0])
        self.tickets, self._steering = [*self.tickets[1 - KEPT :], ticket], None
        if isinstance(command, orders.Go):
            self.slots = dict(zip(to, command.points, strict=True))
        return ticket

    def view(self) -> dict[str, Any]:
        """Everything that the page shows."""
        drones = []
        for i, drone in enumerate(self.ids):
            frame = self.node.frames.get(i)
            row: dict[str, Any] = {"id": drone, "phase": "unheard", "alerts": []}
            if frame and (status := frame.status):
                position, velocity = measured(status).round(2).tolist()
                row |= {
                    "phase": Phase(status.phase).name.lower(),
                    "alerts": [str(alert.name).lower() for alert in Alert if alert & status.alerts],
                    "age": max(self.now - frame.stamp, 0) / 1000,
                    "position": position if status.phase != Phase.STARTING else None,
                    "velocity": velocity,
                    "battery": status.battery,
                    "in_formation": bool(status.formation),
                    "on_roster": bool(self.node.on_roster[i]),
                }
            elif i in self.node.mismatched:
                row["alerts"] = ["fleet_file_differs"]
            drones.append(row)
        accessible = set(self.fleet.consensus.accessible or self.ids)
        steered = [row["position"] for row in drones if row["id"] in accessible and row.get("position")]
        return {
            "time": self.now / 1000,
            "drones": drones,
            "mean": np.mean(steered, 0).round(2).tolist() if steered else None,
            "orders": [ticket.view(self.now) for ticket in self.tickets],
        }

    def _translate(self, request: requests.Request, to: tuple[int, ...]) -> tuple[tuple[int, ...], orders.Command]:
        match request:
            case requests.TakeOff():
                return to, orders.TakeOff(request.height or self.fleet.formation.height)
            case requests.Hold():
                return to, orders.Hold()
            case requests.Resume():
                return to, orders.Resume()
            case requests.Land():
                return to, orders.Land()
            case requests.Steer():
                return to, orders.Steer(request.velocity)
            case requests.Drop():
                return to, orders.Drop(request.drone, request.down)
        statuses = self.statuses()
        flying = tuple(i for i in to if i in statuses and statuses[i].phase in (Phase.HOLDING, Phase.FLYING))
        if not flying or (request.to and flying != to):
            raise CoveyError(f"drone {min(set(to) - set(flying))} is not flying; take off first")
        return flying, requests.move(self.fleet, request, flying, np.array([measured(statuses[i])[0] for i in flying]))

    def _synchronise(self, clock: float, inbox: list[bytes]) -> None:
        for frame in map(self._peek.open, inbox):
            if frame and frame.status and frame.stamp > self._offsets.get(frame.node, (-(2**60), 0.0))[0]:
                # A stamp is never newer than the present, so the largest recent offset is the best.
                offset, (_, before) = frame.stamp / 1000 - clock, self._offsets.get(frame.node, (0, -np.inf))
                self._offsets[frame.node] = frame.stamp, max(offset, before - LEAK)
        if not self._offsets:
            return
        offset = statistics.median_high(offset for _, offset in self._offsets.values())
        jumped, self.offset = abs(offset - self.offset) > RESYNC, offset
        now = round(1000 * (clock + offset))
        self.now = now if jumped else max(now, self.now + 1)
        if jumped:
            self.node, self.tickets, self._last_id = self._new_node(), [], 0

    def _new_node(self) -> Node:
        return Node(self.fleet, len(self.ids), self.keys.shared.mesh, os.urandom(8), self.now)
