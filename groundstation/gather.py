"""Copying black boxes from the drones after landing."""

import asyncio
import contextlib
import socket
import sys
import threading
import time
from pathlib import Path

from groundstation import flight
from groundstation.recording import Recording
from groundstation.station import Station
from onboard import boxserver
from onboard.blackbox import MAX_FOLDER
from onboard.boxserver import Ask, Channel, Reply
from onboard.errors import CoveyError
from onboard.fleet import Drone
from onboard.keys import Keys
from onboard.supervisor import Phase

SETTLE, RETRY = 1500, 5000  # ms on the ground before the first attempt, and between attempts


def download(recording: Path, drone: Drone, keys: Keys, stop: threading.Event | None = None) -> list[Path]:
    """Copy that drone's boxes of this recording into a folder beside it, going on from what is already there."""
    with flight.opened(recording) as recorded:
        lives = recorded.lives()
        first, last = (time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime(stamp / 1000)) for stamp in recorded.span(True))
    folder, (host, port) = recording.with_suffix(".boxes"), boxserver.address(drone)
    folder.mkdir(exist_ok=True)
    try:
        with socket.create_connection((host, port), boxserver.PATIENCE) as link:
            channel = Channel(link, drone.id, keys.shared, keys.operator)
            channel.send(Ask())
            # A box is named by its start and its life. An agent may have lived and died while the station was deaf.
            sizes = {
                folder / name: size
                for name, size in channel.receive(Reply).sizes.items()
                if Path(name).stem[-6:] in lives or first <= name <= last
            }
            if sum(sizes.values()) > MAX_FOLDER:
                raise ValueError(f"it offers more than {MAX_FOLDER:,} bytes")
            for path, size in sizes.items():
                _copy(channel, path, size, stop or threading.Event())
    except boxserver.FAILURES as error:
        why = getattr(error, "strerror", None) or str(error) or "its keys differ"
        raise CoveyError(
            f"drone {drone.id} at {host}:{port}: {why}; it must be on, disarmed and of this fleet"
        ) from None
    if not sizes:
        raise CoveyError(f"drone {drone.id} has no black box of this recording; check its disk")
    return list(sizes)


def _copy(channel: Channel, path: Path, size: int, stop: threading.Event) -> None:
    with path.open("ab") as file:  # a box only ever grows, so what is here is its beginning
        while file.tell() < size:
            channel.send(Ask(path.name, file.tell()))
            if not (data := channel.receive(Reply).data) or stop.is_set():
                raise ConnectionError("the copy was cut short")
            file.write(data)


class Gatherer:
    """Gathers from every drone that has flown, once none is in the air to share the radio with."""

    def __init__(self, station: Station, recording: Recording, progress: dict[int, str]) -> None:
        self.station, self.recording, self.progress, self.drones = station, recording, progress, station.fleet.drones
        self._due, self._after = set(station.ids if recording.resumed else ()), 0
        self._stop = threading.Event()
        self._task: asyncio.Task[None] | None = None

    def step(self) -> None:
        station = self.station
        if aloft := [station.ids[f.node] for f in station.news if f.status and f.status.phase >= Phase.CLEARING]:
            self._due.update(aloft)
            self.progress.update(dict.fromkeys(aloft, "waiting"))
            self._after = station.now + SETTLE
            self._stop.set()
        elif self._due and station.now > self._after and (self._task is None or self._task.done()):
            heard = self._due & station.statuses().keys()
            self._stop.clear()
            self._task = asyncio.ensure_future(self._gather([drone for drone in self.drones if drone.id in heard]))

    async def close(self) -> None:
        self._stop.set()
        if self._task:
            self._task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._task

    async def _gather(self, drones: list[Drone]) -> None:
        copied: dict[int, list[Path]] = {}
        for drone in drones:
            if self._stop.is_set():
                return
            self.progress[drone.id] = "copying"
            try:
                path, keys = self.recording.path, self.station.keys
                copied[drone.id] = await asyncio.to_thread(download, path, drone, keys, self._stop)
            except (CoveyError, OSError) as error:
                self.progress[drone.id] = str(error)
        if copied:
            failure = await self._merge([path for paths in copied.values() for path in paths])
            if not self._stop.is_set():
                self.progress.update(dict.fromkeys(copied, failure or "gathered"))
                self._due -= copied.keys()
        self._after = self.station.now + RETRY

    async def _merge(self, boxes: list[Path]) -> str:
        """In a process of its own, since reading a box in a thread would hold up the station's tick."""
        command = [
            "-m",
            "groundstation.cli",
            "gather",
            *(str(path.resolve()) for path in (self.recording.path, *boxes)),
        ]
        quiet, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(sys.executable, *command, stdin=quiet, stdout=quiet, stderr=pipe)
        try:
            lines = (await child.communicate())[1].decode(errors="replace").splitlines()
        except asyncio.CancelledError:
            child.kill()
            await child.wait()
            raise
        return "".join(lines[-1:] or ["merging was interrupted; run `covey gather`"]) if child.returncode else ""
