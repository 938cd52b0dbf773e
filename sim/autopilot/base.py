"""What both simulated autopilots share: the MAVLink endpoint, the ground, and a noisy estimate."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.autopilot.audit import rules
from onboard.autopilot.flavours import FLAVOURS
from onboard.autopilot.parameters import as_float, as_integer
from onboard.fleet import Fleet
from onboard.vectors import LEVEL, VERTICAL, Array, to_ned, to_planes
from sim.airframes import STEP, Aircraft, Wander
from sim.autopilot.chart import charted

ACCEPTED, FAILED, DENIED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_FAILED, mavlink.MAV_RESULT_DENIED
STILL = np.zeros((1, 2), complex)
FALLING = to_planes([(0, 0, 10)])
IDLE_DISARM = 10.0  # s
MAX_RATE = 200  # Hz


class Autopilot:
    boot_time = 1.0  # s until its estimator is ready; the real ones take 5 to 40 s
    lost_until = 0.0  # s; set it to take the estimate away in flight
    landing_speed, disarm_after_landing = 0.7, 0.5
    defaults: Mapping[str, float]  # of the audited parameters, as the firmware ships
    timeout_name: str
    most_slip = (0.0, 0.0)  # m/s by which its velocity estimate is out, in each plane

    def __init__(self, fleet: Fleet, index: int, craft: Aircraft, row: int, rng: Generator, epoch: float) -> None:
        """It flies one row of `craft`. `epoch` is GPS time at boot."""
        self.site, self.airframe, self.epoch = fleet.site, fleet.airframe(index), epoch
        self.craft, self.row, self.position, self.velocity = craft, row, craft.position[row], craft.velocity[row]
        self.flavour, self.home = FLAVOURS[self.airframe.autopilot], self.position.copy()
        self.guided, self.land = map(self.flavour.custom_mode, (self.flavour.guided, self.flavour.land))
        self.now, self.mode, self.armed, self.airborne, self.flown = 0.0, 0, False, False, 0.0
        self.setpoint, self.setpoint_at, self.streaming_since = STILL, -math.inf, math.inf
        self.disarm_at, self.fix, self.accuracy, self.beeps, self.yaw = math.inf, 3, 0.3, 0, 0.0
        self.parameters = {
            "SIM_WIND_SPD": 0.0,
            "SIM_GPS1_GLTCH_X": 0.0,
            **self.defaults,
        }  # the first two as ArduPilot has
        self._integers = {name for rule in rules(fleet, index) if rule.integer for name in rule.names}
        for rule in rules(fleet, index):  # as `covey check --write` leaves them
            name = next(name for name in rule.names if name in self.parameters)
            if not rule.passes(name, self.parameters[name]):
                self.parameters[name] = rule.value(name)
        self.intervals = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0}
        self._due: dict[int, float] = {}
        self._error = Wander(rng, 1, np.array([self.airframe.position_error, self.airframe.height_error]) / 2, 0.2)
        self._slip = Wander(rng, 1, np.array(self.most_slip), 0.4)
        self._out = io.BytesIO()
        self.mav = mavlink.MAVLink(self._out, fleet.ids[index], mavlink.MAV_COMP_ID_AUTOPILOT1)
        self.mav.robust_parsing = True

    @property
    def ready(self) -> bool:
        return self.now >= max(self.boot_time, self.lost_until)

    @property
    def height(self) -> float:
        """Above its own home."""
        return float(self.home[VERTICAL].real - self.position[VERTICAL].real)

    @property
    def timeout(self) -> float:
        return self.parameters[self.timeout_name]

    @property
    def truth(self) -> Array:
        return to_ned(self.position).copy()

    def step(self, data: bytes = b"") -> bytes:
        """`together`, for an autopilot that has its `craft` to itself."""
        return together([self], [data])[0]

    def control(self, data: bytes) -> Array:
        """Take what arrived, and give the velocity that it asks of its aircraft for one STEP."""
        self.now += STEP
        for message in self.mav.parse_buffer(data) or ():
            if getattr(message, "target_system", None) in (0, self.mav.srcSystem):
                self._receive(message)
        velocity = self.fly() if self.armed else FALLING
        if not self.airborne and velocity[0, VERTICAL].real >= 0:
            self.craft.rest(self.row)
            self.craft.wind[self.row] = 0
            self.armed &= self.now < self.disarm_at
            return STILL
        self.craft.wind[self.row, LEVEL] = self.parameters["SIM_WIND_SPD"]  # from the south
        self.flown += STEP
        return velocity

    def report(self) -> bytes:
        """What it sends once its aircraft has moved."""
        if self.airborne and self.height < 0:
            self.position[VERTICAL], self.disarm_at = self.home[VERTICAL], self.now + self.disarm_after_landing
        self.airborne = self.height > 0
        for kind, interval in self.intervals.items():
            if self.now >= self._due.get(kind, 0.0):
                self._due[kind] = max(self._due.get(kind, 0.0) + interval, self.now)
                self._report(kind)
        sent = self._out.getvalue()
        self._out.seek(0)
        self._out.truncate()
        return sent

    def fly(self) -> Array:
        """The velocity that its present mode asks for, while armed."""
        raise NotImplementedError

    def command(self, command: int, message: Any) -> int:
        raise NotImplementedError

    def follow(self, message: Any) -> None:
        """Take a setpoint."""
        velocity = message.vx, message.vy, message.vz
        usable = not message.type_mask & 0b111000 and all(map(math.isfinite, velocity))
        if self.now - self.setpoint_at > 0.5:
            self.streaming_since = self.now
        self.yaw = self.yaw if message.type_mask & 0x400 else message.yaw
        self.setpoint, self.setpoint_at = to_planes([velocity]) if usable else STILL, self.now

    def slip(self) -> Array:
        return self._slip.at(self.now) if self.airborne and any(self.most_slip) else STILL

    def arm(self, armed: bool) -> None:
        self.armed, self.disarm_at = armed, self.now + IDLE_DISARM

    def descend(self) -> Array:
        return to_planes([(0, 0, self.landing_speed)])

    def landed_state(self) -> int:
        return int(mavlink.MAV_LANDED_STATE_IN_AIR if self.airborne else mavlink.MAV_LANDED_STATE_ON_GROUND)

    def _receive(self, message: Any) -> None:
        if message.get_type() == "SET_POSITION_TARGET_LOCAL_NED":
            self.follow(message)
        elif message.get_type() == "PLAY_TUNE":
            self.beeps += 1
        elif message.get_type() in ("PARAM_REQUEST_READ", "PARAM_SET") and message.param_id in self.parameters:
            name, integer = message.param_id, message.param_id in self._integers
            if message.get_type() == "PARAM_SET":
                self.parameters[name] = as_integer(message.param_value) if integer else message.param_value
            value = as_float(round(self.parameters[name])) if integer else self.parameters[name]
            kind = mavlink.MAV_PARAM_TYPE_INT32 if integer else mavlink.MAV_PARAM_TYPE_REAL32
            self.mav.param_value_send(name.encode(), value, kind, len(self.parameters), 0)
        elif message.get_type() == "COMMAND_LONG":
            if (message.command, message.param1, message.param2) == (mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, 21196):
                self.armed, result = False, ACCEPTED
            elif message.command != mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                result = self.command(message.command, message)
            elif message.param2 >= 1e6 / MAX_RATE:
                self.intervals[int(message.param1)], result = message.param2 / 1e6, ACCEPTED
            else:
                result = DENIED
            self.mav.command_ack_send(
                message.command, result, 0, 0, message.get_srcSystem(), message.get_srcComponent()
            )

    def _report(self, kind: int) -> None:
        mav, boot = self.mav, round(1000 * self.now)
        if kind == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            base = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
            state = mavlink.MAV_STATE_ACTIVE if self.armed else mavlink.MAV_STATE_STANDBY
            mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, self.flavour.autopilot, base, self.mode, state)
        elif kind == mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT:
            # Before the estimator is ready, positions come but are wrong.
            estimate = to_ned(self.position + self._error.at(self.now)[0]) + 30.0 * (not self.ready)
            latitude, longitude, altitude = charted(self.site, estimate)
            place = latitude + round(1e7 * self.parameters["SIM_GPS1_GLTCH_X"]), longitude, altitude
            velocity = [round(100 * v) for v in to_ned(self.velocity - self.slip())[0].tolist()]
            mav.global_position_int_send(boot, *place, round(self.height * 1000), *velocity, 0)
        elif kind == mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED:
            mav.local_position_ned_send(boot, *to_ned(self.position - self.home), *to_ned(self.velocity))
        elif kind == mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE:
            mav.extended_sys_state_send(0, self.landed_state())
        elif kind == self.flavour.estimator == mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT:
            mav.ekf_status_report_send(831 if self.ready else 167, 0, 0, 0, 0, 0)
        elif kind == self.flavour.estimator:
            mav.estimator_status_send(1000 * boot, 1023 if self.ready else 1, *[0] * 8)
        elif kind == mavlink.MAVLINK_MSG_ID_GPS_RAW_INT:
            mav.gps_raw_int_send(0, self.fix * self.ready, *[0] * 7, 10, h_acc=round(1000 * self.accuracy))
        elif kind == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
            mav.sys_status_send(
                0, 0, 0, 0, 12_000, -1, max(round(100 * (1 - self.flown / self.airframe.endurance)), 0), *[0] * 6
            )
        elif kind == mavlink.MAVLINK_MSG_ID_SYSTEM_TIME:
            mav.system_time_send(round(1e6 * (self.epoch + self.now)) * self.ready, boot)


def together(pilots: Sequence[Autopilot], data: Sequence[bytes]) -> list[bytes]:
    """Give each what arrived for it, fly for one STEP, and take what each sends. A batch costs little more than one."""
    setpoints = {craft: np.zeros_like(craft.position) for craft in {pilot.craft for pilot in pilots}}
    for pilot, arrived in zip(pilots, data, strict=True):
        setpoints[pilot.craft][pilot.row] = pilot.control(arrived)
    for craft, setpoint in setpoints.items():
        craft.step(setpoint)
    return [pilot.report() for pilot in pilots]
