"""Scripted flights. Each is a generator that yields once a tick, so it runs alike in `covey sim` and in real time."""

from collections.abc import Callable, Iterator

import numpy as np

from groundstation import requests
from groundstation.station import Station, Ticket, measured
from onboard.errors import CoveyError
from onboard.fleet import TICK
from onboard.mesh.frames import Status
from onboard.orders import Answer
from onboard.supervisor import Alert, Phase

Steps = Iterator[None]
PATIENCE = 120.0  # s for any one stage; real ArduPilot needs 45 s to start
SETTLING = 4.0  # s in formation before its error is measured


class Operator:
    def __init__(
        self, station: Station, command: Callable[[requests.Request], Ticket], say: Callable[[str], None]
    ) -> None:
        self.station, self.command, self.say = station, command, say
        self.stage = "starting"
        self.errors: list[float] = []  # of each settled formation

    def begin(self, stage: str) -> None:
        self.stage = stage
        self.say(stage.capitalize())

    def wait(self, seconds: float) -> Steps:
        for _ in range(round(seconds / TICK)):
            yield

    def until(self, done: Callable[[Status], object]) -> Steps:
        """Wait until every drone's status satisfies `done`."""
        for _ in self.wait(PATIENCE + 2 * len(self.station.ids)):
            statuses = self.station.statuses()
            if not (late := [i for i in self.station.ids if i not in statuses or not done(statuses[i])]):
                return
            yield
        row = next(row for row in self.station.view()["drones"] if row["id"] == late[0])
        raise CoveyError(f"{self.stage} did not finish: drone {late[0]} is {', '.join([row['phase'], *row['alerts']])}")

    def order(self, request: requests.Request) -> Iterator[None]:
        ticket = self.command(request)
        while ticket.open(self.station.now):
            yield
        answers = ticket.view(self.station.now)["answers"]
        if refused := [i for i in ticket.order.to if ticket.answers.get(i) != Answer.ACCEPTED]:
            raise CoveyError(f"{self.stage}: drone {refused[0]} answered {answers[str(refused[0])]}")

    def take_off(self) -> Steps:
        self.begin("waiting for the autopilots")
        yield from self.until(lambda status: status.phase == Phase.READY and not status.alerts & Alert.PEER_UNHEARD)
        self.begin("taking off")
        yield from self.order(requests.TakeOff())
        yield from self.until(lambda status: status.phase == Phase.HOLDING)

    def move(self, stage: str, request: requests.Move) -> Steps:
        self.begin(stage)
        yield from self.order(request)
        order = self.station.tickets[-1].order.id
        yield from self.until(lambda status: status.formation == order)

    def steer(self, velocity: tuple[float, float, float], seconds: float) -> Steps:
        self.begin("steering the accessible drones")
        for tick, _ in enumerate(self.wait(seconds)):
            if tick % 2 == 0:
                self.command(requests.Steer(velocity))
            yield

    def settle(self, seconds: float = SETTLING) -> Steps:
        """Wait, then note the largest distance of a drone from its slot, wherever the formation as a whole now is."""
        yield from self.wait(seconds)
        yield from self.until(lambda status: True)
        statuses = self.station.statuses()
        offsets = np.array([measured(statuses[i])[0] - slot for i, slot in self.station.slots.items()])
        self.errors.append(float(np.linalg.norm(offsets - offsets.mean(0), axis=1).max()))

    def land(self) -> Steps:
        self.begin("landing")
        yield from self.order(requests.Land())
        yield from self.until(lambda status: status.phase == Phase.READY)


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


FLIGHTS = {"tour": tour, "swap": swap}
