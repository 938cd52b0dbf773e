"""Frames between nodes, by ZeroMQ and by UDP beacon at once. Either is enough; the newest copy wins.

TCP gets through where datagrams are filtered, and datagrams keep coming while TCP waits to retransmit.
"""

import contextlib
import socket

import zmq

from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.mesh.frames import MAX_BYTES

READS_PER_NODE = 8  # on one tick, for each way; beyond that a flood costs frames, not time
_OPTIONS = {
    zmq.CONFLATE: 1,  # keep only the newest frame of each peer
    zmq.LINGER: 0,
    zmq.MAXMSGSIZE: MAX_BYTES,
    # A peer that lost power never closes its connection, so drop a quiet one and dial again.
    zmq.HEARTBEAT_IVL: 500,
    zmq.HEARTBEAT_TIMEOUT: 1500,
    zmq.CONNECT_TIMEOUT: 1000,
    zmq.RECONNECT_IVL: 200,
}


def endpoint(address: str) -> tuple[str, int]:
    host, port = address.split(":")
    return host, int(port)


class Transport:
    def __init__(self, fleet: Fleet, index: int, beacon: bool = True) -> None:
        own = fleet.addresses[index]
        peers = [address for address in fleet.addresses if address != own]
        self._targets = [endpoint(address) for address in ([fleet.broadcast] if fleet.broadcast else peers) if beacon]
        self._reads = READS_PER_NODE * len(fleet.addresses)
        self._context = zmq.Context()
        for option, value in _OPTIONS.items():
            self._context.setsockopt(option, value)
        self._out, self._in = self._context.socket(zmq.PUB), self._context.socket(zmq.SUB)
        self._udp = socket.socket(type=socket.SOCK_DGRAM)
        self._udp.setblocking(False)
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, bool(fleet.broadcast))
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048 * self._reads)
        try:
            self._out.bind(f"tcp://{own}")
            self._udp.bind(("", endpoint(fleet.broadcast)[1]) if fleet.broadcast else endpoint(own))
        except (OSError, zmq.ZMQError) as error:
            self.close()
            raise CoveyError(
                f"cannot listen on {own}: {error.strerror}; stop what is using it, or correct the fleet file"
            ) from None
        self._in.subscribe(b"")
        for address in peers:
            self._in.connect(f"tcp://{address}")

    def receive(self) -> list[bytes]:
        frames: dict[bytes, None] = {}  # a dict drops the second copy, and keeps the order
        with contextlib.suppress(OSError):
            for _ in range(self._reads):
                frames[self._udp.recv(MAX_BYTES)] = None
        with contextlib.suppress(zmq.Again):
            for _ in range(self._reads):
                frames[self._in.recv(zmq.NOBLOCK)] = None
        return list(frames)

    def send(self, frame: bytes) -> None:
        for target in self._targets:
            with contextlib.suppress(OSError):  # an unreachable peer is one more lost frame
                self._udp.sendto(frame, target)
        self._out.send(frame)

    def close(self) -> None:
        self._udp.close()
        self._context.destroy()
