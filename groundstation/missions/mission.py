"""From a file to a checked path for each drone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from groundstation.missions import plan, show, skybrush, text, waypoints
from groundstation.missions.bounds import check_fence
from groundstation.missions.endurance import overheads
from groundstation.missions.limits import Where, check_motion, slowest
from groundstation.missions.pairs import Meeting, check_spacing
from groundstation.missions.paths import speeds, thinned
from groundstation.missions.places import REACH
from groundstation.missions.route import MAX_SECONDS, Item, interpret
from groundstation.missions.timing import timed
from groundstation.moves import assign
from onboard.errors import CoveyError, naming
from onboard.fleet import TICK, Fleet
from onboard.orders import Ending
from onboard.vectors import Array

PACE = 0.9  # share of the limits that a route uses; the rest lets a drone that is behind catch up


@dataclass(frozen=True, eq=False)
class Mission:
    paths: dict[int, Array]  # by id, rows of t, north, east, down; every path starts at t = 0 and ends at `duration`
    ending: Ending
    approach: float  # s allowed for getting to the first rows
    finish: float  # s allowed from the last rows to the ground
    closest: Meeting | None
    notes: tuple[str, ...]  # where the flight differs from the file

    @property
    def duration(self) -> float:
        return max(float(path[-1, 0]) for path in self.paths.values())

    def summary(self) -> dict[str, Any]:
        paths, closest = self.paths.values(), self.closest
        level, vertical = np.max([speeds(path).max(0) for path in paths], 0).tolist()
        length = max(float(np.linalg.norm(np.diff(path[:, 1:], axis=0), axis=1).sum()) for path in paths)
        return {
            "drones": len(paths),
            "ending": self.ending,
            "duration_s": round(self.duration, 1),
            "flight_time_s": round(self.approach + self.duration + self.finish, 1),
            "length_m": round(length, 1),
            "top_speed_m_s": round(level, 2),
            "top_climb_m_s": round(vertical, 2),
            "highest_m": round(-min(float(path[:, 3].min()) for path in paths), 1),
            "closest_m": round(closest.distance, 2) if closest else None,
            "closest_pair": list(closest.drones) if closest else None,
            "closest_at_s": round(closest.time, 1) if closest else None,
            "rows": max(map(len, paths)),
            "notes": "; ".join(self.notes) or None,
        }


class _Draft(NamedTuple):
    paths: dict[int, Array]
    ending: Ending
    where: Where
    notes: list[str]


def prepare(
    path: Path,
    fleet: Fleet,
    positions: dict[int, Array],
    *,
    origin: tuple[float, float] = (0, 0),
    heading: float = 0.0,
    endurance: float,
) -> Mission:
    """The mission in a file, for drones that are now at `positions`, unless they could not fly it.

    `origin` (north, east) and `heading` (degrees east of north) place a show. `endurance` is in seconds.
    """
    _check_arguments(fleet, positions, origin, heading, endurance)
    fleet = replace(fleet, drones=tuple(drone for drone in fleet.drones if drone.id in positions))
    here, suffix = np.array([positions[drone] for drone in fleet.ids], float), path.suffix.lower()
    with naming(path):
        path.stat()  # a mistyped name is missing, not of the wrong kind
        if suffix in (".zip", ".csv") or path.is_dir():
            draft = _show(skybrush.read(path, len(here)), fleet, here, origin, heading)
        elif suffix not in (".plan", ".waypoints"):
            raise CoveyError("not a mission; give a .plan, a .waypoints, or Skybrush's .csv, .zip or folder of CSVs")
        elif any(origin) or heading:
            raise CoveyError("a route has its own latitudes and longitudes; leave out origin and heading")
        elif suffix == ".plan":
            draft = _plan(plan.parse(text.read(path)), fleet, here)
        else:
            draft = _route(waypoints.parse(text.read(path)), fleet, here)
        return _checked(draft, fleet, positions, endurance)


def _check_arguments(
    fleet: Fleet, positions: dict[int, Array], origin: tuple[float, float], heading: float, endurance: float
) -> None:
    if not positions:
        raise CoveyError("no drone takes part; take off first")
    fleet.must_have(positions)
    for drone, position in positions.items():
        if np.shape(position) != (3,) or not (np.abs(position) <= REACH).all():
            raise CoveyError(f"drone {drone} has no usable position; wait for its fix")
    if np.shape(origin) != (2,) or not (np.abs(origin) <= REACH).all():
        raise CoveyError(f"origin: give north and east in metres, within {REACH:,.0f} of the site")
    if not abs(heading) <= 360:
        raise CoveyError("heading: give degrees east of north, from -360 to 360")
    if not endurance >= 0:
        raise CoveyError("endurance: give the seconds of flight that are left")


def _lowest(fleet: Fleet) -> float:
    return fleet.fence.floor + max(fleet.airframe(i).height_error for i in range(len(fleet.drones)))


def _plan(source: plan.Plan, fleet: Fleet, here: Array) -> _Draft:
    draft, drawn = _route(plan.items(source), fleet, here), plan.fence(source, fleet.site)
    if set(drawn.keep_in) - set(fleet.fence.keep_in) or set(drawn.keep_out) - set(fleet.fence.keep_out):
        draft.notes.append("the plan's fence is not in force until `covey import` adds it to the fleet file")
    return draft


def _route(items: list[Item], fleet: Fleet, here: Array) -> _Draft:
    start, (speed, accel) = here.mean(0), slowest(fleet)
    offsets = here - start
    lowest = _lowest(fleet) + offsets[:, 2].max()
    start[2] = min(start[2], -lowest)
    route = interpret(items, fleet.site, start, lowest)
    rows, left = timed(route.stops, PACE * speed, PACE * accel)
    if len(rows) < 2:
        raise CoveyError("the route neither moves nor waits; add a waypoint")
    if rows[-1, 0] > MAX_SECONDS:
        raise CoveyError("the route takes more than a day; shorten it, or raise its speed")
    rows, top = thinned(rows), PACE * speed[[0, 1, 1]]
    capped = [stop.name for stop in route.stops if (np.isfinite(stop.speeds) & (stop.speeds > top)).any()]
    notes = [f"the speed asked for on the way to {name} is lowered to the fleet's" for name in capped[:1]]

    def where(drone: int, time: float) -> str:
        stop = route.stops[min(int(left.searchsorted(time - 1e-6)), len(left) - 1)]
        return f"{stop.name}, drone {drone}, {time:.1f} s"

    paths = {drone: rows + np.append(0.0, offset) for drone, offset in zip(fleet.ids, offsets, strict=True)}
    return _Draft(paths, route.ending, where, notes)


def _show(tracks: dict[str, Array], fleet: Fleet, here: Array, origin: tuple[float, float], heading: float) -> _Draft:
    names, lowest, climb = list(tracks), _lowest(fleet), float(slowest(fleet)[1][1])
    raised = []
    for name, track in tracks.items():
        with naming(repr(name) if name else "the show"):
            raised.append(show.lifted(show.placed(track, origin, heading), lowest, climb))
    takes_off, lands = ([bool(track[row, 3] < lowest) for track in tracks.values()] for row in (0, -1))
    first, last = show.active(raised)
    start = first if all(takes_off) else min(float(path[0, 0]) for path in raised)
    end = max(last if all(lands) else max(float(path[-1, 0]) for path in raised), start + TICK)
    # Each file's number rides along as a fourth coordinate, which adds the same to the cost of every assignment.
    starts = np.array([[*path[0, 1:], i] for i, path in enumerate(raised)])
    chosen = dict(zip(fleet.ids, assign(np.pad(here, ((0, 0), (0, 1))), starts)[:, 3].astype(int), strict=True))

    def where(drone: int, time: float) -> str:
        name = names[chosen[drone]]
        return f"{name!r}, " * bool(name) + f"drone {drone}, {time + start:.1f} s"

    paths, notes = {}, []
    for drone, i in chosen.items():
        with naming(repr(names[i]) if names[i] else "the show"):
            paths[drone] = thinned(show.between(raised[i], start, end))
    if any(takes_off + lands):
        notes.append(f"take-off and landing are raised to {lowest:g} m, and the show runs from its own {start:.1f} s")
    if any(lands) and not all(lands):
        notes.append("only some drones land in the show, so all hold at its end")
    return _Draft(paths, "land" if all(lands) else "hold", where, notes)


def _checked(draft: _Draft, fleet: Fleet, positions: dict[int, Array], endurance: float) -> Mission:
    paths, ending, where, notes = draft
    speed, accel = slowest(fleet)
    for i, drone in enumerate(fleet.ids):
        check_motion(drone, paths[drone], speed, accel, where)
        check_fence(drone, paths[drone], fleet.fence, fleet.airframe(i), where)
    closest = check_spacing(fleet, paths, ending == "land", where)
    mission = Mission(paths, ending, *overheads(fleet, paths, positions, ending), closest, tuple(notes))
    if (needed := mission.approach + mission.duration + mission.finish) > endurance:
        raise CoveyError(
            f"it needs {needed:.0f} s ({mission.approach:.0f} to reach the start, {mission.duration:.0f} to fly, "
            f"{mission.finish:.0f} to come down), and the endurance is {endurance:.0f} s; shorten it, or recharge"
        )
    return mission
