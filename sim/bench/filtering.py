"""How long the barrier filter takes for one drone among 16 neighbours, on ticks when it has to change the command."""

import time

import numpy as np

from onboard.fleet import TICK, Fence
from onboard.safety.barrier import barrier, certificates, filtered
from onboard.safety.gate import Scene
from onboard.safety.stopping import Horizon, body_of
from onboard.vectors import LEVEL, Array, capped
from sim.bench.crossings import AIRFRAME, HEIGHT, SAFETY

NEIGHBOURS = 16
SPREAD = 12.0  # m to either side within which they lie


def crowded(rng: np.random.Generator) -> Scene:
    """One drone and its neighbours at random velocities, all of them clear of it."""
    kind, count = body_of(AIRFRAME), 8 * NEIGHBOURS
    bodies = np.tile(kind, (1 + count, 1))
    bodies["position"] = 0, -HEIGHT
    level = bodies[:, LEVEL]
    level["position"][1:] = rng.uniform(-SPREAD, SPREAD, (count, 2)) @ (1, 1j)
    level["velocity"] = level["command"] = capped(rng.normal(0, 2, (1 + count, 2)) @ (1, 1j), AIRFRAME.max_speed)
    level["age"][1:] = level["free"][1:] = SAFETY.link_delay
    level["margin"][1:] += SAFETY.separation
    horizon, fence = Horizon(kind[None]), Fence()

    def among(others: Array) -> Scene:
        tubes, owner = horizon.tube(others[:, :1]), np.zeros(len(others), int)
        return Scene(bodies[:1], tubes, owner, horizon, TICK, fence.floor, fence.ceiling)

    return among(bodies[1:][certificates(among(bodies[1:])).gap.min((1, 2)) > 0][:NEIGHBOURS])


def timings(seed: int, count: int) -> dict[str, Array]:
    """Seconds for the filter, which builds the QP's rows and solves it, and for that with the clearances as well."""
    rng, seconds = np.random.default_rng(seed), list[tuple[float, float]]()
    while len(seconds) < count:
        scene, wanted = crowded(rng), np.array([[AIRFRAME.max_speed * np.exp(2j * np.pi * rng.random()), 0]])
        last, held = scene.own["command"], certificates(scene)
        unfiltered = last + capped(wanted - last, scene.own["accel"] * TICK)
        if len(scene.owner) < NEIGHBOURS or np.allclose(filtered(scene, held, wanted), unfiltered):
            continue
        began = time.perf_counter()
        filtered(scene, held, wanted)
        between = time.perf_counter()
        barrier(scene, wanted)
        seconds.append((between - began, time.perf_counter() - between))
    return dict(zip(("filter", "with_clearances"), np.array(seconds).T, strict=True))
