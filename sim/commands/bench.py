import argparse
import importlib

from groundstation.cli import between
from onboard.errors import CoveyError

BENCHMARKS = {
    "avoidance": ("sim.bench.avoidance", "arrival times and near misses beside ORCA, and the time that a tick takes"),
    "mesh": ("sim.bench.mesh", "the age of states and the reach of orders under real packet loss; needs root"),
    "station": ("sim.bench.station", "250 drones into the station and the page, and an hour's report"),
    "scale": ("sim.bench.scale", "how fast 256, 1,024 and 4,096 drones are simulated"),
    "soak": ("sim.bench.soak", "30 minutes of 20 agent processes under faults: the closest pair, and their memory"),
    "learning": ("sim.bench.learning", "the swarm's learned model beside a plain GP, and steering by its forecast"),
    "vehicles": ("sim.bench.vehicles", "proposed bounds against simulator truth, and the flag for a changed drone"),
    "adversarial": ("sim.bench.adversarial", "analytic and learned barriers against drones that don't cooperate"),
    "kernel": ("sim.bench.kernel", "tracking by kernel embedding, beside the published figures and tuned controllers"),
    "flocking": ("sim.bench.flocking", "flocking by future-state maximisation, and the network that mimics it"),
    "commands": ("sim.bench.commands", "each command and the API, on fresh inputs of a usual and a tenfold size"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    summaries = "; ".join(f"{name}: {summary}" for name, (_, summary) in BENCHMARKS.items())
    parser.add_argument("name", choices=BENCHMARKS, help=summaries)
    parser.add_argument("--seed", type=between(0, 2**63), default=0)
    parser.add_argument(
        "--row", action="append", default=[], help="of `commands`: time only this; give it again for more"
    )


def run(args: argparse.Namespace) -> dict[str, object]:
    if args.row and args.name != "commands":
        raise CoveyError("--row: only `covey bench commands` has rows; leave it out")
    result: dict[str, object] = importlib.import_module(BENCHMARKS[args.name][0]).run(args.seed, *args.row)
    return result
