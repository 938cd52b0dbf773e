"""The running station: its loop, its recording and its web server."""

import asyncio
import contextlib
import fcntl
import gc
import hmac
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path

import scipy.optimize  # noqa: F401  # `moves` loads it lazily, which would hold up the tick of the first move

from groundstation import web
from groundstation.desk import Desk
from groundstation.gather import Gatherer
from groundstation.learning.vehicle.drift import approved
from groundstation.recording import Recording
from groundstation.station import Station
from groundstation.swarm import address_file
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from onboard.mesh.transport import READS_PER_NODE, Transport


class Service(Desk):
    def __init__(self, station: Station, mesh: Transport, recording: Recording, file: Path | None = None) -> None:
        super().__init__(station, recording, approved(file) if file else None)
        self.mesh, self.gatherer = mesh, Gatherer(station, recording, self.boxes)
        self.url = self.viewer_url = ""
        self.silenced = False  # a rehearsal can switch it off

    async def run(self, script: Iterable[None]) -> None:
        """Tick once for each step of `script`."""
        due = time.monotonic()
        for _ in script:
            inbox = self.mesh.receive()
            if not self.silenced:
                if frame := self.station.step(time.monotonic(), inbox):
                    self.mesh.send(frame)
                    self.gatherer.step()
                self.stepped()
            due = max(due + TICK, time.monotonic())
            await asyncio.sleep(due - time.monotonic())


def _token(keys: Keys, left: Path | None) -> str:
    """A station that was killed leaves its address behind. With the same token, open pages and scripts carry on.

    Half of it comes from the operator's key. A rehearsal has its own keys, so its token never commands real aircraft.
    """
    found = re.fullmatch(rb"http://\S+/#([0-9a-f]{64})", left.read_bytes()) if left and left.is_file() else None
    salt = found[1][:32].decode() if found else secrets.token_hex(16)
    return salt + hmac.new(keys.operator.private_bytes_raw(), f"token {salt}".encode(), "sha256").hexdigest()[:32]


def _refuse_a_second(fleet_file: Path) -> None:
    """Scripts would switch from one to the other, perhaps from a rehearsal to real aircraft."""
    try:
        with contextlib.suppress(FileNotFoundError), address_file(fleet_file).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CoveyError(f"{fleet_file}: a station or a rehearsal is already running on it; stop that first") from None


@contextlib.contextmanager
def _advertised(path: Path, url: str) -> Iterator[None]:
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # the kernel frees it if the station is killed
        print(url, end="", file=file, flush=True)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@contextlib.asynccontextmanager
async def serve(
    fleet: Fleet, keys: Keys, folder: Path, port: int, file: Path | None = None, host: str = web.LOOPBACK
) -> AsyncIterator[Service]:
    """`folder` takes the recording. Scripts find the station by its fleet `file`."""
    if file:
        _refuse_a_second(file)
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(web.listen(port, host))
        # A drone wants only the newest frames. The recording wants them all, even after a late tick.
        mesh = stack.enter_context(contextlib.closing(Transport(fleet, len(fleet.drones), kept=READS_PER_NODE)))
        recording = stack.enter_context(contextlib.closing(Recording(folder, fleet)))
        service = Service(Station(fleet, keys), mesh, recording, file)
        stack.push_async_callback(service.gatherer.close)
        serving = web.serve(listener, recording.path, service, _token(keys, address_file(file) if file else None))
        service.url, service.viewer_url = await stack.enter_async_context(serving)
        if file:
            stack.enter_context(_advertised(address_file(file), service.url))
        gc.freeze()  # a full collection of the imports would take more than a tick
        stack.callback(gc.unfreeze)
        yield service
