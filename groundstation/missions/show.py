"""A show's trajectories, placed on the site and kept above the floor."""

import numpy as np

from groundstation.missions.paths import at
from onboard.errors import CoveyError
from onboard.fleet import TICK
from onboard.vectors import Array

EASING = 0.5  # share of the vertical acceleration used to join and leave the show; the rest is the show's own


def placed(track: Array, origin: tuple[float, float], heading: float) -> Array:
    """Skybrush's x points along the heading, its y to the left of that, and its z up."""
    t, x, y, z = track.T
    level = complex(*origin) + (x - 1j * y) * np.exp(1j * np.radians(heading))
    return np.stack([t, level.real, level.imag, -z], 1)


def lifted(path: Array, lowest: float, accel: float) -> Array:
    """The path with its take-off and landing raised to the height `lowest`. A dip between them is left as it is."""
    t, height = path[:, 0], -path[:, 3]
    if not len(above := np.flatnonzero(height >= lowest)):
        raise CoveyError(f"it never reaches {lowest:g} m, the fence's floor plus height_error; raise it")
    kinks, span = [], [-np.inf, np.inf]
    for end, (high, low) in enumerate([(above[0], above[0] - 1), (above[-1], above[-1] + 1)]):
        if 0 <= low < len(path):
            rate = (height[high] - height[low]) / (t[high] - t[low])
            span[end] = t[high] - (height[high] - lowest) / rate
            kinks.append((span[end], min(abs(rate) / (2 * EASING * accel), 10.0)))
    extra = [when + TICK * np.arange(-(half // TICK) - 1, half // TICK + 2) for when, half in kinks]
    times = np.unique(np.concatenate([t, *extra]).round(4))
    rows = np.column_stack([times, at(path, times)])
    rows[(times < span[0]) | (times > span[1]), 3] = -lowest
    for when, half in kinks:
        # Adding a·(half − |t − when|)²/2 spreads a step of 2·a·half in the climb rate over 2·half seconds.
        rows[:, 3] -= EASING * accel / 2 * np.maximum(half - np.abs(times - when), 0.0) ** 2
    return rows


def active(paths: list[Array]) -> tuple[float, float]:
    """From when the first drone moves until the last one stops."""
    moving = [path[:, 0][np.flatnonzero(np.diff(path[:, 1:], axis=0).any(1))[:, None] + (0, 1)] for path in paths]
    times = np.concatenate(moving)
    return (float(times.min()), float(times.max())) if len(times) else (0.0, 0.0)


def between(path: Array, start: float, end: float) -> Array:
    """That part of a path, with time counted from `start`."""
    t = path[:, 0]
    times = np.array([start, *t[(t > start + 1e-6) & (t < end - 1e-6)], end])
    return np.column_stack([times - start, at(path, times)])
