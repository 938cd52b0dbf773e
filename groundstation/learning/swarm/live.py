"""The last seconds of the formation that is flying, and the newest model's forecast from them."""

import collections
from typing import Any

import numpy as np

from groundstation.learning.swarm.episodes import (
    AHEAD,
    BRIDGED,
    MAX_DRONES,
    PAST,
    STEP,
    Episode,
    Windows,
    dither,
    windows,
)
from groundstation.learning.swarm.guide import guide
from groundstation.learning.swarm.model import KNOT, Model
from groundstation.requests import Steer
from groundstation.samples import Sampler
from groundstation.station import Station, measured
from onboard import orders
from onboard.behaviours import excitation
from onboard.errors import CoveyError
from onboard.obey import EVENTS
from onboard.vectors import Array

PERIOD = round(1000 * STEP)  # ms
SETTLED = 10  # steps of history before the first forecast
BLIND = 1000  # ms without news of a drone, after which the assisted go-to stops


class Foresight:
    def __init__(self, station: Station) -> None:
        self.station = station
        self.model: Model | None = None
        self.driven = 0.0  # s of formation flight under steering or excitation, which is what a fit learns from
        self._sampler = Sampler(station.fleet)
        self._formation: tuple[int, tuple[int, ...]] = 0, ()  # its order's id, and its drones
        self._slots: Array = np.zeros(3)
        self._stamp = 0  # ms, of the newest step
        self._past = collections.deque[tuple[Array, Array, orders.Point]](maxlen=PAST + 1)
        self._steering: orders.Order | None = None
        self._given: list[tuple[float, orders.Order]] = []  # since an excitation that may still matter
        self._shown: dict[str, Any] | None = None

    def adopt(self, model: Model | None) -> None:
        """Here the slots are known, so the offsets that a model has learned from a CSV must not count again."""
        self.model = model and model._replace(dynamics=model.dynamics._replace(offsets=0 * model.dynamics.offsets))

    def note(self, order: orders.Order) -> None:
        if isinstance(order.command, orders.Steer):
            self._steering = order
        elif self._given or isinstance(order.command, orders.Excite):
            self._given.append((order.id / 1000, order))

    def step(self) -> None:
        """Call on each of the station's ticks."""
        station, now = self.station, self.station.now
        if 0 <= now - self._stamp < PERIOD:
            return
        missed, self._stamp, self._shown = (now - self._stamp) // PERIOD, now - now % PERIOD, None
        self._given = [given for given in self._given if now / 1000 - given[0] < 2 * excitation.LONGEST]
        flying = {i: status for i, status in station.statuses().items() if status.consensus}
        newest = max((status.formation for status in flying.values()), default=0)
        ids = tuple(sorted(i for i, status in flying.items() if status.formation == newest))
        if (newest, ids) != self._formation or not 0 < missed <= SETTLED:
            self._formation, missed = (newest, ids), 1
            self._past.clear()
        if not 2 <= len(ids) <= MAX_DRONES:
            return
        frames = [station.node.frames[station.ids.index(i)] for i in ids]
        if not self._past:
            samples = map(self._sampler.of_frame, frames)
            self._slots = np.array([(s.slot_north, s.slot_east, s.slot_down) for s in samples], float)
        motion, stamps = np.array([measured(flying[i]) for i in ids]), np.array([frame.stamp for frame in frames])
        for back in reversed(range(missed)):
            ages = (self._stamp - back * PERIOD - stamps) / 1000
            self._past.append((motion[:, 0] + motion[:, 1] * ages[:, None] - self._slots, ages < BRIDGED, self.stick))
        self.driven += STEP * (any(self.stick) or self.exciting > 0)

    @property
    def stick(self) -> orders.Point:
        order = self._steering
        if order and self.station.now <= order.expires and isinstance(order.command, orders.Steer):
            return order.command.velocity
        return 0.0, 0.0, 0.0

    @property
    def exciting(self) -> float:
        """Seconds for which the excitation manoeuvre still runs."""
        left = 0.0
        for time, order in self._given:
            if isinstance(order.command, orders.Excite):
                left = time + excitation.COUNTDOWN + excitation.duration(len(order.to)) - self.station.now / 1000
            elif type(order.command) in EVENTS:
                left = 0.0
        return max(left, 0.0) * bool(self._past)

    @property
    def lacking(self) -> str | None:
        """Why there is no forecast."""
        if len(self._formation[1]) > MAX_DRONES:
            return f"a model is of at most {MAX_DRONES} drones"
        if len(self._past) < SETTLED or not np.isfinite(self._slots).all():
            return "no formation is flying; form up first"
        if self.model is None:
            return "nothing is learned yet; excite or steer the formation, then fit"
        if tuple(self.model.ids) != self._formation[1]:
            return "the model is of other drones than are in formation; fit again"
        return None

    def forecast(self) -> dict[str, Any] | None:
        """Rows of north, east, down and the band's radius, every half second. It is made at most once a step."""
        if self.model and not (self.lacking or self._shown):
            found, slots = self.model.forecast(self._window()), self._slots
            drones = np.dstack([found.position[0] + slots, found.radius[0]])[::KNOT].swapaxes(0, 1)
            mean = np.column_stack([found.mean[0] + slots[self.model.watched].mean(0), found.mean_radius[0]])[::KNOT]
            paths = dict(zip(map(str, self._formation[1]), drones.round(2).tolist(), strict=True))
            self._shown = {
                "time": self._stamp / 1000,
                "step": KNOT * STEP,
                "mean": mean.round(2).tolist(),
                "drones": paths,
            }
        return self._shown

    def guide(self, north: float, east: float) -> tuple[Steer, float]:
        """The steering that takes the accessible drones' mean there, and how far from there it may yet be.

        It is for this formation alone, since the model knows nothing of a flock or of another formation.
        """
        if self.lacking or not self.model:
            raise CoveyError(f"assist: {self.lacking}")
        station, ids = self.station, self._formation[1]
        if unheard := [i for i in ids if station.now - station.node.frames[station.ids.index(i)].stamp > BLIND]:
            raise CoveyError(f"assist: drone {unheard[0]} is not being heard; wait for it, or steer by the stick")
        centre = self._slots[self.model.watched].mean(0)
        push, distance = guide(self.model, self._window(), complex(north - centre[0], east - centre[1]))
        if not np.isfinite(push):
            raise CoveyError("assist: the model gives no answer; fit again")
        return Steer((push.real, push.imag, 0.0), to=ids), distance

    def _window(self) -> Windows:
        rows = [*list(self._past)[:-1], *[(*self._past[-1][:2], self.stick)] * (AHEAD + 1)]
        position, seen, steering = map(np.array, zip(*rows, strict=True))
        times = self._stamp / 1000 + STEP * (np.arange(len(rows)) - len(self._past) + 1.5)
        episode = Episode(position, seen, steering, dither(self._given, self._formation[1], times))
        return windows([episode], [(0, len(self._past) - 1)])
