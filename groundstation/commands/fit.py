"""`covey fit`. What it learns with is imported late, so that help and bad input answer at once."""

import argparse
import math
import os
import shlex
from concurrent.futures import ProcessPoolExecutor
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from groundstation import flight
from groundstation.cli import between, say
from groundstation.commands.recorded import add_columns, column_names
from groundstation.learning import tracks
from groundstation.learning.vehicle.model import FOLDER, Model, file_of, load_all
from groundstation.worker import settle
from onboard import fleetfile
from onboard.errors import CoveyError, naming
from onboard.fleet import Airframe

if TYPE_CHECKING:
    from groundstation.learning.vehicle.study import Study

FLEET = Path("fleet.toml")
CURVES = 2  # drones that get a learning curve


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    logs = "a recording, a folder for its newest, a black box, a .tlog or a CSV; default: flights"
    add("log", type=Path, nargs="?", default=Path("flights"), help=logs)
    add("-o", "--output", type=Path, metavar="FOLDER", help="for the report and the models; default: LOG.fit")
    add("--fleet", type=Path, metavar="FILE", help="whose bounds to judge; default: those flown, or fleet.toml")
    add("--models", type=Path, metavar="FOLDER", help="an earlier fit to compare with; default: the approved models")
    add("--between", type=between(0, math.inf, float), nargs=2, metavar=("START", "END"), help="use only these seconds")
    add_columns(parser)


def run(args: argparse.Namespace) -> dict[str, object]:
    path, approved = flight.latest(args.log), (args.fleet or FLEET).parent / FOLDER
    stored = load_all(args.models or approved)
    if args.models and not stored:
        raise CoveyError(f"--models: {args.models} holds no vehicle model; name a folder that `covey fit` wrote")
    log = _read(path, args)
    stated, against = _stated(args.fleet, log)
    folder = args.output or path.with_name(path.name + ".fit")
    earlier = _earlier(folder, log.name, approved)
    vehicles = _vehicles(log, stated, stored)
    if not any(study.fit or study.finding for study in vehicles):
        raise CoveyError(f"{path}: drone {vehicles[0].drone}: {vehicles[0].problem}; name a longer flight")
    from groundstation import report
    from groundstation.learning.vehicle.sections import sections

    title = escape(f"Models learned from {log.name}")
    page = f"{report.HEAD}<title>{title}</title><h1>{title}</h1>\n{sections(vehicles, against)}</html>"
    with naming(folder, "name another folder with --output"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text(page, "utf-8", errors="replace")
    for drone in earlier:
        file_of(folder, drone).unlink()
    for study in vehicles:
        if study.fit:
            study.fit.model.save(folder)
    lines = [line for study in vehicles for line in study.lines()]
    lines += [f"Bounds were judged against {against}.", f"Report: {folder / 'report.html'}"]
    if any(study.fit and study.fit.model.watchable for study in vehicles):
        command = shlex.join(["covey", "approve", str(folder), *[str(args.fleet)] * bool(args.fleet)])
        lines.append(f"To use the bounds, and have the station watch these drones: {command}")
    return {
        "log": str(path),
        "report": str(folder / "report.html"),
        "models": str(folder),
        "changed": [study.drone for study in vehicles if study.changed],
        "vehicles": {str(study.drone): study.summary() for study in vehicles},
        **({} if args.json else {"lines": lines}),
    }


def render(result: dict[str, Any]) -> str:
    return "\n".join(result["lines"])


def _read(path: Path, args: argparse.Namespace) -> tracks.Log:
    from groundstation.learning import logs

    names = column_names(args)
    say(f"Reading {path}")
    log = logs.read(path, args.frame, names)
    if not args.between:
        return log
    if not (part := tracks.between(log, *args.between)).tracks:
        raise CoveyError(f"--between: choose START and END from 0 to {max(t.time[-1] for t in log.tracks):.0f} s")
    return part._replace(name="{} ({:g} to {:g} s)".format(log.name, *args.between))


def _stated(file: Path | None, log: tracks.Log) -> tuple[dict[int, Airframe], str]:
    """The bounds to judge, by drone, and where they are from."""
    if not file and log.airframes:
        return dict(log.airframes), "the fleet file as it was flown"
    if not file and not FLEET.is_file():
        return {}, "a fleet file's defaults"
    fleet = fleetfile.load(file or FLEET)
    stated = {drone: fleet.airframe(index) for index, drone in enumerate(fleet.ids)}
    strangers = any(track.id not in stated for track in log.tracks)
    return stated, f"{file or FLEET}" + ", or the defaults for a drone that is not in it" * strangers


def _earlier(folder: Path, source: str, approved: Path) -> dict[int, Model]:
    """The models that this fit will replace, which may only be of the same flight."""
    if folder.resolve() == approved.resolve():
        raise CoveyError(f"--output: {folder} is for what `covey approve` puts there; name another folder")
    earlier = load_all(folder)
    if others := {model.source for model in earlier.values()} - {source}:
        raise CoveyError(f"{folder}: it holds the models of {min(others)}; name another folder with --output")
    return earlier


def _vehicles(log: tracks.Log, stated: dict[int, Airframe], stored: dict[int, Model]) -> "list[Study]":
    from tqdm import tqdm

    from groundstation.learning.vehicle.study import Case, study

    cases = [
        Case(track, log.name, log.airframes.get(track.id), stated, stored.get(track.id), place < CURVES)
        for place, track in enumerate(log.tracks)
    ]
    pool = ProcessPoolExecutor(min(len(cases), os.cpu_count() or 1), initializer=settle)
    try:
        return list(tqdm(pool.map(study, cases), "Fitting", len(cases), leave=False, disable=None, unit="drone"))
    finally:
        pool.shutdown(cancel_futures=True)
