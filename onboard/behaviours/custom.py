"""A user's own behaviour: one class with a `step(view)` that returns a velocity.

It runs in a process of its own, so nothing that it does can delay a tick. Its newest answer is one more input to the
agent, and expires. Run as a module, this file is that process.
"""

import contextlib
import importlib.util
import logging
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import msgspec

from onboard.errors import CoveyError

log = logging.getLogger(__name__)

Vector = tuple[float, float, float]  # north, east, down
LIFE = 300  # ms from the view to the last tick that may use its answer
FASTEST = 1000.0  # m/s; more is a mistake, not haste
MAX_MESSAGE = 65_536


class View(msgspec.Struct, frozen=True):
    """What a behaviour sees, in metres and seconds in the site frame."""

    stamp: int
    id: int
    time: float  # since the operator started the behaviour; the same on every drone
    position: Vector
    velocity: Vector
    peers: dict[int, Vector]  # the positions of the other airborne drones heard lately, by id


class Advice(msgspec.Struct, frozen=True, array_like=True):
    stamp: int  # of the view that it answers
    velocity: Vector | None  # None if the behaviour raised or returned nonsense


def locate(name: str, folder: Path) -> tuple[Path, str]:
    file, _, kind = name.rpartition(":")
    if not (folder / file).is_file():
        raise CoveyError(f"behaviour: there is no {folder / file}; put that file beside the fleet file")
    return (folder / file).resolve(), kind


class Adviser:
    """Runs the behaviour in this process, and survives it."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path, self.kind = path, kind
        self._behaviour: Any = None
        self.complaint = ""  # its last error

    def advise(self, view: View) -> Advice:
        try:
            north, east, down = map(float, self.behaviour().step(view))
            if not all(abs(part) <= FASTEST for part in (north, east, down)):
                raise ValueError(f"({north}, {east}, {down}) is not a velocity")
            return Advice(view.stamp, (north, east, down))
        except (Exception, SystemExit) as error:
            if repr(error) != self.complaint:
                log.exception("%s:%s failed, so drone %d holds", self.path.name, self.kind, view.id)
            self.complaint = repr(error)
            return Advice(view.stamp, None)

    def behaviour(self) -> Any:
        if self._behaviour is None:
            spec = importlib.util.spec_from_file_location("covey_behaviour", self.path)
            assert spec and spec.loader  # the fleet file admits only names that end in .py
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            self._behaviour = getattr(module, self.kind)()
        return self._behaviour


class Host:
    """The agent's end of the behaviour's process. It never waits."""

    def __init__(self, path: Path, kind: str) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        with theirs:
            command = [sys.executable, "-m", __name__, str(path), kind, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self._advice: Advice | None = None

    def show(self, view: View) -> None:
        with contextlib.suppress(OSError):  # it is stalled or dead, and its last advice will expire
            self._socket.send(msgspec.msgpack.encode(view))

    def advice(self) -> Advice | None:
        if data := _newest(self._socket, b""):
            self._advice = msgspec.msgpack.decode(data, type=Advice)
        return self._advice

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()


def _newest(channel: socket.socket, data: bytes) -> bytes:
    with contextlib.suppress(OSError):
        while more := channel.recv(MAX_MESSAGE, socket.MSG_DONTWAIT):
            data = more
    return data


def _serve(path: str, kind: str, descriptor: str) -> None:
    adviser, channel = Adviser(Path(path), kind), socket.socket(fileno=int(descriptor))
    with contextlib.suppress(Exception):  # load it before flight; `advise` reports any error
        adviser.behaviour()
    with contextlib.suppress(OSError, KeyboardInterrupt):
        while True:
            view = msgspec.msgpack.decode(_newest(channel, channel.recv(MAX_MESSAGE)), type=View)
            channel.send(msgspec.msgpack.encode(adviser.advise(view)))


if __name__ == "__main__":
    from onboard.orphans import die_with_parent

    die_with_parent()
    _serve(*sys.argv[1:])
