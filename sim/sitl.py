"""A fleet in real processes on this machine: an autopilot and an agent for each drone, and the station."""

import asyncio
import contextlib
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from groundstation import service
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import Keys
from sim import firmware
from sim.processes import Processes
from sim.truth import Truth

MAX_DRONES = 40  # each is a process of about 70 MB


@dataclass
class Rehearsal:
    service: service.Service
    processes: Processes
    truth: Truth

    def watch(self) -> Iterator[None]:
        """Yields for ever, unless a process ends."""
        while True:
            self.processes.check()
            yield


def _free_ports(count: int) -> list[int]:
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
    safety = replace(fleet.safety, clock="system")
    return replace(fleet, drones=tuple(drones), station=f"127.0.0.1:{ports.pop()}", broadcast=None, safety=safety)


def _without_none(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list | tuple) else value


@contextlib.asynccontextmanager
async def rehearse(
    fleet: Fleet, binaries: Mapping[str, Path], port: int, record: Path | None, agent: str = "onboard.cli"
) -> AsyncIterator[Rehearsal]:
    """`binaries` names real firmware by autopilot; the other drones get simulated autopilots."""
    if len(fleet.drones) > MAX_DRONES:
        raise CoveyError(f"at most {MAX_DRONES} drones can run as processes; use `covey sim` for more")
    ports = _free_ports(3 * len(fleet.drones) + 2)
    fleet, truth_port = _on_loopback(fleet, ports, "px4" in binaries), ports.pop()
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="covey-")))
        keys, path = Keys.generate(), folder / "fleet.toml"  # keys of its own, so it cannot command real aircraft
        keys.save(folder)
        path.write_bytes(msgspec.toml.encode(_without_none(msgspec.to_builtins(fleet))))
        running = await stack.enter_async_context(service.serve(fleet, keys, record or folder, port))
        processes, truth = stack.enter_context(contextlib.closing(Processes(folder))), Truth(fleet)

        async def listen(number: int) -> None:
            try:
                opened = await asyncio.get_running_loop().create_datagram_endpoint(lambda: truth, ("127.0.0.1", number))
            except OSError:
                raise CoveyError(f"port {number} is busy; stop the other simulator that is using it") from None
            stack.callback(opened[0].close)

        await listen(truth_port)
        kinds = [fleet.airframe(index).autopilot for index in range(len(fleet.drones))]
        if simulated := [drone for drone, kind in zip(fleet.ids, kinds, strict=True) if kind not in binaries]:
            processes.start("autopilots", [sys.executable, "-m", "sim.autopilot.fleet", path, truth_port, *simulated])
        for index, (drone, kind) in enumerate(zip(fleet.drones, kinds, strict=True)):
            if kind == "ardupilot" and kind in binaries:
                firmware.start_ardupilot(processes, binaries[kind], fleet, index, truth_port, ports.pop())
            elif kind in binaries:
                await listen(firmware.PX4_TRUTH + drone.id)
                firmware.start_px4(processes, binaries[kind], fleet, index)
            processes.start(f"agent-{drone.id}", [sys.executable, "-m", agent, path, "--id", drone.id])
        yield Rehearsal(running, processes, truth)
