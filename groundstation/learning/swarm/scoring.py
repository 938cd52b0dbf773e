"""Holding part of a flight out of a fit, and scoring forecasts on it."""

from typing import NamedTuple

import numpy as np

from groundstation.learning.swarm.baselines import MAX_POINTS, WholeState, constant_velocity
from groundstation.learning.swarm.episodes import PAST, SCORED, SHORTEST, Flights, Windows, spread, windows
from groundstation.learning.swarm.fitting import LEVEL, MAX_WINDOWS
from groundstation.learning.swarm.identify import EVERY, instants
from groundstation.learning.swarm.model import Model
from onboard.vectors import TINY, Array

BLOCK, FOLD = 100, 4  # steps at most in a block, and blocks for each that is held out


class Score(NamedTuple):
    """Level distances from what was then measured. NaN where nothing was."""

    track: Array  # (w, steps, n, 3) the forecasts
    errors: Array  # (w, steps, n) m
    radius: Array  # likewise, of the 95% band
    mean_errors: Array  # (w, steps) m, of the accessible drones' mean

    def coverage(self, level: float = LEVEL) -> float:
        """The share of errors within the band, once that is scaled to `level` as a Gaussian's would be."""
        errors, radius = self.errors[:, 1:], self.radius[:, 1:] * np.sqrt(np.log1p(-level) / np.log1p(-LEVEL))
        return float((errors <= radius).sum() / max(np.isfinite(errors).sum(), 1))


def rms(errors: Array) -> Array:
    """For each step ahead."""
    others = (0, *range(2, errors.ndim))
    count = np.isfinite(errors).sum(others)
    return np.where(count > 0, np.sqrt(np.nansum(errors**2, others) / count.clip(1)), np.nan)


def split(flights: Flights) -> tuple[Flights, Windows] | None:
    """Every fourth block, counting back from the last, is held out. A forecast there may look back beyond it."""
    size = int(np.clip(sum(len(episode.seen) for episode in flights.episodes) // FOLD, SCORED + 1, BLOCK))
    kept, held, starts, passed = [], [], list[tuple[int, int]](), 0
    for episode in flights.episodes[::-1]:
        end = len(episode.seen)
        cuts = np.linspace(0, end, max(end // size, 1) + 1).astype(int).tolist()
        for first, last in zip(cuts[-2::-1], cuts[:0:-1], strict=True):
            if passed % FOLD == 0:
                kept.append(episode.part(last, end))
                held.append(episode.part(0, last))
                starts += [(len(held) - 1, now) for now in range(first, max(last - SCORED, first + 1), EVERY)]
                end = first
            passed += 1
        kept.append(episode.part(0, end))
    if not (kept := [episode for episode in kept[::-1] if len(episode.seen) >= SHORTEST]):
        return None
    chosen = [starts[i] for i in spread(np.ones(len(starts)), MAX_WINDOWS)]
    return flights._replace(episodes=kept), windows(held, chosen)


def first_part(flights: Flights, share: float) -> Flights:
    left, kept = round(share * sum(len(episode.seen) for episode in flights.episodes)), []
    for episode in flights.episodes:
        kept += [episode.part(0, left)] * (left >= SHORTEST)
        left -= len(episode.seen)
    return flights._replace(episodes=kept)


def of_model(model: Model, cut: Windows) -> Score:
    forecast = model.forecast(cut)
    return _score(forecast.position, forecast.radius, cut, model.watched)


def of_reference(reference: WholeState, cut: Windows, watched: Array) -> Score:
    track, variance = reference.forecast(cut)
    return _score(track, np.sqrt(-np.log1p(-LEVEL) * variance[..., :2].sum(-1)), cut, watched)


def best_reference(
    training: Flights, cut: Windows, watched: Array, points: int = MAX_POINTS
) -> tuple[WholeState, Score]:
    """Of the form, increments or next positions, that does better on `cut`. Choosing there favours the reference."""
    forms = [WholeState(training, increments, points=points) for increments in (True, False)]
    scored = [(form, of_reference(form, cut, watched)) for form in forms]
    return min(scored, key=lambda pair: float(np.nansum(rms(pair[1].errors)[: SCORED + 1])))


def of_constant_velocity(training: Flights, cut: Windows, watched: Array) -> Score:
    """Its band is what covered its errors in training."""
    earlier = windows(training.episodes, instants(training.episodes, MAX_WINDOWS, lively=False))
    errors = _score(constant_velocity(earlier), np.zeros(1), earlier, watched).errors.swapaxes(0, 1)
    radius = [np.nanquantile(step, LEVEL) if np.isfinite(step).any() else TINY for step in errors]
    return _score(constant_velocity(cut), np.maximum.accumulate(radius)[:, None], cut, watched)


def _score(track: Array, radius: Array, cut: Windows, watched: Array) -> Score:
    miss = np.where(cut.seen[:, PAST:, :, None], (track - cut.position[:, PAST:])[..., :2], np.nan)
    errors = np.linalg.norm(miss, axis=-1)
    return Score(track, errors, radius + np.zeros(errors.shape), np.linalg.norm(miss[:, :, watched].mean(2), axis=-1))
