"""Whether a drone still behaves like its model, after a flight or during one.

Only manoeuvres testify. Hovering and cruising instead show how much the day's wind and noise add to the model's doubt.
"""

import collections
import logging
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from groundstation.learning.tracks import Signal, Track
from groundstation.learning.vehicle.model import FOLDER, UNKNOWN, Model, files_in, load
from groundstation.learning.vehicle.response import Response, roll
from groundstation.learning.vehicle.windows import HORIZON, OFFSETS, Windows, cut, every
from groundstation.samples import MEASURED
from onboard.errors import CoveyError
from onboard.fleet import TICK, Airframe, Fleet
from onboard.mesh.frames import SETPOINT, Frame
from onboard.supervisor import ON_REFERENCE, Alert
from onboard.vectors import LEVEL, Array

log = logging.getLogger(__name__)

CHANGED, UNCHANGED = "changed", "unchanged"
PERIOD = 0.5  # s between a drone's windows
MANOEUVRE = 0.25  # m off constant velocity in one horizon, as predicted
TOLERATED = 0.08  # share of the manoeuvre by which a drone may differ from day to day
FIRST_NOISE, NOISE_MEMORY = 0.1, 20  # m assumed at first, and calm windows over which it is averaged
ORDINARY, GRAVEST = 2.0, 8.0  # squared deviations: less clears suspicion, and more counts for no more
ALARM = 20.0  # of their running sum; the alarm lasts until that is back at zero
FEWEST = 8  # manoeuvre windows for a flight to clear a drone
KEPT = round(1.5 * len(OFFSETS))  # samples of each drone
MOST = 6  # drones in one tick of the station; a larger fleet takes longer to go round


class Suspicion:
    """One plane's running sum of surprise (Page's CUSUM)."""

    def __init__(self) -> None:
        self.sum, self.raised, self.manoeuvres, self._noise = 0.0, False, 0, FIRST_NOISE**2

    def add(self, error: float, variance: float, asked: float) -> None:
        """Of one window: metres, square metres, and the size of the manoeuvre."""
        if asked < MANOEUVRE:
            self._noise += (min(error, 4 * MANOEUVRE) ** 2 - self._noise) / NOISE_MEMORY
            return
        surprise = error**2 / (variance + self._noise + (TOLERATED * asked) ** 2)
        self.sum = min(max(self.sum + min(surprise, GRAVEST) - ORDINARY, 0.0), 1.5 * ALARM)
        self.raised, self.manoeuvres = self.sum >= ALARM or (self.raised and self.sum > 0), self.manoeuvres + 1


def _testimony(model: Model, index: int, windows: Windows, flown: Array) -> list[list[float]]:
    mean, variance = model.planes[index].corrected(windows, flown, model.kind == "position", index == LEVEL)
    table = np.column_stack([np.abs(windows.flown - mean), variance.sum(0), np.abs(mean - windows.coasted)])
    return list(table.tolist())


class Finding(NamedTuple):
    verdict: str
    reason: str
    since: float | None = None  # s into the log


def check(model: Model, track: Track, airframe: Airframe | None = None) -> Finding:
    """`airframe` is the bounds that it flew under, if the log tells."""
    if not track.setpoints or track.kind != model.kind:
        return Finding(UNKNOWN, "its stored model is for other setpoints")
    if airframe and not model.suits(airframe):
        return Finding(UNKNOWN, "its stored model is for another autopilot, or other limits set in it")
    track = track._replace(setpoints=Signal(track.setpoints.time, track.setpoints.value * model.scale))
    alarms, manoeuvres = [], 0
    for index, windows in enumerate(cut(track, every(track, PERIOD))):
        if model.planes[index].learned and len(windows.time):
            suspicion, flown = Suspicion(), roll(model.planes[index].response, windows, model.kind == "position").flown
            for time, row in zip(windows.time.tolist(), _testimony(model, index, windows, flown), strict=True):
                suspicion.add(*row)
                alarms += [time + HORIZON] * suspicion.raised
            manoeuvres += suspicion.manoeuvres
    if alarms:
        return Finding(
            CHANGED, f"from {min(alarms):.0f} s, it is unlike its model of {model.source}", round(min(alarms), 1)
        )
    if manoeuvres < FEWEST:
        return Finding(UNKNOWN, "it hardly manoeuvred in the ways that its stored model knows")
    return Finding(UNCHANGED, f"it flew like its model of {model.source}")


