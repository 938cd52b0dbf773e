"""Evading a pursuer, which turns to follow whatever plan a drone chooses. No promise rests on it.

So each candidate plan is flown against a pursuer of its own, and for several foresights: the way to a goal is often to
lead the pursuer off, turn round it, and outrun it on the way back. A slow drone needs a head start as well as distance.
"""

import numpy as np

from onboard.safety.plans import STEPS, arrival, forecast, move_on
from onboard.vectors import TINY, Array, along, unit

FURTHER = 2.5  # foresights that are forecast after the first, in longer steps
RUN = 2.0  # foresights for which a new plan may run straight before it turns back
GENTLE = 0.5  # share of the sharpest turn at full speed that is the least tried

NIMBLE = 1.2  # a pursuer's acceleration, as a share of ours
LURE = 1.2  # it turns on us within a berth of this many times its present distance from another drone

SPARE, WARY = 0.2, 0.5  # berths kept beyond the separation asked for, and more once the goal has been reached
SLIP = 0.06  # share by which an arrival may be later than forecast, so that a plan gains slack as it is flown
DWELL = -0.1
CAUGHT = 40.0  # cost in seconds of a step spent d berths too close, over d·(GRAZE + d)
GRAZE = 0.1
FADE = 0.5  # that cost falls by e^FADE over the forecast
LATE = 10.0  # cost of not arriving within the forecast, without which a drone would put off the risk for ever
CROWDED = 1.0

_LENGTHS = np.repeat([1.0, FURTHER], STEPS)[:, None, None]
_SOON = np.exp(-FADE * np.linspace(0, 1, 2 * STEPS, dtype="f4"))[:, None, None]


def arcs(own: Array, seconds: Array, lots: Array, pursuers: Array, owner: Array) -> Array:
    """Candidates at full speed, which run straight and then turn until they face the goal.

    `lots` are (3, drones, candidates) in the unit cube. Every other candidate is a change to the present plan, and the
    first runs straight away.
    """
    count, seconds = lots.shape[-1], seconds[:, None]
    tried, (bearing, sharpness, length) = own[:, None].repeat(count, 1), 2 * lots - 1
    new = (np.arange(count) % 2 == 0) | (tried["wait"] == 0)
    size, cruise = np.where(new, 1.0, np.linspace(0.03, 0.4, count)), tried["cruise"]
    straight = np.maximum(tried["wait"] - tried["turning"] * (tried["curl"] != 0), 0.0)
    straight = np.maximum(seconds * np.where(new, RUN * (0.4 + 0.6 * length), size * length) + straight * ~new, 0.0)
    course = np.angle(np.where(new, tried["command"], tried["detour"])) + np.pi * size * bearing * np.abs(bearing)
    away, offset = np.zeros(len(own), complex), own["lead"][owner] - pursuers["lead"]
    np.add.at(away, owner, unit(offset) / (np.abs(offset) ** 2 + TINY))
    course[:, 0], straight[:, 0] = np.angle(away), seconds[:, 0]
    side = np.where(new | (tried["curl"] == 0), np.copysign(1.0, sharpness), np.sign(tried["curl"]))
    rate = tried["accel"] / cruise * (GENTLE + (1 - GENTLE) * np.abs(sharpness))

    tried["detour"], radius = cruise * np.exp(1j * course), cruise / rate
    swerve = tried["detour"] - tried["command"]
    start = tried["lead"] + tried["detour"] * straight - swerve * np.abs(swerve) / (2 * tried["accel"])
    # The goal, from the centre of the turn, mirrored so that the turn is to the right. The turn ends on its tangent.
    goal = (tried["goal"] - start) * np.exp(-1j * course)
    goal = goal.real + 1j * (side * goal.imag - radius)
    angle = (np.angle(goal) + np.arcsin(radius / np.maximum(np.abs(goal), radius))) % (2 * np.pi)
    tried["curl"], tried["turning"], tried["wait"] = side * rate, angle / rate, straight + angle / rate
    return tried


