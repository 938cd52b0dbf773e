"""The cost of a large simulation, in the busiest part of its busiest move: every block of 16 crossing at once."""

import itertools
import time

from groundstation.cli import say
from onboard.fleet import TICK
from sim.multitude import Multitude

SIZES = 256, 1024, 4096
SECONDS = 8.0


def run(seed: int) -> dict[str, float]:
    cost, closest = {}, []  # seconds of one core for each second flown
    for count in SIZES:
        say(f"{count} drones, for {SECONDS:g} s")
        swarm, began = Multitude(count, ["ardupilot"], seed), time.process_time()
        for _ in itertools.islice(swarm.swap(), round(SECONDS / TICK)):
            pass
        cost[count] = (time.process_time() - began) / swarm.now
        closest += swarm.gaps
    return {
        **{f"realtime_factor_{count}": round(1 / cost[count], 3) for count in SIZES},
        **{f"drone_tick_us_{count}": round(1e6 * cost[count] * TICK / count) for count in SIZES},
        "cost_growth": round(cost[SIZES[-1]] / SIZES[-1] / (cost[SIZES[0]] / SIZES[0]), 2),
        "separation_m": swarm.fleet.safety.separation,
        "closest_m": round(min(closest), 2),
    }
