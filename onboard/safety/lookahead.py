"""Look-ahead: choose a detour early, so that the barrier seldom has to brake. No promise rests on it.

Separation is decided where drones would stop, and that point moves at nearly constant speed. So each drone plans a
path of two legs for its stopping point: to a via point, then to its goal. It shares that plan, and picks the one that
arrives soonest while clearing the plans of its peers. Everyone prefers to turn right, which breaks symmetry.
"""

import numpy as np

from onboard.vectors import TINY, Array, along, capped, dot, unit

PLAN = np.dtype(
    [
        ("point", complex),  # m, the middle of where it would stop now
        ("span", complex),  # m from there to either end of that place, if the place is fixed
        ("via", complex),
        ("wait", float),  # s until it is at the via point; none left means straight to the goal
        ("goal", complex),
        ("cruise", float),  # m/s after the via point
        ("smear", float),  # s; moving, its stopping place reaches this much of its velocity to either side
        ("margin", float),  # m
        ("weight", float),  # how much a conflict with it matters; low for a drone that will give way
    ]
)
TUNE = dict(
    horizon=1.6,
    conflict=6.0,
    buffer=0.25,
    right=0.1,
    turn=0.1,
    keep=0.02,
    parked=0.15,
    fade=1.0,
    yields=0.3,
    every=3,
    lead=1.0,
)
_KNOTS = np.linspace(0, 1, 9) ** 1.3
_TURNS = np.exp(1j * np.radians([-90, -55, -35, -20, -9, 9, 20, 35, 55, 90]))
# First legs to try, as (velocity relative to the direct one, share of the horizon).
_FAN = np.array(
    [
        *((turn, share) for share in (0.25, 0.55, 0.9) for turn in _TURNS),
        *((slow, share) for share in (0.2, 0.5) for slow in (0, 0.4, 0.7, 0.5 + 0.4j, 0.5 - 0.4j)),
        *((back, 0.2) for back in (-0.6, -0.5 + 0.6j, -0.5 - 0.6j, 0.4j, -0.4j)),
    ]
)
# Small changes to the present plan, as (shift of the via point in margins, factor on the time to it).
_NUDGES = np.array([(0, 1), *((size * 1j**k, 1) for size in (0.3, 1.0) for k in range(4)), (0, 0.85), (0, 1.15)])


def foresight(bodies: Array, margin: float) -> Array:
    """Seconds to look ahead: a little more than it takes to stop and to cross a margin."""
    stopping = bodies["speed"] / bodies["accel"] + bodies["lag"] + bodies["overrun"]
    seconds: Array = TUNE["horizon"] * (stopping + margin / bodies["speed"])
    return seconds


def _path(point: Array, via: Array, wait: Array, goal: Array, cruise: Array, times: Array) -> Array:
    """Where a plan puts the stopping point at each time, which is the last axis."""
    first = np.minimum(times / (wait[..., None] + TINY), 1.0).astype(np.float32)
    leg = goal - via
    second = (times - wait[..., None]) * (cruise / (np.abs(leg) + TINY))[..., None]
    second = np.minimum(np.maximum(second, 0.0), 1.0).astype(np.float32)
    point, rise, leg = (part.astype(np.complex64)[..., None] for part in (point, via - point, leg))
    path: Array = point + rise * first + leg * second
    return path


def replan(own: Array, bodies: Array, others: Array, owner: Array, seconds: Array) -> None:
    """Give each of n plans its best via point. `others[k]` is a plan that drone `owner[k]` must clear."""
    point, goal, cruise = own["point"][:, None], own["goal"][:, None], own["cruise"][:, None]
    speed, horizon = bodies["speed"][:, None], seconds[:, None]
    size = np.full(len(own), TINY)
    size[owner] = own["margin"][owner] + others["margin"]
    distance = np.abs(goal - point)
    parked = distance < 0.3 * size[:, None]
    heading = np.where(distance > TINY, unit(goal - point), 1)
    pace = np.maximum(cruise, 0.5 * speed)
    fan_wait = _FAN[:, 1].real * np.minimum(horizon, distance / pace + 0.4 * horizon)
    active = own["wait"][:, None] > 0
    kept = np.where(active, own["via"][:, None] - point, 0.3 * horizon * pace * heading * ~parked)
    kept_wait = np.where(active, own["wait"][:, None], 0.3 * horizon) * _NUDGES[:, 1].real
    kept = kept + _NUDGES[:, 0] * heading * 0.4 * size[:, None]
    kept_wait = np.maximum(kept_wait, np.abs(kept) / speed)
    wait = np.concatenate([0 * distance, kept_wait, fan_wait], 1)
    leg = np.concatenate([0 * heading, kept, _FAN[:, 0] * heading * pace * fan_wait], 1)
    via = point + leg

    # Costs are in seconds of delay.
    velocity = leg / (wait + TINY)
    velocity[:, :1] = capped(heading * cruise, distance / (0.3 * horizon))
    cost = (wait + np.abs(goal - via) / pace - distance / pace) * np.where(parked, TUNE["parked"], 1.0)
    cost += TUNE["turn"] * np.abs(velocity - bodies["command"][:, None]) ** 2 / (speed * bodies["accel"][:, None])
    cost -= TUNE["right"] * np.minimum(dot(leg, 1j * heading), 0.0) / speed
    cost[:, 1] -= TUNE["keep"] * seconds * active[:, 0]
    cost[:, 0] -= TUNE["keep"] * seconds * ~active[:, 0]
    if len(owner):
        times = horizon * _KNOTS
        mine = _path(point, via, wait, goal, np.where(parked, pace, cruise), times[:, None])
        conflict = _conflict(mine, own, others, owner, times)
        starts = np.flatnonzero(np.diff(owner, prepend=-1))
        cost[owner[starts]] += np.add.reduceat(conflict, starts) * (TUNE["conflict"] * horizon[owner[starts]] / 6)
    best = np.arange(len(own)), cost.argmin(1)
    own["via"], own["wait"] = via[best], wait[best]


def _conflict(mine: Array, own: Array, others: Array, owner: Array, times: Array) -> Array:
    """For each pair and candidate, how deeply and how soon the two plans come within their margins."""
    via = np.where(others["wait"] > 0, others["via"], others["point"])
    wait = np.maximum(others["wait"], 0.0)
    theirs = _path(others["point"], via, wait, others["goal"], others["cruise"], times[owner])
    rate = (1 / np.diff(times)).astype(np.float32)
    my_span = np.diff(mine) * (rate * own["smear"][:, None].astype(np.float32))[:, None]
    their_span = np.diff(theirs) * rate[owner] * others["smear"][:, None] + others["span"][:, None]
    their_span = their_span.astype(np.complex64)[:, None]
    offset = theirs[:, None] - mine[owner]
    start, sweep = offset[..., :-1], np.diff(offset)
    nearest = start + along(-start, sweep)
    nearest += along(their_span - nearest, 2 * their_span) - their_span
    length = np.abs(nearest)
    size = ((own["margin"][owner] + others["margin"]) * (1 + TUNE["buffer"])).astype(np.float32)[:, None, None]
    depth = np.maximum(1 - (length - np.abs(dot(nearest, my_span[owner])) / (length + 1e-6)) / size, 0)
    soon = np.exp(-TUNE["fade"] * 2 * _KNOTS[:-1]).astype(np.float32)
    total: Array = ((depth * (0.3 + depth)) @ soon) * others["weight"][:, None]
    return total
