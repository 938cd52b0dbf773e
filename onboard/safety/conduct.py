"""What a drone that cooperates never does. Each rule needs only the frames that peers send anyway.

The rules take one drone at a time, in plain Python, which for a few neighbours a tick is quicker than NumPy.
"""

import math
import struct
from enum import IntEnum
from typing import NamedTuple

from onboard.fleet import Airframe
from onboard.mesh.frames import OFF_PLAN
from onboard.safety.stopping import body_of
from onboard.vectors import LEVEL, TINY, VERTICAL

ASTRAY, SLACK = 1.25, 0.15  # it is off its reference beyond this many times its stated bound, and this many m more
LAGGING = 0.2  # s by which it may trail its reference, as a sound one does when speeding up into a strong wind
WIDENING = 0.2  # m/s of growth in its margin
TOLERANCE = 0.16  # share of its speed by which a command may differ from the velocity announced
MENDING = 0.25  # share of its acceleration at which a command that differs by more must close the gap
BRAKING = 0.7  # share of its acceleration
CLOSING = 0.05  # share of its speed
_STATE, _MEASURED = struct.Struct("<xBq15f2e"), struct.Struct("<6f")  # as in frames.STATE and Status.measured


class Reason(IntEnum):
    """Frames and recordings hold these by number."""

    MISLEADING = 1  # it announces one course and flies another
    BARGING = 2  # it ignores right of way
    DRIFTING = 3  # the aircraft is not where its agent is flying it
    PURSUING = 4  # one of the others, and it keeps turning towards a drone
    PILOTED = 5  # a pilot or an autopilot failsafe is moving it


class Report(NamedTuple):
    """What one state says of a drone's reference. Vectors are horizontal."""

    time: float  # s
    flags: int
    position: complex
    velocity: complex
    command: complex
    announced: complex  # the velocity that its plan calls for now
    margin: float
    braked: complex  # where it rests if it brakes now
    overrun: complex  # and if its agent dies now
    down: float  # m, where the aircraft should be
    rest_down: float  # and where it will rest


class Sighting(NamedTuple):
    """Where a drone's autopilot measures it to be."""

    time: float
    position: complex
    velocity: complex
    down: float

    @classmethod
    def of(cls, time: float, measured: bytes) -> "Sighting":
        north, east, down, v_north, v_east, _ = _MEASURED.unpack(measured)
        return cls(time, complex(north, east), complex(v_north, v_east), down)


class Rules:
    """For the drones of one airframe. `old` and `new` are two reports of the same drone."""

    def __init__(self, airframe: Airframe) -> None:
        body, self.airframe = body_of(airframe), airframe
        names = "speed", "accel", "lag", "overrun", "margin"
        self.speed, self.accel, self.lag, self.overrun, self.margin = (float(body[name][LEVEL]) for name in names)
        self._climb_accel, self._climb_lag = float(body["accel"][VERTICAL]), float(body["lag"][VERTICAL])

    def report(self, state: bytes) -> Report:
        flags, stamp, n, e, down, vn, ve, sink, wn, we, wd, margin, _, dn, de, gn, ge, wait, cruise = _STATE.unpack(
            state
        )
        position, velocity, command = complex(n, e), complex(vn, ve), complex(wn, we)
        lead, announced = position + self.lag * velocity, complex(dn, de)
        if not wait > 0:
            distance = abs(offset := complex(gn, ge) - lead) + TINY
            announced = offset * (min(math.sqrt(2 * self.accel * distance), cruise) / distance)
        braked = lead + command * (abs(command) / (2 * self.accel))
        heights = (
            down - self.airframe.delay * sink,
            down + self._climb_lag * sink + wd * abs(wd) / (2 * self._climb_accel),
        )
        ends = braked, braked + command * self.overrun
        return Report(stamp / 1000, flags, position, velocity, command, announced, margin, *ends, *heights)

    def drifting(self, new: Report, seen: Sighting) -> bool:
        """Whether the aircraft is further from its reference than the fleet file allows, or nowhere at all."""
        airframe = self.airframe
        meant = _nearest(seen.position, new.position - airframe.delay * new.velocity, -LAGGING * new.velocity)
        level = abs(meant - seen.position) - ASTRAY * airframe.tracking_error
        return not (level <= SLACK and abs(new.down - seen.down) - ASTRAY * airframe.height_error <= SLACK)

    def widening(self, old: Report, new: Report) -> bool:
        """A relayed state carries no measured position. The same drift then shows as a margin that keeps growing."""
        growing = new.margin - old.margin > WIDENING * (new.time - old.time)
        return growing and new.margin - self.margin > SLACK + LAGGING * abs(new.velocity)

    def off_plan(self, old: Report, new: Report, strictness: float = 1.0) -> bool:
        """Whether its command differs from what it announces, and has not been closing the gap."""
        gap = abs(new.command - new.announced)
        if gap * strictness <= TOLERANCE * self.speed:
            return False
        return not abs(old.command - new.announced) - gap > strictness * MENDING * self.accel * (new.time - old.time)

    def misleading(self, old: Report, new: Report) -> bool:
        """Barriers and behaviours take any drone off its plan at times, but then it says so."""
        return not new.flags & OFF_PLAN and self.off_plan(old, new)

    def barging(self, old: Report, new: Report, ours: Report, keep: float) -> bool:
        """Whether it presses on, though it could come to rest within `keep` of where we could. No gate allows that."""
        if abs(old.command) - abs(new.command) > BRAKING * self.accel * (new.time - old.time):
            return False
        nearest = _nearest(new.overrun, ours.braked, ours.overrun - ours.braked)
        if not abs(new.overrun - nearest) < keep:
            return False
        towards = nearest - new.position
        return (new.command * towards.conjugate()).real > CLOSING * self.speed * abs(towards)


def _nearest(point: complex, start: complex, span: complex) -> complex:
    """The point of a segment that is nearest to `point`."""
    return start + span * min(max(((point - start) / span).real, 0.0), 1.0) if span else start
