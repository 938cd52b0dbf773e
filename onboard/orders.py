"""The operator's commands. Each is signed, so that a drone's card, which holds only the mesh key, cannot give one."""

from enum import IntEnum
from typing import Annotated, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from onboard.fleet import DroneId, Length, Metres, Rate, Tracking

SIGNATURE_BYTES = 64
Point = tuple[Metres, Metres, Metres]  # north, east, down
Level = tuple[Metres, Metres]  # north, east
Bearing = Annotated[float, msgspec.Meta(ge=-360, le=360)]  # degrees east of north
Ending = Literal["hold", "land", "return"]


class Verb(msgspec.Struct, frozen=True, tag=True, array_like=True):
    """The base of every command."""


class TakeOff(Verb, frozen=True):
    height: Annotated[float, msgspec.Meta(gt=0, le=1000)]  # m above the site
    override: tuple[str, ...] = ()  # preflight checks that may fail


class Hold(Verb, frozen=True):
    """Stop, and stay there."""


class Resume(Verb, frozen=True):
    """Go on with what was held, or take control back from a pilot."""


class Land(Verb, frozen=True):
    """Stop, and land there."""


class Stream(Verb, frozen=True):
    """The base of those that are never answered, because the next one soon replaces them."""


class Steer(Stream, frozen=True):
    velocity: Point  # m/s for the accessible drones, until the order expires


class Go(Verb, frozen=True):
    points: tuple[Point, ...]  # one for each drone addressed
    speed: Rate = 1000.0
    formation: bool = False  # on arrival, keep these relative positions by consensus


class Drop(Verb, frozen=True):
    drone: DroneId
    down: bool = False  # the operator has seen it on the ground, so it is no longer an obstacle


class Return(Verb, frozen=True):
    """Fly back to where it took off, at its present height, and land."""


class Yaw(Verb, frozen=True):
    degrees: Bearing


class Identify(Verb, frozen=True):
    """Beep."""


class Kill(Verb, frozen=True):
    """Stop the motors, even in flight."""


class Repair(Verb, frozen=True):
    """Write the autopilot parameters that fail the audit."""


class Behave(Verb, frozen=True):
    """Run the behaviour that the fleet file names."""


class Flock(Verb, frozen=True):
    centre: Level  # of the drones addressed
    heading: Bearing
    spacing: Length
    speed: Rate
    range: Length


class Excite(Verb, frozen=True):
    """Circle the slot for a short while, so that the station can learn the formation's graph."""


class Load(Verb, frozen=True):
    mission: int
    first: Annotated[int, msgspec.Meta(ge=0)]  # row
    rows: bytes


class Play(Verb, frozen=True):
    mission: int
    counts: tuple[Annotated[int, msgspec.Meta(ge=1)], ...]  # of rows, for each drone addressed
    start: int  # stamp
    ending: Ending
    tracking: Tracking | None = None  # by default, the fleet file's


class Calibrate(Verb, frozen=True):
    radius: Length
    start: int  # stamp


class Learn(Verb, frozen=True):
    """Take the loaded rows as samples for kernel tracking."""

    mission: int
    counts: tuple[int, ...]


class Follow(Verb, frozen=True):
    offsets: tuple[Level, ...]  # from the target, one for each drone addressed
    tracking: Tracking | None = None


class Target(Stream, frozen=True):
    point: Level
    velocity: Level | None = None


Tracked = Load | Play | Calibrate | Learn | Follow | Target
Free = Behave | Flock | Excite
Command = TakeOff | Hold | Resume | Land | Steer | Go | Drop | Return | Yaw | Identify | Kill | Repair | Free | Tracked


class Order(msgspec.Struct, frozen=True, array_like=True):
    id: int  # when it was given, in ms of fleet time; no two are the same
    expires: int
    to: tuple[DroneId, ...]
    command: Command
    alone: bool = False  # the operator named this one drone


class Answer(IntEnum):
    ACCEPTED = 0
    EXPIRED = 1
    SUPERSEDED = 2
    WRONG_PHASE = 3
    NO_POSITION = 4
    NO_GO = 5
    PILOT_IN_CONTROL = 6
    OUTSIDE_FENCE = 7
    BAD_FORMATION = 8
    FAILSAFE = 9
    NOT_LOADED = 10
    NOT_AT_START = 11


def sign(order: Order, key: Ed25519PrivateKey) -> bytes:
    body = msgspec.msgpack.encode(order)
    return key.sign(body) + body


def verify(signed: bytes, key: Ed25519PublicKey) -> Order | None:
    try:
        key.verify(signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:])
        return msgspec.msgpack.decode(signed[SIGNATURE_BYTES:], type=Order)
    except (InvalidSignature, msgspec.DecodeError):
        return None


class Inbox:
    """Hands each genuine order to a drone once, however often the station repeats it, and keeps the answers."""

    MAX_CHECKS = 4  # signatures a tick; the rest are repeated anyway
    ANSWERS = 3  # in each frame

    def __init__(self, drone: int, key: Ed25519PublicKey) -> None:
        self.drone, self.key = drone, key
        self.answers: list[tuple[int, Answer]] = []
        self._checked: dict[bytes, int] = {}  # what the station last repeated, and the id of each if it is ours
        self._results: dict[int, tuple[int, Answer]] = {}  # by id: when it expires, and our answer

    def fresh(self, now: int, signed: list[bytes]) -> list[Order]:
        """The orders for this drone that it has not answered, oldest first."""
        self._results = {key: result for key, result in self._results.items() if result[0] >= now}
        self._checked = {data: self._checked[data] for data in signed if data in self._checked}
        orders = []
        for data in [data for data in signed if data not in self._checked][: self.MAX_CHECKS]:
            order = verify(data, self.key)
            self._checked[data] = order.id if order and self.drone in order.to else 0
            if order and self.drone in order.to and order.id not in self._results:
                orders.append(order)
        asked = [key for key in self._checked.values() if key in self._results]
        self.answers = [(key, self._results[key][1]) for key in sorted(asked, reverse=True)[: self.ANSWERS]]
        return sorted(orders, key=lambda order: order.id)

    def answer(self, order: Order, answer: Answer) -> None:
        if not isinstance(order.command, Stream):
            self._results[order.id] = order.expires, answer
            self.answers = [(order.id, answer), *self.answers][: self.ANSWERS]
