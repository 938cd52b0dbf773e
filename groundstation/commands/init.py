import argparse
from pathlib import Path

from groundstation.cli import between
from groundstation.template import SITE, autopilots, fleet_text
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.fleet import MAX_DRONES, Site
from onboard.keys import MESH_FILE, OPERATOR_FILE, Keys


def add_fleet_size(parser: argparse.ArgumentParser, drones: int | None = 8, most: int = MAX_DRONES) -> None:
    parser.add_argument("--drones", type=between(1, most), default=drones, metavar="N")
    parser.add_argument("--autopilot", choices=("ardupilot", "px4", "mixed"), default="ardupilot")


def add_fleet_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fleet", type=Path, nargs="?", default=argparse.SUPPRESS, help="default: fleet.toml")
    parser.add_argument("--fleet", type=Path, default=Path("fleet.toml"), help="the same")


def number(text: str) -> float:
    """A place copied from a map has commas."""
    return float(text.removesuffix(","))


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)
    add_fleet_size(parser)
    parser.add_argument("--site", type=number, nargs=3, metavar=("LATITUDE", "LONGITUDE", "ALTITUDE"))


def run(args: argparse.Namespace) -> dict[str, object]:
    path, folder = args.fleet, args.fleet.parent
    if path.exists():
        raise CoveyError(f"{path}: it already exists; name another file, or remove it")
    text = fleet_text(autopilots(args.autopilot, args.drones), Site(*args.site) if args.site else SITE)
    fleetfile.parse(text)
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / MESH_FILE).exists() or (folder / OPERATOR_FILE).exists():
        Keys.load(folder)  # cards may already carry them, so they are kept
    else:
        Keys.generate().save(folder)
    path.write_text(text, "utf-8")
    return {"fleet": str(path), "mesh_key": str(folder / MESH_FILE), "operator_key": str(folder / OPERATOR_FILE)}
