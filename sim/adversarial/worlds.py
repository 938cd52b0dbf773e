"""Where avoidance is tested: an outdoor field, and scenario B of MACBF (Qin et al., 2021). Neither is trained on."""

from dataclasses import dataclass

import numpy as np

from onboard.fleet import TICK, Airframe
from onboard.vectors import Array
from sim.adversarial.episodes import scattered

BAD_SPEED = 0.7  # a bad actor's top speed, as a share of the drones'; it accelerates as they do


@dataclass(frozen=True)
class World:
    airframe: Airframe
    separation: float  # m; any closer is a touch
    tick: float  # s
    ticks: int
    news: int  # ticks that a neighbour's state takes to arrive
    sensing: float  # m
    arrived: tuple[float, float]  # within this many m of the goal, and slower than this many m/s
    enough: float = 0.0  # m of mean distance to the goals at which an episode ends early
    disguised: bool = False  # bad actors pass for peers; otherwise they are tracks of aircraft that don't run Covey


FIELD = World(Airframe(position_error=0.2, tracking_error=0.4), 2.0, TICK, 600, 2, 60.0, (1.0, 0.5))
# The scenario sets no limits. These are about the fastest that its LQR flies, and twice the hardest that it pushes.
_POINT = Airframe(
    max_speed=0.4,
    max_accel=2.0,
    max_jerk=1e6,
    climb_speed=0.4,
    climb_accel=2.0,
    climb_jerk=1e6,
    delay=0.0,
    setpoint_timeout=0.0,
    position_error=0.0,
    tracking_error=0.0,
)
SCENARIO_B = World(_POINT, 0.07, 0.1, 50, 1, 1.0, (0.07, np.inf), enough=0.07, disguised=True)


def field(rng: np.random.Generator, episodes: int, good: int, bad: int) -> Array:
    """(2, drones, episodes) starts and goals in a 60 m square. Bad actors come first, and start on a ring round it."""
    starts, goals = (scattered(rng, np.zeros((good, episodes)), 30.0, 6.0) for _ in range(2))
    ring = 48.0 * np.exp(2j * np.pi * (rng.random(episodes) + np.arange(bad)[:, None] / max(bad, 1)))
    return np.array([np.vstack([ring, starts]), np.vstack([-ring, goals])])


def scenario_b(rng: np.random.Generator, episodes: int, drones: int) -> Array:
    """(2, drones, episodes) starts and goals: eight to the square metre, and each goal within 0.5 on both axes."""
    starts = scattered(rng, np.zeros((drones, episodes)), np.sqrt(max(1, drones / 8)) / 2, 0.105)
    return np.array([starts, scattered(rng, starts, 0.5, 0.105)])
