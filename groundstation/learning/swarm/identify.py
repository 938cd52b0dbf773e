"""Fitting the structure. Regression proposes graphs, and whole forecasts choose among them and set the rest."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from groundstation.learning.swarm import coupling
from groundstation.learning.swarm.coupling import Bumps, Regression, bounded_step, usual
from groundstation.learning.swarm.dynamics import LIMITS, UNLIMITED, Dynamics, roll
from groundstation.learning.swarm.episodes import PAST, SCORED, Episode, Flights, spread, windows
from onboard.vectors import TINY, Array

MAX_TRACKS = 400  # windows times drones in one comparison, which bounds the cost however long the flight
EVERY = 5  # steps between the starts of windows, and between the errors that count
WORTH = 1.03  # a term stays if the cost is this much higher without it
OWN_WEIGHTS = 1.15  # likewise, for a weight of its own on each pair
FAINT = 0.1  # of the PI law's integral term; less is taken for none
# What a fit may change. Scales change by factors.
TIMES = {"lag": 3.0, "climb_lag": 3.0, "lead": 1.5, "stale": 1.0, "delay": 1.5, "dither_delay": 1.0}  # s at most
SCALES = "weights", "access", "integral", "restless", *LIMITS
NUDGE, STRIDE = 0.02, 1.0  # a finite difference, and the longest step: in s, or the logarithm of a factor


def instants(episodes: Sequence[Episode], most: int, lively: bool = True) -> list[tuple[int, int]]:
    """Starts for forecasts, spread over the flight; if `lively`, more densely where velocities change."""
    starts, weights = [], []
    for index, episode in enumerate(episodes):
        steps = len(episode.seen)
        now = np.arange(min(PAST // 2, max(steps - 2 * SCORED, 0)), steps - EVERY, EVERY)
        before, middle, end = (episode.position[(now + ahead).clip(0, steps - 1)] for ahead in (-10, 5, 20))
        starts += [(index, step) for step in now.tolist()]
        weights.append(np.sqrt(((before - 2 * middle + end) ** 2).mean((1, 2))))
    weight = np.concatenate(weights)
    return [starts[i] for i in spread(weight * lively + 0.2 * weight.mean(), most)]


class Trial:
    """Compares models by their errors over the same windows."""

    def __init__(self, flights: Flights) -> None:
        most = min(max(MAX_TRACKS // len(flights.ids), 16), 64)
        self.cut = cut = windows(flights.episodes, instants(flights.episodes, most), SCORED)
        self.tops = _tops(flights)
        self.climbs = self.tops["climb_speed"] > 0.2 * self.tops["speed"]
        self.truth, self.seen = cut.position[:, PAST + EVERY :: EVERY], cut.seen[:, PAST + EVERY :: EVERY, :, None]

    def free(self, model: Dynamics) -> list[str]:
        """The parameters that these windows can say something of."""
        idle = {"delay": not self.cut.steering.any(), "dither_delay": not self.cut.dither.any()}
        scales = [name for name in SCALES if 0 < np.max(getattr(model, name)) < UNLIMITED]
        return [name for name in (*scales, *TIMES) if not idle.get(name, "climb" in name and not self.climbs)]

    def errors(self, models: Sequence[Dynamics]) -> Array:
        errors = (roll(models, self.cut)[:, :, EVERY::EVERY] - self.truth) * self.seen
        return np.asarray(np.nan_to_num(errors, nan=1e6).clip(-1e6, 1e6))

    def costs(self, models: Sequence[Dynamics]) -> Array:
        """The mean of each window's RMS error, so that a few odd ones cannot rule."""
        return np.asarray(_sizes(self.errors(models)).mean(1))

    def best(self, models: Sequence[Dynamics], handicaps: Array | float = 1.0) -> Dynamics:
        return models[int((self.costs(models) * handicaps).argmin())]

    def refine(self, model: Dynamics, names: Sequence[str], rounds: int) -> Dynamics:
        """Levenberg-Marquardt on the named parameters. Each round tries several dampings at once."""
        for _ in range(rounds):
            errors = self.errors([model, *(_moved(model, [name], [NUDGE]) for name in names)])
            size = _sizes(errors[0])
            rows = (errors / np.sqrt(size)[:, None, None, None]).reshape(len(errors), -1)
            slopes = (rows[1:] - rows[0]) / NUDGE
            gram, gradient = slopes @ slopes.T, slopes @ rows[0]
            floor = np.diag(gram.diagonal() + 1e-3 * gram.diagonal().max() + TINY)
            least = np.array([min(getattr(model, name), STRIDE) if name in TIMES else STRIDE for name in names])
            steps = [bounded_step(gram + damping * floor, gradient, least) for damping in (1e-4, 1e-2, 0.3)]
            tried = [_moved(model, names, step / max(step.max() / STRIDE, 1)) for step in steps]
            costs = self.costs(tried)
            model = tried[int(costs.argmin())] if costs.min() < size.mean() else model
            if costs.min() > 0.995 * size.mean():
                break
        return model

    def recentre(self, model: Dynamics) -> Dynamics:
        """One Gauss-Newton step on the offsets. The axes barely interact, so one forecast a drone serves all three."""
        moves = NUDGE * np.eye(len(model.offsets))[:, :, None]
        errors = self.errors([model, *(model._replace(offsets=model.offsets + move) for move in moves)])
        rows = errors.reshape(len(errors), -1, 3).T
        step = [np.linalg.lstsq((axis[:, 1:] - axis[:, :1]) / NUDGE, -axis[:, 0], 0.02)[0] for axis in rows]
        return self.best([model, model._replace(offsets=model.offsets + np.transpose(step))])


