"""Whether a path stays inside the fence, along the whole of each leg."""

import numpy as np

from groundstation.missions.limits import Where
from groundstation.missions.paths import at
from onboard.behaviours.routes import between
from onboard.errors import CoveyError
from onboard.fleet import Airframe, Fence
from onboard.safety.fence import Airspace
from onboard.vectors import LEVEL, TINY, Array, to_planes

BATCH = 128  # legs compared with every edge at once


def check_fence(drone: int, path: Array, fence: Fence, airframe: Airframe, where: Where) -> None:
    low, high = fence.floor + airframe.height_error, fence.ceiling - airframe.height_error
    height = -path[:, 3]
    beyond = np.maximum(low - height, height - high)
    if beyond[row := int(beyond.argmax())] > 1e-3:
        raise CoveyError(
            f"{where(drone, path[row, 0])}: {height[row]:.1f} m above the site is outside {low:g} to {high:g} m, which "
            f"is the fence less height_error; change the height, or fence.{'floor' if height[row] < low else 'ceiling'}"
        )
    margin, points = airframe.position_error + airframe.tracking_error, to_planes(path[:, 1:])[:, LEVEL]
    if (leg := blocked(Airspace(fence), points, margin)) is None:
        return
    zones = [(f"keep_in[{i}]", Fence(clearance=fence.clearance, keep_in=(z,))) for i, z in enumerate(fence.keep_in)]
    zones += [(f"keep_out[{i}]", Fence(clearance=fence.clearance, keep_out=(z,))) for i, z in enumerate(fence.keep_out)]
    name, zone = next(one for one in zones if blocked(Airspace(one[1]), points[leg : leg + 2], margin) is not None)
    times = np.linspace(path[leg, 0], path[leg + 1, 0], 500)
    samples = to_planes(at(path, times))[:, LEVEL]
    allowed = Airspace(zone).allows(samples, margin)
    first = int((Airspace(zone).room(samples).min(1) if allowed.all() else allowed).argmin())
    raise CoveyError(
        f"{where(drone, times[first])}: at [{samples[first].real:.1f}, {samples[first].imag:.1f}] it is not "
        f"{margin + fence.clearance:g} m {'inside' if zone.keep_in else 'clear of'} fence.{name}; "
        "move the path, or change that zone"
    )


def blocked(airspace: Airspace, points: Array, margin: float) -> int | None:
    """The first leg between horizontal points that is not allowed. From a good start, that is one near an edge."""
    if not airspace.allows(points[0], margin):
        return 0
    for first in range(0, len(points) - 1, BATCH):
        ends = points[first : first + BATCH + 1]
        near = airspace.room(ends[0]) < np.abs(ends - ends[0]).max() + margin
        start, span, leg = np.broadcast_arrays(
            airspace.start[near] - ends[:-1, None], airspace.span[near], np.diff(ends)[:, None]
        )
        if (bad := (between(start, span, leg) < np.maximum(airspace.margin[near] + margin, TINY)).any(1)).any():
            return first + int(bad.argmax())
    return None
