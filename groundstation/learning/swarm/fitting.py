"""Fitting Covey's model: the structure, then a GP on its forecasts' errors, then a band around what is still left."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import BayesianRidge

from groundstation.learning.swarm.coupling import Regression
from groundstation.learning.swarm.dynamics import roll
from groundstation.learning.swarm.episodes import PAST, SCORED, STEP, Flights, windows
from groundstation.learning.swarm.identify import identify, instants
from groundstation.learning.swarm.model import CAUSES, KNOT, Band, Model, Residual, causes, cues
from onboard.vectors import TINY, Array

MAX_WINDOWS, MAX_ROWS = 120, 3000  # these and the next two bound the cost however long the flight
EXACT, INDUCING = 150, 60  # points in the GP that sets the length scale, and in the sparse one that predicts
LEVEL = 0.95
UNTRIED = 0.3  # s by which the answer to steering may be off, before any has been seen


class Fit(NamedTuple):
    model: Model
    regression: Regression
    noise: float  # m on each axis: how far drones are from where the model puts them, relative to each other


def fit(flights: Flights, like: Model | None = None) -> Fit:
    dynamics, regression = identify(flights, like.dynamics if like else None)
    cut = windows(flights.episodes, instants(flights.episodes, MAX_WINDOWS, lively=False))
    track, seen = roll([dynamics], cut)[0], cut.seen[:, PAST::KNOT]
    errors = (cut.position[:, PAST:] - track)[:, ::KNOT, :, :2]
    residual, unexplained = _residual(cues(track, cut), errors, seen)
    watched = dynamics.access > 0 if dynamics.access.any() else np.ones(len(flights.ids), bool)
    sizes, everyone = causes(track, cut), seen[..., watched].all(-1)
    # A forecast's errors are much alike, so there are few independent ones. With n, the next exceeds all in 1/(n + 1).
    level = min(LEVEL * (1 + SCORED * STEP / flights.seconds), 0.98)
    drone = mean = _band(sizes[seen], unexplained[seen], level)
    if everyone.any():
        mean = _band(sizes[:, :, watched].mean(2)[everyone], unexplained[:, :, watched].mean(2)[everyone], level)
    jolts = sum((np.diff(episode.steering, axis=0) ** 2).sum() for episode in flights.episodes)
    # Each change of steering measures the answer to within the band, as in a regression with a prior of UNTRIED.
    untried = np.eye(CAUSES)[0] / (UNTRIED**-2 + jolts / (sizes[seen] @ drone).mean())
    band = Band(drone + untried, mean + untried, float(sizes[..., -1].max()))
    model = Model(np.array(flights.ids), watched, dynamics, residual, band)
    apart = (errors - errors.mean(2, keepdims=True))[seen]
    return Fit(model, regression, float(1.48 * np.median(np.abs(apart))))


def _residual(inputs: Array, errors: Array, seen: Array) -> tuple[Residual, Array]:
    """The GP, and the errors that remain where it has not been shown the answer.

    Errors of one window are alike, which would make the GP too sure of itself. So it is also fitted on each half of
    the flight, and counts only as far as it foretold the other half.
    """
    rng, usable = np.random.default_rng(0), np.broadcast_to(seen[..., None], errors.shape)
    rows = rng.permutation(np.flatnonzero(usable))[:MAX_ROWS]
    x, y = inputs.reshape(errors.size, -1)[rows], errors.ravel()[rows]
    mirror = rng.choice([-1, 1], len(rows))  # nothing prefers north to south
    x[:, 1:] *= mirror[:, None]
    scale, unit = x.std(0) + 1e-6, y.std() + 1e-9
    x, y = x / scale, y * mirror / unit
    kernel = ConstantKernel(0.3, (1e-3, 1e2)) * RBF(3.0, (1.5, 20.0)) + WhiteKernel(0.7, (1e-3, 2.0))
    # A bound is the right answer when nothing is left over.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        length = GaussianProcessRegressor(kernel).fit(x[:EXACT], y[:EXACT]).kernel_.k1.k2.length_scale
    basis = Nystroem(gamma=0.5, n_components=min(INDUCING, len(x)), random_state=0)
    features = basis.fit_transform(x / length)

    def posterior(chosen: Array) -> Residual:
        ridge, root = BayesianRidge(fit_intercept=False).fit(features[chosen], y[chosen]), unit * basis.normalization_
        return Residual(scale * length, basis.components_, ridge.coef_ @ root, root.T @ ridge.sigma_ @ root)

    half, foretold = len(errors) // 2, np.zeros(errors.shape)
    early = rows < half * errors[0].size
    if min(early.sum(), (~early).sum()) > INDUCING:
        foretold[:half] = posterior(~early).predict(inputs[:half])[0]
        foretold[half:] = posterior(early).predict(inputs[half:])[0]
    share = np.clip((foretold * errors)[usable].sum() / ((foretold**2)[usable].sum() + TINY), 0, 1)
    whole = posterior(np.arange(len(rows)))
    return whole._replace(mean=share * whole.mean, covariance=share**2 * whole.covariance), errors - share * foretold


def _band(sizes: Array, errors: Array, level: float) -> Array:
    """Weights for the causes by maximum likelihood, scaled until they cover `level` of the errors."""
    squares = (errors**2).sum(-1) + TINY
    expected = np.full(len(squares), squares.mean())
    for _ in range(5):
        weights = nnls(sizes / expected[:, None], squares / expected)[0]
        weights[1] += 0.01 * np.median(squares)
        expected = sizes @ weights
    return np.asarray(weights * np.quantile(squares / expected, level))
