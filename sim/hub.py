"""A simulated radio between real processes: every node sends its beacons here, and hears only what gets through."""

import asyncio
import time
from typing import Any

import numpy as np
from msgspec.structs import replace

from onboard.fleet import Fleet
from onboard.mesh.transport import endpoint
from sim.radio import Conditions, Radio


class Hub(asyncio.DatagramProtocol):
    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.fleet, self.nodes = fleet, [endpoint(address) for address in fleet.addresses]
        self.radio = Radio(len(self.nodes), Conditions(delay=(0.0, 0.0)), np.random.default_rng(seed))
        self._transport: Any = None

    def fleet_for(self, index: int, ports: list[int]) -> Fleet:
        """One node's copy of the fleet. One peer's address is the hub, `ports[0]`, and the others lead nowhere."""
        others = iter(f"127.0.0.1:{port}" for port in ports)
        *addresses, station = (own if i == index else next(others) for i, own in enumerate(self.fleet.addresses))
        drones = tuple(
            replace(drone, address=address) for drone, address in zip(self.fleet.drones, addresses, strict=True)
        )
        return replace(self.fleet, drones=drones, station=station)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if addr in self.nodes:
            self.radio.send(time.monotonic(), self.nodes.index(addr), data)
            asyncio.get_running_loop().call_later(self.radio.conditions.delay[1], self._deliver)

    def _deliver(self) -> None:
        for node, address in enumerate(self.nodes if not self._transport.is_closing() else ()):
            for frame in self.radio.receive(time.monotonic(), node):
                self._transport.sendto(frame, address)
