"""What the agent and its autopilot tell each other, whichever autopilot it is."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from onboard.vectors import Array


class Mode(Enum):
    GUIDED = auto()  # it follows our setpoints: GUIDED on ArduPilot, OFFBOARD on PX4
    LAND = auto()
    OTHER = auto()


@dataclass
class Vehicle:
    position: Array = field(default_factory=lambda: np.zeros(3))  # site frame, at this instant
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    located: bool = False  # the position is fresh and its estimator healthy
    armed: bool = False
    airborne: bool = False
    mode: Mode = Mode.OTHER
    battery: int = -1  # percent
    refusing: bool = False  # the autopilot turned down our last command


class Action(Enum):
    NOTHING = auto()  # send no setpoint and no command
    TAKE_OFF = auto()
    FLY = auto()
    RETAKE = auto()  # ask for the guided mode, which only an operator's order brings about
    LAND = auto()


@dataclass(frozen=True)
class Directive:
    action: Action
    velocity: Array  # m/s, north, east, down
    height: float = 0.0  # m above the site, for a take-off
