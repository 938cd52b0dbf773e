"""From a drone's model to the bounds that the gate should use for it.

A proposal only ever tightens. One flight can show that a bound is broken, but not that it has room to spare in worse
wind, with a flatter battery.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from groundstation.learning.vehicle.identify import UNLIMITED
from groundstation.learning.vehicle.model import UNKNOWN, Model, Plane
from groundstation.learning.vehicle.response import Response
from onboard.airborne import hovering
from onboard.fleet import TICK, Airframe
from onboard.safety.stopping import HEADROOM, advance, body_of
from onboard.safety.tracking import Tracker
from onboard.vectors import LEVEL, VERTICAL, Array, capped, to_ned

HOLDS, TIGHTEN = "holds", "tighten"
MOTION = ("max_speed", "max_accel", "max_jerk"), ("climb_speed", "climb_accel", "climb_jerk")  # by plane
UNSEEN = {
    "position_error": "a log holds the estimate, and not the truth",
    "setpoint_timeout": "it is a parameter of the autopilot, which `covey check` audits",
}
RESERVE = 0.9  # share of a measured limit that is proposed
LATE = 0.12  # s by which a response may be slower than stated; the tracking error covers that much
FULL_SPEED, FULL_BRAKING = 0.9, 0.75  # shares of a bound that exercise it
SLACK = 1.15  # on a measured or predicted tracking error
FURTHER = 1.5  # times a hard flight's worst error; a model that predicts more is taken to be too gloomy


class Verdict(NamedTuple):
    bound: str
    stated: float
    proposed: float
    verdict: str
    reason: str

    def __str__(self) -> str:
        return f"{self.bound} {self.stated:g} -> {self.proposed:g}: {self.reason}"


class Proposal(NamedTuple):
    airframe: Airframe
    verdicts: list[Verdict]

    @property
    def changes(self) -> dict[str, float]:
        return {verdict.bound: verdict.proposed for verdict in self.verdicts if verdict.verdict == TIGHTEN}

    @property
    def tally(self) -> str:
        counts = Counter(verdict.verdict for verdict in self.verdicts)
        return f"{counts[HOLDS]} hold, {counts[UNKNOWN]} untested, {counts[TIGHTEN]} to tighten"


def propose(model: Model, stated: Airframe, peers: Iterable[Airframe] = ()) -> Proposal:
    quickest = min((peer.delay for peer in peers), default=math.inf)
    why, new = {name: (False, reason) for name, reason in UNSEEN.items()}, stated
    for index, plane in enumerate(model.planes):
        names = (*MOTION[index], *(("delay", "tracking_error") if index == LEVEL else ("height_error",)))
        if model.kind != "velocity":
            why |= dict.fromkeys(names, (False, "the log has no velocity setpoints, which is how Covey flies"))
        elif not model.suits(stated):
            why |= dict.fromkeys(names, (False, "it flew with another autopilot, or other limits set in it"))
        elif not plane.learned:
            why |= dict.fromkeys(names, (False, "the setpoints moved it too little, or it did not follow them"))
        else:
            new = _lags(plane, index, _limits(plane, index, new, why), why)
    if usable := [index for index, name in enumerate(("tracking_error", "height_error")) if name not in why]:
        new = _errors(model, usable, stated, new, quickest, why)
    verdicts = []
    for name in (name for name in Airframe.__struct_fields__ if name in why):
        before, after, (shown, reason) = getattr(stated, name), getattr(new, name), why[name]
        verdicts.append(
            Verdict(name, before, after, TIGHTEN if after != before else HOLDS if shown else UNKNOWN, reason)
        )
    return Proposal(new, verdicts)


Reasons = dict[str, tuple[bool, str]]  # for each bound: whether the flight tested it, and what it showed


def _down(value: float) -> float:
    return max(math.floor(value * 20 + 1e-6) / 20, 0.05)


def _up(value: float, most: float) -> float:
    return min(math.ceil(value * 20 - 1e-6) / 20, most)


def _pessimistic(plane: Plane) -> Response:
    """A limit that was never reached is unknown. But the same rotors brake, so braking is no better than thrust."""
    thrust, braking = plane.evidence.thrust, plane.evidence.braking
    thrust, braking = np.nan_to_num([thrust, thrust if math.isnan(braking) else braking], nan=UNLIMITED).tolist()
    return plane.response._replace(thrust=thrust, braking=braking)


def _limits(plane: Plane, index: int, airframe: Airframe, why: Reasons) -> Airframe:
    speed, accel, jerk = (getattr(airframe, name) for name in MOTION[index])
    shown, weak = plane.evidence, _pessimistic(plane)
    speed_name, accel_name, jerk_name = MOTION[index]
    why[speed_name] = shown.top_speed >= FULL_SPEED * speed, f"it flew at up to {shown.top_speed:.1f} m/s"
    why[accel_name] = (
        shown.hardest_braking >= FULL_BRAKING * min(accel, speed / (1.0 + accel / jerk)),
        f"it braked at up to {shown.hardest_braking:.1f} m/s², and showed no limit",
    )
    if (limit := min(weak.braking, weak.thrust - weak.drag * speed)) < UNLIMITED / 2:
        why[accel_name] = True, f"asked for more, it gave {min(weak.braking, weak.thrust):.2f} m/s²"
    if limit >= HEADROOM * accel:
        return airframe
    if weak.drag * speed > weak.thrust / 2:
        speed = _down(weak.thrust / 2 / weak.drag)
        why[speed_name] = True, "any faster, and drag takes over half its thrust"
    lower = min(_down(RESERVE * min(weak.braking, weak.thrust - weak.drag * speed)), accel)
    if weak.thrust - weak.drag * speed < min(weak.braking, 0.95 * weak.thrust):
        why[accel_name] = True, f"{why[accel_name][1]}, less {weak.drag * speed:.2f} for drag at {speed:g} m/s"
    why[jerk_name] = True, f"scaled with {accel_name}, to keep the lag"
    return replace(
        airframe, **{speed_name: speed, accel_name: lower, jerk_name: round(jerk * lower / accel, 3) or jerk}
    )


def _lags(plane: Plane, index: int, airframe: Airframe, why: Reasons) -> Airframe:
    """A flight tells the sum of delay and lag far better than either. The slower it is, the more wind blurs that."""
    speed_name, accel_name, jerk_name = MOTION[index]
    accel, jerk, response = getattr(airframe, accel_name), getattr(airframe, jerk_name), plane.response
    took, allowed = response.delay + response.lag, airframe.delay + accel / jerk
    pace = min(max(plane.evidence.top_speed / getattr(airframe, speed_name), 0.1), 1.0)
    timing = pace >= 0.5, f"it follows {took:.2f} s behind its setpoints, and delay plus lag allow {allowed:.2f} s"
    why.setdefault(jerk_name, timing)
    if index == LEVEL:
        why["delay"] = timing
    if took <= allowed + LATE / math.sqrt(pace):
        return airframe
    # ArduPilot's jerk is one of its parameters: lowering it would only make the aircraft slower again.
    if airframe.autopilot == "px4":
        delay = max(airframe.delay, _down(response.delay)) if index == LEVEL else airframe.delay
        why[jerk_name] = timing
        return replace(airframe, delay=delay, **{jerk_name: min(_down(accel / (took - delay)), jerk)})
    if index == VERTICAL:
        why[jerk_name] = False, f"{timing[1]}; height_error has to cover that"
        return airframe
    return replace(airframe, delay=_up(took - accel / jerk, 10))


def _errors(
    model: Model, usable: list[int], stated: Airframe, new: Airframe, quickest: float, why: Reasons
) -> Airframe:
    predicted = rehearse(model, new)
    for index in usable:
        shown, name = model.planes[index].evidence, ("tracking_error", "height_error")[index]
        tested = all(why[bound][0] for bound in MOTION[index][:2])
        needed = predicted[index] + shown.unexplained
        reason = f"its model strays {predicted[index]:.2f} m at worst, and wind and error add {shown.unexplained:.2f} m"
        if index == VERTICAL:
            tested, reason = False, f"{reason}; the estimate's own error cannot be seen"
        elif model.airframe and _motion(model.airframe) == _motion(new):  # its agent measured this very thing
            if not math.isnan(shown.strayed):
                needed = max(min(needed, FURTHER * shown.strayed) if tested else needed, shown.strayed)
                reason = f"it strayed {shown.strayed:.2f} m from its reference, and could stray {needed:.2f} m"
            elif tested:
                needed = min(needed, model.airframe.tracking_error)
                reason = f"it kept within {model.airframe.tracking_error:g} m of its reference, in that day's wind"
        # The gate compares references time for time, and this aircraft runs further behind its own than a peer does.
        behind = max(new.delay - quickest, 0.0) * getattr(new, MOTION[index][0]) if new.delay > stated.delay else 0.0
        if needed + behind > getattr(stated, name):
            new = replace(new, **{name: _up(SLACK * needed + behind, 100)})
            reason += f"; its longer delay puts it {behind:.2f} m behind its peers" * (behind > 0)
        why[name] = tested, reason
    return new


def _motion(airframe: Airframe) -> list[float]:
    return [getattr(airframe, name) for name in (*MOTION[LEVEL], "delay")]


def rehearse(model: Model, airframe: Airframe) -> Array:
    """The furthest that the model gets from its reference in each plane, flown by the agent's own tracker.

    It dashes to full speed, reverses to full speed, turns back while it is still accelerating, and stops.
    """
    response = Response(*np.array([_pessimistic(plane) for plane in model.planes]).T)
    body, (position, velocity, accel) = body_of(airframe), np.zeros((3, 2), complex)
    tracker, ramp = Tracker(body, airframe), np.minimum(body["speed"] / body["accel"], 15.0)
    ends = np.cumsum([ramp + 3, 2 * ramp + 3, 1.5 * ramp, ramp, ramp + 3], 0)
    times = np.arange(0, ends.max(), TICK)
    wanted = np.array([1, -1, 1, -1, 0, 0])[(times[:, None, None] >= ends).sum(1)] * body["speed"]
    sent, reference, flown = np.zeros((3, len(times), 2))
    for k, now in enumerate(times):
        advance(body, TICK)
        tracker.measure(now, hovering(to_ned(position), to_ned(velocity)), bound=True)
        body["command"] += capped(wanted[k] - body["command"], body["accel"] * TICK)
        sent[k], reference[k], flown[k] = tracker.setpoint().real, body["position"].real, position.real
        felt = np.array([np.interp(now - response.delay[i], times, sent[:, i]) for i in (LEVEL, VERTICAL)])
        accel, _ = response.step(felt, velocity, accel)
        position, velocity = position + (velocity + accel * (TICK / 2)) * TICK, velocity + accel * TICK
    delayed = [np.interp(times - airframe.delay, times, path) for path in reference.T]
    furthest: Array = np.abs(delayed - flown.T).max(1)
    return furthest