def identify(flights: Flights, like: Dynamics | None = None) -> tuple[Dynamics, Regression]:
    """The best model, and the regression behind its graph. Starting from one `like` it saves half the time."""
    data, trial = coupling.bumps(flights), Trial(flights)
    model = like or _first(flights, data, trial)
    lifted = [("speed", UNLIMITED), ("accel", UNLIMITED)]  # the regression does without limits that barely matter
    cost, *without = trial.costs([model, *(_with(model, [change]) for change in lifted)])
    start = _with(model, [change for change, other in zip(lifted, without, strict=True) if other < WORTH * cost])
    fit = coupling.regress(flights, data, start)
    options = [model, *_graphs(model, fit, flights)]
    model = trial.best(options, np.array([1.0] * (len(options) - 1) + [OWN_WEIGHTS]))
    model = model if flights.slotted else trial.recentre(model)
    model = trial.refine(model, trial.free(model), 4)
    return _simplest(_leap(model, trial), trial), fit


def _first(flights: Flights, data: Bumps, trial: Trial) -> Dynamics:
    """The better of a rough P model and a rough PI model."""
    count, tops, finalists = len(flights.ids), trial.tops, list[Dynamics]()
    access = np.zeros(count) if flights.accessible is None else 1.0 * flights.accessible
    for integral in 0.0, 1.0:
        blank = Dynamics(np.zeros((count, count)), access, np.zeros((count, 3)), integral)
        fits = [coupling.regress(flights, data, start) for start in (blank, blank._replace(speed=tops["speed"]))]
        options = [model for fit in fits for model in _graphs(fit.dynamics, fit, flights)[:-1]]
        # The PI regression takes one more derivative, so on real vehicles the P model can be the better start.
        for like, gain in itertools.product(finalists, (0.5, 0.75, 1.0)):
            start = like._replace(integral=1.0, weights=gain * like.weights, stale=0.0, restless=blank.restless)
            options += [start, start._replace(lag=0.7 * like.lag, lead=0.7 * like.lag)]
        model = trial.best(_limited(trial.best(options), trial))
        finalists.append(trial.refine(model, [name for name in trial.free(model) if name != "stale"], 4))
    model = trial.best(finalists, np.array([1, WORTH]))
    return model if model.integral > FAINT else model._replace(integral=0.0)


