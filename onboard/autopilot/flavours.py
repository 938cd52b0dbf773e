"""Where ArduPilot and PX4 differ. docs/autopilots.md gives the behaviour behind each line."""

from dataclasses import dataclass

from pymavlink.dialects.v20 import ardupilotmega as mavlink


@dataclass(frozen=True)
class Flavour:
    autopilot: int  # MAV_AUTOPILOT in its heartbeat
    guided: tuple[int, int]  # DO_SET_MODE's second and third parameters
    land: tuple[int, int]
    estimator: int  # id of the message that carries the estimator's flags
    # ArduPilot climbs by NAV_TAKEOFF, and any setpoint cancels that. PX4 climbs on setpoints, and refuses its guided
    # mode until they have flowed for a second.
    climbs_on_setpoints: bool
    hold: tuple[int, int] | None = None  # the mode that it changes to when setpoints stop, if it does

    def custom_mode(self, mode: tuple[int, int]) -> int:
        """How a heartbeat shows that mode."""
        return mode[0] << 16 | mode[1] << 24 if self.autopilot == mavlink.MAV_AUTOPILOT_PX4 else mode[0]


FLAVOURS = {
    "ardupilot": Flavour(
        mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, (4, 0), (9, 0), mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT, False
    ),
    "px4": Flavour(mavlink.MAV_AUTOPILOT_PX4, (6, 0), (4, 6), mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS, True, (4, 3)),
}
