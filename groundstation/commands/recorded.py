"""Arguments that the commands for recordings share."""

import argparse
from pathlib import Path

from onboard.errors import CoveyError


def add_recording(parser: argparse.ArgumentParser) -> None:
    explanation = "a recording, or a folder for its newest; default: flights"
    parser.add_argument("recording", type=Path, nargs="?", default=Path("flights"), help=explanation)


def output(chosen: Path | None, recording: Path, suffix: str) -> Path:
    path = chosen or recording.with_suffix(suffix)
    if path.exists() and recording.exists() and path.samefile(recording):
        raise CoveyError(f"{path}: that is the recording itself; name another file with --output")
    return path
