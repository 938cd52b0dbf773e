"""The running station: its loop, its recording and its web server."""

import asyncio
import contextlib
import logging
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from pathlib import Path

from groundstation import web
from groundstation.recording import Recording
from groundstation.requests import Request
from groundstation.station import Station
from groundstation.swarm import address_file
from groundstation.tickets import Ticket
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from onboard.mesh.transport import Transport

log = logging.getLogger(__name__)


class Service:
    def __init__(self, station: Station, mesh: Transport, recording: Recording) -> None:
        self.station, self.mesh, self.recording = station, mesh, recording
        self.url, self._complained = "", False
        self.silenced = False  # a rehearsal can switch it off

    def command(self, request: Request) -> Ticket:
        ticket = self.station.command(request)
        self._record(lambda: self.recording.order(ticket))
        return ticket

    async def run(self, script: Iterable[None]) -> None:
        """Tick once for each step of `script`."""
        due = time.monotonic()
        for _ in script:
            inbox = self.mesh.receive()
            if not self.silenced and (frame := self.station.step(time.monotonic(), inbox)):
                self.mesh.send(frame)
                self._record(lambda: self.recording.step(self.station))
            due = max(due + TICK, time.monotonic())
            await asyncio.sleep(due - time.monotonic())

    def _record(self, write: Callable[[], None]) -> None:
        try:
            write()
        except sqlite3.Error as error:  # a full disk must not take away the operator's commands
            if not self._complained:
                log.error("%s: %s; the flight is no longer being recorded", self.recording.path, error)
            self._complained = True


@contextlib.contextmanager
def _advertised(path: Path, url: str) -> Iterator[None]:
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(url)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextlib.asynccontextmanager
async def serve(fleet: Fleet, keys: Keys, folder: Path, port: int, file: Path | None = None) -> AsyncIterator[Service]:
    """`folder` takes the recording. Scripts find the station by its fleet `file`."""
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(web.listen(port))
        mesh = stack.enter_context(contextlib.closing(Transport(fleet, len(fleet.drones))))
        recording = stack.enter_context(contextlib.closing(Recording(folder, fleet)))
        service = Service(Station(fleet, keys), mesh, recording)
        service.url = await stack.enter_async_context(web.serve(listener, service.station, service.command))
        if file:
            stack.enter_context(_advertised(address_file(file), service.url))
        yield service
