"""What a contest's outcome comes to, with 95% confidence intervals.

The drones of one episode share their luck, so every interval takes the episode as the unit that was sampled.
"""

import numpy as np

from onboard.vectors import Array
from sim.adversarial.contest import Outcome

Z, RESAMPLES = 1.96, 2000


def share(values: Array) -> list[float]:
    """The mean of (drones, episodes) values between 0 and 1, and its bounds.

    Wilson's interval stays honest at 0 and 1. Its count is that of independent drones whose mean would vary as much.
    """
    mean, count = float(values.mean()), float(values.size)
    if values.shape[1] > 1 and (variance := values.mean(0).var(ddof=1) / values.shape[1]) > 0:
        count = min(count, mean * (1 - mean) / variance)
    pull = Z**2 / count
    spread = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
    low, high = ((mean + pull / 2 + side * spread) / (1 + pull) for side in (-1, 1))
    return [round(abs(float(value)), 4) for value in (mean, low, high)]


def ratio(more: Array, fewer: Array) -> list[float]:
    """One total over another, and its bounds, from counts in the same episodes. None below counts as one."""
    drawn = np.random.default_rng(0).integers(len(more), size=(RESAMPLES, len(more)))
    bounds = np.percentile(more[drawn].sum(1) / np.maximum(fewer[drawn].sum(1), 1), (2.5, 97.5))
    return [round(float(value), 2) for value in (more.sum() / max(fewer.sum(), 1), *bounds)]


def summary(outcome: Outcome, seconds: float) -> dict[str, object]:
    """A drone that never arrives counts as taking all the `seconds` allowed."""
    arrived = np.isfinite(outcome.arrival)
    return {
        "safety_rate": share(outcome.safe),
        "untouched": share(outcome.untouched),
        "arrived": share(arrived),
        "success": share(arrived & outcome.untouched),
        "touched_by_peers": int((~outcome.clear_of_peers).sum()),
        "mean_arrival_s": round(float(np.minimum(outcome.arrival, seconds).mean()), 2),
        "goal_distance": round(float(outcome.distance.mean()), 4),
    }
