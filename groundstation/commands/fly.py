import argparse
import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from groundstation.cli import say
from groundstation.commands.imports import add_placement
from groundstation.swarm import Swarm
from onboard.fleet import Tracking


def add_drones(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fleet", type=Path, default=Path("fleet.toml"), help="default: fleet.toml")
    parser.add_argument("--to", type=int, nargs="+", default=(), metavar="ID", help="default: every drone that can")


@contextlib.contextmanager
def holding_on_interrupt(swarm: Swarm) -> Iterator[None]:
    say(f"{'Rehearsing with simulated drones. ' * swarm.fleet.rehearsal}Ctrl-C makes the drones hold.")
    try:
        yield
    except KeyboardInterrupt:
        swarm.hold()
        say("The drones hold.")
        raise


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, help="a .plan, a .waypoints, or a Skybrush show")
    add_drones(parser)
    add_placement(parser)
    parser.add_argument("--tracking", choices=get_args(Tracking), help="default: the fleet file's")


def run(args: argparse.Namespace) -> dict[str, object]:
    swarm = Swarm(args.fleet)
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    with holding_on_interrupt(swarm):
        return swarm.fly(args.mission, tuple(args.origin), args.heading, args.to, args.tracking)
