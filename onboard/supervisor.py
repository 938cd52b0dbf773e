"""Events in, flight phase out. Every transition is in one table; an event that a phase doesn't list is ignored.

Frames, recordings and black boxes hold phases, events and alerts by number, so renumbering one changes their formats.
"""

import math
from enum import Enum, IntEnum, IntFlag, auto

from onboard.vehicle import Action


class Phase(IntEnum):
    STARTING = 0  # no position yet
    READY = 1  # on the ground
    CLEARING = 2  # told to take off; waiting for the roster, a lease and a clear column
    TAKING_OFF = 3
    HOLDING = 4
    FLYING = 5
    STOPPING = 6  # braking, to land
    LANDING = 7
    YIELDED = 8  # airborne, and a pilot or an autopilot failsafe is flying
    RETAKING = 9
    RECOVERING = 10  # our setpoints stopped, or never began; the autopilot is stopping by itself
    RETURNING = 11
    KILLED = 12


class Event(Enum):
    # Seen by the agent. Several can hold at once, and the first that the phase lists wins.
    DISARMED = auto()
    FOUND_FLYING = auto()
    TAKEN_OVER = auto()  # armed, and in a mode that we did not ask for
    LOCATED = auto()
    POSITION_LOST = auto()
    UNLOCATED = auto()
    STALLED = auto()  # the last tick was longer ago than the autopilot's time-out
    BATTERY_CRITICAL = auto()
    PEERS_LOST = auto()
    BATTERY_LOW = auto()
    STATION_LOST = auto()
    ESTIMATE_JUMPED = auto()
    CLEARED = auto()
    CLIMBED = auto()
    HOME = auto()  # or as near as it can get
    STOPPED = auto()
    GUIDED_AT_REST = auto()
    TIMED_OUT = auto()
    CALLED_OFF = auto()  # someone disarmed it or changed its mode on the ground, or it would not arm
    # Ordered by the operator.
    TAKE_OFF = auto()
    HOLD = auto()
    RESUME = auto()
    GO = auto()
    RETURN = auto()
    LAND = auto()
    KILL = auto()


class Alert(IntFlag):
    NO_LEASE = auto()
    PEER_UNHEARD = auto()
    UNREACHABLE = auto()
    WIDENED = auto()  # it is outside one of its bounds, and has widened its margin
    FAULT = auto()  # the avoidance raised an error, and it braked
    AUTOPILOT_REFUSES = auto()
    FLEET_FILE_DIFFERS = auto()
    CLOCKS_DIFFER = auto()
    AVOIDING = auto()
    OVERRUN = auto()
    NO_STATION = auto()
    NO_AUTOPILOT = auto()
    NO_POSITION = auto()
    BATTERY_LOW = auto()
    ESTIMATE_JUMPED = auto()
    GPS_DEGRADED = auto()
    BEHAVIOUR_SILENT = auto()
    TRAFFIC = auto()
    NO_GO = auto()
    UNCALIBRATED = auto()  # both mean that it tracks in the ordinary way, and not by its samples
    OUTSIDE_SAMPLES = auto()
    SUSPECTS = auto()  # a neighbour does not cooperate; the status says which, and why
    PURSUED = auto()  # an aircraft that does not run Covey keeps turning towards a drone

    def names(self) -> list[str]:
        return [str(alert.name).lower() for alert in Alert if alert in self]


