"""An operator who gives the worst orders that the station will take, and then asks for an orderly end."""

import contextlib
from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np

from groundstation import requests
from groundstation.station import measured
from onboard.errors import CoveyError
from onboard.fleet import Shape, Tracking
from onboard.orders import Point
from onboard.supervisor import ON_REFERENCE, Phase
from onboard.vectors import Array
from sim.chance.fleets import TROUBLE
from sim.flights import Operator, Steps

SETTLE = 8.0  # s for restarted agents and the roster to recover


class Hostile:
    def __init__(self, operator: Operator, rng: np.random.Generator) -> None:
        self.operator, self.rng, self.fleet = operator, rng, operator.station.fleet
        self.reach = 1.5 * self.fleet.formation.spacing * np.sqrt(len(self.fleet.ids))

    def fly(self) -> Steps:
        operator = self.operator
        yield from operator.take_off()
        operator.begin("giving hostile orders")
        for _ in zip(operator.wait(TROUBLE), self.mischief(), strict=False):
            yield
        self._ask(requests.Hold())
        yield from operator.wait(SETTLE)
        if flying := self._in(Phase.HOLDING, Phase.FLYING):
            down = -self.fleet.formation.height
            homes = {drone.id: (*drone.home, down) for drone in self.fleet.drones if drone.id in flying}
            yield from operator.move("going home", requests.Place(points=homes))
        if self._in(*ON_REFERENCE):
            yield from operator.land()

    def mischief(self) -> Steps:
        rng = self.rng
        deeds: tuple[Callable[[tuple[int, ...]], Steps | None], ...] = (
            lambda to: self._ask(requests.Place(points=dict.fromkeys(to, self._anywhere()))),
            lambda to: self._ask(requests.Place(points={i: _point(self._somebody()) for i in to})),
            lambda to: self._ask(requests.Place(points={i: self._anywhere() for i in to})),
            lambda to: self._ask(requests.GoTo(to=to, point=self._anywhere())),
            lambda to: self._ask(requests.Swap(to=to)),
            lambda to: self._ask(requests.Turn(to=to, degrees=rng.uniform(-180, 180))),
            lambda to: self._ask(requests.Behave(to=to)),
            lambda to: self._ask(requests.Excite(to=to)),
            lambda to: self._ask(requests.Calibrate(to=to, radius=rng.uniform(3, 15))),
            lambda to: self._ask(requests.Hold(to=to) if rng.random() < 0.5 else requests.Resume(to=to)),
            lambda to: self._ask(requests.TakeOff()),
            lambda to: self._ask(requests.Land(to=to[:1]) if rng.random() < 0.5 else requests.Return(to=to[:1])),
            lambda to: self._ask(requests.Drop(drone=to[0])),
            self._steer,
            self._play,
            self._follow,
            self._flock,
            *[self._pile] * (self.fleet.safety.stacking is not None),
        )
        while True:
            flying = self._in(*ON_REFERENCE) or self.fleet.ids
            some = rng.permutation(flying)[: rng.integers(len(flying)) + 1 if rng.random() < 0.5 else None]
            yield from self._pick(deeds)(tuple(some.tolist())) or ()
            yield from self.operator.wait(0.05 + 10 * rng.random() ** 2)

    def _steer(self, to: tuple[int, ...]) -> Steps:
        """Take up a formation, and push it hard."""
        self._ask(requests.Form(to=to, shape=self._pick(get_args(Shape)), heading=self.rng.uniform(-180, 180)))
        yield from self.operator.wait(self.rng.uniform(2, 10))
        velocity = _point(self.rng.normal(0, 20, 3))
        yield from self._stream(lambda: requests.Steer(velocity))

    def _flock(self, to: tuple[int, ...]) -> Steps:
        """Set off as a flock, and hold the stick over until it meets the fence."""
        self._ask(requests.Flock(to=to, heading=self.rng.uniform(-180, 180)))
        velocity = _point(self.rng.normal(0, 20, 3))
        yield from self._stream(lambda: requests.Steer(velocity))

    def _pile(self, to: tuple[int, ...]) -> Steps:
        """Stack some drones above one spot, and tell the top ones to land."""
        north, east, _ = self._anywhere()
        pile, fence = to[:3], self.fleet.fence
        heights = np.linspace(fence.floor, min(fence.ceiling, 35), len(pile) + 2)[1:-1].tolist()
        self._ask(requests.Place(points={i: (north, east, -height) for i, height in zip(pile, heights, strict=True)}))
        yield from self.operator.wait(self.rng.uniform(8, 15))
        self._ask(requests.Land(to=pile[self.rng.integers(len(pile)) :]))

    def _play(self, to: tuple[int, ...]) -> Steps:
        """Paths that are too fast, meet in the middle and end outside the fence."""
        self._ask(requests.Hold(to=to))
        yield from self.operator.wait(3)
        mission, meeting, statuses = (
            int(self.rng.integers(1, 2**40)),
            self._anywhere(),
            self.operator.station.statuses(),
        )
        for drone in statuses.keys() & to:
            start, end = _point(measured(statuses[drone])[0]), _point(5 * np.array(self._anywhere()))
            rows = (0.0, *start), (3.0, *meeting), (8.0, *meeting), (12.0, *end)
            self._ask(requests.Load(to=(drone,), mission=mission, first=0, rows=rows))
        yield from self.operator.wait(1)
        tracking = self._pick(get_args(Tracking))
        self._ask(requests.Play(mission=mission, counts=dict.fromkeys(to, 4), tracking=tracking))

    def _follow(self, to: tuple[int, ...]) -> Steps:
        """A target that jumps from drone to drone."""
        self._ask(requests.Follow(to=to, tracking=self._pick(get_args(Tracking))))
        yield from self._stream(lambda: requests.Target(point=_point(self._somebody())[:2]))

    def _stream(self, request: Callable[[], requests.Request]) -> Steps:
        for _ in range(self.rng.integers(10, 80)):
            self._ask(request())
            yield from self.operator.wait(0.1)

    def _ask(self, request: requests.Request) -> None:
        with contextlib.suppress(CoveyError):  # the station is right to refuse many of these
            self.operator.command(request)

    def _in(self, *phases: Phase) -> list[int]:
        return [drone for drone, status in self.operator.station.statuses().items() if status.phase in phases]

    def _somebody(self) -> Array:
        places = [measured(status)[0] for status in self.operator.station.statuses().values()] or [np.zeros(3)]
        return np.asarray(self._pick(places))

    def _pick[T](self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.integers(len(choices)))]

    def _anywhere(self) -> Point:
        north, east = self.rng.uniform(-self.reach, self.reach, 2).tolist()
        return north, east, -self.rng.uniform(self.fleet.fence.floor, min(self.fleet.fence.ceiling, 30))


def _point(vector: Array) -> Point:
    north, east, down = vector.tolist()
    return north, east, down
