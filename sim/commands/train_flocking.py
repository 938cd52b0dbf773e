import argparse
import itertools
from pathlib import Path

lazy from tqdm import tqdm

from groundstation.cli import between, say
from onboard.errors import CoveyError
lazy from onboard.behaviours.flocking import network
lazy from sim.flocking import pilots, plots, training
lazy from sim.flocking.flock import Pilot

FIXED_POINT = 0.9, 50, 300  # the order first assumed, and the agents and steps of each flight
ITERATIONS = 4
MEMORY = 4  # rounds learned from when the network is assumed, for older scores answer an older network
MAX_SAMPLES = 10_000_000  # in all; each takes 340 bytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("flocking.npz"), help="its curves go beside it, as a .png")
    parser.add_argument("--rounds", type=between(1, 1000), default=8, help="of flying and learning (default: 8)")
    parser.add_argument("--samples", type=between(1000, 10**6), default=80_000, help="a round (default: 80000)")
    parser.add_argument(
        "--assume",
        choices=("straight", "order", "network"),
        default="straight",
        help="the search expects the others to fly straight (the default), keep a self-consistent order, "
        "or fly the last round's network",
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="refine this network, instead of making a new one")
    parser.add_argument("--force", action="store_true", help="replace those files if they exist")


def run(args: argparse.Namespace) -> dict[str, object]:
    if args.out.suffix != ".npz" or not args.out.parent.is_dir():
        raise CoveyError(f"--out: cannot write {args.out}; name a .npz in a folder that exists")
    picture = args.out.with_suffix(".png")
    if not args.force and (taken := [path for path in (args.out, picture) if path.exists()]):
        raise CoveyError(f"{taken[0]}: it exists; choose another --out, or add --force to replace it")
    if args.rounds * args.samples > MAX_SAMPLES:
        raise CoveyError(f"--samples: more than {MAX_SAMPLES:,} over all the rounds; ask for fewer")
    start = network.load(args.start) if args.start else None
    others: Pilot = pilots.straight
    if args.assume == "order":
        for order in itertools.islice(pilots.fixed_point(*FIXED_POINT, args.seed), ITERATIONS + 1):
            say(f"assuming an order of {order:.3f}")
        others = pilots.target_order(order)
    if args.assume == "network":
        rounds = training.rounds(pilots.learned, args.samples, args.seed, start, MEMORY)
    else:
        rounds = training.rounds(lambda layers: others, args.samples, args.seed, start)
    history = []
    with tqdm(itertools.islice(rounds, args.rounds), total=args.rounds, unit="round") as progress:
        for done, (layers, figures) in enumerate(progress, 1):  # saved each time, so that Ctrl-C loses one round
            history.append({key: round(value, 4) for key, value in figures.items()})
            progress.set_postfix({key: history[-1][key] for key in ("loss", "order", "cohesion")})
            options = f"--seed {args.seed} --rounds {done} --samples {args.samples} --assume {args.assume}"
            options += f" --start {args.start.name}" if args.start else ""
            network.save(args.out, layers, f"covey train flocking {options}")
            plots.curves(history, picture)
    return {
        "network": str(args.out),
        "curves": str(picture),
        **history[-1],
        "rounds": {key: [figures[key] for figures in history] for key in plots.CURVES},
    }
