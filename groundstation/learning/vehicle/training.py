"""Learning one drone's model, and scoring it on stretches of the flight that it has not seen."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel

from groundstation.learning.tracks import Signal, Track
from groundstation.learning.vehicle.identify import briskest, evidence, identify
from groundstation.learning.vehicle.model import (
    MAX_ROWS,
    Evidence,
    Model,
    Plane,
    Process,
    by_axis,
    features,
    scaled,
    whitening,
)
from groundstation.learning.vehicle.response import Response, roll
from groundstation.learning.vehicle.windows import HORIZON, NOW, Windows, cut, every
from onboard.errors import CoveyError
from onboard.fleet import Airframe
from onboard.supervisor import Alert
from onboard.vectors import LEVEL, TINY, Array, to_ned

STRIDE, MOST = 0.2, 4000  # s between windows, and their number at most
BLOCK = 20  # windows; every third block is held out
FEWEST = 2 * BLOCK
TUNING = 80  # rows from which a kernel's parameters are chosen
FOLDS = 5
SHARES = 0.15, 0.4  # of the training windows, for the learning curve
MOVED, MOVES = 0.25, 8  # m/s of change within a horizon, and such windows, for a response to be learned
EXPLAINED = 0.6  # the response's error in those windows, at most, over that of constant velocity


class Score(NamedTuple):
    """Root mean square errors in metres, one horizon ahead, on held-out windows."""

    model: float
    plain_gp: float
    constant_velocity: float
    coverage_95: float  # the share of errors inside the model's 95% band
    plain_gp_coverage_95: float


class Trace(NamedTuple):
    """The held-out windows. The rest are (3, windows) metres, by north, east and down."""

    time: Array
    flown: Array  # in one horizon
    coasted: Array  # at constant velocity
    ours: Array
    deviation: Array
    plain: Array
    plain_deviation: Array

    def surprises(self) -> Array:
        """Errors in deviations, ours and then the plain process's. An axis that the log lacks does not count."""
        moved = self.flown != 0 if self.flown.any() else self.flown == 0
        errors = np.abs(np.array([self.ours, self.plain]) - self.flown) / [self.deviation, self.plain_deviation]
        return np.asarray(errors[:, moved])

    def score(self) -> Score:
        errors = np.sqrt(((np.array([self.ours, self.plain, self.coasted]) - self.flown) ** 2).sum(1).mean(1))
        return Score(*errors.tolist(), *(self.surprises() <= 1.96).mean(1).tolist())


class Fit(NamedTuple):
    model: Model
    trace: Trace
    curve: list[tuple[float, Score]]  # by seconds of flight learned from


class _Learner(NamedTuple):
    """One plane's model and the plain process beside it, which has the same inputs and no structure."""

    plane: Plane
    ours: GaussianProcessRegressor
    plain: GaussianProcessRegressor
    units: Array  # of the plain one's inputs


