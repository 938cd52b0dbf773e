"""What MAVLink mission items mean for the centre of a formation."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from groundstation.missions.places import REACH, place
from onboard.errors import CoveyError, naming
from onboard.fleet import Site
from onboard.orders import Ending
from onboard.vectors import Array

MAX_ITEMS = 2000
MAX_SECONDS = 86_400.0
SLOWEST = 0.01  # m/s
WAYPOINT, DELAY = mavlink.MAV_CMD_NAV_WAYPOINT, mavlink.MAV_CMD_NAV_DELAY
LOITER_TIME, LOITER_UNLIM = mavlink.MAV_CMD_NAV_LOITER_TIME, mavlink.MAV_CMD_NAV_LOITER_UNLIM
TAKEOFF, LAND = mavlink.MAV_CMD_NAV_TAKEOFF, mavlink.MAV_CMD_NAV_LAND
RETURN, CHANGE_SPEED = mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH, mavlink.MAV_CMD_DO_CHANGE_SPEED
ENDINGS: dict[int, Ending] = {LOITER_UNLIM: "hold", LAND: "land", RETURN: "return"}
SEA_LEVEL = mavlink.MAV_FRAME_GLOBAL, mavlink.MAV_FRAME_GLOBAL_INT
ABOVE_HOME = mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT, mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT


class Item(NamedTuple):
    name: str
    command: int
    frame: int
    params: tuple[float | None, ...]  # four, then latitude, longitude and altitude


@dataclass
class Stop:
    name: str
    point: Array
    speeds: Array  # m/s asked for on the way there: horizontal, up, down
    wait: float = 0.0


@dataclass
class Route:
    site: Site
    lowest: float  # m above the site that a take-off must reach
    stops: list[Stop]
    ending: Ending = "hold"
    speeds: Array = field(default_factory=lambda: np.full(3, np.inf))

    def add(self, item: Item) -> None:
        point, wait = self.stops[-1].point.copy(), 0.0
        if item.command == CHANGE_SPEED:
            self._change_speed(item.params[0] or 0.0, item.params[1] or 0.0)
        elif item.command == TAKEOFF:
            point[2] = min(self._down(item), -self.lowest)
        elif item.command == LAND:
            point[:2] = self._level(item)
        elif item.command in (WAYPOINT, LOITER_TIME, LOITER_UNLIM):
            point[:] = *self._level(item), self._down(item)
        elif item.command not in (DELAY, RETURN):
            raise CoveyError(f"{_named('MAV_CMD', item.command)} is not supported; remove it")
        if item.command in (WAYPOINT, LOITER_TIME, DELAY):
            wait = item.params[0] or 0.0
            if not 0 <= wait <= MAX_SECONDS:
                raise CoveyError(f"a wait of {wait:g} s is not supported; give 0 to {MAX_SECONDS:,.0f} s")
        self.ending = ENDINGS.get(item.command, "hold")
        if np.abs(point - self.stops[-1].point).max() > 0.01:
            self.stops.append(Stop(item.name, point, self.speeds.copy()))
        self.stops[-1].wait += wait

    def _change_speed(self, kind: float, speed: float) -> None:
        if kind not in (0, 1, 2, 3):  # airspeed, ground speed, climb, descent
            raise CoveyError(f"speed type {kind:g} is not supported; use ground, climb or descent speed")
        if speed in (0, -1):  # no change
            return
        if speed < SLOWEST and speed != -2:  # −2 restores the default
            raise CoveyError(f"a speed of {speed:g} m/s cannot be flown; give at least {SLOWEST} m/s")
        self.speeds[max(int(kind) - 1, 0)] = np.inf if speed == -2 else speed

    def _level(self, item: Item) -> Array:
        latitude, longitude = item.params[4:6]
        if not latitude and not longitude:  # as on ArduCopter, zero or null means "where it is"
            return self.stops[-1].point[:2]
        if latitude is None or longitude is None:
            raise CoveyError("only one of latitude and longitude is given; give both")
        _check_frame(item.frame)
        return np.array(place(self.site, latitude, longitude))

    def _down(self, item: Item) -> float:
        _check_frame(item.frame)
        if not (altitude := item.params[6]):
            return float(self.stops[-1].point[2])
        if abs(altitude) > REACH:
            raise CoveyError(f"an altitude of {altitude:g} m is out of range; give it in metres")
        # Home is the ground that the fleet took off from. A file's own home altitude is only a map's guess at that.
        return self.site.altitude - altitude if item.frame in SEA_LEVEL else -altitude


def interpret(items: list[Item], site: Site, start: Array, lowest: float) -> Route:
    if not 0 < len(items) <= MAX_ITEMS:
        raise CoveyError(f"the route has {len(items):,} items; give it 1 to {MAX_ITEMS:,}")
    route = Route(site, lowest, [Stop("the start", start, np.full(3, np.inf))])
    for before, item in zip([None, *items], items, strict=False):
        with naming(item.name):
            if before and before.command in ENDINGS:
                raise CoveyError(f"it follows {_named('MAV_CMD', before.command)}, which ends the route; remove one")
            route.add(item)
    return route


def _named(enum: str, value: int) -> str:
    entry = mavlink.enums[enum].get(value)
    return f"{entry.name} ({value})" if entry else f"{enum} {value:.10g}"


def _check_frame(frame: int) -> None:
    if frame not in (*SEA_LEVEL, *ABOVE_HOME):
        raise CoveyError(f"{_named('MAV_FRAME', frame)} is not supported; use altitudes above home or above sea level")
