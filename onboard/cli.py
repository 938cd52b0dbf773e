"""`covey-agent`: fly one drone of a fleet, or find out why it can't."""

import argparse
import contextlib
import logging
import os
import re
import signal
import sys
from pathlib import Path

from onboard.errors import CoveyError


def _parser(doctor: bool) -> argparse.ArgumentParser:
    if doctor:
        summary = "Check this companion's link to the autopilot, its peers, its disk, its power and its speed."
        parser = argparse.ArgumentParser(prog="covey-agent doctor", description=summary)
        parser.add_argument("--link", help="try this link instead, such as serial:/dev/ttyACM0:115200")
        parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    else:
        more = "`covey-agent doctor`, with the same arguments, explains why a drone is not ready."
        parser = argparse.ArgumentParser(prog="covey-agent", description="Fly one drone of a fleet.", epilog=more)
    parser.add_argument("fleet", type=Path, help="the fleet file, with mesh.key beside it")
    parser.add_argument("--id", type=int, required=True, help="this drone's id in the fleet file")
    parser.add_argument("--black-box", type=Path, metavar="FOLDER", help="default: black-boxes, beside the fleet file")
    return parser


def _run(args: argparse.Namespace, doctor: bool) -> None:
    from onboard import fleetfile, keys, runtime
    from onboard.fleet import LINK

    fleet = fleetfile.load(args.fleet)
    if args.id not in fleet.ids:
        raise CoveyError(f"{args.fleet}: there is no drone {args.id}; choose --id from {fleet.ids}")
    folder, index = args.fleet.parent, fleet.ids.index(args.id)
    boxes, shared = args.black_box or folder / "black-boxes", keys.load_mesh_keys(folder)
    if doctor:
        from onboard.doctor import visit

        if not re.fullmatch(LINK, link := args.link or fleet.drones[index].link):
            raise CoveyError("--link: write serial:DEVICE:BAUD, udp:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT")
        visit.report(visit.examine(fleet, index, shared, boxes, link), args.json)
    else:
        with contextlib.closing(runtime.Runtime(fleet, index, shared, folder, boxes)) as drone:
            drone.run()


def main() -> None:
    doctor = sys.argv[1:2] == ["doctor"]
    args = _parser(doctor).parse_args(sys.argv[1 + doctor :])
    level = logging.CRITICAL if doctor else logging.INFO  # the doctor says it better
    logging.basicConfig(level=level, format=f"%(asctime)s drone {args.id}: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its arrays are tiny, and idle worker threads spin
    try:
        _run(args, doctor)
    except KeyboardInterrupt:
        sys.exit(130 * doctor)
    except CoveyError as error:
        sys.exit(f"covey-agent: {error}")


if __name__ == "__main__":
    main()
