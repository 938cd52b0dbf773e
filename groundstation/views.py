"""What the station knows, as plain data for the page and for scripts."""

from typing import Any

import numpy as np

from groundstation.station import SILENT, Station, measured
from onboard.preflight import CHECKS, SOFTWARE
from onboard.supervisor import Alert, Event, Phase


def state(station: Station) -> dict[str, Any]:
    drones = [_drone(station, index) for index in range(len(station.ids))]
    accessible = set(station.fleet.consensus.accessible or station.ids)
    steered = [row["position"] for row in drones if row["id"] in accessible and row.get("position")]
    return {
        "time": station.now / 1000,
        "drones": drones,
        "mean": np.mean(steered, 0).round(2).tolist() if steered else None,
        "orders": [ticket.view(station.now) for ticket in station.tickets.issued if ticket.name != "load"],
    }


def _drone(station: Station, index: int) -> dict[str, Any]:
    frame, drone = station.node.frames.get(index), station.ids[index]
    if not (frame and (status := frame.status)):
        return {"id": drone, "phase": "unheard", "alerts": ["fleet_file_differs"] * (index in station.node.mismatched)}
    position, velocity = measured(status).round(2).tolist()
    return {
        "id": drone,
        "phase": status.phase.name.lower(),
        "cause": Event(status.cause).name.lower() if status.cause else None,
        "alerts": Alert(status.alerts).names(),
        "age": max(station.now - frame.stamp, 0) / 1000,
        "position": position if status.phase != Phase.STARTING else None,
        "velocity": velocity,
        "battery": status.battery,
        "fix": status.fix,
        "group": status.formation,
        "on_roster": bool(station.node.on_roster[index]),
    }


def preflight(station: Station) -> dict[str, Any]:
    """Each drone's own verdict, and what only the station can see."""
    statuses, node, since = station.statuses(), station.node, station.now - SILENT
    rows = []
    for index, drone in enumerate(station.ids):
        readiness, status = station.readiness.get(drone), statuses.get(drone)
        waiting = status is None or status.phase <= Phase.READY
        failed = dict(readiness.failed) if readiness and status and waiting else {}
        if node.mismatched.get(index, since) > since:
            failed["fleet_file"] = "differs from the station's"
        elif node.early.get(index, since) > since:
            failed["clock"] = "ahead of the others"
        elif not (status and (readiness or not waiting)):
            failed["links"] = "the station cannot hear it"
        elif readiness and readiness.software != SOFTWARE:
            failed["version"] = f"{readiness.software}, and the station has {SOFTWARE}"
        if node.doubled.get(index, since) > since:
            failed["identity"] = "two agents have this id"
        wrong = readiness.parameters if readiness and "parameters" in failed else {}
        rows.append(
            {
                "id": drone,
                "verdict": "no-go" if failed else "go" if waiting else "flying",
                "problems": [
                    {"check": name, "reason": why, "fix": CHECKS.get(name, "")} for name, why in failed.items()
                ],
                "parameters": {name: {"is": value, "wanted": wanted} for name, (value, wanted) in wrong.items()},
            }
        )
    heard = bool(statuses or node.mismatched)
    return {"go": all(row["verdict"] != "no-go" for row in rows), "heard": heard, "drones": rows}
