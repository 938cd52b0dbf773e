"""The autopilot parameters that the promise and the failsafes rest on, and what each must be."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from onboard.fleet import Fleet
from onboard.safety.fence import corners

BACKSTOP = 10.0  # m by which the autopilot's fence lies outside Covey's
TOLERANCE = 1e-3  # relative; values travel as float32
GRAVITY = 9.81


@dataclass(frozen=True)
class Rule:
    names: Mapping[str, float]  # each name that firmware has had for it, and that name's units per SI unit
    wanted: float
    at_least: bool = False  # more is fine
    also: tuple[int, ...] = ()  # other values that are fine
    integer: bool = False  # PX4 sends these as the bytes of an int32

    def passes(self, name: str, value: float) -> bool:
        wanted = self.wanted * self.names[name]
        close = math.isclose(value, wanted, rel_tol=TOLERANCE)
        return close or value in self.also or (self.at_least and value > wanted)

    def value(self, name: str) -> float:
        return round(self.wanted * self.names[name], 3)


def rules(fleet: Fleet, index: int) -> list[Rule]:
    airframe, failsafe = fleet.airframe(index), fleet.failsafe
    # The autopilot's own return passes through no gate, so each drone has a height to itself.
    return_height = failsafe.return_height + index * failsafe.return_step
    top = math.ceil(max(fleet.fence.ceiling, return_height) + BACKSTOP)
    # Its fence is a circle round wherever the drone took off, so it must span the whole keep-in zone.
    spans = [float(np.abs(points[:, None] - points).max()) for points in map(corners, fleet.fence.keep_in)]
    radius = math.ceil(min(spans) + BACKSTOP) if spans else None
    # Half as much again, for drag and wind.
    tilt = math.ceil(math.degrees(math.atan(1.5 * airframe.max_accel / GRAVITY)))
    if airframe.autopilot == "px4":
        return [
            Rule({"COM_OF_LOSS_T": 1}, airframe.setpoint_timeout),
            Rule({"COM_OBL_RC_ACT": 1}, 5, also=(4,), integer=True),  # Hold, or Land; by default it drifts and sinks
            Rule({"MPC_ACC_HOR": 1}, airframe.max_accel, at_least=True),  # these two set how Hold brakes
            Rule({"MPC_JERK_AUTO": 1}, 4, at_least=True),
            Rule({"MPC_TILTMAX_AIR": 1}, tilt, at_least=True),
            Rule({"MPC_XY_VEL_MAX": 1}, airframe.max_speed, at_least=True),
            Rule({"MPC_Z_VEL_MAX_DN": 1}, airframe.climb_speed, at_least=True),
            Rule({"MPC_Z_VEL_MAX_UP": 1}, airframe.climb_speed, at_least=True),
            Rule({"RTL_RETURN_ALT": 1}, return_height),
            Rule({"COM_LOW_BAT_ACT": 1}, 2, also=(3,), integer=True),  # Land; it ends the hover of a dead companion
            Rule({"GF_ACTION": 1}, 2, also=(3, 5), integer=True),  # Hold, Return or Land
            Rule({"GF_MAX_VER_DIST": 1}, top, at_least=True),
            *([Rule({"GF_MAX_HOR_DIST": 1}, radius, at_least=True)] if radius else []),
        ]
    return [  # release 4.7 renamed most of these, and made their units SI
        Rule({"GUID_TIMEOUT": 1}, airframe.setpoint_timeout),
        Rule({"WPNAV_ACCEL": 100, "WP_ACC": 1}, airframe.max_accel),  # exactly: more of it brakes worse at low speed
        Rule({"WPNAV_ACCEL_Z": 100, "WP_ACC_Z": 1}, airframe.climb_accel),
        Rule({"PSC_JERK_XY": 1, "PSC_NE_JERK": 1}, airframe.max_jerk),
        Rule({"PSC_JERK_Z": 1, "PSC_D_JERK": 1}, airframe.climb_jerk),
        Rule({"ANGLE_MAX": 100, "ATC_ANGLE_MAX": 1}, tilt, at_least=True),
        Rule({"RTL_ALT": 100, "RTL_ALT_M": 1}, return_height),
        Rule({"BATT_FS_LOW_ACT": 1}, 1, also=(2, 3, 4)),  # Land, or a return; it ends the hover of a dead companion
        Rule({"FENCE_ENABLE": 1}, 1),
        Rule({"FENCE_TYPE": 1}, 3 if radius else 1, also=tuple(range(3, 16, 4) if radius else range(1, 16, 4))),
        Rule({"FENCE_ACTION": 1}, 1, at_least=True),
        Rule({"FENCE_ALT_MAX": 1}, top, at_least=True),
        *([Rule({"FENCE_RADIUS": 1}, radius, at_least=True)] if radius else []),
    ]
