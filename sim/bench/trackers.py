"""The controllers that `covey bench kernel` compares on the figure of eight, and the tuning that each gets.

The two baselines command the autopilot directly. Behind the gate its limits and its position loop would hold them back.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from onboard.behaviours.learned import SMOOTHING
from onboard.behaviours.trajectory import Trajectory
from onboard.fleet import Airframe
from onboard.vectors import Array
from sim.eights import Pilot, Solo, along, eight, misses, rms

ROWS = eight()
WINDOW = 0.1  # s either side over which the path's velocity is taken


class Trial(NamedTuple):
    airframe: Airframe
    samples: Array  # from a calibration flight in another wind
    seed: int


def proportional(_: Trial, gain: float) -> Pilot:
    def pilot(time: float, position: Array, _: Array) -> Array:
        return _level(gain * (along(ROWS, np.array(time)) - complex(*position[:2])))

    return pilot


def feed_forward(_: Trial, gain: float, damping: float, lead: float) -> Pilot:
    """The path's velocity `lead` seconds on, with feedback on position and velocity."""

    def pilot(time: float, position: Array, velocity: Array) -> Array:
        before, at, after = along(ROWS, time + np.add.outer([-WINDOW, 0, WINDOW], [0, lead]))
        now, soon = (after - before) / (2 * WINDOW)
        return _level(soon + gain * (at[0] - complex(*position[:2])) + damping * (now - complex(*velocity[:2])))

    return pilot


def ordinary(trial: Trial) -> Pilot:
    solo = Solo(trial.airframe)
    return solo.play(Trajectory(ROWS, solo.start))


def kernel(trial: Trial, smoothing: float = SMOOTHING) -> Pilot:
    solo = Solo(trial.airframe)
    solo.learner.study(trial.samples)
    solo.learner.smoothing = smoothing
    return solo.play(Trajectory(ROWS, solo.start, solo.learner))


# Each with the settings that its tuning starts from. Those with none fly as they are shipped.
TRACKERS: dict[str, tuple[Callable[..., Pilot], dict[str, float]]] = {
    "kernel": (kernel, {}),
    "kernel_tuned": (kernel, {"smoothing": SMOOTHING}),
    "proportional": (proportional, {"gain": 1.0}),
    "feed_forward": (feed_forward, {"gain": 1.0, "damping": 0.5, "lead": 0.5}),
    "ordinary": (ordinary, {}),
}


def errors(pilot: Pilot, trial: Trial) -> Array:
    return misses(pilot, ROWS, trial.seed, trial.airframe)


def tuned(name: str, trials: Sequence[Trial], budget: int) -> dict[str, float]:
    """By Nelder–Mead on the settings' logarithms, until they are within 5% or `budget` settings have been tried."""
    pilot, first = TRACKERS[name]

    def settings(logs: Array) -> dict[str, float]:
        return {key: round(float(first[key] * np.exp(log)), 4) for key, log in zip(first, logs, strict=True)}

    def cost(logs: Array) -> float:
        return rms(np.array([errors(pilot(trial, **settings(logs)), trial) for trial in trials]))

    simplex = 0.5 * np.eye(len(first) + 1, len(first), -1)
    options = {"maxfev": budget, "initial_simplex": simplex, "xatol": 0.05, "fatol": np.inf}
    return settings(minimize(cost, simplex[0], method="Nelder-Mead", options=options).x)


def _level(velocity: Array) -> Array:
    return np.array([velocity.real, velocity.imag, 0.0])
