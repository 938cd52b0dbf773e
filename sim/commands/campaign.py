import argparse
import contextlib
from pathlib import Path
from typing import Any

import msgspec
from tqdm import tqdm

from groundstation.cli import between, say
from groundstation.cli import render as plainly
from onboard import fleetfile
from onboard.behaviours.custom import locate
from onboard.errors import CoveyError, naming
from sim.campaign import ledger, workers
from sim.campaign.sweep import Key, Sweep, label, software
from sim.commands.sim import add_fleet, told
from sim.trial import RANDOM, SCENARIOS
lazy from sim.campaign import report

MAX_SEEDS = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scenarios", nargs="*", choices=SCENARIOS, default=RANDOM, help="default: random")
    add_fleet(parser)
    add("--seeds", type=between(1, MAX_SEEDS), default=20, metavar="N", help="flights of each setting (default: 20)")
    add("--seed", type=between(0, 2**62), default=0, help="the first seed")
    add("--faults", nargs="+", default=["none"], metavar="LIST", help='such as: none "loss=0.3 silence@20+3"')
    add("--vary", action="append", default=[], metavar="FIELD=A,B", help="such as safety.lease=0.5,1")
    add("--out", type=Path, default=Path("campaign"), metavar="FOLDER", help="run again with it to go on")
    add("--replay", type=between(0, 2**63), nargs=2, metavar=("SETTING", "SEED"), help="fly one again, and draw it")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--cores", type=between(1, 1024), metavar="N", help="default: all")
    where.add_argument("--dask", metavar="ADDRESS", help="fly on that Dask scheduler's workers")


def run(args: argparse.Namespace) -> dict[str, object]:
    path = args.out / ledger.FILE
    if args.replay:
        return _replay(path, tuple(args.replay))
    sweep = _sweep(args)
    for setting in sweep.settings:
        with naming(label(setting)):
            msgspec.structs.replace(setting, seed=args.seed).staged()
    seeds = range(args.seed, args.seed + args.seeds)
    keys = [(number, seed) for seed in seeds for number in range(1, len(sweep.settings) + 1)]
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(workers.cluster(args.dask) if args.dask else workers.local(args.cores))
        with naming(path):
            args.out.mkdir(parents=True, exist_ok=True)
            flown = ledger.resume(file := stack.enter_context(path.open("a+b")), sweep)
        left = [key for key in keys if key not in flown]
        landed = workers.outcomes(executor, sweep, left)
        for key, outcome in tqdm(landed, total=len(keys), initial=len(keys) - len(left), unit="flight"):
            ledger.record(file, key, outcome)
            flown[key] = outcome
    return report.write(sweep, {key: flown[key] for key in keys}, args.out)


def render(result: dict[str, Any]) -> str:
    rows = {name: f"{row['failed']} of {row['flights']} failed" for name, row in result.get("settings", {}).items()}
    return plainly(result | {"settings": rows})


def _sweep(args: argparse.Namespace) -> Sweep:
    fleet, behaviour = args.fleet and fleetfile.load(args.fleet), b""
    if fleet and fleet.script:
        file, kind = locate(fleet.script, args.fleet.parent)
        fleet, behaviour = msgspec.structs.replace(fleet, behaviour=f"{file.name}:{kind}"), file.read_bytes()
    scenarios = [RANDOM] if args.scenarios == RANDOM else args.scenarios
    faults = [[fault for fault in text.split() if fault.lower() != "none"] for text in args.faults]
    vary = dict(map(_assignment, args.vary))
    return Sweep(scenarios, faults, vary, fleet, behaviour, args.drones, args.autopilot, software())


def _assignment(text: str) -> tuple[str, list[Any]]:
    """FIELD=A,B, where each value is a number, a truth or a word."""
    name, _, values = text.lower().replace(" ", "").partition("=")
    if not (name and all(values.split(","))):
        raise CoveyError(f"--vary {text!r}: write a field of the fleet file and its values, like safety.lease=0.5,1")
    return name, [_value(value) for value in values.split(",")]


def _value(text: str) -> Any:
    try:
        return msgspec.json.decode(text, type=bool | int | float)
    except msgspec.DecodeError:
        return text


def _replay(path: Path, key: Key) -> dict[str, object]:
    with naming(path, "give the campaign's folder as --out"):
        sweep, flown = ledger.read(path.read_bytes())
        if key not in flown or not 1 <= key[0] <= len(sweep.settings):
            raise CoveyError(f"setting {key[0]} was not flown on seed {key[1]}; report.html has each replay command")
    if sweep.software != software():
        say("Covey has changed since this campaign, so the flight may differ.")
    world, outcome = sweep.fly(key, say)
    return told(world, outcome, path.with_name(f"flight-{key[0]}-{key[1]}.png")) | {"same": outcome == flown[key]}
