"""PX4, as a companion computer meets it, with its offboard-loss action set to Hold."""

from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.vectors import Array, capped, to_planes
from sim.airframes import STEP
from sim.autopilot.base import ACCEPTED, STILL, Autopilot

POSITION, OFFBOARD = 3 << 16, 6 << 16
TAKEOFF, HOLD, RETURN, LAND = (4 << 16 | sub << 24 for sub in (2, 3, 5, 6))
REJECTED = int(mavlink.MAV_RESULT_TEMPORARILY_REJECTED)
HOLD_WAIT, HOLD_ACCEL = 0.8, 3.0  # Hold eases into its braking: s, then m/s²
DEFAULTS = {
    "COM_OF_LOSS_T": 1, "COM_OBL_RC_ACT": 0, "MPC_ACC_HOR": 3, "MPC_JERK_AUTO": 4, "MPC_TILTMAX_AIR": 45,
    "MPC_XY_VEL_MAX": 12, "MPC_Z_VEL_MAX_DN": 1.5, "MPC_Z_VEL_MAX_UP": 3, "RTL_RETURN_ALT": 60, "COM_LOW_BAT_ACT": 0,
    "GF_ACTION": 2, "GF_MAX_VER_DIST": 0, "GF_MAX_HOR_DIST": 0,
}  # fmt: skip


class Px4(Autopilot):
    defaults, timeout_name = DEFAULTS, "COM_OF_LOSS_T"
    disarm_after_landing = 2.0
    most_slip = (0.6, 0.15)
    chosen = HOLD  # the mode last asked for, to which it returns unasked once a failsafe clears
    altitude = 0.0  # of a take-off, above sea level
    coasting = STILL

    def control(self, data: bytes) -> Array:
        self.intervals.setdefault(mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED, 1 / 30)
        self.mode = HOLD if self.chosen == OFFBOARD and self.armed and not self._streaming() else self.chosen
        return super().control(data)

    def fly(self) -> Array:
        if self.mode == OFFBOARD:
            self.coasting = self.setpoint
            return self.setpoint + self.slip()
        if self.now - self.setpoint_at > self.timeout + HOLD_WAIT or self.chosen != OFFBOARD:
            self.coasting = self.coasting - capped(self.coasting, HOLD_ACCEL * STEP)
        if self.mode == TAKEOFF:
            return to_planes([(0, 0, -min(max(self.altitude - self.site.altitude + self.truth[2], 0.0), 1.5))])
        return self.coasting + (self.descend() if self.mode == LAND else STILL)

    def command(self, command: int, message: Any) -> int:
        if command == mavlink.MAV_CMD_DO_SET_MODE:
            mode = int(message.param2) << 16 | int(message.param3) << 24
            if mode == OFFBOARD and self.armed and not self._streaming(for_seconds=1.0):
                return REJECTED
            if mode in (POSITION, OFFBOARD, HOLD, RETURN, LAND):  # any other is accepted too, and changes nothing
                self.chosen = mode
        elif command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            unfit = not self.ready or self.chosen == LAND or (self.chosen == OFFBOARD and not self._streaming())
            if unfit if message.param1 else self.airborne:
                return REJECTED
            self.arm(bool(message.param1))
        elif command == mavlink.MAV_CMD_NAV_TAKEOFF:
            self.chosen, self.altitude = TAKEOFF, message.param7
        else:
            return int(mavlink.MAV_RESULT_UNSUPPORTED)
        return int(ACCEPTED)

    def _streaming(self, for_seconds: float = 0.0) -> bool:
        fresh = self.now - self.setpoint_at <= self.timeout
        return fresh and self.now - self.streaming_since >= for_seconds
