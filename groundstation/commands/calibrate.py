import argparse
from pathlib import Path

from groundstation.cli import between, say
from groundstation.commands.fly import add_drones, holding_on_interrupt
from groundstation.commands.recorded import add_columns, column_names
from groundstation.swarm import Swarm


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "log", nargs="?", type=Path, help="learn from this recording, black box, tlog or CSV, and do not move"
    )
    source.add_argument(
        "--radius", type=between(1, 200, float), default=12.0, help="metres that each drone may stray (default: 12)"
    )
    add_drones(parser)
    add_columns(parser)


def run(args: argparse.Namespace) -> dict[str, object]:
    swarm = Swarm(args.fleet)
    if args.log:
        say("Reading and uploading.")
        counts = swarm.learn(args.log, args.to, args.frame, column_names(args))
        return {"samples": {str(drone): count for drone, count in counts.items()}}
    say("Flying for half a minute.")
    with holding_on_interrupt(swarm):
        return {"calibrated": swarm.calibrate(args.radius, args.to)}
