"""Plans, and where they lead. A plan is: fly the `detour` velocity for `wait` seconds, then straight to the goal."""

import numpy as np

from onboard.safety.stopping import lead_point
from onboard.vectors import Array, along

PLAN = np.dtype(
    [
        ("lead", complex),  # m, its lead point now
        ("velocity", complex),  # m/s
        ("command", complex),  # m/s
        ("detour", complex),  # m/s
        ("wait", float),  # s; none left means straight to the goal
        ("turning", float),  # s at the end of the wait for which the detour turns; only evasion uses it
        ("curl", float),  # rad/s of that turn, to the right
        ("goal", complex),
        ("cruise", float),  # m/s
        ("accel", float),
        ("lag", float),
        ("overrun", float),
        ("span", complex),  # m from `lead` to either end of something that stays put, such as a fence edge
        ("margin", float),  # m
        ("doubt", float),  # s for which it is usually free to have manoeuvred unseen
        ("parked", bool),  # it has reached its goal, so it gives way
        ("fence", bool),
        ("weight", float),  # how much a conflict with it matters; zero to ignore it
        ("burden", float),  # our share of avoiding it: EVEN for an equal that cooperates, 1 if it will not give way
        ("chase", float),  # m/s at which it pursues, or zero
        ("quarry", float),  # m from a pursuer to the nearest drone but ours
    ]
)
STEPS = 14
EVEN = 0.5
NEAR_ENOUGH = 0.1  # berths from the goal
_SMALL = 1e-9  # keeps single-precision divisions finite


def note_motion(plans: Array, level: Array) -> None:
    """Start each plan from its body's horizontal state, moved on to the present."""
    plans["lead"] = lead_point(level) + level["command"] * level["age"]
    for name in ("velocity", "command", "accel", "lag", "overrun", "margin"):
        plans[name] = level[name]


def move_on(plans: Array, seconds: Array | float) -> None:
    if plans["curl"].any():
        plans["detour"] *= _turned(plans, seconds)
    plans["wait"] = np.maximum(plans["wait"] - seconds, 0.0)
    plans["curl"] *= plans["wait"] > 0


def _turned(plans: Array, seconds: Array | float) -> Array:
    straight = np.maximum(plans["wait"] - plans["turning"], 0.0)
    angle = (plans["curl"] * np.maximum(seconds - straight, 0.0)).astype("f4")
    turn: Array = np.cos(angle) + 1j * np.sin(angle)
    return turn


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
    if len(curved := np.flatnonzero(plans["curl"])):
        aside[:, curved] *= _turned(plans[curved], np.arange(1, STEPS + 1)[:, None] * step[curved])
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


def arrival(own: Array, halt: Array, speed: Array, step: Array, berth: float) -> Array:
    """Seconds until each candidate rests at its goal, from where braking would end at (knots, drones, candidates)."""
    cruise, accel = (own[name].astype("f4")[:, None] for name in ("cruise", "accel"))
    short = np.maximum(np.abs(own["goal"].astype(np.complex64)[:, None] - halt) - NEAR_ENOUGH * berth, 0)
    peak = np.minimum(np.sqrt(accel * short + speed**2), np.maximum(cruise, speed))
    left = (2 * peak - speed) / accel + (short - (peak**2 - speed**2) / accel) / cruise  # at the least, from each knot
    seconds: Array = np.minimum(left[:-1], step).sum(0) + left[-1]  # the steps flown before arriving, and the rest
    return seconds
