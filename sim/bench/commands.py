"""`covey bench commands`: each command as a user runs it, on fresh inputs of a usual and a tenfold size."""

import contextlib
import json
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from groundstation.cli import say
from groundstation.swarm import POLL, Swarm
from onboard.errors import CoveyError
from sim.bench.inputs import Inputs
from sim.bench.station import COVEY, broadcast, fleet_file, serving

Figures = dict[str, float]
SIZES = {"usual": 1, "tenfold": 10}
CROWD, CALLS, HEARD, PATIENCE = 25, 21, 8.0, 60.0  # drones; of each request; s that they are heard for; s to start
# Each field names a property of Inputs.
COMMANDS = {
    "init": "init --drones {0.drones}",
    "check_file": "check {0.fleet} --file-only",
    "import_poly": "import {0.poly} {0.usual_fleet} --keep-out",
    "import_plan": "import {0.plan} {0.usual_fleet} --endurance 86400",
    "import_waypoints": "import {0.waypoints} {0.usual_fleet} --endurance 86400",
    "import_detour": "import {0.detour} {0.fenced_fleet} --endurance 86400",
    "import_show": "import {0.show} {0.fleet} --endurance 86400",
    "sim": "sim swap --drones {0.simulated} --seed {0.seed}",
    "campaign": "campaign swap --drones 2 --seeds {0.times} --seed {0.seed} --cores 1",
    "report": "report {0.recording}",
    "export_csv": "export {0.recording} --format csv",
    "export_mcap": "export {0.recording} --format mcap",
    "export_tlog": "export {0.recording} --format tlog",
    "gather": "gather {0.recording} {0.box}",
    "replay": "replay {0.box}",
    "fit_recording": "fit {0.recording}",
    "fit_csv": "fit {0.csv} --output fit",
    "fit_tlog": "fit {0.tlog} --output fit",
    "approve": "approve {0.models} {0.fleet} --yes",
    "deploy_card": "deploy card {0.field_fleet} --id 1 --bundle {0.bundle} --boot {0.boot} "
    "--ssid field --country CH --passphrase-file {0.passphrase}",
}
# Where pymavlink does the same job: the input, and a program for each that only reads it.
READERS = {
    "read_waypoints": (
        "waypoints",
        "from groundstation.missions import text, waypoints; waypoints.parse(text.read(path))",
        "from pymavlink import mavwp; mavwp.MAVWPLoader().load(str(path))",
    ),
    "read_tlog": (
        "tlog",
        "from groundstation.learning import tlogs; tlogs.read(path)",
        "from pymavlink import mavutil; log = mavutil.mavlink_connection(str(path))\n"
        "while log.recv_match(type=['HEARTBEAT', 'LOCAL_POSITION_NED', 'GLOBAL_POSITION_INT']): pass",
    ),
}


def run(seed: int, *rows: str) -> dict[str, object]:
    known = [*COMMANDS, *READERS, *SERVERS]
    if unknown := set(rows) - set(known):
        raise CoveyError(f"--row: there is no {min(unknown)}; choose from {', '.join(known)}")
    table: dict[str, dict[str, Figures]] = {row: {} for row in rows or known}
    for size, times in SIZES.items():
        with tempfile.TemporaryDirectory(prefix="covey-") as folder:
            inputs = Inputs(Path(folder), seed, times)
            for row, figures in table.items():
                say(f"{row}: {size}")
                figures[size] = measure(row, inputs)
    return {"seed": seed, **table}


def measure(row: str, inputs: Inputs) -> Figures:
    folder = inputs.fresh()
    if row in COMMANDS:
        return {"cpu_s": _cpu(row, [*COVEY, *(word.format(inputs) for word in COMMANDS[row].split())], folder)}
    if row in READERS:
        kind, *programs = READERS[row]
        start, path = "import pathlib, sys; path = pathlib.Path(sys.argv[1])\n", str(getattr(inputs, kind))
        ours, theirs = (_cpu(row, [sys.executable, "-c", start + program, path], folder) for program in programs)
        return {"cpu_s": ours, "pymavlink_cpu_s": theirs}
    return SERVERS[row](inputs, folder)


def _cpu(row: str, command: list[str], folder: Path) -> float:
    """Processor seconds of a command and its workers, which other work on the machine barely changes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise CoveyError(f"{row} failed: {done.stderr.strip().rpartition('\n')[2]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 2)


def _median_ms(call: Callable[[], object]) -> float:
    return round(1e3 * statistics.median(timeit.repeat(call, number=1, repeat=CALLS)), 1)


def _review(inputs: Inputs, folder: Path) -> Figures:
    """From its start until it has served the last minute, as the page's slider asks for it."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(folder, "review", str(recording := inputs.recording)) as (process, url):
        origin, _, token = url.partition("/#")

        def get(what: str) -> Any:
            with opener.open(f"{origin}/api/flights/{recording.name}{what}&token={token}", timeout=PATIENCE) as reply:
                return json.load(reply)

        get(f"/states?time={get('?')['end']}&count=60")
        family: list[psutil.Process] = [process, *process.children(recursive=True)]
        return {"cpu_s": round(sum(sum(member.cpu_times()[:2]) for member in family), 2)}


def _api(inputs: Inputs, folder: Path) -> Figures:
    """Round trips to a station that hears a crowd. No agent runs, so none of these waits for an answer."""
    file = fleet_file(folder, CROWD * inputs.times)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool, serving(folder, "station") as (_, url):
        sending = pool.submit(broadcast, file, inputs.seed, HEARD)
        with _script(url, "flying") as swarm:
            figures = {
                "drones_ms": _median_ms(lambda: swarm.drones),
                "preflight_ms": _median_ms(lambda: swarm.get("preflight")),
                "steer_ms": _median_ms(lambda: swarm.send("steer", velocity=(1, 0, 0))),
            }
        sending.result()
    return figures


def _sitl(inputs: Inputs, folder: Path) -> Figures:
    """Real agents on the ground: an order that each must answer, and the commands that need them."""
    file = fleet_file(folder, inputs.times)
    with serving(folder, "sitl") as (_, url):
        with _script(url, "ready") as swarm:
            answered = _median_ms(lambda: swarm.send("identify"))
        return {"answered_ms": answered, "check_cpu_s": _cpu("check", [*COVEY, "check", str(file)], folder)}


@contextlib.contextmanager
def _script(url: str, phase: str) -> Iterator[Swarm]:
    """A script's connection, once every drone is in that phase."""
    swarm, deadline = Swarm(url=url), time.monotonic() + PATIENCE
    while any(row["phase"] != phase for row in swarm.drones.values()):
        if time.monotonic() > deadline:
            raise CoveyError(f"the drones were not all {phase} in {PATIENCE:g} s; run it on a less busy machine")
        time.sleep(POLL)
    try:
        yield swarm
    finally:
        swarm.release()


SERVERS = {"review": _review, "api": _api, "sitl": _sitl}
