"""`covey-agent`: fly one drone of a fleet."""

import argparse
import contextlib
import logging
import os
import signal
import sys
from pathlib import Path

from onboard.errors import CoveyError


def main() -> None:
    parser = argparse.ArgumentParser(prog="covey-agent", description="Fly one drone of a fleet.")
    parser.add_argument("fleet", type=Path, help="the fleet file, with mesh.key beside it")
    parser.add_argument("--id", type=int, required=True, help="this drone's id in the fleet file")
    parser.add_argument("--black-box", type=Path, metavar="FOLDER", help="default: black-boxes, beside the fleet file")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s drone {args.id}: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its arrays are tiny, and idle worker threads spin
    try:
        with contextlib.suppress(KeyboardInterrupt):
            from onboard import fleetfile, keys, runtime

            fleet = fleetfile.load(args.fleet)
            if args.id not in fleet.ids:
                raise CoveyError(f"{args.fleet}: there is no drone {args.id}; choose --id from {fleet.ids}")
            folder, index = args.fleet.parent, fleet.ids.index(args.id)
            boxes = args.black_box or folder / "black-boxes"
            with contextlib.closing(runtime.Runtime(fleet, index, keys.load_mesh_keys(folder), folder, boxes)) as drone:
                drone.run()
    except CoveyError as error:
        sys.exit(f"covey-agent: {error}")


if __name__ == "__main__":
    main()
