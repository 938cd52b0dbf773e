"""Scripted flights. Each is a generator that yields once a tick, so it runs alike in `covey sim` and in real time."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence

import numpy as np

from groundstation import requests, views
from groundstation.scene import suspects_of
from groundstation.station import Station, measured
from groundstation.tickets import Ticket
from onboard.errors import CoveyError
from onboard.fleet import TICK
from onboard.mesh.frames import Status
from onboard.orders import Answer
from onboard.supervisor import ON_REFERENCE, Alert, Phase

Steps = Iterator[None]
PATIENCE = 120.0  # s for any one stage; real ArduPilot needs 45 s to start
UNDER_ORDERS = (*ON_REFERENCE, Phase.CLEARING, Phase.TAKING_OFF, Phase.LANDING)
SETTLING = 4.0  # s in formation before its error is measured


class Operator:
    def __init__(
        self, station: Station, command: Callable[[requests.Request], Ticket], say: Callable[[str], None]
    ) -> None:
        self.station, self.command, self.say = station, command, say
        self.stage = "starting"
        self.errors: list[float] = []  # of each settled formation
        self.suspects: dict[int, list[str]] = {}  # by id, each reason that the station was given

    def begin(self, stage: str) -> None:
        self.stage = stage
        self.say(stage.capitalize())

    def wait(self, seconds: float) -> Steps:
        for _ in range(round(seconds / TICK)):
            yield
            self._note_suspects()

    def _note_suspects(self) -> None:
        ids = self.station.ids
        for frame in self.station.news:
            for node, reason in suspects_of(frame.status.suspects if frame.status else b""):
                if reason not in (known := self.suspects.setdefault(ids[node], [])):
                    known.append(reason)
                    self.say(f"Drone {ids[frame.node]} finds that drone {ids[node]} does not cooperate: {reason}")

    def until(self, done: Callable[[Status], object], drones: Sequence[int] = ()) -> Steps:
        """Wait for `done` of every drone; or, if `drones` are named, of each that is still under orders."""
        for _ in self.wait(PATIENCE + 2 * len(self.station.ids)):
            statuses, late = self.station.statuses(), []
            for i in drones or self.station.ids:
                lost = drones and statuses and (i not in statuses or statuses[i].phase not in UNDER_ORDERS)
                late += [i] * (not lost and not (i in statuses and done(statuses[i])))
            if not late:
                return
            yield
        row = next(row for row in views.state(self.station)["drones"] if row["id"] == late[0])
        checks = next(row for row in views.preflight(self.station)["drones"] if row["id"] == late[0])["problems"]
        why = [row["phase"], *row["alerts"], *(f"{item['check']}: {item['reason']}" for item in checks)]
        raise CoveyError(f"{self.stage} did not finish: drone {late[0]} is {', '.join(why)}")

    def order(self, request: requests.Request) -> Generator[None, None, Ticket]:
        """Give an order as soon as any drone can be heard, and again if none answers."""
        for _ in self.wait(PATIENCE):
            if self.station.statuses():
                ticket, deadline = self.command(request), self.wait(10)
                yield from itertools.takewhile(lambda _: ticket.open(self.station.now), deadline)  # noqa: B023
                if Answer.ACCEPTED in ticket.answers.values():
                    return ticket
                if ticket.answers:
                    drone, answer = min(ticket.answers.items())
                    raise CoveyError(f"{self.stage}: drone {drone} answered {answer.name.lower()}")
            yield
        raise CoveyError(f"{self.stage}: no drone answered")

    def take_off(self) -> Steps:
        self.begin("waiting for the autopilots")
        yield from self.until(lambda status: status.phase == Phase.READY and not status.alerts & Alert.NO_GO)
        self.begin("taking off")
        ticket = yield from self.order(requests.TakeOff())
        yield from self.until(lambda status: status.phase == Phase.HOLDING, ticket.order.to)

    def move(self, stage: str, request: requests.Move) -> Steps:
        self.begin(stage)
        ticket = yield from self.order(request)

        def there(status: Status) -> bool:
            return bool(
                status.formation == ticket.order.id or status.phase != Phase.FLYING or status.alerts & Alert.UNREACHABLE
            )

        yield from self.until(there, ticket.order.to)

    def steer(self, velocity: tuple[float, float, float], seconds: float) -> Steps:
        self.begin("steering")
        for tick, _ in enumerate(self.wait(seconds)):
            if tick % 2 == 0:
                self.command(requests.Steer(velocity))
            yield

    def settle(self, seconds: float = SETTLING) -> Steps:
        """Wait, then note the largest distance of a drone from its slot, wherever the formation as a whole now is."""
        yield from self.wait(seconds)
        statuses, slots = self.station.statuses(), self.station.slots
        offsets = np.array(
            [measured(statuses[i])[0] - slots[i] for i in slots if i in statuses and statuses[i].formation]
        )
        if len(offsets):
            self.errors.append(float(np.linalg.norm(offsets - offsets.mean(0), axis=1).max()))

    def land(self) -> Steps:
        self.begin("landing")
        ticket = yield from self.order(requests.Land())
        yield from self.until(lambda status: status.phase == Phase.READY, ticket.order.to)


def taken_off(station: Station) -> bool:
    return any(frame.status and frame.status.phase == Phase.HOLDING for frame in station.news)


def tour(operator: Operator) -> Steps:
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form())
    yield from operator.steer((2.0, 1.0, -0.2), 7.0)
    yield from operator.settle(12.0)
    yield from operator.move("swapping sides", requests.Swap())
    yield from operator.move("reshaping", requests.Form(shape="v" if len(operator.station.ids) < 12 else "grid"))
    yield from operator.settle()
    yield from operator.land()


def swap(operator: Operator) -> Steps:
    """Across a circle wide enough to reach full speed."""
    fleet, count = operator.station.fleet, max(len(operator.station.ids), 2)
    spacing = max(fleet.formation.spacing, 50 * np.sin(np.pi / count))
    yield from operator.take_off()
    yield from operator.move("forming up", requests.Form(shape="circle", spacing=spacing))
    yield from operator.move("swapping sides", requests.Swap())
    yield from operator.settle()
    yield from operator.land()


def behaviour(operator: Operator) -> Steps:
    """The fleet file's own behaviour, for a minute."""
    if operator.station.fleet.behaviour is None:
        raise CoveyError(
            'the fleet file names no behaviour; add a line such as behaviour = "orbit.py:Orbit" at its top'
        )
    yield from operator.take_off()
    operator.begin("running the behaviour")
    yield from operator.order(requests.Behave())
    yield from operator.wait(60)
    yield from operator.land()


def flock(operator: Operator) -> Steps:
    """North from a hover until it has had time to meet the fence, then steered west, then left to itself."""
    yield from operator.take_off()
    operator.begin("flocking")
    yield from operator.order(requests.Flock())
    yield from operator.wait(50)
    yield from operator.steer((0.0, -2.0, 0.0), 20.0)
    operator.begin("flocking unsteered")
    yield from operator.wait(30)
    yield from operator.land()


FLIGHTS = {"tour": tour, "swap": swap, "flock": flock, "behaviour": behaviour}
