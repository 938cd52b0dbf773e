"""The byte stream to the autopilot. It never blocks, and it reopens itself after any failure."""

import logging
import os
import socket
import time
from typing import Any

import serial

log = logging.getLogger(__name__)

REOPEN = 0.5  # s
MAX_READS = 500  # on one tick


class Link:
    def __init__(self, address: str) -> None:
        """`serial:DEVICE:BAUD`, `tcp:HOST:PORT`, `udpout:HOST:PORT`, or `udp:HOST:PORT` to listen."""
        self.address, (self.kind, _, rest) = address, address.partition(":")
        self.place, _, number = rest.rpartition(":")
        self.number = int(number)
        self._port: Any = None
        self._peer: Any = None
        self._retry = 0.0
        self.failure: Exception | None = None  # the last, until data comes again

    def read(self) -> bytes:
        chunks: list[bytes] = []
        try:
            if self._port is None and time.monotonic() >= self._retry:
                self._open()
            while self._port is not None and len(chunks) < MAX_READS and (chunk := self._read()):
                chunks.append(chunk)
                self.failure = None
        except BlockingIOError:
            pass
        except (OSError, ValueError) as error:
            self._fail(error)
        return b"".join(chunks)

    def write(self, data: bytes) -> None:
        """What does not fit is dropped: the next tick's setpoint is better than this one sent late."""
        try:
            if not data or self._port is None:
                return
            if self.kind == "serial":
                if self._port.out_waiting < len(data):
                    # pyserial's own write spins on a full buffer, or times out when we are merely preempted.
                    os.write(self._port.fileno(), data)
            elif self.kind != "udp":
                self._port.send(data)
            elif self._peer:
                self._port.sendto(data, self._peer)
        except BlockingIOError:
            pass
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        if self._port is not None:
            self._port.close()
        self._port = None

    def _open(self) -> None:
        if self.kind == "serial":
            self._port = serial.Serial(self.place, self.number, timeout=0, exclusive=True)
            return
        self._port = socket.socket(type=socket.SOCK_STREAM if self.kind == "tcp" else socket.SOCK_DGRAM)
        self._port.setblocking(False)
        if self.kind == "tcp":
            self._port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        (self._port.bind if self.kind == "udp" else self._port.connect)((self.place, self.number))

    def _read(self) -> bytes:
        if self.kind == "serial":
            return bytes(self._port.read(4096))
        data, self._peer = self._port.recvfrom(65536)
        if not data and self.kind == "tcp":
            raise ConnectionResetError("closed by the autopilot")
        return bytes(data)

    def _fail(self, error: Exception) -> None:
        if str(error) != str(self.failure):
            log.warning("link %s: %s; retrying", self.address, error)
        self.failure, self._retry = error, time.monotonic() + REOPEN
        self.close()
