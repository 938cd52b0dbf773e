"""The station with its recording, its operator and its newest picture: all that the web server needs."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from groundstation import requests
from groundstation.control import Control
from groundstation.learning.swarm.live import Foresight
from groundstation.learning.vehicle.drift import Watch
from groundstation.learning.vehicle.model import Model
from groundstation.recording import Recording
from groundstation.station import Station
from groundstation.tickets import STEER_LIFE, Ticket
from groundstation.views import Live


class Desk:
    def __init__(self, station: Station, recording: Recording, models: Mapping[int, Model] | None = None) -> None:
        self.station, self.recording, self.control, self._live = station, recording, Control(), Live(station)
        self.watch = Watch(station.fleet, models or {})
        self.foresight = Foresight(station)
        self.boxes: dict[int, str] = {}  # how the gathering of each drone's black box stands
        self.changed = asyncio.Event()  # set, and replaced, on each tick
        self._encoded: bytes | None = None
        self._steered = "", 0  # by whom, and until when

    def command(self, request: requests.Request, operator: str = "") -> Ticket:
        ticket = self.station.command(request)
        self.recording.order(ticket, operator)
        self._live.scene.note(ticket.order)
        self.foresight.note(ticket.order)
        if isinstance(request, requests.Steer):
            self._steered = operator, self.station.now + STEER_LIFE * any(request.velocity)
        return ticket

    def operate(self, request: requests.Request, operator: str) -> Ticket:
        """Whoever sees danger may hold or land. That takes control, so that a script cannot simply fly on."""
        self.take(operator, force=isinstance(request, requests.Hold | requests.Land))
        return self.command(request, operator)

    def take(self, operator: str, force: bool) -> None:
        if force and (holder := self.control.holder(time.monotonic())) and holder != operator:
            self.leave(holder)
        self.control.take(time.monotonic(), operator)

    def leave(self, operator: str) -> None:
        """End that operator's steering and control."""
        if self._steered[0] == operator and self.station.now < self._steered[1]:
            self.command(requests.Steer((0.0, 0.0, 0.0)), operator)
        self.control.release(operator)

    def stepped(self) -> None:
        """Call after each step of the station."""
        if self.station.time.known:
            self.recording.step(self.station)
            self.watch.step(self.station.news)
            self.foresight.step()
        changed, self.changed, self._encoded = self.changed, asyncio.Event(), None
        changed.set()

    def state(self) -> dict[str, Any]:
        now = time.monotonic()
        return self._live.state() | {
            "clock": round(now, 3),
            "operator": self.control.holder(now),
            "boxes": self.boxes,
            "watched": self.watch.watched,
            "unlike_model": self.watch.unlike,
            "recording_failure": self.recording.failure or None,
        }

    def encoded(self) -> bytes:
        """The state, built once a tick however many are watching."""
        self._encoded = self._encoded or msgspec.json.encode(self.state())
        return self._encoded
