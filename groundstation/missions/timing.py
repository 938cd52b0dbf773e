"""A route's stops as a timed path. Velocity is linear between knots, so acceleration is bounded by construction."""

import math

import numpy as np

from groundstation.missions.route import Stop
from onboard.fleet import TICK
from onboard.vectors import TINY, Array, to_planes

ROUNDING = 0.25  # m by which a corner may miss its waypoint


def timed(stops: list[Stop], speed: Array, accel: Array) -> tuple[Array, Array]:
    """Rows of t, north, east, down within (horizontal, vertical) limits, and the time at which each stop is left."""
    legs = np.diff([stop.point for stop in stops], axis=0)
    length = np.linalg.norm(legs, axis=1)
    way = legs / length[:, None]
    asked = np.array([stop.speeds for stop in stops])[1:]
    limit = np.minimum(speed, np.stack([asked[:, 0], np.where(way[:, 2] < 0, asked[:, 1], asked[:, 2])], 1))
    top, push = _along(way, limit), _along(way, accel)

    # A corner is a parabola from `cut` before the waypoint to `cut` after it. Flown at speed v it takes 2·cut/v,
    # needs an acceleration of v²·|turn| / 2·cut, and misses the waypoint by cut·|turn|/4.
    cut, passing = np.zeros((2, len(stops)))
    for i in (i for i in range(1, len(legs)) if not stops[i].wait):
        turn, fastest = way[i] - way[i - 1], min(top[i - 1 : i + 1])
        reach = float(_along(turn, accel))
        miss = 4 * ROUNDING / (np.linalg.norm(turn) + TINY)
        cut[i] = min(miss, min(length[i - 1 : i + 1]) / 2, fastest**2 / (2 * reach))
        passing[i] = math.sqrt(2 * cut[i] * reach)
    gain = 2 * push * np.maximum(length - cut[:-1] - cut[1:], 0.0)  # the most that v² can change on each straight
    for i in range(len(legs)):
        passing[i + 1] = min(passing[i + 1], math.sqrt(passing[i] ** 2 + gain[i]))
    for i in reversed(range(len(legs))):
        passing[i] = min(passing[i], math.sqrt(passing[i + 1] ** 2 + gain[i]))

    pieces = [(stops[0].wait, np.zeros(3))]  # how long each lasts, and the velocity at its end
    for i, stop in enumerate(stops[1:]):
        first, last = passing[i : i + 2]
        spare = (gain[i] + first**2 + last**2) / 2  # v² if it only sped up and slowed down
        peak = min(top[i], math.sqrt(spare))
        pieces += [
            ((peak - first) / push[i], peak * way[i]),
            ((spare - peak**2) / (push[i] * peak), peak * way[i]),
            ((peak - last) / push[i], last * way[i]),
            (2 * cut[i + 1] / last, last * way[i + 1]) if last else (stop.wait, np.zeros(3)),
        ]
    return _sampled(stops[0].point, pieces), np.cumsum([seconds for seconds, _ in pieces])[::4]


def _along(vectors: Array, limit: Array) -> Array:
    """The largest multiple of each vector that is within a horizontal and a vertical limit."""
    multiple: Array = (limit / (np.abs(to_planes(vectors)) + TINY)).min(-1)
    return multiple


def _sampled(start: Array, pieces: list[tuple[float, Array]]) -> Array:
    rows, velocity = [np.array([[0.0, *start]])], np.zeros(3)
    for seconds, final in pieces:
        if seconds > 1e-6:
            steps = 1 if np.array_equal(final, velocity) else min(math.ceil(seconds / TICK), 200)
            t = np.linspace(0, seconds, steps + 1)[1:, None]
            rows.append(rows[-1][-1] + np.hstack([t, velocity * t + (final - velocity) * t**2 / (2 * seconds)]))
        velocity = final
    return np.concatenate(rows)
