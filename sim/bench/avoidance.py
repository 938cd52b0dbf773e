"""`covey bench avoidance`: Covey beside ORCA, a distance barrier and no avoidance, in the same simulator."""

import numpy as np

from groundstation.cli import say
from onboard.vectors import Array
from sim.bench.crossings import CASES, Pilot, fly, pooled, score
from sim.bench.filtering import timings
from sim.bench.rivals import DistanceBarrier, Orca, Straight, rvo

PILOTS: dict[str, Pilot | None] = {
    "covey": None,
    "orca": Orca,
    "distance_barrier": DistanceBarrier,
    "straight": Straight,
}
REPEATS = 3  # flights of each case, on consecutive seeds
FILTER_CALLS = 500


def run(seed: int) -> dict[str, object]:
    rvo()  # a missing package should not take a minute to report
    outcomes = {}
    for name, case in CASES.items():
        for pilot, rival in PILOTS.items():
            say(f"{name}: {pilot}")
            outcomes[name, pilot] = pooled(fly(case, seed + repeat, rival) for repeat in range(REPEATS))
    say("timing the barrier filter")
    return {
        "seed": seed,
        **{name: {pilot: score(outcomes[name, pilot]) for pilot in PILOTS} for name in CASES},
        "tick_ms": _percentiles(1e3 * outcomes["crowd", "covey"].ticks),
        "barrier_us": {part: _percentiles(1e6 * seconds) for part, seconds in timings(seed, FILTER_CALLS).items()},
    }


def _percentiles(values: Array) -> dict[str, float]:
    return {f"p{share}": round(float(np.percentile(values, share)), 2) for share in (50, 99)}
