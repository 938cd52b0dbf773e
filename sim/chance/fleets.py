"""A fleet of unequal airframes in a cramped field with obstacles, and a timetable of radio faults."""

import cmath
import math
from typing import get_args

import numpy as np
from msgspec.structs import replace

from groundstation.template import FIRST_PORT, SITE
from onboard.fleet import FORMAT, Airframe, Avoidance, Consensus, Drone, Fence, Fleet, Formation, Method, Safety, Zone
from onboard.safety.spacing import smallest_spacing
from onboard.vectors import Array

MOST_DRONES = 10
TROUBLE = 60.0  # s after take-off for which the radio and the operator do their worst
BEHAVIOUR = "rammer.py:Rammer"


def draw_fleet(rng: np.random.Generator, count: int | None = None) -> Fleet:
    """Everything but the layout, which depends on the rest: see `laid_out`."""
    count = count or int(rng.integers(2, MOST_DRONES + 1))
    airframes = {f"type{i + 1}": _airframe(rng) for i in range(rng.integers(1, 4))}
    drones = tuple(
        Drone(i, f"127.0.0.1:{FIRST_PORT + i}", airframe=str(rng.choice(list(airframes)))) for i in range(1, count + 1)
    )
    safety = Safety(
        separation=_between(rng, 1, 5),
        stacking=_between(rng, 1, 3) if rng.random() < 0.3 else None,
        lease=_between(rng, 0.5, 1.5),
        clock_error=_between(rng, 0, 0.05),
    )
    consensus = Consensus(
        law=("p", "pi")[rng.integers(2)],
        graph=("line", "star", "complete")[rng.integers(3)],
        accessible=tuple(range(1, int(rng.integers(count)) + 2)),
    )
    avoidance = Avoidance(get_args(Method)[rng.integers(3)])
    fleet = Fleet(FORMAT, SITE, drones, behaviour=BEHAVIOUR, safety=safety, consensus=consensus, airframes=airframes)
    return replace(fleet, avoidance=avoidance)


def laid_out(fleet: Fleet, rng: np.random.Generator) -> Fleet:
    """Park the drones on a grid, with obstacles around it, and close the fence in."""
    spacing, columns = math.ceil(smallest_spacing(fleet)[0] + 0.5), math.ceil(math.sqrt(len(fleet.drones)))
    rows, places = np.divmod(np.arange(len(fleet.drones)), columns)
    homes = spacing * (np.array([rows, places]).T - (columns - 1) / 2)
    clear = spacing * columns / math.sqrt(2)  # the radius that holds the grid, however it is turned
    corners = rng.integers(5, 12)
    bearings = (np.arange(corners) + rng.uniform(0, 0.5, corners)) / corners
    outline = (clear + spacing * rng.uniform(2, 5, corners)) * 1.3 * np.exp(2j * np.pi * bearings)
    obstacles = tuple(_obstacle(rng, clear, spacing) for _ in range(rng.integers(4)))
    fence = Fence(2.0, _between(rng, 14, 30), _between(rng, 0, 1), (_polygon(outline),), obstacles)
    drones = tuple(replace(drone, home=tuple(home)) for drone, home in zip(fleet.drones, homes.tolist(), strict=True))
    return replace(fleet, drones=drones, fence=fence, formation=Formation("grid", spacing))


def draw_faults(rng: np.random.Generator, fleet: Fleet) -> list[str]:
    """Only what the promise covers, and all over by the end of TROUBLE."""

    def some() -> str:
        return ",".join(map(str, rng.choice(fleet.ids, rng.integers(1, len(fleet.ids) // 2 + 2), replace=False)))

    def when(longest: float) -> str:
        length = longest * rng.random() ** 2 + 0.1
        return f"@{rng.uniform(0, TROUBLE - length):.2f}+{length:.2f}"

    makers = (
        lambda: f"loss={rng.uniform(0.1, 0.9):.2f}{when(50)}",
        lambda: f"delay={rng.uniform(0.2, 1) ** 3:.2f}{when(20)}",
        lambda: f"silence{when(8)}",
        lambda: f"partition={some()}{when(40)}",
        lambda: f"{rng.choice(['deaf', 'mute'])}={some()}{when(20)}",
        lambda: f"dead-station{when(20)}",
        lambda: f"wind={rng.uniform(1, 5):.1f}{when(50)}",
    )
    faults = [makers[i]() for i in rng.integers(len(makers), size=rng.integers(9))]
    return faults + [f"dead-agent={rng.choice(fleet.ids)}{when(15)}"] * (rng.random() < 0.4)


def _airframe(rng: np.random.Generator) -> Airframe:
    return Airframe(
        autopilot=("ardupilot", "px4")[rng.integers(2)],
        max_speed=_between(rng, 2, 9),
        max_accel=_between(rng, 1.5, 4),
        max_jerk=_between(rng, 4, 10),
        position_error=_between(rng, 0.4, 1.5),
    )


def _obstacle(rng: np.random.Generator, clear: float, spacing: float) -> Zone:
    size = spacing * rng.uniform(0.2, 1)
    centre = cmath.rect(clear + size + spacing * rng.uniform(0.5, 2), rng.uniform(0, math.tau))
    if rng.random() < 0.5:
        return Zone(centre=(round(centre.real, 1), round(centre.imag, 1)), radius=round(size, 1))
    return _polygon(centre + size * np.exp(2j * np.pi * np.sort(rng.random(4))))


def _polygon(corners: Array) -> Zone:
    return Zone(tuple((point.real, point.imag) for point in corners.round(1).tolist()))


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 2)
