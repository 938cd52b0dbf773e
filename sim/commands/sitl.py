import argparse
import asyncio
import contextlib
from pathlib import Path

from groundstation.cli import say
from groundstation.commands.init import add_fleet_file
from groundstation.commands.station import add_station, announce
from onboard import fleetfile
from onboard.errors import CoveyError
from sim import firmware
from sim.sitl import rehearse


def add_firmware(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ardupilot", type=Path, metavar="BIN", help="your SITL build of arducopter")
    parser.add_argument("--px4", type=Path, metavar="BIN", help="your SITL build of px4")


def binaries(args: argparse.Namespace) -> dict[str, Path]:
    named = {
        kind: firmware.executable(path, f"--{kind}") for kind in ("ardupilot", "px4") if (path := vars(args)[kind])
    }
    if named:
        say("Real firmware listens on every interface; docs/simulation.md shows how to confine it.")
    return named


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)
    add_firmware(parser)
    add_station(parser)


def run(args: argparse.Namespace) -> None:
    fleet, real = fleetfile.load(args.fleet), binaries(args)
    if unused := set(real) - {fleet.airframe(index).autopilot for index in range(len(fleet.drones))}:
        raise CoveyError(f'{args.fleet}: no drone uses --{min(unused)}; set autopilot = "{min(unused)}" in an airframe')

    async def main() -> None:
        async with rehearse(fleet, real, args.port, args.record) as rehearsal:
            announce(rehearsal.service, args)
            say("Ctrl-C stops everything.")
            await rehearsal.service.run(rehearsal.watch())

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
