import argparse
import time
from pathlib import Path
from typing import get_args

import numpy as np

from groundstation.cli import say
from groundstation.commands.init import add_fleet_size
from onboard import fleetfile
from onboard.errors import CoveyError
from sim.commands.sitl import add_faults
from sim.referee import Kind
from sim.trial import SCENARIOS, Outcome, Trial, fly
from sim.world import World


def add_fleet(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fleet", type=Path, help="fly this fleet file, instead of a stock or a random one")
    add_fleet_size(parser, None)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", nargs="?", choices=SCENARIOS, default="tour")
    add_fleet(parser)
    add_faults(parser)
    parser.add_argument(
        "--plot", type=Path, default=Path("flight.png"), help="a .png, .svg or .pdf (default: flight.png)"
    )


def run(args: argparse.Namespace) -> dict[str, object]:
    if args.plot.suffix.lower() not in (".png", ".svg", ".pdf") or not args.plot.parent.is_dir():
        raise CoveyError(f"--plot: cannot write {args.plot}; name a .png, .svg or .pdf in a folder that exists")
    fleet, began = args.fleet and fleetfile.load(args.fleet), time.monotonic()
    trial = Trial(args.scenario, args.seed, fleet, args.drones, args.autopilot, args.fault)
    world, outcome = fly(trial, args.fleet.parent if args.fleet else Path(), say)
    speed = round(world.now / (time.monotonic() - began), 1)
    return told(world, outcome, args.plot) | {"times_real_time": speed}


def told(world: World, outcome: Outcome, plot: Path) -> dict[str, object]:
    from sim.plot import draw

    draw(world.fleet, np.array(world.track), plot)
    for finding in outcome.findings:
        say(f"{finding.time:6.1f} s  {finding.kind.capitalize()}: {finding.what}")
    worst = sorted(outcome.findings, key=lambda finding: get_args(Kind).index(finding.kind))
    failure = {"failure": worst[0].what} if worst and worst[0].kind != "stall" else {}
    return outcome.figures | {"plot": str(plot)} | failure
