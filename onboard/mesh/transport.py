"""Frames between nodes, by ZeroMQ and by UDP beacon at once. Either is enough; the newest copy wins.

TCP gets through where datagrams are filtered, and datagrams keep coming while TCP waits to retransmit.
Both cost the square of the fleet's size. A fleet that broadcasts its beacons keeps ZeroMQ as a slower reserve, to and
from the station alone, which then relays states; that costs only the fleet's size.
"""

import contextlib
import errno
import itertools
import os
import socket
import time
from collections import defaultdict, deque

import zmq

from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.mesh.frames import MAX_BYTES

READS_PER_NODE = 8  # frames handed on in one tick, for each way; beyond that a flood costs frames, not time
BACKLOG_PER_NODE, MAX_BACKLOG = 64, 2048  # datagrams looked through in one tick; a peer sends 64 in 3.2 s
KEPT = 2  # of each sender's latest datagrams, in case the last two changed places
DATAGRAM_COST = 2048  # bytes of receive buffer that the kernel may charge for a usual frame
VOUCH = 10.0  # s after a host's last datagram for which we tell the kernel that it is still there
RESERVE = 4  # frames for each that goes by ZeroMQ in a fleet that broadcasts
_CONFIRM = getattr(socket, "MSG_CONFIRM", 0)  # Linux only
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
    def __init__(self, fleet: Fleet, index: int, beacon: bool = True, kept: int = KEPT) -> None:
        own, self._kept = fleet.addresses[index], kept
        peers = [address for address in fleet.addresses if address != own]
        self._reads = READS_PER_NODE * len(fleet.addresses)
        self._backlog = min(BACKLOG_PER_NODE * len(fleet.addresses), MAX_BACKLOG)
        self._heard = {endpoint(address)[0]: -VOUCH for address in peers}  # by host, when its last datagram came
        self._context = zmq.Context()
        for option, value in _OPTIONS.items():
            self._context.setsockopt(option, value)
        self._sockets = contextlib.ExitStack()
        self._sockets.callback(self._context.destroy)
        address = own
        try:
            self._out, self._in = self._context.socket(zmq.PUB), self._context.socket(zmq.SUB)
            self._out.bind(f"tcp://{own}")
            # Datagrams for a peer that is switched off wait for ARP, and count against their socket's send buffer.
            # With one socket for all, a few such peers would silence the beacon to the rest.
            self._beacons = {}
            for target in ([fleet.broadcast] if fleet.broadcast else peers) if beacon else ():
                sender = self._datagrams((endpoint(own)[0], 0), socket.SO_BROADCAST, bool(fleet.broadcast))
                self._beacons[endpoint(target)] = sender
            address = fleet.broadcast or own
            local = ("", endpoint(address)[1]) if fleet.broadcast else endpoint(own)
            self._udp = self._datagrams(local, socket.SO_REUSEADDR, bool(fleet.broadcast))  # for nodes on one host
        except (OSError, zmq.ZMQError) as error:
            self.close()
            why = f"{os.strerror(error.errno or 0)}; stop what is using it"
            if error.errno == errno.EADDRNOTAVAIL:
                why = "this machine does not have that address; join the fleet's network"
            raise CoveyError(f"cannot listen on {address}: {why}, or correct the fleet file") from None
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, DATAGRAM_COST * self._backlog)
        self._in.subscribe(b"")
        for address in [fleet.station] if fleet.broadcast and own != fleet.station else peers:
            self._in.connect(f"tcp://{address}")
        self._due = itertools.cycle([True, *[False] * (RESERVE - 1)] if fleet.broadcast else [True])

    def receive(self) -> list[bytes]:
        """The newest frames that have come each way, without waiting."""
        latest: dict[tuple[str, int], deque[bytes]] = defaultdict(lambda: deque(maxlen=self._kept))
        with contextlib.suppress(OSError):
            for _ in range(self._backlog):
                data, sender = self._udp.recvfrom(MAX_BYTES + 1)
                if len(data) <= MAX_BYTES:
                    latest[sender].append(data)
        self._heard |= dict.fromkeys({host for host, _ in latest} & self._heard.keys(), time.monotonic())
        # A dict drops the second copy, and keeps the order.
        frames = dict.fromkeys([data for kept in latest.values() for data in kept][: self._reads])
        with contextlib.suppress(zmq.Again):
            for _ in range(self._reads):
                frames[self._in.recv(zmq.NOBLOCK)] = None
        return list(frames)

    def send(self, frame: bytes) -> None:
        if len(frame) > MAX_BYTES:  # a subscriber would hang up, and never dial again
            return
        lately = time.monotonic() - VOUCH
        for target, sender in self._beacons.items():
            # Unless it is told that a host answers, Linux checks by ARP about twice a minute. If three checks are lost,
            # it sends that host nothing until one of its retries, a second apart, gets through.
            flags = _CONFIRM if self._heard.get(target[0], lately) > lately else 0
            with contextlib.suppress(OSError):  # an unreachable peer is one more lost frame
                sender.sendto(frame, flags, target)
        if next(self._due):
            self._out.send(frame)

    def close(self) -> None:
        self._sockets.close()

    def _datagrams(self, local: tuple[str, int], option: int, value: bool) -> socket.socket:
        udp = self._sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.setblocking(False)
        udp.setsockopt(socket.SOL_SOCKET, option, value)
        udp.bind(local)
        return udp
