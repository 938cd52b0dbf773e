import argparse
from pathlib import Path

from groundstation.cli import say
from groundstation.commands.imports import add_placement
from groundstation.swarm import Swarm


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, help="a .plan, a .waypoints, or a Skybrush show")
    parser.add_argument("--fleet", type=Path, default=Path("fleet.toml"), help="default: fleet.toml")
    add_placement(parser)


def run(args: argparse.Namespace) -> dict[str, object]:
    swarm = Swarm(args.fleet)
    say("Checking, uploading and flying. Ctrl-C makes the drones hold.")
    try:
        return swarm.fly(args.mission, tuple(args.origin), args.heading)
    except KeyboardInterrupt:
        swarm.hold()
        raise
