"""What happened in a recorded flight, in numbers. Times are seconds from the start of the recording."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from groundstation.flight import Flight
from groundstation.samples import RADIO
from groundstation.scene import CAUSES, PHASES, UNLOCATED, alert_names, suspects_of
from onboard.supervisor import FAILSAFES, Alert, Event, Phase
from onboard.vectors import Array

STEP = 100  # ms between the instants at which drones are compared
GAP = 500  # ms without a sample; nothing is interpolated across more
UNORDERED = [
    event.value for event in (*FAILSAFES, Event.FOUND_FLYING, Event.POSITION_LOST, Event.TIMED_OUT, Event.KILL)
]
ENDING = [Phase.STOPPING, Phase.RETURNING, Phase.YIELDED, Phase.RECOVERING, Phase.KILLED]
_COLUMNS = np.dtype(
    [
        *((name, "i8") for name in ("stamp", "source", "phase", "cause", "alerts", "formation")),
        *((name, "f4") for name in ("north", "east", "down", "slot_north", "slot_east", "slot_down")),
    ]
)


class Gap(NamedTuple):
    start: float
    drone: int
    seconds: float
    filled: float  # the share of it that black boxes cover


class Failsafe(NamedTuple):
    time: float
    drone: int
    cause: str
    phase: str
    alerts: str


class Suspected(NamedTuple):
    time: float
    drone: int
    reason: str
    until: float
    by: str


@dataclass
class Tally:
    """One drone's flight."""

    airborne: float = 0.0  # s
    avoiding: float = 0.0  # s in which the filter changed its course
    unleased: float = 0.0  # s in which it lacked a majority
    overruns: list[float] = field(default_factory=list)
    battery: int = -1  # percent, at the end


