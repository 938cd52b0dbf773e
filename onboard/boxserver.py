"""Hands a drone's black boxes to the operator, over TCP, while it is disarmed. docs/station.md gives the exchange."""

import contextlib
import hashlib
import logging
import socket
import struct
import threading
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from onboard.blackbox import MAX_FILE, SUFFIX
from onboard.fleet import Drone
from onboard.keys import MeshKeys
from onboard.mesh.transport import endpoint
from onboard.orders import SIGNATURE_BYTES

log = logging.getLogger(__name__)

PORT_OFFSET = 1000
CHUNK = 65_536  # bytes; sealing this many takes too little time to delay a tick
MAX_LISTED, KEY_BYTES = 500, 32
PATIENCE = 3.0  # s for any one read or write
Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_FILE + CHUNK)]
Name = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{4}(-[0-9]{2}){2}_[0-9]{2}(-[0-9]{2}){2}_[0-9]+_[0-9a-f]{6}\.box\Z")]
# Everything that a broken link, a stranger or a damaged message can raise.
FAILURES = OSError, ValueError, InvalidSignature, InvalidTag, msgspec.DecodeError
_LENGTH, _NONCE = struct.Struct("<I"), struct.Struct("<IQ")
_T = TypeVar("_T")


class Ask(msgspec.Struct, array_like=True):
    name: Name | None = None  # None asks for the list
    offset: Size = 0


class Reply(msgspec.Struct, array_like=True):
    sizes: dict[Name, Size] = {}
    data: bytes = b""


def address(drone: Drone) -> tuple[str, int]:
    host, port = endpoint(drone.address)
    return host, port + PORT_OFFSET if port + PORT_OFFSET < 65_536 else port - PORT_OFFSET


class Channel:
    """Sealed messages under a key of their own, which takes the mesh key and the operator's signature to agree.

    Only the station passes `operator`. Both sides draw new X25519 keys, so a recorded exchange is of no use, and
    another drone, though it has the mesh key, can neither ask nor listen in.
    """

    def __init__(self, link: socket.socket, drone: int, keys: MeshKeys, operator: Ed25519PrivateKey | None) -> None:
        link.settimeout(PATIENCE)
        self._link, self._side, self._sent, self._received = link, int(operator is not None), 0, 0
        secret = X25519PrivateKey.generate()
        link.sendall(own := secret.public_key().public_bytes_raw())
        theirs = self._read(KEY_BYTES)
        greeting = b"Covey black box 1" + bytes([drone]) + (own + theirs if operator else theirs + own)
        if operator:
            link.sendall(operator.sign(greeting))
        else:
            keys.operator.verify(self._read(SIGNATURE_BYTES), greeting)
        shared = secret.exchange(X25519PublicKey.from_public_bytes(theirs))
        self._cipher = ChaCha20Poly1305(hashlib.blake2s(shared + greeting, key=keys.mesh).digest())

    def send(self, message: Ask | Reply) -> None:
        self._sent += 1
        sealed = self._cipher.encrypt(_NONCE.pack(self._side, self._sent), msgspec.msgpack.encode(message), None)
        self._link.sendall(_LENGTH.pack(len(sealed)) + sealed)

    def receive(self, kind: type[_T]) -> _T:
        self._received += 1
        if (length := _LENGTH.unpack(self._read(_LENGTH.size))[0]) > 2 * CHUNK:
            raise ValueError("a message is too long")
        opened = self._cipher.decrypt(_NONCE.pack(1 - self._side, self._received), self._read(length), None)
        return msgspec.msgpack.decode(opened, type=kind)

    def _read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (part := self._link.recv(count - len(data))):
                raise ConnectionError("the other side hung up")
            data += part
        return bytes(data)


class BoxServer:
    """One thread, and one client at a time. The control loop only sets `idle`."""

    def __init__(self, drone: Drone, keys: MeshKeys, folder: Path) -> None:
        self.drone, self.keys, self.folder = drone, keys, folder
        self.idle = False  # disarmed, and not about to arm
        self._listener: socket.socket | None = None
        try:
            self._listener = socket.create_server(address(drone))
        except OSError as error:
            log.error("cannot serve black boxes on port %d: %s; copy them by hand", address(drone)[1], error.strerror)
        else:
            threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def close(self) -> None:
        if self._listener:
            with contextlib.suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)  # closing alone does not wake the thread
            self._listener.close()

    def _accept(self, listener: socket.socket) -> None:
        while listener.fileno() >= 0:
            with contextlib.suppress(*FAILURES), listener.accept()[0] as link:
                if self.idle:  # in flight, not even a signature is checked
                    self._serve(Channel(link, self.drone.id, self.keys, None))

    def _serve(self, channel: Channel) -> None:
        while (ask := channel.receive(Ask)) and self.idle:
            if ask.name is None:
                paths = sorted(self.folder.glob(f"????-??-??_??-??-??_{self.drone.id}_??????{SUFFIX}"))[-MAX_LISTED:]
                channel.send(Reply(sizes={path.name: path.stat().st_size for path in paths}))
            else:
                with (self.folder / ask.name).open("rb") as file:
                    file.seek(ask.offset)
                    channel.send(Reply(data=file.read(CHUNK)))
