"""The stopping model: where a drone can be from now on, if it ends by braking.

Each agent flies a *reference*: a point that follows the velocity command w with a first-order lag,

    dp/dt = v,    dv/dt = (w − v) / lag,    |w| ≤ speed,    |dw/dt| ≤ accel,

and the aircraft stays within its `margin` of that point. The reference is exact arithmetic, so its future has a closed
form. Braking ramps w straight to zero. If the agent dies instead, the autopilot keeps the last w until its time-out
and stops by itself, which is the same ramp begun up to `overrun` later or `underrun` earlier.
"""

from typing import NamedTuple

import numpy as np

from onboard.fleet import TICK, Airframe
from onboard.vectors import Array, capped

# One record for each plane, so n bodies are an (n, 2) array. A fence edge is a body that cannot move.
BODY = np.dtype(
    [
        ("position", complex),  # m, `age` ago
        ("velocity", complex),  # m/s
        ("command", complex),  # w, m/s
        ("edge", complex),  # m from `position` to the other end of a fence edge
        ("age", float),  # s
        ("free", float),  # s after that state during which it may have changed its command
        ("blur", float),  # m of further doubt about where the reference is
        ("margin", float),  # m to keep clear around the reference
        ("speed", float),
        ("accel", float),
        ("lag", float),
        ("overrun", float),
        ("underrun", float),
    ]
)
HEADROOM = 0.88  # share of the airframe's acceleration that the reference uses; the rest corrects errors
PX4_FAILSAFE_LAG = 0.7  # s; Hold mode eases into its braking
INTERVALS = 11
SETTLED = 4.0  # lags after which e^(−t/lag) is under 2%
FOREVER = 100.0  # horizons


class Tube(NamedTuple):
    """At each knot, the reference is within `radius` of the segment from `start` to `start + span`."""

    start: Array
    span: Array
    radius: Array
    margin: Array
    near: Array  # s; the segment's ends are this many seconds of the command away from where w = 0 would lead
    far: Array

    def take(self, rows: Array) -> "Tube":
        return Tube(*(part.take(rows, 0) for part in self))


def body_of(airframe: Airframe, tick: float = TICK) -> Array:
    """The (2,) records of a drone at rest at the origin."""
    body = np.zeros(2, BODY)
    accel = np.array([airframe.max_accel, airframe.climb_accel])
    body["speed"] = airframe.max_speed, airframe.climb_speed
    body["accel"] = HEADROOM * accel
    body["lag"] = accel / (airframe.max_jerk, airframe.climb_jerk)  # ArduPilot's velocity gain is jerk / accel
    body["margin"] = airframe.position_error + airframe.tracking_error, airframe.height_error
    body["overrun"] = max(airframe.setpoint_timeout, tick) + PX4_FAILSAFE_LAG * (airframe.autopilot == "px4")
    # The autopilot's own stop uses all its acceleration and only half the lag, so it can end short of the ramp.
    sooner = body["lag"] / 2 + body["speed"] / 2 * (1 / body["accel"] - 1 / accel)
    body["underrun"] = np.maximum(sooner - airframe.setpoint_timeout, 0.0)
    return body


def advance(bodies: Array, seconds: Array | float) -> None:
    """Move each reference on under its present command."""
    command, lag = bodies["command"], bodies["lag"]
    excess = bodies["velocity"] - command
    fade = np.exp(-seconds / lag)
    bodies["position"] += command * seconds + excess * (lag * (1 - fade))
    bodies["velocity"] = command + excess * fade


def braking(bodies: Array, elapsed: float) -> Array:
    """The command on the braking ramp, `elapsed` after the present one was given."""
    command: Array = bodies["command"]
    slower: Array = command - capped(command, bodies["accel"] * elapsed)
    return slower


def lead_point(bodies: Array) -> Array:
    """q = p + lag·v, which moves at exactly the commanded velocity, and where the reference settles if w = 0."""
    point: Array = bodies["position"] + bodies["lag"] * bodies["velocity"]
    return point


class Horizon:
    """The knots at which tubes are compared, and the allowance for what happens between them."""

    def __init__(self, bodies: Array) -> None:
        last = float((bodies["overrun"] + bodies["speed"] / bodies["accel"] + SETTLED * bodies["lag"]).max())
        self.times = np.append(np.linspace(0, last, INTERVALS + 1), FOREVER * last)
        # A curve with |x''| ≤ a leaves its chord by at most a·h²/8, and the last interval by its unsettled tail.
        accel, lag = bodies["accel"].max(0), bodies["lag"].max(0)
        self.sag = np.maximum(accel * (last / INTERVALS) ** 2 / 8, accel * lag**2 * np.exp(-SETTLED))[:, None]

    def tube(self, bodies: Array) -> Tube:
        """Everything that (n, planes) bodies can do: any commands for `free` seconds, then braking or an agent's death.

        The command is (w + δ)·σ, where |δ(t)| ≤ accel·min(t, free), and σ falls from 1 to 0 no sooner than the ramp
        from the lowest speed reachable, and no later than the overrun ramp from the highest. Position is a positive
        linear filter of the command, so bounds on σ and δ map to bounds on position.
        """
        b = bodies[..., None]
        w, free, accel, lag = b["command"], b["free"], b["accel"], b["lag"]
        t = b["age"] + self.times
        speed, change = np.abs(w), accel * free
        # s; the floor keeps the divisions below well conditioned, and errs by under a millionth of the speed limit
        brief = np.maximum(speed - change, 1e-6 * b["speed"]) / accel
        long = np.maximum(np.minimum(speed + change, b["speed"]), 1e-6 * b["speed"]) / accel
        early, late = free - b["underrun"], free + b["overrun"]
        x = np.maximum(t - np.array([0 * free, free, early, early + brief, late, late + long]), 0.0)
        settling = np.expm1(x / -lag) * -lag
        step = x - settling  # distance flown x after the command steps by 1 m/s
        ramp = x * x / 2 - lag * step  # and x after it starts to climb at 1 m/s²
        lost = (ramp[4] - ramp[5]) / long
        near, far = step[0] - (ramp[2] - ramp[3]) / brief, step[0] - lost
        radius = accel * (ramp[0] - ramp[1]) - change * lost + b["blur"]
        start = b["position"] + b["velocity"] * settling[0] + w * near
        bends = (b["edge"] == 0) * (1.0 + (free > 0))  # the segment bends, and so does a growing radius
        margin = b["margin"] + bends * self.sag[: bodies.shape[1]]
        return Tube(start, w * (far - near) + b["edge"], radius, margin, near, far)


def resumed(bodies: Array, rested: Array, free: Array) -> Array:
    """How far a body can stray from its tube if, after braking for `rested`, it is free again for `free` seconds."""
    accel = bodies["accel"]
    left = np.maximum(bodies["speed"] - accel * np.maximum(rested - bodies["overrun"], 0.0), 0.0)  # m/s not yet shed
    gained = accel * free
    # Braking never widens a difference in velocity, and this one lasts only until the faster of the two has stopped.
    lasting = free + bodies["overrun"] + np.minimum(left + gained, bodies["speed"]) / accel
    stray: Array = (gained + np.minimum(gained, left)) * lasting
    return stray