P, E = Phase, Event
# What ends a flight that Covey is flying. docs/failsafes.md has the same table in words.
FAILSAFES = {
    E.TAKEN_OVER: P.YIELDED,
    E.UNLOCATED: P.RECOVERING,
    E.STALLED: P.RECOVERING,
    E.BATTERY_CRITICAL: P.STOPPING,
    E.PEERS_LOST: P.STOPPING,
    E.BATTERY_LOW: P.RETURNING,
    E.STATION_LOST: P.RETURNING,
    E.ESTIMATE_JUMPED: P.HOLDING,
}
_ARMED = {E.DISARMED: P.READY, E.KILL: P.KILLED}
_ORDERS = {**_ARMED, E.HOLD: P.HOLDING, E.RESUME: P.FLYING, E.GO: P.FLYING, E.RETURN: P.RETURNING, E.LAND: P.STOPPING}
_GROUNDED = {E.UNLOCATED: P.STARTING, E.FOUND_FLYING: P.YIELDED, E.HOLD: P.READY, E.LAND: P.READY, E.KILL: P.KILLED}
_COMING_DOWN = {event: phase for event, phase in FAILSAFES.items() if phase not in (P.HOLDING, P.RETURNING)}
TRANSITIONS: dict[Phase, dict[Event, Phase]] = {
    P.STARTING: {E.FOUND_FLYING: P.RECOVERING, E.LOCATED: P.READY, E.KILL: P.KILLED},
    P.READY: {**_GROUNDED, E.TAKE_OFF: P.CLEARING},
    P.CLEARING: {**_GROUNDED, E.CLEARED: P.TAKING_OFF, E.TIMED_OUT: P.READY},
    P.TAKING_OFF: {
        E.TAKEN_OVER: P.YIELDED,
        E.CLIMBED: P.HOLDING,
        E.CALLED_OFF: P.READY,
        **dict.fromkeys((E.UNLOCATED, E.STALLED), P.RECOVERING),
        E.HOLD: P.TAKING_OFF,  # it holds at the top
        E.KILL: P.KILLED,
        **dict.fromkeys((E.TIMED_OUT, E.LAND, E.RETURN), P.LANDING),
    },
    P.HOLDING: {**_ORDERS, **FAILSAFES},
    P.FLYING: {**_ORDERS, **FAILSAFES},
    P.RETURNING: {**_ORDERS, **_COMING_DOWN, E.RESUME: P.RETURNING, E.HOME: P.STOPPING},
    P.STOPPING: {
        **_ORDERS,
        E.TAKEN_OVER: P.YIELDED,
        **dict.fromkeys((E.UNLOCATED, E.STALLED, E.STOPPED, E.TIMED_OUT), P.LANDING),
    },
    P.LANDING: {**_ARMED, E.TAKEN_OVER: P.YIELDED, E.LAND: P.LANDING},
    P.YIELDED: {**_ARMED, E.RESUME: P.RETAKING},
    P.RETAKING: {**_ARMED, E.GUIDED_AT_REST: P.HOLDING, E.TIMED_OUT: P.YIELDED},
    P.RECOVERING: {
        **_ARMED,
        E.TAKEN_OVER: P.YIELDED,
        E.GUIDED_AT_REST: P.HOLDING,
        **dict.fromkeys((E.POSITION_LOST, E.TIMED_OUT, E.LAND), P.LANDING),
    },
    P.KILLED: {E.DISARMED: P.READY, E.KILL: P.KILLED},
}
TIME_LIMITS = {P.CLEARING: 20.0, P.TAKING_OFF: 120.0, P.STOPPING: 20.0, P.RETAKING: 15.0, P.RECOVERING: 60.0}  # s
ON_GROUND = (P.STARTING, P.READY, P.CLEARING)
ON_REFERENCE = (P.HOLDING, P.FLYING, P.RETURNING, P.STOPPING)
ACTIONS = {
    **dict.fromkeys(ON_REFERENCE, Action.FLY),
    P.TAKING_OFF: Action.TAKE_OFF,
    P.LANDING: Action.LAND,
    P.RETAKING: Action.RETAKE,
    P.KILLED: Action.KILL,
}


class Supervisor:
    def __init__(self, now: float) -> None:
        self.phase, self.since = Phase.STARTING, now
        self.deadline = math.inf  # of the present phase
        self.cause: Event | None = None  # of the present phase

    def after(self, event: Event) -> Phase | None:
        return TRANSITIONS[self.phase].get(event)

    def prolong(self, now: float) -> None:
        """Start the phase's time limit afresh."""
        self.deadline = now + TIME_LIMITS.get(self.phase, math.inf)

    def handle(self, now: float, events: set[Event]) -> None:
        if now > self.deadline:
            events = events | {Event.TIMED_OUT}
        table = TRANSITIONS[self.phase]
        if moving := [event for event in events if table.get(event, self.phase) != self.phase]:
            self.cause = min(moving, key=lambda event: event.value)
            self.phase, self.since = table[self.cause], now
            self.prolong(now)
