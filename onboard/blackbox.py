"""The black box: every input of the agent's step, and every decision. docs/black-box.md gives the format.

Records carry their own length and checksum, so a file cut at any byte reads up to its last whole record. A thread
writes them; when the disk is slow or full, records are dropped and control goes on.
"""

import contextlib
import logging
import os
import queue
import struct
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from onboard.agent import Agent
from onboard.behaviours.custom import Advice
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import MeshKeys
from onboard.mesh.frames import Frame
from onboard.preflight import SOFTWARE
from onboard.vehicle import Directive, Vehicle

log = logging.getLogger(__name__)

MAGIC, FORMAT, SUFFIX = b"COVEYBB", 1, ".box"
MAX_FILE, MAX_FOLDER, MAX_RECORD = 256_000_000, 1_000_000_000, 4_000_000  # bytes
ON_TIME, LATE, MISSED = range(3)  # a step; see Agent.brake_instead
BACKLOG = 400  # records, or 20 s
SYNC = 1.0  # s
_FRAMING = struct.Struct("<II")  # length and CRC-32 of what follows


class Header(msgspec.Struct, array_like=True):
    software: str
    fleet: Fleet
    node: int
    operator: bytes  # public; the frames are stored opened, so no secret is needed or kept
    life: bytes
    now: float
    samples: bytes = b""  # for kernel tracking, from the life before


class Tick(msgspec.Struct, array_like=True):
    number: int
    now: float
    vehicle: Vehicle
    frames: list[Frame]
    advice: Advice | None
    late: int
    # The decisions.
    directive: Directive
    phase: int
    alerts: int
    state: bytes  # its own, as it told its peers

    @classmethod
    def of(cls, number: int, now: float, agent: Agent, directive: Directive, late: int) -> "Tick":
        inputs = agent.vehicle, agent.node.opened, agent.task.advice, late
        state = agent.node.states[agent.node.index].tobytes()
        return cls(number, now, *inputs, directive, agent.supervisor.phase, int(agent.alerts), state)


def _array(kind: Any, value: Any) -> Any:
    return np.array(value, float)


_encode = msgspec.msgpack.Encoder(enc_hook=lambda value: value.tolist()).encode


class BlackBox:
    """One file for one life of one agent."""

    def __init__(self, folder: Path, agent: Agent, keys: MeshKeys, life: bytes, now: float) -> None:
        name = f"{time.strftime('%Y-%m-%d_%H-%M-%S', time.gmtime(max(now, 0)))}_{agent.inbox.drone}_{life.hex()[:6]}"
        self.path, self.size, self._count = folder / (name + SUFFIX), 0, 0
        self._queue: queue.Queue[bytes | None] = queue.Queue(BACKLOG)
        samples = agent.task.learner.samples.tobytes()
        self._put(Header(SOFTWARE, agent.fleet, agent.node.index, keys.operator_public, life, now, samples))
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def record(self, now: float, agent: Agent, directive: Directive, late: int) -> None:
        self._count += 1
        self._put(Tick.of(self._count, now, agent, directive, late))

    def close(self, wait: float = 2.0) -> None:
        with contextlib.suppress(queue.Full):
            self._queue.put(None, timeout=wait)
        self._thread.join(wait)

    def _put(self, record: Header | Tick) -> None:
        body = _encode(record)
        self.size += _FRAMING.size + len(body)
        if self.size < MAX_FILE:
            with contextlib.suppress(queue.Full):
                self._queue.put_nowait(_FRAMING.pack(len(body), zlib.crc32(body)) + body)

    def _write(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            _make_room(self.path.parent)
            with self.path.open("xb", buffering=0) as file:
                file.write(MAGIC + bytes([FORMAT]))
                synced = time.monotonic()
                while (record := self._queue.get()) is not None:
                    file.write(record)
                    if time.monotonic() - synced > SYNC:
                        os.fsync(file.fileno())
                        synced = time.monotonic()
        except OSError as error:
            log.error("%s: %s; flying on without a black box", self.path, error.strerror)


def _make_room(folder: Path) -> None:
    """Delete the oldest black boxes until one more of the largest size fits."""
    total = MAX_FILE
    for path in sorted(folder.glob("*" + SUFFIX), key=lambda path: path.name, reverse=True):
        if (total := total + path.stat().st_size) > MAX_FOLDER:
            path.unlink(missing_ok=True)


def read(path: Path) -> tuple[Header, Iterator[Tick]]:
    """The header, and each tick up to the first that is cut or damaged."""
    records = _records(path)
    if (first := next(records, None)) is None:
        raise CoveyError(f"{path}: it ends before its first record, so there is nothing to read")
    ticks = msgspec.msgpack.Decoder(Tick, dec_hook=_array)
    return _decoded(path, msgspec.msgpack.Decoder(Header), first), (_decoded(path, ticks, body) for body in records)


def _decoded(path: Path, decoder: Any, body: bytes) -> Any:
    try:
        return decoder.decode(body)
    except msgspec.DecodeError as error:
        raise CoveyError(
            f"{path}: a record is whole but unreadable ({error}); copy the file from the drone again"
        ) from None


def _records(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        start = file.read(len(MAGIC) + 1)
        if not MAGIC.startswith(start[: len(MAGIC)]):
            raise CoveyError(f"{path}: not a black box; name a {SUFFIX} file from a drone")
        if start[len(MAGIC) :] not in (b"", bytes([FORMAT])):
            raise CoveyError(f"{path}: black box format {start[-1]} is newer than this Covey; upgrade Covey")
        while len(framing := file.read(_FRAMING.size)) == _FRAMING.size:
            length, checksum = _FRAMING.unpack(framing)
            if not 0 < length <= MAX_RECORD or zlib.crc32(body := file.read(length)) != checksum:
                return
            yield body
