"""What Covey's model is compared with: constant velocity, and the whole-state GP of Alkan (2017)."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from groundstation.learning.swarm.episodes import PAST, Flights, Windows, spread
from onboard.vectors import Array

MAX_POINTS = 300  # an exact GP's cost grows with their cube
RECENT = 5  # steps over which a velocity is measured
NOISES, COLLAPSED = (1e-2, 0.3), 0.9  # shares of the variance: to start the search from, and at which it has failed


def constant_velocity(cut: Windows) -> Array:
    """(w, steps, n, 3)"""
    here, back = cut.position[:, PAST, None], cut.history.clip(1, RECENT)[:, None, None, None]
    ahead = np.arange(cut.seen.shape[1] - PAST)[:, None, None]
    return np.asarray(here + (here - cut.position[:, PAST - RECENT, None]) / back * ahead)


class WholeState:
    """One GP from every position and input to the next positions, or to their increments."""

    def __init__(
        self, flights: Flights, increments: bool, like: WholeState | None = None, points: int = MAX_POINTS
    ) -> None:
        """It takes its kernel from one `like` it, or else finds the most likely."""
        self.increments, states, nexts = increments, [], []
        for episode in flights.episodes:
            seen = (episode.seen[:-1] & episode.seen[1:]).mean(1) > 0.75
            states.append(_state(episode.position, episode.steering, episode.dither)[:-1][seen])
            nexts.append((episode.position[1:] - increments * episode.position[:-1])[seen])
        x, y = np.concatenate(states), np.concatenate(nexts).reshape(-1, 3 * len(flights.ids))
        rows, extent = spread(np.ones(len(x)), points), x[:, : y.shape[1]].std(0).reshape(-1, 3).max(0)
        self.moving = np.tile(extent > [-1, -1, 0.1 * extent.max()], len(flights.ids))  # a steady height is only noise
        for noise in NOISES:  # the search can end by calling everything noise
            kernel = ConstantKernel(1.0) * RBF(10.0, (1e-2, 1e5)) + WhiteKernel(noise, (1e-8, 1e1))
            self.gp = GaussianProcessRegressor(kernel, normalize_y=True)
            if like:
                self.gp.set_params(kernel=like.gp.kernel_, optimizer=None)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.gp.fit(x[rows], y[rows][:, self.moving])
            if like or self.gp.kernel_.k2.noise_level < COLLAPSED:
                break

    def forecast(self, cut: Windows) -> tuple[Array, Array]:
        """The (w, steps, n, 3) positions, and their variances if the steps' errors were independent."""
        track, variances = [cut.position[:, PAST]], [np.zeros(cut.position[:, PAST].shape)]
        for step in range(PAST, cut.seen.shape[1] - 1):
            mean, deviation = self.gp.predict(_state(track[-1], cut.steering[:, step], cut.dither[:, step]), True)
            position, variance = track[-1].reshape(len(mean), -1).copy(), variances[-1].reshape(len(mean), -1).copy()
            position[:, self.moving] = mean.reshape(len(mean), -1) + self.increments * position[:, self.moving]
            variance[:, self.moving] += deviation.reshape(len(mean), -1) ** 2
            track.append(position.reshape(track[0].shape))
            variances.append(variance.reshape(track[0].shape))
        return np.stack(track, 1), np.stack(variances, 1)


def _state(position: Array, steering: Array, dither: Array) -> Array:
    return np.hstack([position.reshape(len(steering), -1), steering, dither.reshape(len(steering), -1)])
