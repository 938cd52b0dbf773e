"""What goes on the air: one sealed frame from each node on each tick. docs/protocol.md gives the layout."""

import struct
from typing import Annotated

import msgspec
import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from onboard.orders import Answer
from onboard.supervisor import Alert, Event, Phase

VERSION = b"\x01"
USUAL_BYTES = 512  # relayed states are added only up to this size
MAX_BYTES = 16_384
NONCE_BYTES, TAG_BYTES = 12, 16
NEVER = -(2**60)  # the stamp of what has not been heard
LONG_AGO = 2**31 - 1  # the same, as an age on the wire

# Stamps are whole milliseconds of fleet time, so that every node compares exactly the same numbers.
Stamp = Annotated[int, msgspec.Meta(ge=-(2**50), le=2**50)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**50)]
Node = Annotated[int, msgspec.Meta(ge=0, le=255)]

# A drone's reference and plan. Others relay these bytes unchanged.
STATE = np.dtype(
    [
        ("node", "u1"),
        ("flags", "u1"),
        ("stamp", "<i8"),
        ("motion", "<f4", (3, 3)),  # position, velocity, command
        ("margin", "<f4", 2),
        ("detour", "<c8"),
        ("goal", "<c8"),
        ("wait", "<f2"),
        ("cruise", "<f2"),
    ]
)
SETPOINT = struct.Struct("<3e")  # m/s north, east and down, to 1 part in 2,000
GROUNDED, GIVES_WAY, UNBOUND = 1, 2, 4  # flags; an unbound drone is flown by a pilot or an autopilot failsafe
OFF_PLAN = 8  # a flag: for the moment, it is not flying the plan that it announces


class Vote(msgspec.Struct, frozen=True, array_like=True):
    """A node's roster, and its part in choosing the next one. See roster.py."""

    epoch: Count
    members: bytes  # a bit for each node
    voting: bool = False
    promised: Count = 0
    accepted: Count = 0
    change: Node = 0  # the node that joins or leaves under the accepted ballot


class Readiness(msgspec.Struct, frozen=True, array_like=True):
    """A drone's preflight checks. It sends them twice a second, and only from the ground."""

    software: str
    failed: dict[str, str]  # each check's reason
    parameters: dict[str, tuple[float, float]]  # the unsafe ones, as (value, wanted)
    doubled: list[Node]  # nodes that it hears two agents of


class Status(msgspec.Struct, frozen=True, array_like=True):
    """What a drone tells the operator and its neighbours in the formation. No promise rests on it."""

    phase: Phase
    cause: Annotated[int, msgspec.Meta(ge=0, le=len(Event))]  # the event that led to that phase, or 0
    alerts: Annotated[int, msgspec.Meta(ge=0, le=2 * max(Alert) - 1)]
    measured: Annotated[bytes, msgspec.Meta(min_length=24, max_length=24)]  # float32 position and velocity
    battery: Annotated[int, msgspec.Meta(ge=-128, le=127)]  # percent, or −1
    fix: Node  # GPS_FIX_TYPE
    answers: list[tuple[Stamp, Answer]]  # the newest orders and their results
    formation: Stamp  # the order whose formation or mission it has joined, or 0
    consensus: bytes  # float32 p, ξ and velocity
    readiness: Readiness | None = None
    setpoint: bytes = b""  # the velocity that it sent its autopilot on this tick, if any
    suspects: Annotated[bytes, msgspec.Meta(max_length=32)] = b""  # a node and a conduct.Reason for each


class Frame(msgspec.Struct, array_like=True):
    digest: bytes  # of the fleet file
    node: Node
    stamp: Stamp
    uptime: Count  # ms
    life: Count  # random, so that two agents with one id can be told apart
    vote: Vote
    joining: bool  # whether it wants to be on the roster
    seen: bytes  # int32 for each drone: the age of the newest stamp of it that this node knows to exist
    wants: bytes  # a bit for each drone whose state it needs relayed
    states: bytes  # its own, then those it relays
    status: Status | None = None
    orders: list[bytes] = []  # from the station: every signed order that still lacks an answer


class Sealer:
    """Encrypts and authenticates frames with the fleet's key. The same bytes go out by ZeroMQ and by UDP."""

    def __init__(self, key: bytes, life: bytes) -> None:
        """`life` is 8 random bytes, new for every start of every node, so that no nonce is used twice."""
        self._cipher, self._life, self._count = ChaCha20Poly1305(key), life, 0
        self._encode, self._decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Frame).decode

    def size(self, frame: Frame) -> int:
        return len(VERSION) + NONCE_BYTES + len(self._encode(frame)) + TAG_BYTES

    def seal(self, frame: Frame) -> bytes:
        self._count += 1
        nonce = struct.pack("<8sI", self._life, self._count)
        return VERSION + nonce + self._cipher.encrypt(nonce, self._encode(frame), VERSION)

    def open(self, data: bytes) -> Frame | None:
        """The frame, unless it is of another version, another fleet, or damaged."""
        if data[:1] != VERSION or not NONCE_BYTES + TAG_BYTES < len(data) <= MAX_BYTES:
            return None
        try:
            return self._decode(self._cipher.decrypt(data[1 : 1 + NONCE_BYTES], data[1 + NONCE_BYTES :], VERSION))
        except (InvalidTag, msgspec.DecodeError, UnicodeError, RecursionError):
            return None


def bits(mask: bytes) -> int:
    return int.from_bytes(mask, "little")


def mask(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8, "little")
