"""A drone's own go or no-go. It refuses to arm on no-go, whatever the station thinks."""

from importlib.metadata import version

import numpy as np

from onboard.fleet import Fleet
from onboard.mesh.frames import GROUNDED, Readiness
from onboard.mesh.node import Node
from onboard.safety.fence import Airspace
from onboard.safety.spacing import smallest_spacing
from onboard.vectors import LEVEL, to_planes
from onboard.vehicle import FIX_3D, Vehicle

SOFTWARE = version("covey")
LATELY = 2000  # ms
OFF_SITE = 5.0  # m between the ground and the site's altitude; the geoid alone is worth up to 100
# Each check, and what puts it right.
CHECKS = {
    "estimator": "check the link, and give the autopilot a view of the sky and a minute at rest",
    "fix": "wait for a better fix, or raise position_error",
    "battery": "fit a charged battery, and set up the autopilot's battery monitor",
    "parameters": "run `covey check --write`",
    "identity": "give each card its own id",
    "version": "install the same Covey on every drone",
    "fleet_file": "put the same fleet file on every drone and the station",
    "clock": "give every autopilot a GPS fix",
    "links": "check addresses and Wi-Fi client isolation, or drop the missing drone",
    "spacing": "move the drones apart",
    "height": "restart the autopilot, or correct site.altitude",
    "fence": "move the drone inside the fence",
}
BINDING = {"estimator", "identity", "spacing", "fence"}  # no override passes these


class Preflight:
    def __init__(self, fleet: Fleet, node: Node, airspace: Airspace) -> None:
        self.fleet, self.node, self.airspace, self.airframe = fleet, node, airspace, fleet.airframe(node.index)
        self.ids, self.spacing = [*map(str, fleet.ids), "the station"], float(smallest_spacing(fleet, 0.0)[LEVEL])
        self._peers: dict[int, Readiness] = {}

    def hear(self, node: int, readiness: Readiness) -> None:
        self._peers[node] = readiness

    def readiness(self, now: int, vehicle: Vehicle) -> Readiness:
        doubled = [node for node, when in self.node.doubled.items() if when > now - LATELY]
        failed = self._own(vehicle) | self._mesh(now, doubled) | (self._place(now, vehicle) if vehicle.located else {})
        return Readiness(SOFTWARE, {name: why for name, why in failed.items() if why}, vehicle.wrong or {}, doubled)

    def _own(self, vehicle: Vehicle) -> dict[str, str]:
        bound, charge = self.airframe.position_error, self.fleet.failsafe.battery_take_off
        failed = {}
        if not vehicle.located:
            failed["estimator"] = "no trusted position or GPS time" if vehicle.linked else "no autopilot heard"
        if vehicle.fix < FIX_3D or vehicle.accuracy > bound:
            failed["fix"] = (
                "no 3D fix" if vehicle.fix < FIX_3D else f"accurate to {vehicle.accuracy:.1f} m, not {bound:g}"
            )
        if vehicle.battery < charge:
            failed["battery"] = "charge unknown" if vehicle.battery < 0 else f"{vehicle.battery}%, under {charge}%"
        if vehicle.wrong != {}:
            failed["parameters"] = "not read yet" if vehicle.wrong is None else f"{len(vehicle.wrong)} unsafe"
        return failed

    def _mesh(self, now: int, doubled: list[int]) -> dict[str, str]:
        node, since = self.node, now - LATELY
        heard = {i for i, frame in node.frames.items() if frame.stamp > since}
        peers = [readiness for i, readiness in self._peers.items() if i in heard]
        # Relayed states don't count: the station may be all that joins two drones, and they must fly without it.
        aloft = (node.states["flags"] & GROUNDED == 0) & (node.states["stamp"] > node.down)
        expected = np.flatnonzero(node.on_roster & (node.down < node.boot) | aloft).tolist()
        cloned = node.index in doubled or any(node.index in peer.doubled for peer in peers)
        others = sorted({peer.software for peer in peers} - {SOFTWARE})
        return {
            "identity": "another agent has this id" * cloned,
            "version": f"{SOFTWARE}, beside {', '.join(others)}" * bool(others),
            "fleet_file": self._named("differs from", [i for i, when in node.mismatched.items() if when > since]),
            "clock": self._named("behind", [i for i, when in node.early.items() if when > since]),
            "links": self._named("cannot hear", [i for i in expected if i not in heard and i != node.index]),
        }

    def _place(self, now: int, vehicle: Vehicle) -> dict[str, str]:
        states, airframe, height = self.node.states, self.airframe, -float(vehicle.position[2])
        parked = (
            (states["flags"] & GROUNDED > 0) & (states["stamp"] > now - LATELY) & (states["node"] != self.node.index)
        )
        offset = states["motion"][parked, 0] - vehicle.position
        near = states["node"][parked][np.hypot(offset[:, 0], offset[:, 1]) < self.spacing].tolist()
        odd = float(np.median(offset[:, 2])) if len(offset) else 0.0
        failed = {"spacing": self._named(f"within {self.spacing:.1f} m of", near)}
        if abs(height) > OFF_SITE:
            failed["height"] = f"{height:+.1f} m from site.altitude"
        elif abs(odd) > 2 * airframe.height_error:
            failed["height"] = f"{odd:+.1f} m from the others"
        if not self.airspace.allows(
            to_planes(vehicle.position)[LEVEL], airframe.position_error + airframe.tracking_error
        ):
            failed["fence"] = "outside the fence, or too near its edge"
        return failed

    def _named(self, words: str, nodes: list[int]) -> str:
        names = [self.ids[node] if node < len(self.ids) else "an unlisted drone" for node in sorted(nodes)]
        return f"{words} {', '.join(names[:8])}{' and more' * (len(names) > 8)}" if names else ""