class Analysis:
    def __init__(self, flight: Flight) -> None:
        self.fleet, (self.start, self.end) = flight.fleet, flight.span()
        self.gaps: list[Gap] = []
        self.failsafes: list[Failsafe] = []
        self.tallies: dict[int, Tally] = {}
        stamps = self._instants(flight)
        self.times, shape = (stamps - self.start) / 1000, (len(self.fleet.ids), len(stamps))
        self.positions = np.full((3, *shape), np.nan, "f4")  # while airborne
        offsets, groups = self.positions.copy(), np.zeros(shape, "i8")
        query = f"SELECT {', '.join(_COLUMNS.names or ())} FROM samples WHERE drone = ? AND stamp BETWEEN ? AND ?"
        last = flight.newest(self.end)
        for i, drone in enumerate(tqdm(self.fleet.ids, "Analysing", unit="drone", leave=False, disable=None)):
            rows = np.fromiter(flight.db.execute(query + " ORDER BY stamp", (drone, self.start, self.end)), _COLUMNS)
            self.tallies[drone] = Tally(battery=last[drone].battery if drone in last else -1)
            if len(rows):
                self.positions[:, i], offsets[:, i], groups[i] = _resampled(rows, stamps)
                self._tally(drone, rows)
                self._find_gaps(drone, rows)
                self._find_failsafes(drone, rows)
        self.separation, self.pairs = _separation(self.positions, self.fleet.safety.stacking)
        self.formation_error = _formation_error(offsets, groups)
        self.suspected = self._find_suspects(flight)
        self.gaps.sort()
        self.failsafes.sort()

    def summary(self) -> dict[str, object]:
        closest, error = np.fmin.reduce(self.separation), np.fmax.reduce(self.formation_error)
        return {
            "drones": len(self.tallies),
            "duration_s": round((self.end - self.start) / 1000, 1),
            "separation_m": self.fleet.safety.separation,
            "closest_m": None if np.isnan(closest) else round(float(closest), 2),
            "peak_formation_error_m": None if np.isnan(error) else round(float(error), 2),
            "link_gaps": len(self.gaps),
            "overruns": sum(len(tally.overruns) for tally in self.tallies.values()),
            "failsafes": len(self.failsafes),
            "suspects": len({suspected.drone for suspected in self.suspected}),
        }

    def _instants(self, flight: Flight) -> Array:
        """Every STEP while any drone was in the air, so that hours of waiting on the ground cost nothing."""
        query = "SELECT DISTINCT stamp / 10000 FROM samples WHERE phase > ? AND stamp BETWEEN ? AND ?"
        blocks = np.array(
            [row[0] for row in flight.db.execute(query, (int(Phase.CLEARING), self.start, self.end))], int
        )
        blocks = np.unique([*blocks, *(blocks + 1), self.start // 10_000])  # an empty block breaks a plotted line
        return np.ravel(10_000 * blocks[:, None] + np.arange(0, 10_000, STEP))

    def _tally(self, drone: int, rows: Array) -> None:
        lasted = np.diff(rows["stamp"], append=rows["stamp"][-1])
        seconds, tally = lasted * (lasted <= GAP) * (rows["phase"] > Phase.CLEARING) / 1000, self.tallies[drone]
        tally.airborne = float(seconds.sum())
        tally.avoiding, tally.unleased = (
            float(seconds[rows["alerts"] & int(alert) > 0].sum()) for alert in (Alert.AVOIDING, Alert.NO_LEASE)
        )
        tally.overruns = ((rows["stamp"][rows["alerts"] & int(Alert.OVERRUN) > 0] - self.start) / 1000).tolist()

    def _find_suspects(self, flight: Flight) -> list[Suspected]:
        """The first and last report of each drone and reason, and who made any."""
        query = "SELECT drone, suspects, min(stamp), max(stamp) FROM samples WHERE alerts & ? GROUP BY drone, suspects"
        found: dict[tuple[int, str], list[tuple[int, float, float]]] = {}
        recorded = flight.db.execute("PRAGMA user_version").fetchone()[0] > 1
        for by, told, *stamps in flight.db.execute(query, (int(Alert.SUSPECTS),)) if recorded else ():
            for suspect in suspects_of(told):
                found.setdefault(suspect, []).append((by, *((stamp - self.start) / 1000 for stamp in stamps)))
        spans = {suspect: list(zip(*reports, strict=True)) for suspect, reports in found.items()}
        return sorted(
            Suspected(min(first), *suspect, max(last), ", ".join(map(str, sorted(set(by)))))
            for suspect, (by, first, last) in spans.items()
        )

    def _find_gaps(self, drone: int, rows: Array) -> None:
        stamps, heard = rows["stamp"], rows[rows["source"] == RADIO]
        lost = not len(heard) or heard["phase"][-1] > Phase.CLEARING  # and never heard again
        edges = np.unique([stamps[0], *[self.end] * int(lost)])
        edges = np.union1d(edges, heard["stamp"])
        for at in np.flatnonzero(np.diff(edges) > GAP):
            begin, end = int(edges[at]), int(edges[at + 1])
            steps = np.diff([begin, *stamps[stamps.searchsorted(begin) : stamps.searchsorted(end)], end])
            filled = float(steps[steps <= GAP].sum()) / (end - begin)
            self.gaps.append(Gap((begin - self.start) / 1000, drone, (end - begin) / 1000, filled))

    def _find_failsafes(self, drone: int, rows: Array) -> None:
        for stretch in np.split(rows, np.flatnonzero(np.diff(rows["phase"])) + 1):
            first, causes = stretch[0], stretch["cause"][stretch["cause"] > 0]
            # If only its own box saw this phase, the cause is not known, and it was out of reach of any order.
            if causes[0] in UNORDERED if len(causes) else first["phase"] in ENDING:
                cause = str(CAUSES[causes[0]]) if len(causes) else "unheard"
                alerts = ", ".join(alert_names(int(first["alerts"])))
                seconds = (int(first["stamp"]) - self.start) / 1000
                self.failsafes.append(Failsafe(seconds, drone, cause, PHASES[first["phase"]], alerts))


def _resampled(rows: Array, stamps: Array) -> tuple[Array, Array, Array]:
    """At each of `stamps`: the position, its offset from the slot, and the formation. NaN where there is none."""
    place = rows["stamp"].searchsorted(stamps, "right")
    before, after = rows[np.maximum(place - 1, 0)], rows[np.minimum(place, len(rows) - 1)]
    known = (place > 0) & (place < len(rows)) & (after["stamp"] - before["stamp"] <= GAP)
    known &= (before["phase"] > Phase.CLEARING) & (after["phase"] != Phase.STARTING)
    known &= (before["alerts"] | after["alerts"]) & UNLOCATED == 0
    axes = "north", "east", "down"
    positions = np.where(known, [np.interp(stamps, rows["stamp"], rows[axis]) for axis in axes], np.nan)
    offsets = positions - [before[f"slot_{axis}"] for axis in axes]
    return positions, offsets, before["formation"] * np.isfinite(offsets[0])


def _separation(positions: Array, stacking: float | None) -> tuple[Array, Array]:
    """The horizontal distance of the closest pair at each instant, and the pair's two indices."""
    north, east, down = positions
    least, pairs = np.full(north.shape[1], np.inf), np.zeros((north.shape[1], 2), int)
    for i in range(1, len(north)):
        squares = (north[:i] - north[i]) ** 2 + (east[:i] - east[i]) ** 2
        squares[np.isnan(squares) | (np.abs(down[:i] - down[i]) >= (stacking or np.inf))] = np.inf
        nearer = squares.min(0) < least
        least[nearer], pairs[nearer, 0], pairs[nearer, 1] = squares.min(0)[nearer], squares.argmin(0)[nearer], i
    return np.where(np.isinf(least), np.nan, np.sqrt(least)), pairs


def _formation_error(offsets: Array, groups: Array) -> Array:
    """The largest distance of a drone from its slot, wherever its formation as a whole then was."""
    worst = np.full(groups.shape[1], np.nan)
    for group in np.unique(groups[groups > 0]):
        when = np.flatnonzero((groups == group).any(0))
        own = np.where(groups[:, when] == group, offsets[:, :, when], np.nan)
        distances = np.linalg.norm(own - np.nanmean(own, 1, keepdims=True), axis=0)
        worst[when] = np.fmax(worst[when], np.nanmax(distances, 0))
    return worst
