"""Where each simulator says its vehicle really is. Only scoring reads this; the agents never do."""

import asyncio
import io
import time
from collections import deque
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.fleet import TICK, Fleet
from onboard.site import to_site
from onboard.vectors import Array

RATE = 25  # Hz
KEPT = 3600 * RATE  # samples
SCORER = 254  # our MAVLink system id


class Truth(asyncio.DatagramProtocol):
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._transport: Any = None
        self._addresses: dict[int, Any] = {}
        self.samples: dict[int, deque[tuple[float, ...]]] = {drone: deque(maxlen=KEPT) for drone in fleet.ids}
        self._parsers: dict[Any, Any] = {}

    def connection_made(self, transport: Any) -> None:
        self._transport = self._transport or transport  # any of its ports will do for sending

    def tell(self, drone: int, data: bytes) -> None:
        """Send MAVLink to an autopilot, as a second ground station would."""
        if drone in self._addresses:
            self._transport.sendto(data, self._addresses[drone])

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if addr not in self._parsers:
            self._parsers[addr] = mavlink.MAVLink(io.BytesIO(), SCORER)
            self._parsers[addr].robust_parsing = True
        for message in self._parsers[addr].parse_buffer(data) or ():
            kind, samples = message.get_type(), self.samples.get(message.get_srcSystem(), deque())
            if kind in ("HIL_STATE_QUATERNION", "SIM_STATE"):
                self._addresses[message.get_srcSystem()] = addr
            if kind == "HIL_STATE_QUATERNION":
                samples.append((time.monotonic(), message.lat / 1e7, message.lon / 1e7, message.alt / 1000))
            elif kind == "SIM_STATE":
                samples.append((time.monotonic(), message.lat_int / 1e7, message.lon_int / 1e7, message.alt))
            elif kind == "HEARTBEAT" and message.get_srcComponent() == 1 and not samples:
                ask = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, mavlink.MAVLINK_MSG_ID_SIM_STATE, 1e6 / RATE, *[0] * 5
                request = self._parsers[addr].command_long_encode(message.get_srcSystem(), 1, *ask)
                self._transport.sendto(request.pack(self._parsers[addr]), addr)

    def track(self, since: float) -> Array:
        """Positions as (times, drones, 3), on one time base from `since`."""
        times, tracks = np.arange(since, time.monotonic(), TICK / 2), []
        for samples in self.samples.values():
            stamps, *place = np.array(samples).T
            tracks.append(to_site(self.fleet.site, *(np.interp(times, stamps, part) for part in place)).T)
        return np.stack(tracks, 1)
