import argparse
from pathlib import Path

from tqdm import tqdm

from groundstation import flight
from groundstation.cli import say
from groundstation.commands.recorded import add_recording
from groundstation.gather import download
from groundstation.merge import Merger
from onboard import fleetfile
from onboard.blackbox import SUFFIX
from onboard.errors import CoveyError
from onboard.keys import Keys


def configure(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("boxes", type=Path, nargs="*", help="black boxes that you copied; by default, ask the drones")
    parser.add_argument("--fleet", type=Path, default=Path("fleet.toml"), help="default: fleet.toml")


def run(args: argparse.Namespace) -> dict[str, object]:
    path, boxes, failures = flight.latest(args.recording), list(args.boxes), []
    with flight.opened(path, write=True) as recorded:
        merger, merged = Merger(recorded), 0
        if not boxes and recorded.fleet.rehearsal:
            lives = recorded.lives()
            boxes = [box for box in sorted(path.parent.glob(f"black-boxes/*{SUFFIX}")) if box.stem[-6:] in lives]
        elif not boxes:
            fleet, keys = fleetfile.load(args.fleet), Keys.load(args.fleet.parent)
            for drone in fleet.drones:
                say(f"Copying from drone {drone.id}")
                try:
                    boxes += download(path, drone, keys)
                except CoveyError as error:
                    failures.append(str(error))
        before = merger.count()
        for box in tqdm(boxes, "Merging", unit="box", leave=False, disable=None):
            try:
                merged += merger.merge(box)
            except CoveyError as error:
                failures.append(str(error))
        result = {"recording": str(path), "black_boxes": merged, "samples_added": merger.count() - before}
    for failure in failures[:-1]:
        say(f"covey: {failure}")
    return result | {"failure": failures[-1] if failures else None}
