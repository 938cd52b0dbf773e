"""Events in, flight phase out. Every transition is in this one table; an event that a phase doesn't list is ignored."""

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
    RECOVERING = 10  # the agent started in flight; the autopilot is stopping by itself


class Event(Enum):
    # Seen by the agent. Several can hold at once, and the first that the phase lists wins.
    DISARMED = auto()
    FOUND_FLYING = auto()
    TAKEN_OVER = auto()  # armed, and in a mode that we did not ask for
    LOCATED = auto()
    UNLOCATED = auto()
    NO_MAJORITY = auto()  # for too long
    CLEARED = auto()
    CLIMBED = auto()
    STOPPED = auto()
    GUIDED_AT_REST = auto()
    TIMED_OUT = auto()
    # Ordered by the operator.
    TAKE_OFF = auto()
    HOLD = auto()
    RESUME = auto()
    GO = auto()
    LAND = auto()


class Alert(IntFlag):
    NO_LEASE = auto()
    PEER_UNHEARD = auto()
    UNREACHABLE = auto()
    WIDENED = auto()  # it is further from its reference than its bound, and has widened its margin
    FAULT = auto()  # the avoidance raised an error or finished late, and it braked
    AUTOPILOT_REFUSES = auto()
    FLEET_FILE_DIFFERS = auto()
    CLOCKS_DIFFER = auto()
    AVOIDING = auto()


P, E = Phase, Event
_AIRBORNE = {E.DISARMED: P.READY, E.TAKEN_OVER: P.YIELDED, E.UNLOCATED: P.LANDING}
_CONTROLLED = {**_AIRBORNE, E.HOLD: P.HOLDING, E.RESUME: P.FLYING, E.GO: P.FLYING, E.LAND: P.STOPPING}
TRANSITIONS: dict[Phase, dict[Event, Phase]] = {
    P.STARTING: {E.FOUND_FLYING: P.RECOVERING, E.LOCATED: P.READY},
    P.READY: {E.FOUND_FLYING: P.YIELDED, E.UNLOCATED: P.STARTING, E.TAKE_OFF: P.CLEARING, E.LAND: P.READY},
    P.CLEARING: {
        E.FOUND_FLYING: P.YIELDED,
        E.UNLOCATED: P.STARTING,
        E.CLEARED: P.TAKING_OFF,
        E.TIMED_OUT: P.READY,
        E.HOLD: P.READY,
        E.LAND: P.READY,
    },
    P.TAKING_OFF: {
        E.TAKEN_OVER: P.YIELDED,
        E.UNLOCATED: P.LANDING,
        E.CLIMBED: P.HOLDING,
        E.TIMED_OUT: P.LANDING,
        E.HOLD: P.TAKING_OFF,  # it holds at the top
        E.LAND: P.LANDING,
    },
    P.HOLDING: {**_CONTROLLED, E.NO_MAJORITY: P.STOPPING},
    P.FLYING: {**_CONTROLLED, E.NO_MAJORITY: P.STOPPING},
    P.STOPPING: {**_CONTROLLED, E.STOPPED: P.LANDING},
    P.LANDING: {E.DISARMED: P.READY, E.TAKEN_OVER: P.YIELDED, E.LAND: P.LANDING},
    P.YIELDED: {E.DISARMED: P.READY, E.RESUME: P.RETAKING},
    P.RETAKING: {E.DISARMED: P.READY, E.GUIDED_AT_REST: P.HOLDING, E.TIMED_OUT: P.YIELDED},
    P.RECOVERING: {E.DISARMED: P.READY, E.TAKEN_OVER: P.YIELDED, E.GUIDED_AT_REST: P.HOLDING, E.TIMED_OUT: P.LANDING},
}
TIME_LIMITS = {P.CLEARING: 20.0, P.TAKING_OFF: 90.0, P.RETAKING: 10.0, P.RECOVERING: 20.0}  # s
ACTIONS = {
    P.TAKING_OFF: Action.TAKE_OFF,
    P.HOLDING: Action.FLY,
    P.FLYING: Action.FLY,
    P.STOPPING: Action.FLY,
    P.LANDING: Action.LAND,
    P.RETAKING: Action.RETAKE,
}


class Supervisor:
    def __init__(self, now: float, phase: Phase = Phase.STARTING) -> None:
        self.phase, self.since = phase, now

    def allows(self, event: Event) -> bool:
        return event in TRANSITIONS[self.phase]

    def handle(self, now: float, events: set[Event]) -> None:
        if now - self.since > TIME_LIMITS.get(self.phase, float("inf")):
            events = events | {Event.TIMED_OUT}
        table = TRANSITIONS[self.phase]
        if listed := events & table.keys():
            phase = table[min(listed, key=lambda event: event.value)]
            if phase != self.phase:
                self.phase, self.since = phase, now

    @property
    def action(self) -> Action:
        return ACTIONS.get(self.phase, Action.NOTHING)
