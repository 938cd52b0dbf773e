import argparse
from pathlib import Path

from groundstation.cli import say
from groundstation.replay import replay


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("box", type=Path, help="a drone's black box")


def run(args: argparse.Namespace) -> dict[str, object]:
    return replay(args.box, say)
