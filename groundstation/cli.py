"""The `covey` command. A subcommand's module is loaded by name, and only when it is the one being run."""

import argparse
import importlib
import json
import os
import signal
import sys
from collections.abc import Callable
lazy from importlib.metadata import version

from onboard.errors import CoveyError

COMMANDS = {
    "demo": ("sim.commands.demo", "fly a whole flight in real processes, with the page open"),
    "init": ("groundstation.commands.init", "write a fleet file and its keys"),
    "check": ("groundstation.commands.check", "check the fleet file and the aircraft: go or no-go"),
    "import": ("groundstation.commands.imports", "add a fence to the fleet file, and check a route or a show"),
    "sitl": ("sim.commands.sitl", "start your fleet on simulated autopilots or on real firmware"),
    "station": ("groundstation.commands.station", "start the ground station"),
    "fly": ("groundstation.commands.fly", "fly a route or a show, through the running station"),
    "calibrate": ("groundstation.commands.calibrate", "teach the drones kernel tracking, by a flight or from a log"),
    "gather": ("groundstation.commands.gather", "fill a recording's gaps from the drones' black boxes"),
    "review": ("groundstation.commands.review", "play a recording in the page, with a time slider"),
    "report": ("groundstation.commands.report", "write one HTML file about a recorded flight"),
    "export": ("groundstation.commands.export", "write a recording as CSV, MCAP or tlog"),
    "replay": ("groundstation.commands.replay", "feed a black box through the agent, and compare its decisions"),
    "fit": ("groundstation.commands.fit", "learn how a swarm and its vehicles respond, from a log"),
    "approve": ("groundstation.commands.approve", "show the bounds that a fit proposes, and ask before using them"),
    "sim": ("sim.commands.sim", "fly a scenario faster than real time, and draw it"),
    "campaign": ("sim.commands.campaign", "fly many seeded scenarios, on this machine or a Dask cluster"),
    "train": ("sim.commands.train", "train a learned barrier or a flocking network"),
    "deploy": ("deploy.cli", "make bundles and cards, and install and update a fleet"),
    "bench": ("sim.commands.bench", "compute the published figures afresh"),
}
EXTRAS = {"jax": "train", "numba": "train", "optax": "train", "distributed": "dask"}  # which installs each module


def between(low: float, high: float, kind: type[float] = int) -> Callable[[str], float]:
    """An argument type for a number in a range."""

    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}")
        return kind(text)

    return number


def say(text: str) -> None:
    """Progress goes to standard error, so that standard output holds only the result."""
    print(text, file=sys.stderr, flush=True)


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = argparse.ArgumentParser(prog="covey", description="Fly, simulate and monitor a swarm of drones.")
    parser.add_argument("--version", action="version", version=version("covey") if "--version" in argv else "")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:
            chosen = importlib.import_module(module)
            chosen.configure(command)
            command.add_argument("--json", action="store_true", help="print the result as one JSON object")
    args = parser.parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = chosen.run(args) or {}
    except CoveyError as error:
        sys.exit(f"covey: {error}")
    except OSError as error:
        fix = "; check the path and its permissions" * bool(error.filename)
        sys.exit(f"covey: {error.filename or 'error'}: {error.strerror or error}{fix}")
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        sys.exit(f"covey: this needs {error.name}; in Covey's checkout, run: pip install '.[{EXTRAS[error.name]}]'")
    except KeyboardInterrupt:
        sys.exit(130)
    if args.json:
        print(json.dumps(result))
    elif result:
        print(getattr(chosen, "render", render)(result))
    if result.get("failure"):
        sys.exit(f"covey: {result['failure']}")


def render(result: dict[str, object]) -> str:
    return "\n".join(_lines({**result, "failure": None}))


def _lines(result: dict[str, object], indent: str = "") -> list[str]:
    lines, width = [], max(map(len, result))
    for key, value in result.items():
        if isinstance(value, dict) and value:
            lines += [indent + key, *_lines(value, indent + "  ")]
        elif value not in (None, {}):
            lines.append(f"{indent}{key:{width}}  {value}")
    return lines


if __name__ == "__main__":
    main()
