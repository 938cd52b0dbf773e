import argparse
from pathlib import Path

from groundstation.cli import say
from groundstation.swarm import Swarm


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, help="a .plan, a .waypoints, or a Skybrush show")
    parser.add_argument("--fleet", type=Path, default=Path("fleet.toml"), help="default: fleet.toml")
    parser.add_argument("--origin", type=float, nargs=2, default=(0, 0), metavar=("NORTH", "EAST"), help="of a show, m")
    parser.add_argument("--heading", type=float, default=0.0, metavar="DEGREES", help="of a show")


def run(args: argparse.Namespace) -> dict[str, object]:
    swarm = Swarm(args.fleet)
    say("Checking, uploading and flying. Ctrl-C makes the drones hold.")
    try:
        return swarm.fly(args.mission, tuple(args.origin), args.heading)
    except KeyboardInterrupt:
        swarm.hold()
        raise
