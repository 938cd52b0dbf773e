import argparse
import difflib
import sys
from pathlib import Path

from groundstation.cli import between, say
from groundstation.commands.init import add_fleet_file
from groundstation.learning.vehicle.approval import edited
from groundstation.learning.vehicle.bounds import TIGHTEN, Proposal, propose
from groundstation.learning.vehicle.model import FOLDER, Model, file_of, load_all
from groundstation.missions import editing
from onboard import fleetfile
from onboard.errors import CoveyError, naming
from onboard.fleet import MAX_DRONES, Fleet


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, help="the folder that `covey fit` wrote")
    add_fleet_file(parser)
    parser.add_argument("--drone", type=between(1, MAX_DRONES), action="append", metavar="ID", help="default: all")
    parser.add_argument("--yes", action="store_true", help="approve without being asked")


def run(args: argparse.Namespace) -> dict[str, object]:
    fleet, folder = fleetfile.load(args.fleet), args.fleet.parent / FOLDER
    models, text = _models(args.fit, fleet, args.drone), editing.read(args.fleet)
    stated = fleet.flown
    proposals = {i: propose(model, stated[i], (a for j, a in stated.items() if j != i)) for i, model in models.items()}
    with naming(f"{args.fleet} is unchanged, since it would not be valid"):
        after = edited(text, {i: proposal.airframe for i, proposal in proposals.items()})
    kept = [i for i, model in models.items() if model.suits(proposals[i].airframe)]
    for i, proposal in proposals.items():
        say(_described(models[i], proposal, file_of(folder, i) if i in kept else None))
    difference = difflib.unified_diff(text.splitlines(), after.splitlines(), str(args.fleet), "proposed", lineterm="")
    say("\n" + ("\n".join(difference) or f"{args.fleet} stays as it is.") + "\n")
    if after == text and not kept:
        raise CoveyError(f"{args.fit}: there is nothing to approve; fit a flight made with this fleet file")
    if not args.yes and not _agreed():
        return {"approved": False, "failure": "not approved, so nothing has changed; answer y, or add --yes"}
    with naming(args.fleet):
        changed = editing.read(args.fleet) != text
    if changed:
        raise CoveyError(f"{args.fleet}: it changed while you were being asked; run this again")
    for i in kept:
        folder.mkdir(exist_ok=True)
        models[i].save(folder)
    tightened = {str(i): changes for i, proposal in proposals.items() if (changes := proposal.changes)}
    step = "restart the station"
    if after != text:
        editing.save(args.fleet, after)
        step = f"copy {args.fleet} to every drone, restart the agents and the station, and run `covey check`"
    return {"approved": True, "tightened": tightened, "watched": kept, "next": step}


def _models(folder: Path, fleet: Fleet, chosen: list[int] | None) -> dict[int, Model]:
    if not (found := load_all(folder)):
        raise CoveyError(f"{folder}: it holds no vehicle model; name the folder that `covey fit` wrote")
    models = {}
    for drone in chosen or found:
        if drone in fleet.ids and drone in found and found[drone].watchable:
            models[drone] = found[drone]
            continue
        why = "is not in the fleet" if drone not in fleet.ids else "has no model of how it follows velocity setpoints"
        if chosen:
            raise CoveyError(f"--drone: drone {drone} {why}; leave it out")
        say(f"Drone {drone} {why}, and is passed over.")
    if not models:
        raise CoveyError(f"{folder}: there is nothing to approve; fit a flight in which this fleet's drones manoeuvre")
    return models


def _described(model: Model, proposal: Proposal, path: Path | None) -> str:
    lines = [
        f"Drone {model.drone}, from {model.source}:",
        *(f"  {v}" for v in proposal.verdicts if v.verdict == TIGHTEN),
    ]
    if path:
        lines.append(f"  the station will watch it against this model{f', which replaces {path}' * path.exists()}")
    else:
        lines.append("  its autopilot's limits will differ from that flight's; fit a new flight to have it watched")
    return "\n".join(lines)


def _agreed() -> bool:
    print("Approve? [y/N] ", end="", file=sys.stderr, flush=True)
    return bool(sys.stdin) and sys.stdin.readline().strip().lower() in ("y", "yes")
