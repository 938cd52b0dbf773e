import argparse
import time
from pathlib import Path

import numpy as np

from groundstation.cli import say
from groundstation.commands.init import add_fleet_size
from groundstation.template import autopilots, fleet_text
from onboard import fleetfile
from onboard.errors import CoveyError
from sim.commands.sitl import add_faults
from sim.faults import Fault
from sim.flights import FLIGHTS, Operator
from sim.summary import summary
from sim.world import World


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", nargs="?", choices=FLIGHTS, default="tour")
    parser.add_argument("--fleet", type=Path, help="fly this fleet file, instead of a stock one of --drones")
    add_fleet_size(parser)
    add_faults(parser)
    parser.add_argument(
        "--plot", type=Path, default=Path("flight.png"), help="a .png, .svg or .pdf (default: flight.png)"
    )


def run(args: argparse.Namespace) -> dict[str, object]:
    if args.plot.suffix.lower() not in (".png", ".svg", ".pdf") or not args.plot.parent.is_dir():
        raise CoveyError(f"--plot: cannot write {args.plot}; name a .png, .svg or .pdf in a folder that exists")
    stock = autopilots(args.autopilot, args.drones)
    fleet = fleetfile.load(args.fleet) if args.fleet else fleetfile.parse(fleet_text(stock))
    faults, folder = [Fault.parse(text, fleet) for text in args.fault], args.fleet.parent if args.fleet else Path()
    world, began, failure = World(fleet, args.seed, faults, folder), time.monotonic(), None
    operator = Operator(world.station, world.station.command, lambda stage: say(f"{world.now:6.1f} s  {stage}"))
    try:
        for _ in FLIGHTS[args.scenario](operator):
            world.step()
    except CoveyError as error:  # the picture shows what went wrong
        failure = str(error)
    speed, track = world.now / (time.monotonic() - began), np.array(world.track)
    from sim.plot import draw

    draw(fleet, track, args.plot)
    timing = {"flight_s": round(world.now, 1), "times_real_time": round(speed, 1), "plot": str(args.plot)}
    return summary(operator, track, failure) | timing
