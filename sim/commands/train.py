import argparse
import importlib

from groundstation.cli import between

TRAINERS = {
    "barrier": ("sim.commands.train_barrier", "a neural barrier and its policy, against simulated bad actors"),
    "flocking": ("sim.commands.train_flocking", "a network that mimics the search over future views"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    trainers = parser.add_subparsers(required=True, dest="trainer", metavar="WHAT")
    for name, (module, summary) in TRAINERS.items():
        trainer = trainers.add_parser(name, help=summary, description=f"Train {summary}.")
        trainer.add_argument("--seed", type=between(0, 2**31 - 1), default=0)
        trainer.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print the result as JSON")
        importlib.import_module(module).configure(trainer)


def run(args: argparse.Namespace) -> dict[str, object]:
    result: dict[str, object] = importlib.import_module(TRAINERS[args.trainer][0]).run(args)
    return result
