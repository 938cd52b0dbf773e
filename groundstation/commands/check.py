import argparse
import math

import numpy as np

from groundstation.commands.init import add_fleet_file
from onboard import fleetfile
from onboard.behaviours.consensus import network
from onboard.behaviours.shapes import slots
from onboard.fleet import Fleet
from onboard.safety.guard import stopping_point
from onboard.safety.spacing import smallest_spacing
from onboard.safety.stopping import body_of
from onboard.vectors import LEVEL


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)


def run(args: argparse.Namespace) -> dict[str, object]:
    fleet = fleetfile.load(args.fleet)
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
    }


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
