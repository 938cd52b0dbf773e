"""A log as stretches of formation flight on one time grid, and the windows that forecasts are made from."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from groundstation.learning.tracks import Log, Track
from onboard import orders
from onboard.behaviours.excitation import MAX_DRONES as MAX_DRONES
from onboard.behaviours.excitation import circling
from onboard.errors import CoveyError
from onboard.obey import EVENTS
from onboard.vectors import Array

STEP = 0.1  # s
PAST, AHEAD, SCORED = 40, 50, 30  # steps: watched before a forecast, forecast, and to the error that is reported
MAX_STEPS = 18_000  # of a longer log, the last half hour of formation flight is used
SHORTEST = 10  # steps in an episode
HOVER, STIR = 100, 0.15  # steps of a hover that are kept, and m in a second that end one
BRIDGED, BREAK = 0.35, 2.0  # s: a gap that counts as seen, and a silence of every drone that ends an episode


class Episode(NamedTuple):
    """Unbroken flight of n drones. Inputs hold from their step to the next."""

    position: Array  # (steps, n, 3) m, less each drone's slot where that is known; gaps are filled
    seen: Array  # (steps, n)
    steering: Array  # (steps, 3) m/s
    dither: Array  # (steps, n, 3) m/s that the excitation manoeuvre adds
    start: float = 0.0  # s into the log

    def part(self, first: int, end: int) -> Episode:
        position, seen, steering, dither = (array[first:end] for array in self[:4])
        return Episode(position, seen, steering, dither, self.start + first * STEP)


class Flights(NamedTuple):
    ids: tuple[int, ...]
    episodes: list[Episode]
    accessible: Array | None = None  # (n,) which drones the operator steers, if that is known
    slotted: bool = False  # whether the slots are known; otherwise one formation's offsets are learned
    graph: Array | None = None  # (n, n) who is whose neighbour, if the drones' logged commands show it

    @property
    def seconds(self) -> float:
        return STEP * sum(len(episode.seen) - 1 for episode in self.episodes)


class Windows(NamedTuple):
    """An episode's arrays around w instants, with step PAST as the present. Beyond its ends nothing is seen."""

    position: Array  # (w, steps, n, 3)
    seen: Array
    steering: Array
    dither: Array
    history: Array  # (w,) steps before the present that the episode covers

    def take(self, rows: Array | slice) -> Windows:
        return Windows(*(array[rows] for array in self))


def windows(episodes: Sequence[Episode], instants: Sequence[tuple[int, int]], ahead: int = AHEAD) -> Windows:
    """Each instant is an episode's index and a step of it."""
    cut = []
    for index, now in instants:
        episode, steps = episodes[index], np.arange(now - PAST, now + ahead + 1)
        inside = steps.clip(0, len(episode.seen) - 1)
        position, seen, steering, dither = (array[inside] for array in episode[:4])
        cut.append((position, seen & (inside == steps)[:, None], steering, dither, min(now, PAST)))
    return Windows(*map(np.array, zip(*cut, strict=True)))


def spread(weights: Array, most: int) -> Array:
    """Up to `most` indices, evenly spaced in cumulative weight."""
    if len(weights) <= most:
        return np.arange(len(weights))
    total = np.cumsum(weights + 1e-12)
    return np.unique(total.searchsorted((np.arange(most) + 0.5) / most * total[-1]))


def of_log(log: Log) -> Flights:
    formations = _formations(log)
    ids = tuple(track.id for track in log.tracks)
    if formations:  # a drone more or less makes another graph
        ids = formations[-1].to
    if not 2 <= len(ids) <= MAX_DRONES:
        raise CoveyError(f"{log.name}: a swarm's model is of 2 to {MAX_DRONES} drones, and this has {len(ids)}")
    tracks, episodes = [track for track in log.tracks if track.id in ids], []
    ordered = any(track.formation is not None for track in tracks)
    for order in [order for order in formations if order.to == ids] if ordered else [None]:
        slots = np.array(order.command.points) if order and isinstance(order.command, orders.Go) else 0.0
        for times in _stretches(tracks, order.id if order else None):
            position, seen = (np.stack(part, 1) for part in zip(*(_on_grid(t, times) for t in tracks), strict=True))
            middles = times + STEP / 2
            steering = log.steering.at(middles, 0.0) if log.steering else np.zeros((len(times), 3))
            inputs = np.nan_to_num(steering), dither(log.orders, ids, middles)
            episodes += _eventful(Episode(position - slots, seen, *inputs, float(times[0])))
    if not episodes:
        raise CoveyError(f"{log.name}: the drones never flew together in formation; form up, then steer or excite them")
    left = MAX_STEPS - np.cumsum([0, *(len(episode.seen) for episode in episodes[:0:-1])])[::-1]
    kept = [e.part(max(len(e.seen) - n, 0), len(e.seen)) for e, n in zip(episodes, left, strict=True) if n >= SHORTEST]
    accessible = np.isin(ids, log.accessible) if log.accessible else None
    return Flights(ids, kept, accessible, ordered)


