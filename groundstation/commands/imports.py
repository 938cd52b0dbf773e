import argparse
from pathlib import Path

import numpy as np

from groundstation.cli import between
from groundstation.commands.init import add_fleet_file
from groundstation.missions import editing, plan, poly, prepare, text, zones
from groundstation.missions.endurance import endurance_left
from groundstation.missions.places import REACH
from groundstation.missions.route import MAX_SECONDS
from groundstation.moves import assign
from onboard import fleetfile
from onboard.behaviours.shapes import slots
from onboard.errors import CoveyError, naming
from onboard.fleet import Fence, Fleet
from onboard.safety.fence import Airspace
from onboard.vectors import Array


def add_placement(parser: argparse.ArgumentParser) -> None:
    metres, degrees = between(-REACH, REACH, float), between(-360, 360, float)
    parser.add_argument(
        "--origin", type=metres, nargs=2, default=(0.0, 0.0), metavar=("N", "E"), help="of a show, in m from the site"
    )
    parser.add_argument("--heading", type=degrees, default=0.0, metavar="DEG", help="of a show's x axis, east of north")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a .plan, .waypoints or .poly, or a Skybrush .zip, .csv or folder")
    add_fleet_file(parser)
    add_placement(parser)
    parser.add_argument(
        "--endurance", type=between(1, MAX_SECONDS, float), metavar="S", help="of flight; default: a full battery"
    )
    parser.add_argument("--keep-out", action="store_true", help="make a .poly a keep-out zone")
    parser.add_argument("--replace", action="store_true", help="remove the fleet's zones of the kinds imported")
    parser.add_argument("--fence-only", action="store_true", help="pass over the route of a .plan")


def run(args: argparse.Namespace) -> dict[str, object]:
    fleet = old = fleetfile.load(args.fleet)
    result: dict[str, object] = {}
    before = after = editing.read(args.fleet)
    with naming(args.file):
        drawn, has_mission = _contents(args, fleet)
    try:
        if drawn.keep_in or drawn.keep_out:
            with naming(args.file):
                after, changes = zones.merged(before, fleet.fence, drawn, args.replace)
                fleet = fleetfile.parse(after)
                zones.check_overlap(fleet.fence)
            result["fence"] = changes | _remarks(fleet)
        if has_mission:
            place = {"origin": tuple(args.origin), "heading": args.heading}
            endurance = args.endurance or min(endurance_left(fleet, drone, 100) for drone in fleet.ids)
            result["mission"] = prepare(args.file, fleet, _formed(fleet), endurance=endurance, **place).summary()
    except CoveyError as error:
        if after == before:
            raise
        stale = not args.replace and drawn.keep_in and old.fence.keep_in and "keep_in" in str(error).replace("-", "_")
        option = "; --replace drops its old zones" if stale else "; --fence-only skips the route" * has_mission
        raise CoveyError(f"{error} ({args.fleet} is unchanged{option})") from None
    if after != before:
        editing.save(args.fleet, after)
    return result


def _contents(args: argparse.Namespace, fleet: Fleet) -> tuple[Fence, bool]:
    """The file's zones, and whether it has a mission to check."""
    suffix = args.file.suffix.lower()
    if suffix == ".poly":
        zone = poly.parse(text.read(args.file), fleet.site)
        return Fence(keep_out=(zone,)) if args.keep_out else Fence(keep_in=(zone,)), False
    if args.keep_out:
        raise CoveyError("only a .poly can be made a keep-out; leave out --keep-out")
    drawn, has_mission = Fence(), not args.fence_only
    if suffix == ".plan":
        source = plan.parse(text.read(args.file))
        drawn, has_mission = plan.fence(source, fleet.site), has_mission and bool(source.mission.items)
    if not (has_mission or drawn.keep_in or drawn.keep_out):
        raise CoveyError("it has no fence to import; draw one, and save it as a .plan or a .poly")
    return drawn, has_mission


def _remarks(fleet: Fleet) -> dict[str, str]:
    remarks = {}
    if (count := len(fleet.fence.keep_in)) > 1:
        remarks["note"] = f"drones stay inside all {count} keep-in zones at once"
    inside = Airspace(fleet.fence).allows(np.array([complex(*drone.home) for drone in fleet.drones]))
    if not inside.all():
        remarks["warning"] = f"the home of drone {fleet.ids[inside.argmin()]} is outside the fence"
    return remarks


def _formed(fleet: Fleet) -> dict[int, Array]:
    """Where the drones are after taking off from their homes and forming up."""
    above = np.array([(*drone.home, -fleet.formation.height) for drone in fleet.drones])
    return dict(zip(fleet.ids, assign(above, above.mean(0) + slots(fleet.formation, len(above))), strict=True))
