"""A fleet in real processes on this machine: an autopilot and an agent for each drone, and the station."""

import asyncio
import contextlib
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace

from groundstation import service
from onboard.behaviours.custom import locate
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import Keys
from sim import firmware, rogues
from sim.faults import RADIO, Fault, Injector
from sim.flights import taken_off
from sim.hub import Hub, Inlet
from sim.processes import Processes
from sim.truth import Truth

MAX_DRONES = 40  # each is a process of about 70 MB


@dataclass(frozen=True)
class Setup:
    binaries: Mapping[str, Path] = field(default_factory=dict)  # real firmware by autopilot; the others are simulated
    faults: Sequence[Fault] = ()
    seed: int = 0  # of the radio's faults
    port: int = 0  # of the page
    record: Path | None = None  # the folder for the recording and the black boxes; by default they are not kept
    file: Path | None = None  # the user's fleet file, beside which are its behaviour and the station's address


class Rehearsal:
    def __init__(self, station: service.Service, processes: Processes, hub: Hub, setup: Setup) -> None:
        self.service, self.processes, self.fleet, self.radio = station, processes, hub.fleet, hub.radio
        self.boxes = (setup.record or processes.folder).resolve() / "black-boxes"
        self.truth, self.injector = Truth(self.fleet), Injector(setup.faults, self)

    def run_agent(self, index: int, running: bool) -> None:
        drone = self.fleet.ids[index]
        self.processes.kill(f"agent-{drone}")
        if running:
            arguments = self.processes.folder / f"fleet-{index}.toml", "--id", drone, "--black-box", self.boxes
            if rogue := any(fault.kind in rogues.ROGUES and drone in fault.values for fault in self.injector.faults):
                self.corrupt(index, None)
            module = "sim.rogues" if rogue else "onboard.cli"
            self.processes.start(f"agent-{drone}", [sys.executable, "-m", module, *arguments])

    def corrupt(self, index: int, fault: str | None) -> None:
        rogues.switch(self.processes.folder / f"fleet-{index}.toml").write_text(fault or "", "utf-8")

    def run_station(self, running: bool) -> None:
        self.service.silenced = not running

    def tell_autopilot(self, index: int, data: bytes) -> None:
        self.truth.tell(self.fleet.ids[index], data)

    def watch(self) -> Iterator[None]:
        """Yields for ever, injecting the faults, unless a process ends."""
        while True:
            self.processes.check()
            self.injector.step(time.monotonic(), taken_off(self.service.station))
            yield


def free_ports(count: int) -> list[int]:
    """Ports that are free for both TCP and UDP, below the range that outgoing connections draw from."""
    with contextlib.ExitStack() as held:
        anchor = held.enter_context(socket.create_server(("127.0.0.1", 0)))
        ports, first = [], 20_000 + anchor.getsockname()[1] * 131 % 11_000  # apart from another launcher's
        for port in range(first, 32_768):
            with contextlib.suppress(OSError):
                for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
                    held.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", port))
                ports.append(port)
            if len(ports) == count:
                return ports
    raise CoveyError("too few free ports on this machine; close another rehearsal")


def _on_loopback(fleet: Fleet, ports: list[int], real_px4: bool) -> Fleet:
    """The same fleet with every address on this machine, and its clock as the shared one."""
    drones = []
    for index, drone in enumerate(fleet.drones):
        link = ports.pop()
        if real_px4 and fleet.airframe(index).autopilot == "px4":
            if drone.id > firmware.PX4_LAST_ID:
                raise CoveyError(
                    f"drone {drone.id}: PX4's simulator serves ids up to {firmware.PX4_LAST_ID}; renumber it"
                )
            link = firmware.PX4_OFFBOARD + drone.id
        drones.append(replace(drone, address=f"127.0.0.1:{ports.pop()}", link=f"udp:127.0.0.1:{link}"))
    fleet = replace(fleet, safety=replace(fleet.safety, clock="system"), rehearsal=True)
    return replace(fleet, drones=tuple(drones), station=f"127.0.0.1:{ports.pop()}", broadcast=None)


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list | tuple) else value


@contextlib.asynccontextmanager
async def rehearse(fleet: Fleet, setup: Setup) -> AsyncIterator[Rehearsal]:
    count, real = len(fleet.drones), setup.binaries
    if count > MAX_DRONES:
        raise CoveyError(f"at most {MAX_DRONES} drones can run as processes; use `covey sim` for more")
    if "px4" in real and (unable := [fault.kind for fault in setup.faults if fault.kind in ("wind", "gps-jump")]):
        raise CoveyError(f"--fault {unable[0]}: PX4's own simulator has no such setting; leave out --px4")
    ports = free_ports(5 * count + 2)
    fleet, truth_port = _on_loopback(fleet, ports, "px4" in real), ports.pop()
    if fleet.script:
        path, kind = locate(fleet.script, setup.file.parent if setup.file else Path())
        fleet = replace(fleet, behaviour=f"{path}:{kind}")
    # Radio faults need every frame to pass through the hub. Without them, the nodes talk directly.
    hub, inlets = Hub(fleet, setup.seed), [ports.pop() for _ in range(count + 1)]
    nowhere = [ports.pop() for _ in range(count - 1)]
    hubbed = any(fault.kind in RADIO for fault in setup.faults)
    copies = [hub.fleet_for(i, [inlet, *nowhere]) if hubbed else fleet for i, inlet in enumerate(inlets)]
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="covey-")))
        keys = Keys.generate()  # of its own, so that it cannot command real aircraft
        keys.save(folder)
        for index, copy in enumerate(copies):
            (folder / f"fleet-{index}.toml").write_text(
                tomlkit.dumps(_without_none(msgspec.to_builtins(copy))), "utf-8"
            )
        serving = service.serve(copies[-1], keys, setup.record or folder, setup.port, setup.file)
        station = await stack.enter_async_context(serving)
        station.gatherer.drones = fleet.drones  # behind the hub, the station's own copy has dead addresses
        processes = stack.enter_context(contextlib.closing(Processes(folder)))
        rehearsal = Rehearsal(station, processes, hub, setup)

        async def listen(port: int, protocol: asyncio.DatagramProtocol) -> None:
            try:
                opened = await asyncio.get_running_loop().create_datagram_endpoint(
                    lambda: protocol, ("127.0.0.1", port)
                )
            except OSError:
                raise CoveyError(f"port {port} is busy; stop the other simulator that is using it") from None
            stack.callback(opened[0].close)

        await listen(truth_port, rehearsal.truth)
        for sender, inlet in enumerate(inlets):
            await listen(inlet, Inlet(hub, sender))
        kinds = [airframe.autopilot for airframe in fleet.flown.values()]
        if simulated := [drone for drone, kind in zip(fleet.ids, kinds, strict=True) if kind not in real]:
            command = sys.executable, "-m", "sim.autopilot.fleet", folder / "fleet-0.toml", truth_port, *simulated
            processes.start("autopilots", command)
        for index, kind in enumerate(kinds):
            if kind == "ardupilot" and kind in real:
                firmware.start_ardupilot(processes, real[kind], fleet, index, truth_port, ports.pop())
            elif kind in real:
                await listen(firmware.PX4_TRUTH + fleet.ids[index], rehearsal.truth)
                firmware.start_px4(processes, real[kind], fleet, index)
            rehearsal.run_agent(index, True)
        yield rehearsal
