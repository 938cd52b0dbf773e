import argparse
import math
from typing import Any

import numpy as np

from groundstation import aircraft, cli
from groundstation.commands.init import add_fleet_file
from onboard import fleetfile
from onboard.behaviours.consensus import network
from onboard.behaviours.custom import locate
from onboard.behaviours.shapes import slots
from onboard.fleet import Fleet
from onboard.safety.guard import stopping_point
from onboard.safety.spacing import smallest_spacing
from onboard.safety.stopping import body_of
from onboard.vectors import LEVEL

MOST_BY_UNICAST, MOST_BY_BROADCAST = 4, 32  # see Radio load in docs/protocol.md


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)
    parser.add_argument(
        "--write", action="store_true", help="write the unsafe autopilot parameters, and read them back"
    )
    parser.add_argument("--file-only", action="store_true", help="check the fleet file, and don't listen for aircraft")


def run(args: argparse.Namespace) -> dict[str, Any]:
    fleet = fleetfile.load(args.fleet)
    if fleet.script:
        locate(fleet.script, args.fleet.parent)
    result = _figures(fleet)
    if args.file_only:
        return result
    table = aircraft.inspect(args.fleet, fleet, args.write)
    # A fleet whose addresses are all on this machine is a bench file, and has aircraft only while they are simulated.
    if not table["heard"] and _on_the_bench(fleet):
        return result | {"aircraft": "none running, so only the file was checked"}
    grounded = [row["id"] for row in table["drones"] if row["verdict"] == "no-go"]
    verdict = {"preflight": table["drones"]} | {key: table[key] for key in ("go", "written", "rehearsal")}
    return result | verdict | ({"failure": f"no-go for drones {grounded}"} if grounded else {})


def render(result: dict[str, Any]) -> str:
    apart = "preflight", "written", "go", "rehearsal"
    lines = [cli.render({key: value for key, value in result.items() if key not in apart})]
    lines += [f"wrote drone {drone}: {name} = {value:g}" for drone, name, value in result.get("written", ())]
    if rows := result.get("preflight", ()):
        lines.append("")
    for row in rows:
        lines.append(f"drone {row['id']:<3} {row['verdict'].upper()}" + " (simulated)" * result["rehearsal"])
        lines += [f"    {item['check']:<11} {item['reason']}: {item['fix']}" for item in row["problems"]]
        lines += [
            f"        {name:<17} {pair['is']:g} -> {pair['wanted']:g}" for name, pair in row["parameters"].items()
        ]
    return "\n".join(lines)


def _figures(fleet: Fleet) -> dict[str, Any]:
    moving, resting = (math.ceil(10 * smallest_spacing(fleet, share)[LEVEL]) / 10 for share in (1.0, 0.0))
    vertical = math.ceil(10 * smallest_spacing(fleet)[1]) / 10 if fleet.safety.stacking else None
    weights = network(fleet, fleet.ids, slots(fleet.formation, len(fleet.drones)))
    return {
        "drones": len(fleet.drones),
        "separation_m": fleet.safety.separation,
        "link_delay_s": fleet.safety.link_delay,
        "airframes": {name: _airframe(fleet, name) for name in sorted({drone.airframe for drone in fleet.drones})},
        "smallest_spacing_at_rest_m": resting,
        "smallest_spacing_m": moving,
        "smallest_vertical_spacing_m": vertical,
        "consensus_gain": round(float(np.max(weights)), 4),
    } | _radio(fleet)


def _radio(fleet: Fleet) -> dict[str, str]:
    if _on_the_bench(fleet) or len(fleet.drones) <= (MOST_BY_BROADCAST if fleet.broadcast else MOST_BY_UNICAST):
        return {}
    fix = "fly fewer" if fleet.broadcast else "set broadcast in the fleet file"
    return {"warning": f"{len(fleet.drones)} drones may overload one access point, and would then stop; {fix}"}


def _on_the_bench(fleet: Fleet) -> bool:
    return all(address.startswith("127.") for address in fleet.addresses)


def _airframe(fleet: Fleet, name: str) -> dict[str, float]:
    body = body_of(fleet.airframes[name])[LEVEL : LEVEL + 1]
    body["velocity"] = body["command"] = body["speed"]
    overrun = float((body["speed"] * body["overrun"])[0])
    return {
        "speed_m_s": float(body["speed"][0]),
        "stopping_distance_m": round(float(stopping_point(body)[0].real) - overrun / 2, 1),
        "further_if_the_agent_dies_m": round(overrun, 1),
        "error_margin_m": round(float(body["margin"][0]), 2),
    }
