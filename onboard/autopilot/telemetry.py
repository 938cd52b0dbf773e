"""What the autopilot has said about itself, and how old that is. Times are the companion's monotonic seconds."""

import logging
import math
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.autopilot.flavours import FLAVOURS, Flavour
from onboard.fleet import Site
from onboard.site import to_site
from onboard.vehicle import Mode, Vehicle

log = logging.getLogger(__name__)

POSITION_LIFE, STATUS_LIFE = 0.5, 3.0  # s
DRIFT = 0.1  # s per s by which the autopilot's clock may fall behind ours; simulated firmware does, under load
ENOUGH_FIXES = 15  # for one of them to have been read as soon as it came
YEAR_2020 = 1_577_836_800  # an autopilot without GPS time reports less
# Attitude, both velocities, absolute position and height. ArduPilot sends positions half a minute before these are set.
HEALTHY = 1 | 2 | 4 | 16 | 32
AIRBORNE = (mavlink.MAV_LANDED_STATE_IN_AIR, mavlink.MAV_LANDED_STATE_TAKEOFF, mavlink.MAV_LANDED_STATE_LANDING)


class Telemetry:
    def __init__(self, site: Site, flavour: Flavour) -> None:
        self.site, self.flavour = site, flavour
        self.heard: dict[int, float] = {}  # when each kind of message last came
        self.armed, self.mode, self.landed_state, self.battery = False, Mode.OTHER, 0, -1
        self.above_home, self.fix, self.accuracy = 0.0, 0, 0.0  # m, GPS_FIX_TYPE and m
        self.complaint = ""  # its last warning
        self.gps_offset: float | None = None  # add to our clock for GPS time
        self._healthy, self._fix, self._boot = False, None, math.inf  # `_boot`: when it started, on our clock
        modes = {Mode.GUIDED: flavour.guided, Mode.LAND: flavour.land, Mode.HOLD: flavour.hold}
        self._modes = {flavour.custom_mode(numbers): mode for mode, numbers in modes.items() if numbers}
        self._warned, self._fixes = False, 0

    def take(self, now: float, message: Any) -> None:
        kind = message.get_msgId()
        if kind == mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT:
            # The least delay seen maps its clock onto ours, so a sample that sat in a buffer shows its real age.
            rebooted = self._fix is not None and message.time_boot_ms < self._fix.time_boot_ms - 1000
            allowed = math.inf if rebooted else self._boot + DRIFT * (now - self.heard.get(kind, now))
            self._boot, self._fix = min(allowed, now - message.time_boot_ms / 1000), message
            self.above_home, self._fixes = message.relative_alt / 1000, 1 + self._fixes * (not rebooted)
        elif kind == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            if message.autopilot != self.flavour.autopilot:
                self._wrong_flavour(message.autopilot)
                return
            self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
            self.mode = self._modes.get(message.custom_mode, Mode.OTHER)
        elif kind == mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE:
            self.landed_state = message.landed_state
        elif kind == self.flavour.estimator:
            self._healthy = message.flags & HEALTHY == HEALTHY
        elif kind == mavlink.MAVLINK_MSG_ID_GPS_RAW_INT:
            self.fix, self.accuracy = message.fix_type, message.h_acc / 1000
        elif kind == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
            self.battery = message.battery_remaining
        elif kind == mavlink.MAVLINK_MSG_ID_SYSTEM_TIME:
            if message.time_unix_usec > YEAR_2020 * 1e6 and self._fixes >= ENOUGH_FIXES:
                self.gps_offset = message.time_unix_usec / 1e6 - message.time_boot_ms / 1000 - self._boot
        elif kind == mavlink.MAVLINK_MSG_ID_STATUSTEXT and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            if message.text != self.complaint:
                log.warning("autopilot: %s", message.text)
            self.complaint = message.text
        self.heard[kind] = now

    def current(self, now: float, kind: int) -> bool:
        return now - self.heard.get(kind, -math.inf) < STATUS_LIFE

    def vehicle(self, now: float) -> Vehicle:
        vehicle = Vehicle(
            armed=self.armed, airborne=self.landed_state in AIRBORNE, mode=self.mode, battery=self.battery
        )
        vehicle.linked = self.current(now, mavlink.MAVLINK_MSG_ID_HEARTBEAT)
        vehicle.fix, vehicle.accuracy = self.fix, self.accuracy
        if (fix := self._fix) is not None and abs(fix.lat) <= 90e7:
            age = now - self._boot - fix.time_boot_ms / 1000
            vehicle.velocity = np.array([fix.vx, fix.vy, fix.vz]) / 100
            vehicle.position = to_site(self.site, fix.lat / 1e7, fix.lon / 1e7, fix.alt / 1000)
            vehicle.position += vehicle.velocity * min(age, POSITION_LIFE)
            needed = mavlink.MAVLINK_MSG_ID_HEARTBEAT, mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE, self.flavour.estimator
            vehicle.located = age < POSITION_LIFE and self._healthy and all(self.current(now, kind) for kind in needed)
        return vehicle

    def _wrong_flavour(self, autopilot: int) -> None:
        if not self._warned:
            name = next((name for name, flavour in FLAVOURS.items() if flavour.autopilot == autopilot), "unsupported")
            log.error("the autopilot is %s, which is not what its airframe says; correct `autopilot` there", name)
        self._warned = True