def _limited(model: Dynamics, trial: Trial) -> list[Dynamics]:
    """`model` with each combination of limits: none, or where the flight shows that they would lie."""
    choices = [[(name, UNLIMITED), (name, trial.tops[name])] for name in ("speed", "accel")]
    choices += [[("freeze", 0.0), ("freeze", 1.0)]] * bool(model.integral)
    return [_with(model, changes) for changes in itertools.product(*choices)]


def _leap(model: Dynamics, trial: Trial) -> Dynamics:
    """A delay can pass for a limit on acceleration, and small steps never undo that. So try starts further off."""
    climbs = [(name, top) for name, top in trial.tops.items() if "climb" in name and trial.climbs]
    cost, *others = trial.costs([model, *(_with(model, [change]) for change in climbs)])
    model = _with(model, [change for change, other in zip(climbs, others, strict=True) if other < cost])
    prompt = model._replace(delay=min(model.delay, model.dither_delay), stale=0.0)
    starts = [each for each in _limited(prompt, trial) if each.accel < UNLIMITED]
    start = trial.best([*starts, *(each._replace(integral=1.0) for each in starts if model.integral)])
    return trial.best([trial.refine(each, trial.free(each), 4) for each in (model, start)])


def _graphs(model: Dynamics, fit: Regression, flights: Flights) -> list[Dynamics]:
    """`model` with one gain on the regression's strong pairs, on the weaker too, and on all; then with its weights."""
    weights, access, steered = fit.dynamics.weights, fit.dynamics.access, flights.accessible
    if steered is None:
        steered = (access > 0.5 * access.max()) & any(episode.steering.any() for episode in flights.episodes)
    model = model._replace(access=steered * np.sum(model.access * steered) / max(steered.sum(), 1))
    supports = [weights > 0.5 * usual(weights), weights > 0.2 * usual(weights), ~np.eye(len(weights), dtype=bool)]
    shapes = [*supports, weights] if flights.graph is None else [flights.graph] * 2
    options = [model._replace(weights=w * model.weights.sum() / (w.sum() + TINY)) for w in shapes]
    return options if flights.slotted else [m._replace(offsets=coupling.offsets(m, fit)) for m in options]


def _simplest(model: Dynamics, trial: Trial) -> Dynamics:
    """Without the terms that do not earn their place."""
    plain = {name: Dynamics._field_defaults[name] for name in (*TIMES, *LIMITS)}
    spare = [(name, value) for name, value in plain.items() if getattr(model, name) != value]
    spare += [("offsets", 0 * model.offsets)] * bool(model.offsets.any())
    cost, *without = trial.costs([model, *(_with(model, [change]) for change in spare)])
    simpler = _with(model, [change for change, other in zip(spare, without, strict=True) if other < WORTH * cost])
    simpler = trial.refine(simpler, [name for name in trial.free(simpler) if np.any(getattr(simpler, name))], 2)
    chosen = trial.best([simpler, model], np.array([1, WORTH]))
    return chosen if trial.climbs else chosen._replace(climb_lag=chosen.lag)


def _tops(flights: Flights) -> dict[str, float]:
    """The highest speeds and accelerations that were kept up, which are where limits would lie."""
    rates = np.concatenate([coupling.rates(episode)[::2].reshape(-1, 2, 3) for episode in flights.episodes])
    sizes = np.stack([np.hypot(rates[..., 0], rates[..., 1]), np.abs(rates[..., 2])], -1).reshape(-1, 4)
    return dict(zip(LIMITS, (np.percentile(sizes, 98, axis=0) + 1e-3).tolist(), strict=True))


def _with(model: Dynamics, changes: Sequence[tuple[str, Any]]) -> Dynamics:
    return model._replace(**dict(changes))


def _moved(model: Dynamics, names: Sequence[str], steps: Sequence[float] | Array) -> Dynamics:
    for name, step in zip(names, steps, strict=True):
        old = getattr(model, name)
        model = model._replace(
            **{name: min(max(old + step, 0.0), TIMES[name]) if name in TIMES else old * np.exp(step)}
        )
    return model


def _sizes(errors: Array) -> Array:
    return np.asarray(np.sqrt((errors**2).mean((-3, -2, -1))) + 1e-6)