def train(track: Track, airframe: Airframe | None = None, source: str = "", curved: bool = False) -> Fit:
    """Without `curved`, the learning curve has only its last point."""
    kind, scale = track.kind if track.setpoints else "none", np.ones(3)
    stride = max(STRIDE, float(np.minimum(np.diff(track.time), 1.0)[track.flying[1:]].sum()) / MOST)
    rows, homing = every(track, stride), kind == "position"
    planes = cut(track, rows)
    if (count := len(planes[LEVEL].time)) < FEWEST:
        lack = "unbroken flight" + " with setpoints" * bool(track.setpoints)
        raise CoveyError(f"too little {lack}; it needs about {FEWEST * STRIDE + 2:.0f} s, sampled at 2 Hz or more")
    time, held = planes[LEVEL].time, np.arange(count) // min(BLOCK, count // 6) % 3 == 1
    # No future that is learned from may overlap one that is scored.
    clear = time[held].searchsorted(time - HORIZON + 1e-6) == time[held].searchsorted(time + HORIZON - 1e-6)
    taught = np.flatnonzero(clear)
    if kind == "command" and track.setpoints:
        scale = _command_scale([windows.take(taught) for windows in planes])
        planes = cut(track._replace(setpoints=Signal(track.setpoints.time, track.setpoints.value * scale)), rows)
    unseen = [windows.take(held) for windows in planes]
    full = [_learn(windows.take(taught), homing, i == LEVEL) for i, windows in enumerate(planes)]
    curve = []
    for size in sorted({max(round(share * len(taught)), 4) for share in SHARES if curved}):
        fewer = [_learn(w.take(taught[:size]), homing, i == LEVEL, full[i]) for i, w in enumerate(planes)]
        curve.append((size * stride, _trace(fewer, unseen, homing).score()))
    trace = _trace(full, unseen, homing)
    curve.append((len(taught) * stride, trace.score()))
    strayed = _strayed(track, airframe), np.nan
    final = tuple(_final(full[i], w, kind, i == LEVEL, strayed[i]) for i, w in enumerate(planes))
    return Fit(Model(track.id, kind, scale, final, airframe, source), trace, curve)


def _command_scale(planes: list[Windows]) -> Array:
    """A first guess at what a command means on each axis, sign included. The response's gain refines it."""
    sent = to_ned(np.stack([w.setpoint[:, NOW - 4 : NOW + 6].mean(1) for w in planes], -1))
    now, later = (to_ned(np.stack([w.velocity[:, k] for w in planes], -1)) for k in (NOW, NOW + 10))
    effects = [np.linalg.lstsq(np.column_stack([sent[:, i], now[:, i]]), later[:, i])[0][0] for i in range(3)]
    size = np.array([now[:, axes].std() / (sent[:, axes].std() + 1e-9) for axes in ([0, 1], [0, 1], [2])])
    scale: Array = np.copysign(size, effects)
    return scale


