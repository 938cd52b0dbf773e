import argparse
from pathlib import Path

from groundstation import flight
from groundstation.commands.recorded import add_recording, output
from groundstation.export import WRITERS
from onboard.errors import CoveyError


def configure(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("--format", type=str.lower, choices=WRITERS, help="default: the output's suffix, or all three")
    explanation = "a file, or for tlog a folder; default: beside the recording"
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help=explanation)


def run(args: argparse.Namespace) -> dict[str, object]:
    kinds = [args.format or args.output.suffix[1:].lower()] if args.format or args.output else list(WRITERS)
    if kinds[0] not in WRITERS:
        raise CoveyError(f"{args.output}: its suffix names no format; add --format {', '.join(WRITERS)}")
    result: dict[str, object] = {}
    with flight.opened(flight.latest(args.recording)) as recorded:
        recorded.span()  # an empty recording is refused before any file is made
        for kind in kinds:
            path = output(args.output, recorded.path, ".tlogs" if kind == "tlog" else f".{kind}")
            result |= {"samples": WRITERS[kind](recorded, path), kind: str(path)}
    return result
