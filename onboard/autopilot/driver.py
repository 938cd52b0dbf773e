"""MAVLink in, MAVLink out, and no I/O. It asks for what the directive needs until a heartbeat shows that it holds."""

import io
import math

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.autopilot.audit import rules
from onboard.autopilot.flavours import FLAVOURS
from onboard.autopilot.parameters import Parameters
from onboard.autopilot.telemetry import Telemetry
from onboard.autopilot.traffic import Traffic
from onboard.fleet import Fleet
from onboard.vectors import Array
from onboard.vehicle import Action, Directive, Mode, Vehicle

VELOCITY_ONLY = 0xDC7  # never acceleration: a dead agent's last one would go on speeding the aircraft up
WITH_YAW = 0x9C7
FORCE = 21196  # makes a disarm apply in flight
TUNE = b"MFT200L8O3CEG>C<GEC"
RETRY = 0.5  # s between repeats of a command
PRESTREAM = 1.1  # s of setpoints before PX4 accepts its guided mode
CLIMB_GAIN = 1.0  # 1/s
MAX_READ = 16_384  # bytes parsed on one tick; older ones are skipped, so a flood cannot stall control
AUTOPILOT = mavlink.MAV_COMP_ID_AUTOPILOT1


class Driver:
    def __init__(self, fleet: Fleet, index: int) -> None:
        self.system, self.airframe = fleet.ids[index], fleet.airframe(index)
        self.flavour = FLAVOURS[self.airframe.autopilot]
        self.telemetry, self.traffic = Telemetry(fleet.site, self.flavour), Traffic(fleet.site)
        self._out = io.BytesIO()
        self._mav = mavlink.MAVLink(self._out, self.system, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._mav.robust_parsing = True
        self.parameters = Parameters(rules(fleet, index), self._mav)
        # Hz. The position's rate is no multiple of the tick's, so some samples are read as soon as they arrive.
        self.streams = {
            mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 25,
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: 5,
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: 5,
            self.flavour.estimator: 2,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: 1,
            mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: 2,
            mavlink.MAVLINK_MSG_ID_ADSB_VEHICLE: 10,
            mavlink.MAVLINK_MSG_ID_SYSTEM_TIME: 2,
        }
        self._requested: set[int] = set()
        self._sent: dict[object, float] = {}
        self._action, self._since, self._now = Action.NOTHING, 0.0, 0.0
        self._mode_reached = self._climbing = self._refusing = False
        self._vehicle = Vehicle()

    def sense(self, now: float, data: bytes) -> Vehicle:
        self._now = now
        for message in self._mav.parse_buffer(data[-MAX_READ:]) or ():
            # Autopilots forward other systems' traffic, and their own cameras'.
            ours = message.get_srcSystem() == self.system
            if ours and message.get_type() == "ADSB_VEHICLE":  # a receiver may be a component of its own
                self.traffic.take(now, message, self._vehicle.position)
            if not ours or message.get_srcComponent() != AUTOPILOT:
                continue
            if message.get_type() == "PARAM_VALUE":
                self.parameters.take(message)
            self.telemetry.take(now, message)
            answer = message.get_type() == "COMMAND_ACK" and message.target_component in (0, self._mav.srcComponent)
            if answer and message.command != mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                self._refusing = message.result not in (mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_IN_PROGRESS)
                self._climbing |= message.command == mavlink.MAV_CMD_NAV_TAKEOFF and not self._refusing
        self._vehicle = self.telemetry.vehicle(now)
        self._vehicle.refusal = (self.telemetry.complaint or "no reason given") * self._refusing
        self._vehicle.wrong, self._vehicle.traffic = self.parameters.wrong, self.traffic.rows(now)
        return self._vehicle

    def act(self, directive: Directive) -> bytes:
        if directive.action != self._action:
            self._action, self._since = directive.action, self._now
            self._mode_reached = self._climbing = self._refusing = False
        self._keep_streams()
        if self._vehicle.linked and not self._vehicle.armed:
            self.parameters.step(self._now, directive.repair)
        if directive.beep:
            self._mav.play_tune_send(self.system, AUTOPILOT, TUNE)
        if directive.action == Action.FLY:
            self._setpoint(directive.velocity, directive.yaw)
        elif directive.action == Action.KILL:
            self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCE)
        elif directive.action == Action.RETAKE:
            self._setpoint(directive.velocity)
            self._enter(Mode.GUIDED)
        elif directive.action == Action.TAKE_OFF:
            self._take_off(directive)
        elif directive.action == Action.LAND:
            self._land(directive)
        data = self._out.getvalue()
        self._out.seek(0)
        self._out.truncate()
        return data

    def _take_off(self, directive: Directive) -> None:
        vehicle, rise = self._vehicle, directive.height + self._vehicle.position[2]
        if self.flavour.climbs_on_setpoints:
            climb = min(CLIMB_GAIN * rise, self.airframe.climb_speed) * vehicle.armed
            self._setpoint(np.array([*directive.velocity[:2] * vehicle.airborne, -climb]))
        if not vehicle.armed:  # it may have disarmed again, or left its mode while it was still starting
            self._climbing = self._mode_reached = False
        if not self._enter(Mode.GUIDED):
            return
        if not vehicle.armed:
            self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        elif not (self.flavour.climbs_on_setpoints or self._climbing or vehicle.airborne):
            self._command(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, self.telemetry.above_home + rise)

    def _land(self, directive: Directive) -> None:
        if self.telemetry.landed_state == mavlink.MAV_LANDED_STATE_ON_GROUND:
            self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0)
            return
        ours = self._vehicle.linked and self._vehicle.mode in (Mode.GUIDED, Mode.LAND)  # or a pilot may have it
        if ours and not self._enter(Mode.LAND) and not self._mode_reached:
            self._setpoint(directive.velocity * (1, 1, 0))

    def _enter(self, mode: Mode) -> bool:
        """Ask for a mode until it shows, and never again: if it then changes, someone else changed it."""
        reached = self._vehicle.mode == mode
        self._mode_reached |= reached
        early = mode == Mode.GUIDED and self.flavour.climbs_on_setpoints and self._now - self._since < PRESTREAM
        if not (self._mode_reached or early):
            numbers = self.flavour.guided if mode == Mode.GUIDED else self.flavour.land
            self._command(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *numbers)
        return reached

    def _keep_streams(self) -> None:
        if self._due("heartbeat", 1.0):
            kind, state = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_STATE_ACTIVE
            self._mav.heartbeat_send(kind, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, state)
        if not self.telemetry.current(self._now, mavlink.MAVLINK_MSG_ID_HEARTBEAT):
            self._requested.clear()  # a rebooted autopilot has forgotten them
            self.parameters.forget()
            return
        for kind, rate in self.streams.items():
            flowing = self.telemetry.current(self._now, kind) or kind == mavlink.MAVLINK_MSG_ID_ADSB_VEHICLE
            if not (kind in self._requested and flowing) and self._due(kind, 2.0):
                self._requested.add(kind)
                self._send(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, kind, 1e6 / rate)
                break  # one a tick, since an autopilot's command queue is short

    def _setpoint(self, velocity: Array, yaw: float | None = None) -> None:
        # One NaN can cost ArduPilot its position control for the rest of the flight.
        north, east, down = velocity.tolist() if np.isfinite(velocity).all() else (0.0, 0.0, 0.0)
        self._mav.set_position_target_local_ned_send(
            round(1000 * self._now) % 2**32, self.system, AUTOPILOT, mavlink.MAV_FRAME_LOCAL_NED,
            VELOCITY_ONLY if yaw is None else WITH_YAW, 0, 0, 0, north, east, down, 0, 0, 0, yaw or 0, 0,
        )  # fmt: skip

    def _command(self, command: int, *parameters: float) -> None:
        if all(map(math.isfinite, parameters)) and self._due((command, parameters[:3]), RETRY):
            self._send(command, *parameters)

    def _send(self, command: int, *parameters: float) -> None:
        self._mav.command_long_send(self.system, AUTOPILOT, command, 0, *parameters, *[0] * (7 - len(parameters)))

    def _due(self, what: object, period: float) -> bool:
        if due := self._now - self._sent.get(what, -math.inf) >= period:
            self._sent[what] = self._now
        return due