def approved(fleet_file: Path) -> dict[int, Model]:
    """A damaged model is passed over, since a station must be able to start while its drones are in the air."""
    models = {}
    for path in files_in(fleet_file.parent / FOLDER):
        try:
            model = load(path)
            models[model.drone] = model
        except CoveyError as error:
            log.error("%s (that drone is not watched)", error)
    return models


class Watch:
    """The same check on the station's tick. Drones take turns."""

    def __init__(self, fleet: Fleet, models: Mapping[int, Model]) -> None:
        self._models = {
            node: model
            for node, drone in enumerate(fleet.ids)
            if (model := models.get(drone)) and model.watchable and model.suits(fleet.airframe(node))
        }
        self._heard = {node: collections.deque[tuple[float, ...]](maxlen=KEPT) for node in self._models}
        self._suspicions = {node: (Suspicion(), Suspicion()) for node in self._models}
        self._judged = dict.fromkeys(self._models, -math.inf)  # the time of each one's last window
        for drone in sorted(models.keys() & set(fleet.ids) - set(self.watched)):
            log.warning(
                "drone %d is not watched, since its model is for other limits; fit and approve a new flight", drone
            )
        self._ticks, self._round = 0, max(round(PERIOD / TICK), math.ceil(len(self._models) / MOST))

    @property
    def watched(self) -> list[int]:
        return [model.drone for model in self._models.values()]

    @property
    def unlike(self) -> list[int]:
        return [self._models[node].drone for node, (a, b) in self._suspicions.items() if a.raised or b.raised]

    def step(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            if (status := frame.status) and (heard := self._heard.get(frame.node)) is not None:
                if heard and frame.stamp / 1000 <= heard[-1][0]:  # its clock went back
                    heard.clear()
                lost = status.alerts & int(Alert.NO_POSITION)
                if status.phase in ON_REFERENCE and len(status.setpoint) == SETPOINT.size and not lost:
                    heard.append(
                        (frame.stamp / 1000, *MEASURED.unpack(status.measured), *SETPOINT.unpack(status.setpoint))
                    )
                else:
                    heard.clear()
        self._ticks += 1
        due = [case for node in [*self._models][self._ticks % self._round :: self._round] for case in self._cases(node)]
        if due:
            response = Response(*np.array([self._models[node].planes[index].response for node, index, _ in due]).T)
            together = Windows(*map(np.concatenate, zip(*(windows for *_, windows in due), strict=True)))
            for (node, index, windows), flown in zip(due, roll(response, together).flown[:, None], strict=True):
                self._suspicions[node][index].add(*_testimony(self._models[node], index, windows, flown)[0])

    def _cases(self, node: int) -> list[tuple[int, int, Windows]]:
        """The drone's newest whole window in each plane that its model knows, unless it has been judged."""
        table = np.array(self._heard[node]).reshape(-1, 10)
        time = table[:, 0]
        if not len(time) or not np.isfinite(table).all():
            return []
        rows = np.flatnonzero(time <= time[-1] - HORIZON + 5e-7)[-1:]
        if not len(rows) or abs(time[rows[0]] - self._judged[node]) < PERIOD / 2:
            return []
        self._judged[node], time = time[rows[0]], time - time[0]
        track = Track(node, time, table[:, 1:4], np.ones(len(time), bool), table[:, 4:7], Signal(time, table[:, 7:]))
        planes = zip(self._models[node].planes, cut(track, rows), strict=True)
        return [(node, i, windows) for i, (plane, windows) in enumerate(planes) if plane.learned and len(windows.time)]