def _learn(windows: Windows, homing: bool, level: bool, tuned: _Learner | None = None) -> _Learner:
    """With `tuned`, its kernels are used as they are."""
    response = identify(windows, homing)
    process, ours = _residual(response, windows, homing, level, tuned and tuned.ours)
    windows = windows.take(briskest(windows, MAX_ROWS // (1 + level)))
    kernel = ConstantKernel(1.0) * RBF(5.0, (0.3, 1e3)) + WhiteKernel(0.01, (1e-6, 10))
    inputs = by_axis(features(windows, homing), level)
    units = tuned.units if tuned else _sizes(inputs)
    plain = _regress(kernel, inputs / units, by_axis(windows.flown, level), tuned and tuned.plain, normalise=True)
    return _Learner(Plane(response, process, Evidence(*[np.nan] * 6), False), ours, plain, units)


def _sizes(rows: Array) -> Array:
    sizes: Array = np.sqrt((rows**2).mean(0)) + 0.003  # nothing is measured to better than millimetres
    return sizes


def _residual(
    response: Response, windows: Windows, homing: bool, level: bool, tuned: GaussianProcessRegressor | None
) -> tuple[Process, GaussianProcessRegressor]:
    windows = windows.take(briskest(windows, MAX_ROWS // (1 + level)))
    flown = roll(response, windows, homing).flown
    inputs, scale = scaled(windows, flown, homing, level)
    rows = np.column_stack([inputs, by_axis((windows.flown - flown) / scale, level)])
    units = _sizes(rows)
    inputs, targets = rows[:, :-1] / units[:-1], rows[:, -1] / units[-1]
    # Neighbouring windows overlap, and would pass their shared noise off as fine detail: hence the lower bounds.
    kernel = ConstantKernel(0.1, (0.02, 10)) * DotProduct(0, "fixed")
    kernel += ConstantKernel(0.3, (1e-3, 10)) * RBF(6.0, (5.0, 30))
    ours = _regress(kernel + WhiteKernel(0.3, (0.05, 3)), inputs @ whitening(inputs), targets, tuned)
    # For the same reason it is too sure. Widen it until whole stretches of the flight, left out, fall inside its band.
    sure = Process(inputs, targets, units, found := np.exp(ours.kernel_.theta))
    stretch = np.tile(np.arange(len(flown)) * FOLDS // len(flown), 1 + level)
    surprises = np.concatenate([sure.surprises(np.flatnonzero(stretch == k)) for k in np.unique(stretch)])
    wider = max(np.quantile(np.abs(surprises), 0.97) / 1.96, 1.0) ** 2
    return Process(inputs, targets, units, found * (wider, wider, 1, wider)), ours


def _regress(
    kernel: Any, inputs: Array, targets: Array, tuned: GaussianProcessRegressor | None, normalise: bool = False
) -> GaussianProcessRegressor:
    if tuned is None:
        few = np.linspace(0, len(inputs) - 1, min(TUNING, len(inputs))).astype(int)
        # A parameter at its bound is an answer.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            tuned = GaussianProcessRegressor(kernel, normalize_y=normalise).fit(inputs[few], targets[few])
    return GaussianProcessRegressor(tuned.kernel_, optimizer=None, normalize_y=normalise).fit(inputs, targets)


def _trace(learners: list[_Learner], planes: list[Windows], homing: bool) -> Trace:
    axes = []
    for i, ((plane, _, plain, units), windows) in enumerate(zip(learners, planes, strict=True)):
        level = i == LEVEL
        ours, variance = plane.predict(windows, homing, level)
        theirs, doubt = plain.predict(by_axis(features(windows, homing), level) / units, True)
        places = (by_axis(place, level) for place in (windows.flown, windows.coasted, ours))
        axes.append(np.array([*places, np.sqrt(variance.ravel()), theirs, doubt + TINY]))
    return Trace(planes[LEVEL].time, *np.hstack(axes).reshape(6, 3, -1))


def _final(learner: _Learner, windows: Windows, kind: str, level: bool, strayed: float) -> Plane:
    """Bounds must answer to the whole flight, so the model that is kept learns from the held-out part too."""
    homing = kind == "position"
    response = identify(windows, homing, learner.plane.response)
    plane = learner.plane._replace(
        response=response, process=_residual(response, windows, homing, level, learner.ours)[0]
    )
    rollout = roll(response, windows, homing)
    mean, variance = plane.corrected(windows, rollout.flown, homing, level)
    unexplained = float(np.quantile(np.abs(mean - rollout.flown) + 2 * np.sqrt(variance.sum(0)), 0.99))
    change = np.abs(windows.velocity[:, -1] - windows.velocity[:, NOW])
    missed, moved = np.abs(windows.velocity[:, -1] - rollout.velocity[:, -1]), change > MOVED
    learned = kind != "none" and moved.sum() >= MOVES and missed[moved].mean() < EXPLAINED * change[moved].mean()
    shown = evidence(response, windows, rollout, unexplained, strayed)
    if not learned or kind != "velocity":  # then what was asked of it is itself a guess
        shown = shown._replace(thrust=np.nan, braking=np.nan)
    return plane._replace(evidence=shown, learned=bool(learned))


def _strayed(track: Track, airframe: Airframe | None) -> float:
    """An agent widens its margin to its tracking error. A poor or jumping fix widens it too, and does not count."""
    if track.margin is None or track.alerts is None or airframe is None:
        return np.nan
    sound = track.flying & (track.alerts & int(Alert.GPS_DEGRADED | Alert.ESTIMATE_JUMPED) == 0)
    grew = track.margin[1:][sound[1:] & sound[:-1] & (np.diff(track.margin) > 0) & (np.diff(track.time) < HORIZON)]
    return max(float(grew.max()) - airframe.position_error, 0.0) if len(grew) else np.nan
