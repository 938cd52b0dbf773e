"""`covey fit`. What it learns with is imported lazily, so that help and bad input answer at once."""

import argparse
import contextlib
import math
import multiprocessing
import os
import shlex
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from html import escape
from pathlib import Path
from typing import Any

lazy from tqdm import tqdm

from groundstation import flight
from groundstation.cli import between, say
from groundstation.commands.recorded import add_columns, column_names
from groundstation.learning import tracks
from groundstation.learning.vehicle.model import FOLDER, Model, file_of, load_all
from groundstation.worker import settle
from onboard import fleetfile
from onboard.errors import CoveyError, naming
from onboard.fleet import Airframe
lazy from groundstation import report
lazy from groundstation.learning import logs
lazy from groundstation.learning.swarm.model import FILE
lazy from groundstation.learning.swarm.sections import sections as swarm_sections
lazy from groundstation.learning.swarm.study import Study as SwarmStudy
lazy from groundstation.learning.swarm.study import study as study_swarm
lazy from groundstation.learning.vehicle.sections import sections
lazy from groundstation.learning.vehicle.study import Case, Study
lazy from groundstation.learning.vehicle.study import study as study_vehicle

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
    add("--only", type=str.lower, choices=("swarm", "vehicles"), help="fit just that; default: both")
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
    with _vehicles(log, stated, stored) if args.only != "swarm" else contextlib.nullcontext(()) as working:
        swarm, problem = _swarm(log, args.only)
        vehicles = list(working)
    if not swarm and not any(study.fit or study.finding for study in vehicles):
        raise CoveyError(f"{path}: drone {vehicles[0].drone}: {vehicles[0].problem}; name a longer flight")
    lines = swarm.lines() if swarm else [f"The swarm has no model: {problem}."] * bool(problem)
    page = _page(log.name, swarm or lines, vehicles, against)
    with naming(folder, "name another folder with --output"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text(page, "utf-8", errors="replace")
    for stale in earlier:
        stale.unlink(missing_ok=True)
    for fitted in filter(None, [swarm, *(study.fit for study in vehicles)]):
        fitted.model.save(folder)
    lines += [line for study in vehicles for line in study.lines()]
    lines += [f"Bounds were judged against {against}."] * bool(vehicles) + [f"Report: {folder / 'report.html'}"]
    if any(study.fit and study.fit.model.watchable for study in vehicles):
        command = shlex.join(["covey", "approve", str(folder), *[str(args.fleet)] * bool(args.fleet)])
        lines.append(f"To use the bounds, and have the station watch these drones: {command}")
    return {
        "log": str(path),
        "report": str(folder / "report.html"),
        "models": str(folder),
        "changed": [study.drone for study in vehicles if study.changed],
        "swarm": swarm and swarm.summary(),
        "swarm_problem": problem,
        "vehicles": {str(study.drone): study.summary() for study in vehicles},
        **({} if args.json else {"lines": lines}),
    }


def render(result: dict[str, Any]) -> str:
    return "\n".join(result["lines"])


def _read(path: Path, args: argparse.Namespace) -> tracks.Log:
    names = column_names(args)
    with naming(path, "name a log, or record a flight first"):
        path.stat()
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
    stated = fleet.flown
    strangers = any(track.id not in stated for track in log.tracks)
    return stated, f"{file or FLEET}" + ", or the defaults for a drone that is not in it" * strangers


def _earlier(folder: Path, source: str, approved: Path) -> list[Path]:
    """The models that this fit will replace, which may only be of the same flight."""
    if folder.resolve() == approved.resolve():
        raise CoveyError(f"--output: {folder} is for what `covey approve` puts there; name another folder")
    earlier = load_all(folder)
    if others := {model.source for model in earlier.values()} - {source}:
        raise CoveyError(f"{folder}: it holds the models of {min(others)}; name another folder with --output")
    return [folder / FILE, *(file_of(folder, drone) for drone in earlier)]


def _swarm(log: tracks.Log, only: str | None) -> tuple[SwarmStudy | None, str | None]:
    """Its model, or why it has none. A lone drone needs no reason."""
    if only == "swarm" and len(log.tracks) < 2:
        raise CoveyError(f"--only: {log.name} has one drone, which is no swarm; leave the option out")
    if only == "vehicles" or len(log.tracks) < 2:
        return None, None
    try:
        return study_swarm(log), None
    except CoveyError as error:
        if only:
            raise
        return None, str(error)


def _page(name: str, swarm: SwarmStudy | list[str], vehicles: list[Study], against: str) -> str:
    title = escape(f"Models learned from {name}")
    first = "".join(map(report.text, swarm)) if isinstance(swarm, list) else swarm_sections(swarm)
    second = sections(vehicles, against) if vehicles else ""
    return f"{report.HEAD}<title>{title}</title><h1>{title}</h1>\n{first}\n{second}</html>"


@contextlib.contextmanager
def _vehicles(log: tracks.Log, stated: dict[int, Airframe], stored: dict[int, Model]) -> Iterator[Iterable[Study]]:
    """They are fitted in other processes, from the start of the block."""
    cases = [
        Case(track, log.name, log.airframes.get(track.id), stated, stored.get(track.id), place < CURVES)
        for place, track in enumerate(log.tracks)
    ]
    # Forked workers need not import scikit-learn again, and are this process's own children, so they die with it.
    pool = ProcessPoolExecutor(
        min(len(cases), os.process_cpu_count() or 1), multiprocessing.get_context("fork"), settle
    )
    try:
        studies = pool.map(study_vehicle, cases)
        # With a delay, the bar is not drawn until results are asked for, and does not cross the swarm's progress.
        yield tqdm(studies, "Fitting", len(cases), leave=False, disable=None, unit="drone", delay=0.1)
    finally:
        pool.shutdown(cancel_futures=True)
