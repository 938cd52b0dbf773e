"""What the agent and its autopilot tell each other, whichever autopilot it is."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from onboard.vectors import Array

FIX_3D = 3  # GPS_FIX_TYPE


class Mode(IntEnum):
    OTHER = 0
    GUIDED = 1  # it follows our setpoints: GUIDED on ArduPilot, OFFBOARD on PX4
    LAND = 2
    HOLD = 3  # where PX4 goes by itself when setpoints stop; a pilot can choose it too


@dataclass
class Vehicle:
    position: Array = field(default_factory=lambda: np.zeros(3))  # site frame, at this instant
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    located: bool = False  # the position is fresh and its estimator healthy
    armed: bool = False
    airborne: bool = False
    mode: Mode = Mode.OTHER
    linked: bool = False  # its heartbeats arrive
    battery: int = -1  # percent
    fix: int = 0  # GPS_FIX_TYPE
    accuracy: float = 0.0  # m, horizontal, by the receiver's own account; 0 if it gives none
    refusal: str = ""  # why the autopilot turned down our last command
    # Parameters that fail the audit, as (value, wanted). None until all have been read.
    wrong: dict[str, tuple[float, float]] | None = None
    # A row (north, east, v_north, v_east) for each aircraft near our height that does not run Covey.
    traffic: Array = field(default_factory=lambda: np.zeros((0, 4)))


class Action(IntEnum):
    NOTHING = 0  # send no setpoint and no command
    TAKE_OFF = 1
    FLY = 2
    RETAKE = 3  # ask for the guided mode, which only an operator's order brings about
    LAND = 4
    KILL = 5


@dataclass(frozen=True)
class Directive:
    action: Action
    velocity: Array  # m/s, north, east, down
    height: float = 0.0  # m above the site, for a take-off
    yaw: float | None = None  # rad east of north
    beep: bool = False
    repair: bool = False  # write the parameters that fail the audit
