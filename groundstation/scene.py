"""The picture of the swarm at one instant, from its samples and the orders so far. Live and replay share it."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from groundstation.samples import Sample
from groundstation.station import SILENT
from onboard import orders
from onboard.behaviours.consensus import network
from onboard.behaviours.trajectory import ROW
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.safety.conduct import Reason
from onboard.supervisor import Alert, Event, Phase
from onboard.vectors import Array

Row = dict[str, Any]
MAX_LINKS, MAX_DEAF, ROUTE_POINTS = 500, 8, 1000  # more would only blacken the picture
ENDS_MOVE = (
    orders.Go,
    orders.Play,
    orders.Calibrate,
    orders.Follow,
    orders.Behave,
    orders.Flock,
    orders.Return,
    orders.Land,
    orders.TakeOff,
)
UNLOCATED = int(Alert.NO_POSITION)
PHASES = [phase.name.lower() for phase in Phase]
CAUSES = [None, *(event.name.lower() for event in Event)]
REASONS = {int(reason): reason.name.lower() for reason in Reason}


@functools.lru_cache(256)
def alert_names(alerts: int) -> list[str]:
    return Alert(alerts).names()


def suspects_of(told: bytes) -> list[tuple[int, str]]:
    """The id and the reason of each of a sample's suspects."""
    return [(drone, REASONS.get(why, "unknown")) for drone, why in zip(told[::2], told[1::2], strict=False)]


