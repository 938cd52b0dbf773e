import argparse
import asyncio
import contextlib
import itertools
from pathlib import Path

from groundstation import views
from groundstation.cli import between, say
from groundstation.commands.init import add_fleet_file
from groundstation.commands.station import add_model, add_station, announce
from groundstation.learning.swarm import model
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from sim import firmware
from sim.faults import Fault
from sim.sitl import Setup, rehearse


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


def add_faults(parser: argparse.ArgumentParser) -> None:
    example = "such as loss=0.3, silence@20+3 or dead-agent=2@10+5; give it again for more"
    parser.add_argument("--fault", action="append", default=[], metavar="KIND[=VALUE][@START[+SECONDS]]", help=example)
    parser.add_argument("--seed", type=between(0, 2**63), default=0)


def setup(args: argparse.Namespace, fleet: Fleet, real: dict[str, Path], file: Path | None = None) -> Setup:
    return Setup(real, [Fault.parse(text, fleet) for text in args.fault], args.seed, args.port, args.record, file)


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)
    add_firmware(parser)
    add_faults(parser)
    add_station(parser)
    add_model(parser)


def run(args: argparse.Namespace) -> None:
    fleet, real = fleetfile.load(args.fleet), binaries(args)
    learned = args.model and model.load(args.model)
    if unused := set(real) - {airframe.autopilot for airframe in fleet.flown.values()}:
        raise CoveyError(f'{args.fleet}: no drone uses --{min(unused)}; set autopilot = "{min(unused)}" in an airframe')

    async def main() -> None:
        async with rehearse(fleet, setup(args, fleet, real, args.fleet)) as rehearsal:
            rehearsal.service.foresight.adopt(learned)
            announce(rehearsal.service, args)
            say("Ctrl-C stops everything.")
            service, watch = rehearsal.service, rehearsal.watch()
            await service.run(itertools.takewhile(lambda _: not views.preflight(service.station)["go"], watch))
            say("Every drone is ready. Take off from the page, or from a script.")
            await service.run(watch)

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
