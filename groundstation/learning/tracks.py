"""What is learned from: a flight as plain arrays, in seconds, metres and north, east, down.

It holds what an observer could have seen, and never the fleet's graph or gains.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from onboard.fleet import Airframe
from onboard.orders import Order
from onboard.vectors import Array

Kind = Literal["velocity", "position", "command"]  # a command is in unknown units, such as stick travel
GROUND, ALOFT = 0.15, 0.3  # m


class Signal(NamedTuple):
    """Each row holds until the next one. A row of NaN means that there is no value."""

    time: Array  # (n,) never falling
    value: Array  # (n, 3)

    def at(self, times: Array, before: float = np.nan) -> Array:
        held: Array = np.vstack([np.full(3, before), self.value])[self.time.searchsorted(times, "right")]
        return held


class Track(NamedTuple):
    """One drone. Samples can be uneven and have gaps; each has a finite position."""

    id: int
    time: Array  # (n,) rising
    position: Array  # (n, 3)
    flying: Array  # (n,) in the air and, where the log tells, flown by Covey
    velocity: Array | None = None  # (n, 3)
    setpoints: Signal | None = None  # what its autopilot was told
    kind: Kind = "velocity"  # of the setpoints
    formation: Array | None = None  # (n,) this and the alerts as in onboard/mesh/frames.py
    alerts: Array | None = None
    margin: Array | None = None  # (n,) m that it kept clear around its reference, horizontally


class Log(NamedTuple):
    name: str
    tracks: tuple[Track, ...]  # by rising id, on one clock that starts at 0
    steering: Signal | None = None  # the operator's velocity, which is 0 before its first row
    orders: tuple[tuple[float, Order], ...] = ()  # all but steering, and when each was given
    accessible: tuple[int, ...] = ()  # the drones that the operator steers, if the log tells
    airframes: Mapping[int, Airframe] = MappingProxyType({})  # the bounds that each drone flew under, likewise


def between(log: Log, start: float, end: float) -> Log:
    """That part of the flight, on a clock that starts with it."""

    def shifted(signal: Signal | None) -> Signal | None:
        return signal and Signal(signal.time - start, signal.value)

    tracks = []
    for track in log.tracks:
        if (kept := (track.time >= start) & (track.time <= end)).any():
            part = Track._make(field[kept] if isinstance(field, np.ndarray) else field for field in track)
            tracks.append(part._replace(time=part.time - start, setpoints=shifted(track.setpoints)))
    orders = tuple((time - start, order) for time, order in log.orders if time <= end)
    return log._replace(tracks=tuple(tracks), steering=shifted(log.steering), orders=orders)


def rising(time: Array) -> Array:
    """The rows in order of time, one for each instant."""
    return np.unique(time, return_index=True)[1]


def expiring(time: Array, value: Array, ends: Array, after: float) -> Signal:
    """Each value lasts until its end or the next value, and is then `after`."""
    lapses = ends < np.append(time[1:], np.inf)
    times = np.concatenate([time, ends[lapses]])
    order = times.argsort(kind="stable")
    return Signal(times[order], np.vstack([value, np.full((lapses.sum(), 3), after)])[order])


def airborne(height: Array) -> Array:
    """Where a log has only heights. One that never leaves zero is of a flight in the plane."""
    aloft: Array = (np.abs(height) > GROUND) | (np.abs(height).max() < ALOFT)
    return aloft
