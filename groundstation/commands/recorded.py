"""Arguments that the commands for recordings share."""

import argparse
from pathlib import Path

from groundstation.learning.columns import FRAMES
from onboard.errors import CoveyError


def add_recording(parser: argparse.ArgumentParser) -> None:
    explanation = "a recording, or a folder for its newest; default: flights"
    parser.add_argument("recording", type=Path, nargs="?", default=Path("flights"), help=explanation)


def add_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--frame", type=str.lower, choices=FRAMES, default="enu", help="what a CSV's x, y and z are; default: enu")
    add("--column", action="append", default=[], metavar="PART=NAME", help="what a CSV's column holds: set_v_x=u1")


def column_names(args: argparse.Namespace) -> dict[str, str]:
    names = {part: name for part, _, name in (given.partition("=") for given in args.column)}
    if not all(names.values()) or len(names) < len(args.column):
        raise CoveyError("--column: write PART=NAME, once for each part, as in --column time_ms=clock")
    return names


def output(chosen: Path | None, recording: Path, suffix: str) -> Path:
    path = chosen or recording.with_suffix(suffix)
    if path.exists() and recording.exists() and path.samefile(recording):
        raise CoveyError(f"{path}: that is the recording itself; name another file with --output")
    if path.is_file() and path.stat().st_size and path.suffix.lower() != suffix:  # such as a key, or the fleet file
        raise CoveyError(f"{path}: it exists, and is not a {suffix} file; name another with --output")
    return path
