import argparse
import time
from pathlib import Path
from typing import get_args

import numpy as np
from tqdm import tqdm

from groundstation.cli import say
from groundstation.commands.init import add_fleet_size
from groundstation.template import autopilots
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.fleet import MAX_DRONES, Fence
from sim import multitude
from sim.commands.sitl import add_faults
from sim.referee import Kind
from sim.trial import SCENARIOS, Outcome, Trial, fly
from sim.world import World, nearest
lazy from sim.plot import draw

HEARD = 40  # drones; every agent opens every other's frames, so a larger stock fleet senses its neighbours instead


def add_fleet(parser: argparse.ArgumentParser, most: int = MAX_DRONES) -> None:
    parser.add_argument("--fleet", type=Path, help="fly this fleet file, instead of a stock or a random one")
    add_fleet_size(parser, None, most)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", nargs="?", choices=SCENARIOS, default="tour")
    add_fleet(parser, multitude.MOST)
    add_faults(parser)
    parser.add_argument(
        "--plot", type=Path, default=Path("flight.png"), help="a .png, .svg or .pdf (default: flight.png)"
    )


def run(args: argparse.Namespace) -> dict[str, object]:
    if args.plot.suffix.lower() not in (".png", ".svg", ".pdf") or not args.plot.parent.is_dir():
        raise CoveyError(f"--plot: cannot write {args.plot}; name a .png, .svg or .pdf in a folder that exists")
    if args.fleet and args.drones:
        raise CoveyError("--drones: the fleet file already says how many there are; leave out one or the other")
    if (args.drones or 0) > HEARD:
        return _fly_multitude(args)
    fleet, began = args.fleet and fleetfile.load(args.fleet), time.monotonic()
    trial = Trial(args.scenario, args.seed, fleet, args.drones, args.autopilot, args.fault)
    world, outcome = fly(trial, args.fleet.parent if args.fleet else Path(), say)
    speed = round(world.now / (time.monotonic() - began), 1)
    return told(world, outcome, args.plot) | {"times_real_time": speed}


def told(world: World, outcome: Outcome, plot: Path) -> dict[str, object]:
    fleet, track = world.fleet, np.array(world.track)
    draw(plot, track, nearest(track, fleet.safety.stacking), fleet.safety.separation, fleet.fence, fleet.ids)
    for finding in outcome.findings:
        say(f"{finding.time:6.1f} s  {finding.kind.capitalize()}: {finding.what}")
    worst = sorted(outcome.findings, key=lambda finding: get_args(Kind).index(finding.kind))
    failure = {"failure": worst[0].what} if worst and worst[0].kind != "stall" else {}
    return outcome.figures | {"plot": str(plot)} | failure


def _fly_multitude(args: argparse.Namespace) -> dict[str, object]:
    if args.fault or args.scenario not in multitude.FLIGHTS:
        raise CoveyError(
            f"--drones: more than {HEARD} fly with no radio or autopilot, so only tour or swap, and with no faults; "
            "use fewer, or a fleet file"
        )
    say(f"More than {HEARD} drones sense their neighbours. No radio, lease or autopilot is simulated.")
    swarm, began = multitude.Multitude(args.drones, autopilots(args.autopilot, 2), args.seed), time.monotonic()
    failure, separation = {}, swarm.fleet.safety.separation
    try:
        for stage, steps in multitude.FLIGHTS[args.scenario](swarm):
            say(f"{swarm.now:6.1f} s  {stage.capitalize()}")
            for _ in tqdm(steps, unit=" ticks", leave=False, disable=None):
                pass
    except CoveyError as error:
        failure = {"failure": str(error)}
    if (closest := min(swarm.gaps)) < separation:
        failure = {"failure": f"two drones came within {closest:.2f} m of each other"}
    speed = swarm.now / (time.monotonic() - began)
    draw(args.plot, np.array(swarm.track), np.array(swarm.gaps), separation, Fence())
    return {
        "drones": args.drones,
        "neighbours": "sensed",
        "separation_m": separation,
        "closest_m": round(closest, 2),
        "formation_error_m": round(max(swarm.errors), 3) if swarm.errors else None,
        "flight_s": round(swarm.now, 1),
        "plot": str(args.plot),
        "times_real_time": round(speed, 2),
    } | failure
