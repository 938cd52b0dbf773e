"""The station's step: frames in, one frame out. It watches, votes and commands, and the swarm flies on without it."""

import os
import secrets

import numpy as np

from groundstation import requests
from groundstation.moves import move
from groundstation.tickets import Ticket, Tickets
from groundstation.timebase import Timebase
from onboard import orders
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import Keys
from onboard.mesh.frames import Frame, Readiness, Status
from onboard.mesh.node import Node
from onboard.preflight import BINDING, CHECKS
from onboard.supervisor import Phase
from onboard.vectors import Array

SILENT = 2000  # ms
CONFIRM_WITHIN = 10_000  # ms
COUNTDOWN = 1500  # ms from a mission's order to its start, for the order to reach everyone
PLAIN: dict[type[requests.Addressed], orders.Command] = {
    requests.Hold: orders.Hold(),
    requests.Resume: orders.Resume(),
    requests.Land: orders.Land(),
    requests.Return: orders.Return(),
    requests.Identify: orders.Identify(),
    requests.Repair: orders.Repair(),
    requests.Behave: orders.Behave(),
    requests.Excite: orders.Excite(),
}


class UnconfirmedError(CoveyError):
    def __init__(self, drones: tuple[int, ...], code: str) -> None:
        super().__init__(f'drones {list(drones)} will fall; to go on, repeat this within 10 s with confirm="{code}"')
        self.code = code


def measured(status: Status) -> Array:
    """Position and velocity, as (2, 3)."""
    return np.frombuffer(status.measured, "<f4").reshape(2, 3).astype(float)


class Station:
    def __init__(self, fleet: Fleet, keys: Keys) -> None:
        self.fleet, self.keys, self.ids = fleet, keys, fleet.ids
        self.time, self.tickets = Timebase(keys.shared.mesh), Tickets(keys.operator)
        self.node = self._new_node()
        self.news: list[Frame] = []  # the drones' frames that the last step heard
        self.readiness: dict[int, Readiness] = {}  # the newest of each drone, by id
        self.slots: dict[int, orders.Point] = {}  # of the last move ordered
        self._kill: tuple[tuple[int, ...], str, int] = (), "", 0

    @property
    def now(self) -> int:
        return self.time.now

    def step(self, clock: float, inbox: list[bytes]) -> bytes | None:
        """`clock` is any monotonic time. There is nothing to send until a drone has been heard."""
        if self.time.step(clock, inbox):
            self.tickets.withdraw()
            self.node, self.tickets = self._new_node(), Tickets(self.keys.operator)
        if not self.time.known:
            return None
        self.news = [frame for frame in self.node.receive(self.now, inbox) if frame.node < len(self.ids)]
        for frame in self.news:
            if status := frame.status:
                self.tickets.answered(self.ids[frame.node], status.answers)
                if status.readiness:
                    self.readiness[self.ids[frame.node]] = status.readiness
        return self.node.send(self.now, orders=self.tickets.pending(self.now))

    def statuses(self) -> dict[int, Status]:
        """The drones heard lately, by id."""
        frames = ((drone, self.node.frames.get(i)) for i, drone in enumerate(self.ids))
        return {
            drone: frame.status for drone, frame in frames if frame and frame.status and frame.stamp > self.now - SILENT
        }

    def command(self, request: requests.Request) -> Ticket:
        named = {*request.to, *getattr(request, "points", ()), *getattr(request, "counts", ())}
        self.fleet.must_have({*named, getattr(request, "drone", self.ids[0])})
        if not self.time.known:
            raise CoveyError("no drone has been heard yet; check that the agents are running")
        to = tuple(sorted(named or self.ids))
        if isinstance(request, requests.Behave) and self.fleet.behaviour and not self.fleet.script:
            request = requests.Flock()
        if isinstance(request, requests.Move | requests.Follow):
            to, command = self._move(request, to, bool(named))
        else:
            command = PLAIN.get(type(request)) or self._translate(request, to)
        ticket = self.tickets.issue(self.now, type(request).__name__.lower(), to, command, alone=len(named) == 1)
        if isinstance(command, orders.Drop):
            self.node.drop(self.ids.index(command.drone), ticket.order.id, command.down)
        elif isinstance(command, orders.Go):
            self.slots = dict(zip(to, command.points, strict=True))
        return ticket

    def _translate(self, request: requests.Request, to: tuple[int, ...]) -> orders.Command:
        match request:
            case requests.TakeOff(height=height, override=override):
                if refused := sorted(set(override) - (CHECKS.keys() - BINDING)):
                    raise CoveyError(
                        f"override: {refused[0]!r} is not one of {', '.join(sorted(CHECKS.keys() - BINDING))}"
                    )
                return orders.TakeOff(height or self.fleet.formation.height, override)
            case requests.Steer(velocity=velocity):
                return orders.Steer(velocity)
            case requests.Yaw(degrees=degrees):
                return orders.Yaw(degrees)
            case requests.Drop(drone=drone, down=down):
                return orders.Drop(drone, down)
            case requests.Load(mission=mission, first=first, rows=rows):
                return orders.Load(mission, first, np.array(rows, "<f4").tobytes())
            case requests.Play(mission=mission, counts=counts, ending=ending, tracking=tracking):
                return orders.Play(mission, tuple(counts.get(i, 1) for i in to), self.now + COUNTDOWN, ending, tracking)
            case requests.Calibrate(radius=radius):
                return orders.Calibrate(radius, self.now + COUNTDOWN)
            case requests.Learn(mission=mission, counts=counts):
                return orders.Learn(mission, tuple(counts.get(i, 1) for i in to))
            case requests.Target(point=point, velocity=velocity):
                return orders.Target(point, velocity)
        assert isinstance(request, requests.Kill)
        (drones, code, asked), self._kill = self._kill, ((), "", 0)
        if (drones, code) != (to, request.confirm) or self.now > asked + CONFIRM_WITHIN:
            self._kill = to, secrets.token_hex(2), self.now
            raise UnconfirmedError(to, self._kill[1])
        return orders.Kill()

    def _move(
        self, request: requests.Move | requests.Follow, to: tuple[int, ...], named: bool
    ) -> tuple[tuple[int, ...], orders.Command]:
        statuses, movable = self.statuses(), (Phase.HOLDING, Phase.FLYING, Phase.RETURNING)
        flying = tuple(i for i in to if i in statuses and statuses[i].phase in movable)
        if not flying or (named and flying != to):
            raise CoveyError(f"drone {min(set(to) - set(flying))} is not flying under Covey; take off, or resume it")
        if isinstance(request, requests.Place) and set(to) != set(request.points):
            raise CoveyError("points: give one for each drone addressed")
        positions = np.array([measured(statuses[i])[0] for i in flying])
        if isinstance(request, requests.Follow):
            offsets = (positions - positions.mean(0))[:, :2] + request.offset
            return flying, orders.Follow(tuple(map(tuple, offsets.round(3).tolist())), request.tracking)
        return flying, move(self.fleet, request, flying, positions)

    def _new_node(self) -> Node:
        return Node(self.fleet, len(self.ids), self.keys.shared.mesh, os.urandom(8), self.now)
