"""The spacing of every pair of paths at all times, between rows too."""

from typing import NamedTuple

import numpy as np
lazy from scipy.spatial.distance import pdist

from groundstation.missions.limits import Where, slowest
from groundstation.missions.paths import at, speeds
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.safety.spacing import smallest_spacing
from onboard.vectors import LEVEL, TINY, VERTICAL, Array, dot, to_planes

SHARES = np.linspace(0, 1, 21)  # of full speed, at which the smallest spacing is tabulated
GLANCES = 1000  # times at which all pairs are compared, to find those that need an exact look


class Meeting(NamedTuple):
    distance: float  # m, horizontal
    time: float
    drones: tuple[int, int]


def check_spacing(fleet: Fleet, paths: dict[int, Array], landing: bool, where: Where) -> Meeting | None:
    """The closest that two drones come while their heights do not separate them, if that is far enough."""
    table, full = np.array([smallest_spacing(fleet, share) for share in SHARES]), slowest(fleet)[0]
    closest = None
    for bound, a, b in _candidates(paths):
        if closest and bound > max(closest.distance, table[:, LEVEL].max()):
            break
        times = np.union1d(paths[a][:, 0], paths[b][:, 0])
        first, second = (paths[drone][:, 0].searchsorted(times[:-1], "right") - 1 for drone in (a, b))
        share = np.maximum(speeds(paths[a])[first], speeds(paths[b])[second]) / full
        level, vertical = (np.interp(share[:, plane], SHARES, table[:, plane]) for plane in (LEVEL, VERTICAL))
        offset = to_planes(at(paths[a], times) - at(paths[b], times))
        distance, along = _nearest(offset, vertical if fleet.safety.stacking else np.full(len(level), np.inf))
        when = times[:-1] + along * np.diff(times)
        if distance[i := int((distance - level).argmin())] < level[i] - 1e-6:
            stacked = f" (or {vertical[i] + 0.05:.1f} m in height)" if fleet.safety.stacking else ""
            raise CoveyError(
                f"{where(a, when[i])}: drone {b} is {distance[i]:.1f} m away horizontally, and at "
                f"{share[i, LEVEL] * full[LEVEL]:.1f} m/s they need {level[i] + 0.05:.1f} m{stacked}; "
                "spread them out, or slow them down"
            )
        if landing and abs(offset[-1, LEVEL]) < table[0, LEVEL] - 1e-6:
            raise CoveyError(
                f"{where(a, times[-1])}: drone {b} lands {abs(offset[-1, LEVEL]):.1f} m away, and they need "
                f"{table[0, LEVEL] + 0.05:.1f} m whatever their heights; spread them out"
            )
        if distance[i := int(distance.argmin())] < (closest.distance if closest else np.inf):
            closest = Meeting(float(distance[i]), float(when[i]), (a, b))
    return closest


def _candidates(paths: dict[int, Array]) -> list[tuple[float, int, int]]:
    """Every pair, after a distance that it never comes within, nearest first."""
    ids = list(paths)
    times, step = np.linspace(0, max(path[-1, 0] for path in paths.values()), GLANCES, retstep=True)
    least = np.full(len(ids) * (len(ids) - 1) // 2, np.inf)
    for points in np.stack([at(path, times)[:, :2] for path in paths.values()], 1):
        least = np.minimum(least, pdist(points))
    least -= step * max(speeds(path)[:, LEVEL].max() for path in paths.values())  # two drones, half a step each
    return sorted((float(d), ids[a], ids[b]) for d, a, b in zip(least, *np.triu_indices(len(ids), 1), strict=True))


def _nearest(offset: Array, vertical: Array) -> tuple[Array, Array]:
    """On each line between offsets, the least horizontal distance while the heights are within `vertical` of each
    other, and how far along the line that is."""
    start, span = offset[:-1], np.diff(offset, axis=0)
    height, rise = start[:, VERTICAL].real, span[:, VERTICAL].real
    low, high = np.sort((np.array([-vertical, vertical]) - height) / np.where(np.abs(rise) < TINY, TINY, rise), 0)
    low, high = np.maximum(low, 0.0), np.minimum(high, 1.0)
    along = np.clip(-dot(start, span)[:, LEVEL] / (dot(span, span)[:, LEVEL] + TINY), low, high)
    return np.where(low <= high, np.abs(start[:, LEVEL] + along * span[:, LEVEL]), np.inf), along
