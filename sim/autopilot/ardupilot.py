"""ArduCopter, as a companion computer meets it."""

import math
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.vectors import LEVEL, Array, to_planes
from sim.autopilot.base import ACCEPTED, FAILED, STILL, Autopilot

STABILIZE, GUIDED, LOITER, RTL, LAND, BRAKE = 0, 4, 5, 6, 9, 17
SPOOL_UP = 3.5  # s from NAV_TAKEOFF until it starts to climb
CLIMB = 2.5  # m/s
DEFAULTS = {
    "GUID_TIMEOUT": 3, "WPNAV_ACCEL": 250, "WPNAV_ACCEL_Z": 100, "PSC_JERK_XY": 5, "PSC_JERK_Z": 5, "ANGLE_MAX": 3000,
    "RTL_ALT": 1500, "BATT_FS_LOW_ACT": 0, "FENCE_ENABLE": 0, "FENCE_TYPE": 7, "FENCE_ACTION": 1, "FENCE_ALT_MAX": 100,
    "FENCE_RADIUS": 300,
}  # fmt: skip


class ArduPilot(Autopilot):
    defaults, timeout_name = DEFAULTS, "GUID_TIMEOUT"
    take_off: tuple[float, float] | None = None  # when it climbs, and to what height above home
    broken = False  # a NaN acceleration ends its horizontal control for good

    def fly(self) -> Array:
        if self.broken:
            return np.array([(self.velocity[LEVEL], 0)])
        if self.mode == LAND:
            return self.descend()
        if self.mode != GUIDED:
            return STILL
        if self.take_off:
            start, height = self.take_off
            rise = max(height - self.height, 0.0)
            climb = min(CLIMB, math.sqrt(self.airframe.climb_accel * rise), 1.5 * rise) * (self.now >= start)
            return to_planes([(0, 0, -climb)])
        fresh = self.now - self.setpoint_at <= self.timeout
        return self.setpoint if fresh and self.airborne else STILL

    def follow(self, message: Any) -> None:
        if self.mode == GUIDED:
            super().follow(message)
            self.take_off = None
            self.broken |= not message.type_mask & 0b111000000 and math.isnan(message.afx + message.afy + message.afz)

    def landed_state(self) -> int:
        climbing = self.take_off and self.airborne and self.height < 0.9 * self.take_off[1]
        return int(mavlink.MAV_LANDED_STATE_TAKEOFF) if climbing else super().landed_state()

    def control(self, data: bytes) -> Array:
        if self.now < self.boot_time < self.now + 0.2:
            self.mode = STABILIZE  # a mode accepted during start-up does not last
        return super().control(data)

    def command(self, command: int, message: Any) -> int:
        if command == mavlink.MAV_CMD_DO_SET_MODE:
            if message.param2 not in (STABILIZE, GUIDED, LOITER, RTL, LAND, BRAKE):
                return int(FAILED)
            self.mode, self.take_off, self.setpoint = int(message.param2), None, STILL
            self._report(mavlink.MAVLINK_MSG_ID_HEARTBEAT)
        elif command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            if (not self.ready or self.mode == LAND) if message.param1 else self.airborne:
                self.mav.statustext_send(mavlink.MAV_SEVERITY_CRITICAL, b"Arm: refused")
                return int(FAILED)
            self.arm(bool(message.param1))
        elif command == mavlink.MAV_CMD_NAV_TAKEOFF:
            if not self.armed or self.airborne or self.mode != GUIDED or message.param7 <= 0:
                return int(FAILED)
            self.take_off = self.now + SPOOL_UP, message.param7
        else:
            return int(mavlink.MAV_RESULT_UNSUPPORTED)
        return int(ACCEPTED)
