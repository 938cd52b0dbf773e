"""A simulated radio between real processes: every node sends its beacons here, and hears only what gets through."""

import asyncio
import time
from typing import Any

import numpy as np
from msgspec.structs import replace

from onboard.fleet import Fleet
from onboard.mesh.transport import endpoint
from sim.radio import Conditions, Radio


class Hub:
    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.fleet, self.nodes = fleet, [endpoint(address) for address in fleet.addresses]
        self.radio = Radio(len(self.nodes), Conditions(delay=(0.0, 0.0)), np.random.default_rng(seed))

    def fleet_for(self, index: int, ports: list[int]) -> Fleet:
        """One node's copy of the fleet. One peer's address is its inlet, `ports[0]`, and the others lead nowhere."""
        others = iter(f"127.0.0.1:{port}" for port in ports)
        *addresses, station = (own if i == index else next(others) for i, own in enumerate(self.fleet.addresses))
        pairs = zip(self.fleet.drones, addresses, strict=True)
        return replace(self.fleet, drones=tuple(replace(drone, address=at) for drone, at in pairs), station=station)


class Inlet(asyncio.DatagramProtocol):
    """Where one node's beacons enter the hub."""

    def __init__(self, hub: Hub, sender: int) -> None:
        self.hub, self.sender = hub, sender
        self._transport: Any = None

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, addr: Any) -> None:
        self.hub.radio.send(time.monotonic(), self.sender, data)
        asyncio.get_running_loop().call_later(self.hub.radio.conditions.delay[1], self._deliver)

    def _deliver(self) -> None:
        for node, address in enumerate(self.hub.nodes if not self._transport.is_closing() else ()):
            for frame in self.hub.radio.receive(time.monotonic(), node):
                self._transport.sendto(frame, address)