def chased(tried: Array, flown: Array, step: Array, pursuers: Array, owner: Array, berth: float) -> tuple[Array, Array]:
    """The cost of the time to arrive, and that of the danger on the way, for (drones, candidates).

    `flown` holds their lead points and commands through the first foresight, as (2, knots, drones, candidates).
    """
    own, later = tried[:, 0], tried.copy()
    later["lead"], later["command"] = flown[:, -1]
    move_on(later, STEPS * step[:, None])
    beyond = np.reshape(forecast(later.ravel(), (FURTHER * step).repeat(tried.shape[1])), flown.shape)
    lead, command = np.concatenate([flown, beyond[:, 1:]], 1)
    steps, (accel, lag) = (_LENGTHS * step[:, None]).astype("f4"), np.array([own["accel"], own["lag"]], "f4")[..., None]
    speed, times = np.abs(command), steps.cumsum(0) - steps
    seconds = arrival(own, lead + command * (speed / (2 * accel)), speed, steps, berth)
    # Once there, it is free to flee. If it has been there already, it only has to keep clear.
    share = np.clip(((1 + SLIP) * seconds + DWELL - times) / steps, 0, 1)
    share[:, own["parked"]] = _LENGTHS == 1

    velocity = _lagged(own["velocity"][:, None], command, steps / lag)
    path = (lead - lag * velocity)[:, owner]
    # It leads us by the time that we would take to fly the distance.
    ahead, share = (velocity / own["cruise"].astype("f4")[:, None])[:, owner], share[:, owner]
    offset = path - _pursuit(pursuers, path, ahead, steps[:, owner], berth)
    distance = np.abs(offset[:-1] + along(-offset[:-1], np.diff(offset, axis=0) * share))
    slower = np.maximum(np.minimum(pursuers["chase"], own["cruise"][owner]).astype("f4")[:, None] - speed[1:, owner], 0)
    size = (own["margin"] + (SPARE + WARY * own["parked"]) * berth)[owner] + pursuers["margin"]
    size = size.astype("f4")[:, None] + slower * (slower / (2 * accel[owner]) + lag[owner])  # and the head start
    depth, danger = np.maximum(size - distance, 0) * (share > 0) / berth, np.zeros(tried.shape)
    np.add.at(danger, owner, CAUGHT * (depth * (GRAZE + depth) * _SOON).sum(0))
    return seconds + LATE * np.clip((seconds - times[-1]) / (3 * steps[-1]), 0, 1), danger


def _lagged(first: Array, command: Array, lags: Array) -> Array:
    """The velocity at each knot, under commands that change steadily over steps of this many lags."""
    velocity, fade = np.empty_like(command), np.exp(-lags)
    velocity[0], drive = first, command[:-1] * (1 - fade) + np.diff(command, axis=0) * (1 - (1 - fade) / lags)
    for k in range(len(lags)):
        velocity[k + 1] = velocity[k] * fade[k] + drive[k]
    return velocity


def _pursuit(pursuers: Array, path: Array, ahead: Array, steps: Array, berth: float) -> Array:
    """Each pursuer's path, by the midpoint rule. It aims `ahead` of our `path` for each metre of the distance."""
    top, accel, lag, quarry = (pursuers[name].astype("f4")[:, None] for name in ("chase", "accel", "lag", "quarry"))
    half, gain, most, lure = steps / 2, -np.expm1(-steps / lag), NIMBLE * accel * steps, LURE * quarry + berth
    theirs, velocity = np.empty_like(path), pursuers["velocity"].astype(np.complex64)[:, None]
    theirs[0], (path, ahead) = pursuers["lead"][:, None] - lag * velocity, ((x[1:] + x[:-1]) / 2 for x in (path, ahead))
    for k in range(len(steps)):
        middle = theirs[k] + velocity * half[k]
        offset = path[k] - middle
        distance = np.abs(offset)
        change = (unit(offset + ahead[k] * distance) * top - velocity) * gain[k]
        velocity = velocity + change * ((distance < lure) * most[k] / np.maximum(np.abs(change), most[k]))
        theirs[k + 1] = middle + velocity * half[k]
    return theirs
