"""What the station knows, as plain data for the page and for scripts."""

from typing import Any

from groundstation.samples import Sample, Sampler
from groundstation.scene import Scene
from groundstation.station import SILENT, Station
from groundstation.tickets import Ticket
from onboard.preflight import BINDING, CHECKS, SOFTWARE
from onboard.supervisor import Phase


class Live:
    """Keeps what has not changed from one view to the next."""

    def __init__(self, station: Station) -> None:
        self.station, self.scene, self._sampler = station, Scene(station.fleet), Sampler(station.fleet)
        self._samples: dict[int, Sample] = {}
        self._orders: dict[tuple[Ticket, int, bool], dict[str, Any]] = {}

    def state(self) -> dict[str, Any]:
        station, before, self._samples = self.station, self._samples, {}
        for index, drone in enumerate(station.ids):
            if (frame := station.node.frames.get(index)) and frame.status:
                old = before.get(drone)
                self._samples[drone] = old if old and old.stamp == frame.stamp else self._sampler.of_frame(frame)
        view = self.scene.view(station.now, self._samples)
        for index, (row, listed) in enumerate(zip(view["drones"], station.node.on_roster.tolist(), strict=True)):
            if row["phase"] != "unheard":
                row["on_roster"] = listed
            elif index in station.node.mismatched:
                row["alerts"] = ["fleet_file_differs"]
        keys = [(t, len(t.answers), t.open(station.now)) for t in station.tickets.issued if t.name != "load"]
        self._orders = {key: self._orders.get(key) or key[0].view(station.now) for key in keys}
        return view | {"orders": list(self._orders.values())}


def state(station: Station) -> dict[str, Any]:
    return Live(station).state()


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
                    {"check": name, "reason": why, "fix": CHECKS.get(name, ""), "binding": name in BINDING}
                    for name, why in failed.items()
                ],
                "parameters": {name: {"is": value, "wanted": wanted} for name, (value, wanted) in wrong.items()},
            }
        )
    heard = bool(statuses or node.mismatched)
    return {"go": all(row["verdict"] != "no-go" for row in rows), "heard": heard, "drones": rows}