class Scene:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self._ids = fleet, fleet.ids
        self._accessible = set(fleet.consensus.accessible or fleet.ids)
        self._targets: dict[int, orders.Point] = {}
        self._routes: dict[int, list[list[float]]] = {}
        self._pieces: dict[int, tuple[int, dict[int, bytes]]] = {}  # by drone: a mission, and its rows by first row
        self._members: dict[int, tuple[int, ...]] = {}  # of the last formation ordered, by its order
        self._rows: dict[int, tuple[Sample, Row]] = {}
        self._links: dict[tuple[int, tuple[int, ...]], list[list[int]]] = {}

    def note(self, order: orders.Order) -> None:
        command = order.command
        for drone in order.to if isinstance(command, ENDS_MOVE) else ():
            self._targets.pop(drone, None)
            self._routes.pop(drone, None)
        if isinstance(command, orders.Go):
            self._targets |= dict(zip(order.to, command.points, strict=False))
            self._members = {order.id: order.to}
        for drone in order.to if isinstance(command, orders.Load | orders.Play) else ():
            mission, pieces = self._pieces.get(drone, (0, {}))
            if isinstance(command, orders.Load):
                kept = pieces if mission == command.mission else {}
                self._pieces[drone] = command.mission, kept | {command.first: command.rows}
            elif isinstance(command, orders.Play) and mission == command.mission:
                rows = np.frombuffer(b"".join(piece for _, piece in sorted(pieces.items())), ROW)
                self._routes[drone] = _thinned(rows[:, 1:], max(ROUTE_POINTS // len(order.to), 8))

    def view(self, now: int, samples: Mapping[int, Sample]) -> Row:
        """`samples` holds the newest of each drone that has been heard, by id."""
        rows = {drone: self._row(now, drone, samples.get(drone)) for drone in self._ids}
        fresh = [sample for sample in samples.values() if sample.stamp > now - SILENT]
        steered = [row["position"] for drone, row in rows.items() if drone in self._accessible and row.get("position")]
        groups: dict[int, list[Sample]] = {}
        for sample in fresh:
            if sample.slot_north is not None:
                groups.setdefault(sample.formation, []).append(sample)
        errors = [_place(members, rows) for members in groups.values()]
        keys = {(group, self._members.get(group) or tuple(s.drone for s in groups[group])) for group in groups}
        self._links = {key: self._links[key] if key in self._links else self._graph(key[1], samples) for key in keys}
        aloft = [s for s in fresh if s.phase > Phase.CLEARING and not s.alerts & UNLOCATED]
        busy = ("holding", "flying")
        return {
            "time": now / 1000,
            "drones": list(rows.values()),
            "mean": np.mean(steered, 0).round(2).tolist() if steered else None,
            "closest": _closest(aloft, self.fleet.safety.stacking),
            "formation_error": max(errors, default=None),
            "links": [link for links in self._links.values() for link in links],
            "routes": {str(i): route for i, route in self._routes.items() if rows.get(i, {}).get("phase") in busy},
        }

    def _row(self, now: int, drone: int, sample: Sample | None) -> Row:
        if sample is None:
            return {"id": drone, "phase": "unheard", "alerts": []}
        if drone not in self._rows or self._rows[drone][0] is not sample:
            self._rows[drone] = sample, _described(sample)
        target = self._targets.get(drone) if sample.phase == Phase.FLYING else None
        return {**self._rows[drone][1], "age": max(now - sample.stamp, 0) / 1000, "slot": target}

    def _graph(self, ids: tuple[int, ...], samples: Mapping[int, Sample]) -> list[list[int]]:
        """The pairs that are neighbours in the consensus."""
        if self.fleet.consensus.graph == "complete" and len(ids) * (len(ids) - 1) > 2 * MAX_LINKS:
            return []
        with contextlib.suppress(CoveyError, KeyError):  # a station that missed the order may see only part of a graph
            slots = np.array([self._targets.get(i) or _slot(samples[i]) for i in ids], float)
            pairs = np.argwhere(np.triu(network(self.fleet, ids, slots)))
            return list(np.array(ids)[pairs[:MAX_LINKS]].tolist())
        return []


def _described(s: Sample) -> Row:
    located, stops = s.phase != Phase.STARTING, s.phase > Phase.CLEARING and s.margin is not None
    return {
        "id": s.drone,
        "phase": PHASES[s.phase],
        "cause": CAUSES[s.cause],
        "alerts": alert_names(s.alerts),
        "stamp": s.stamp,
        "position": _rounded(s.north, s.east, s.down) if located else None,
        "velocity": _rounded(s.v_north, s.v_east, s.v_down),
        "battery": s.battery,
        "fix": s.fix,
        "group": s.formation,
        "stop": _rounded(s.stop_north, s.stop_east, s.margin) if stops else None,
        "deaf": list(s.deaf[:MAX_DEAF]),
        "suspects": [{"id": i, "reason": why} for i, why in suspects_of(s.suspects)] if s.suspects else [],
    }


def _rounded(x: Any, y: Any, z: Any) -> list[float]:
    return [(x * 100 + 0.5) // 1 / 100, (y * 100 + 0.5) // 1 / 100, (z * 100 + 0.5) // 1 / 100]  # round() is 5× slower


def _slot(sample: Sample) -> tuple[float | None, ...]:
    return sample.slot_north, sample.slot_east, sample.slot_down


def _at_one_time(samples: list[Sample]) -> Array:
    """Positions, carried forward to the newest stamp among them."""
    table = np.array([(s.stamp, s.north, s.east, s.down, s.v_north, s.v_east, s.v_down) for s in samples])
    positions: Array = table[:, 1:4] + table[:, 4:] * (table[:, :1].max() - table[:, :1]) / 1000
    return positions


def _place(members: list[Sample], rows: Mapping[int, Row]) -> float:
    """Move the slots to where the formation now is. Returns the largest distance of a drone from its own."""
    positions, slots = _at_one_time(members), np.array([_slot(sample) for sample in members], float)
    slots += (positions - slots).mean(0)
    for sample, slot in zip(members, slots.round(2).tolist(), strict=True):
        rows[sample.drone]["slot"] = slot
    return round(float(np.linalg.norm(positions - slots, axis=1).max()), 2)


def _closest(aloft: list[Sample], stacking: float | None) -> Row | None:
    if len(aloft) < 2:
        return None
    north, east, down = _at_one_time(aloft).T
    squares = (north[:, None] - north) ** 2 + (east[:, None] - east) ** 2
    np.fill_diagonal(squares, np.inf)
    if stacking is not None:
        squares[np.abs(down[:, None] - down) >= stacking] = np.inf
    a, b = divmod(int(squares.argmin()), len(aloft))
    pair = {"ids": [aloft[a].drone, aloft[b].drone], "distance": round(float(squares[a, b]) ** 0.5, 2)}
    return pair if np.isfinite(squares[a, b]) else None


def _thinned(points: Array, most: int) -> list[list[float]]:
    """At most `most` of the points, spaced evenly in distance and turning together, so that corners survive."""
    if len(points) > most:
        legs = np.diff(points[:, 0] + 1j * points[:, 1])
        turns = np.abs(np.angle(legs * np.roll(legs, 1).conj()))
        weight = np.cumsum(turns / (turns.sum() + 1e-9) + np.abs(legs) / (np.abs(legs).sum() + 1e-9))
        points = points[np.unique([0, *weight.searchsorted(np.linspace(0, weight[-1], most - 2)), len(legs)])]
    return list(points.astype(float).round(2).tolist())
