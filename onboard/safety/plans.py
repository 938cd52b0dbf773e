"""Plans, and where they lead. A plan is: fly the `detour` velocity for `wait` seconds, then straight to the goal."""

import numpy as np

from onboard.safety.stopping import lead_point
from onboard.vectors import Array, along

PLAN = np.dtype(
    [
        ("lead", complex),  # m, its lead point now
        ("command", complex),  # m/s
        ("detour", complex),  # m/s
        ("wait", float),  # s; none left means straight to the goal
        ("goal", complex),
        ("cruise", float),  # m/s
        ("accel", float),
        ("overrun", float),
        ("span", complex),  # m from `lead` to either end of something that stays put, such as a fence edge
        ("margin", float),  # m
        ("doubt", float),  # s for which it is usually free to have manoeuvred unseen
        ("parked", bool),  # it has reached its goal, so it gives way
        ("fence", bool),
        ("weight", float),  # how much a conflict with it matters; zero to ignore it
    ]
)
STEPS = 14
_SMALL = 1e-9  # keeps single-precision divisions finite


def note_motion(plans: Array, level: Array) -> None:
    """Start each plan from its body's horizontal state, moved on to the present."""
    plans["lead"] = lead_point(level) + level["command"] * level["age"]
    for name in ("command", "accel", "overrun", "margin"):
        plans[name] = level[name]


def beside(points: Array, centres: Array, span: Array) -> Array:
    """The offset of each point from the nearest point of a segment that reaches `span` to either side of its centre."""
    offset = points - centres + span
    nearest: Array = offset - along(offset, 2 * span)
    return nearest


def forecast(plans: Array, step: Array) -> tuple[Array, Array]:
    """The lead points and commands, as (STEPS + 1, plans), at intervals of `step` seconds, in single precision."""
    goal, detour = plans["goal"] - plans["lead"], plans["detour"].astype(np.complex64)
    cruise, half, change, twice = np.array([plans["cruise"], step / 2, plans["accel"] * step, 2 * plans["accel"]], "f4")
    direct = np.clip(np.arange(1, STEPS + 1)[:, None] - plans["wait"] / step, 0, 1).astype("f4")  # share of each step
    aside, ease = detour * (1 - direct), change / 2
    left, command = np.empty((2, STEPS + 1, len(plans)), np.complex64)
    left[0], command[0] = goal, plans["command"]
    for k in range(STEPS):
        # The trapezium rule, with the fastest next command that can still stop at the goal.
        offset = left[k] - command[k] * half
        distance = np.abs(offset) + _SMALL
        speed = np.minimum(np.sqrt(ease * ease + twice * distance) - ease, cruise)
        error = aside[k] + offset * (direct[k] * speed / distance) - command[k]
        command[k + 1] = command[k] + error * (change / np.maximum(np.abs(error), change))
        left[k + 1] = offset - command[k + 1] * half
    return plans["goal"].astype(np.complex64) - left, command


def seconds_left(distance: Array, speed: Array, cruise: Array, accel: Array) -> Array:
    """The least time to come to rest `distance` beyond where braking from `speed` would end."""
    peak = np.minimum(np.sqrt(accel * distance + speed**2), np.maximum(cruise, speed))
    seconds: Array = (2 * peak - speed) / accel + (distance - (peak**2 - speed**2) / accel) / cruise
    return seconds
