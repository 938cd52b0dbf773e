"""Fitting a response to windows of flight, and reading off what the flight showed of the drone's limits."""

import numpy as np
from scipy.optimize import least_squares

from groundstation.learning.vehicle.model import Evidence
from groundstation.learning.vehicle.response import MAX_DELAY, Response, Rollout, roll
from groundstation.learning.vehicle.windows import HORIZON, NOW, Windows
from onboard.fleet import TICK
from onboard.vectors import Array, dot, unit

UNLIMITED = 50.0  # m/s²
LOW = Response(0.02, 0.002, 0.08, 0.02, 0.1, 0.1, 0.005)
HIGH = Response(20.0, MAX_DELAY, 20.0, 1.0, UNLIMITED, UNLIMITED, 1.0)
USUAL = Response(1.0, 0.08, 0.5, 0.12, 3.0, 3.0, 0.05)
PULL = 0.3  # towards USUAL, in standard errors for each factor of e; it only settles what the data leave open
MOST, ROUNDS = 96, 14  # windows, and steps of the optimiser
SATURATED = 1.3  # times a limit that must be asked for, over most of a window, for that window to show the limit
BEHIND = 0.3  # m/s that it must also trail its setpoint by, beyond its lag; a velocity estimate can err by nearly that
WITNESSES = 3  # such windows
WEAKEST = 0.1  # quantile
NEEDED = 1.25  # times the error in those windows that the best response without limits must have


def briskest(windows: Windows, most: int) -> Array:
    """Rows spread evenly through time and manoeuvre together, so that hovering does not crowd out the rest."""
    if len(windows.time) <= most:
        return np.arange(len(windows.time))
    effort = np.abs(windows.velocity[:, -1] - windows.velocity[:, NOW])
    weight = np.cumsum(np.minimum((1 + 3 * effort / (effort.mean() + 1e-9)) * (most / 4 / len(effort)), 1.0))
    return np.unique(weight.searchsorted(np.linspace(weight[0], weight[-1], most)))


def identify(windows: Windows, homing: bool, start: Response | None = None, least: Response = LOW) -> Response:
    """Least squares on whole predicted velocities, which noise in any one sample does not bias."""
    windows = windows.take(briskest(windows, MOST))
    flew, low, high = windows.velocity[:, NOW + 1 :], np.log(least), np.log(HIGH)
    change = np.abs(flew - windows.velocity[:, NOW, None])
    error = 0.02 + 0.1 * np.sqrt((change**2).mean())  # m/s
    # The limits start where they just bite, since beyond that the fit could not feel them.
    limit = max(np.quantile(change[:, -1], 0.98) / HORIZON, 0.5)
    first = np.log(start or USUAL._replace(thrust=limit, braking=limit))

    def errors(logs: Array) -> Array:
        """(candidates, errors) of (candidates, parameters)."""
        missed = (roll(Response(*np.exp(logs).T[..., None]), windows, homing).velocity - flew)[..., 3::4] / error
        missed = missed.reshape(len(logs), -1)
        return np.hstack([missed.real, missed.imag, PULL * (logs - np.log(USUAL))])

    def slopes(logs: Array) -> Array:
        nearby = errors(logs - 1e-4 * np.eye(len(logs) + 1, len(logs), -1))
        found: Array = (nearby[0] - nearby[1:]).T / 1e-4
        return found

    fit = least_squares(
        lambda logs: errors(logs[None])[0], first.clip(low + 1e-3, high - 1e-3), slopes, (low, high),
        loss="soft_l1", ftol=2e-3, max_nfev=ROUNDS,
    )  # fmt: skip
    return Response(*np.exp(fit.x).tolist())


def evidence(response: Response, windows: Windows, rollout: Rollout, unexplained: float, strayed: float) -> Evidence:
    speed = np.abs(windows.velocity[:, NOW:])
    slowing = np.sort(speed[:, 0] - speed[:, 10])[-WITNESSES:].min() / (10 * TICK)
    expected = rollout.velocity[:, -1] - windows.velocity[:, NOW]
    shortfall = dot(rollout.velocity[:, -1] - windows.velocity[:, -1], unit(expected)) / HORIZON  # m/s²
    limits = []
    for sign, limit in (1, response.thrust), (-1, response.braking):
        shown = (sign * rollout.load > max(SATURATED, 1 + BEHIND / (limit * response.lag))).mean(1) > 0.6
        real = shown.sum() >= WITNESSES and _needs_limits(response, windows, shown)
        worst = max(np.quantile(shortfall[shown], 1 - WEAKEST), 0.0) if real else np.nan
        limits.append(float(np.maximum(limit - worst, LOW.braking)))
    top = float(np.sort(speed[:, 0])[-WITNESSES:].min())
    return Evidence(top, max(float(slowing), 0.0), limits[0], limits[1], unexplained, strayed)


def _needs_limits(response: Response, windows: Windows, shown: Array) -> bool:
    """Noise and gaps can settle the fit on a limit that explains them no better than a longer lag would."""
    never = {"thrust": 0.9 * UNLIMITED, "braking": 0.9 * UNLIMITED}
    free, witnesses = identify(windows, False, response, LOW._replace(**never)), windows.take(shown)
    errors = [np.abs(roll(r, witnesses).velocity - witnesses.velocity[:, NOW + 1 :]).mean() for r in (response, free)]
    return bool(errors[1] > NEEDED * errors[0])