def dither(given: Sequence[tuple[float, orders.Order]], ids: Sequence[int], times: Array) -> Array:
    """What the excitation manoeuvre adds to each drone's velocity at rising `times`, by the orders given and when."""
    added = np.zeros((len(times), len(ids), 3))
    for time, order in given:
        excites, later = isinstance(order.command, orders.Excite), slice(times.searchsorted(time), None)
        if excites or type(order.command) in EVENTS:
            ranks, columns = np.nonzero(np.equal.outer(order.to, ids))
            velocity = circling(len(order.to), times[later] - time)[:, ranks] if excites else np.zeros(1)
            added[later, columns, 0], added[later, columns, 1] = velocity.real, velocity.imag
    return added


def _eventful(episode: Episode) -> list[Episode]:
    """Without the middle of any long hover, which would crowd out the rest and flatter every model's score."""
    moving = np.abs(episode.position[10:] - episode.position[:-10]).max((1, 2)) > STIR
    busy = np.append(0, np.flatnonzero(moving | (episode.steering.any(1) | episode.dither.any((1, 2)))[10:]))
    hovers = np.flatnonzero(np.diff(busy) > 2 * HOVER)
    firsts, ends = [0, *busy[hovers + 1] - PAST], [*busy[hovers] + HOVER, busy[-1] + 2 * HOVER]
    return [episode.part(int(first), int(end)) for first, end in zip(firsts, ends, strict=True)]


def _formations(log: Log) -> list[orders.Order]:
    """The orders whose formation every drone addressed has joined."""
    joined = {t.id: set(np.unique(t.formation).tolist()) for t in log.tracks if t.formation is not None}
    return [
        order
        for _, order in log.orders
        if isinstance(order.command, orders.Go) and order.command.formation and len(order.to) > 1
        if all(order.id in joined.get(drone, ()) for drone in order.to)
    ]


def _stretches(tracks: list[Track], formation: int | None) -> Iterator[Array]:
    """The grid times of each stretch in which all are flying, and in that formation if one is named."""
    heard = np.unique(np.concatenate([track.time for track in tracks]))
    heard = heard[(heard >= max(t.time[0] for t in tracks)) & (heard <= min(t.time[-1] for t in tracks))]
    together = np.ones(len(heard), bool)
    for track in tracks:
        flying = track.flying if formation is None else track.flying & (track.formation == formation)
        together &= flying[track.time.searchsorted(heard, "right") - 1]
    breaks = np.flatnonzero((np.diff(heard) > BREAK) | np.diff(together)) + 1
    for first, end in itertools.pairwise([0, *breaks, len(heard)] if len(heard) else []):
        steps = int((heard[end - 1] - heard[first]) / STEP + 1e-6) + 1
        if together[first] and steps >= SHORTEST:
            yield heard[first] + STEP * np.arange(max(steps - MAX_STEPS, 0), steps)


def _on_grid(track: Track, times: Array) -> tuple[Array, Array]:
    first, last = track.time.searchsorted(times[0] + 1e-6) - 1, track.time.searchsorted(times[-1] - 1e-6)
    time, position = track.time[max(first, 0) : last + 1], track.position[max(first, 0) : last + 1]
    after = time.searchsorted(times).clip(1, len(time) - 1)
    near = np.minimum(time[after] - times, times - time[after - 1]) < STEP / 2
    seen = near | (np.diff(time)[after - 1] <= max(BRIDGED, 1.5 * np.median(np.diff(time))))
    return Akima1DInterpolator(time, position, method="makima")(times.clip(time[0], time[-1])), seen
