import argparse
from pathlib import Path

from groundstation import flight, report
from groundstation.commands.recorded import add_recording, output


def configure(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: beside the recording")


def run(args: argparse.Namespace) -> dict[str, object]:
    with flight.opened(flight.latest(args.recording)) as recorded:
        path = output(args.output, recorded.path, ".html")
        return {"report": str(path), **report.write(recorded, path)}
