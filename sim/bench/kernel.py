"""`covey bench kernel`: the published unicycle, and a drone's figure of eight beside tuned controllers."""

import time
from typing import Any

import numpy as np

from groundstation.cli import say
from onboard.fleet import Airframe
from onboard.kernel.model import Form
from onboard.vectors import Array
from sim import unicycle
from sim.bench.trackers import TRACKERS, Trial, errors, tuned
from sim.eights import calibrated, rms

RUNS = 20  # of the unicycle, and of the figure of eight over both airframes
BUDGET, WINDS = 30, 2  # settings that each controller may try, and the flights that score one
AIRFRAMES = Airframe(autopilot="ardupilot"), Airframe(autopilot="px4")


def run(seed: int) -> dict[str, object]:
    rng = np.random.default_rng(seed)
    published = _published(rng)
    drones = {airframe.autopilot: _eights(airframe, rng) for airframe in AIRFRAMES}
    gain = min(scores["proportional"]["median_m"] / scores["kernel"]["median_m"] for scores in drones.values())
    return {"seed": seed, "runs": RUNS, **published, "drone_gain": round(gain, 2), "drone": drones}


def _published(rng: np.random.Generator) -> dict[str, float]:
    say("the unicycle")
    seconds: list[float] = []

    def timed(policy: unicycle.Policy) -> unicycle.Policy:
        def act(state: Array, targets: Array) -> Array:
            began = time.perf_counter()
            action = policy(state, targets)
            seconds.append(time.perf_counter() - began)
            return action

        return act

    def scores(noise: int) -> list[float]:
        policies = [timed(unicycle.looking_ahead(unicycle.learned(rng))), unicycle.looking_ahead(unicycle.step)]
        policies += [unicycle.as_published(rng, form) for form in (Form.STEERED, Form.PLAIN)]
        return [rms(unicycle.drive(policy, np.random.default_rng(noise)) - unicycle.TARGETS) for policy in policies]

    ours, oracle, invariant, plain = np.mean([scores(noise) for noise in rng.integers(2**32, size=RUNS)], 0)
    figures = {
        "rms_published": ours,
        "rms_oracle": oracle,
        "rms_over_oracle": ours / oracle,
        "rms_one_step_invariant": invariant,
        "rms_one_step_plain": plain,
        "step_ms": 1e3 * np.mean(seconds),
    }
    return {key: round(float(figure), 3) for key, figure in figures.items()}


def _eights(airframe: Airframe, rng: np.random.Generator) -> dict[str, dict[str, Any]]:
    """Each run has a calibration of its own, and none shares a wind with the tuning."""
    say(f"{airframe.autopilot}: calibrating")
    seeds = rng.integers(2**32, size=(WINDS + RUNS // len(AIRFRAMES), 2)).tolist()
    trials, scores = [Trial(airframe, calibrated(first, airframe), second) for first, second in seeds], {}
    for name, (_, tunable) in TRACKERS.items():
        say(f"{airframe.autopilot}: {name}")
        settings = tuned(name, trials[:WINDS], BUDGET) if tunable else {}
        flown = [rms(errors(name, settings, trial)) for trial in trials[WINDS:]]
        # The median, because a gain tuned to the edge of stability can run away, and that would flatter the others.
        scores[name] = {"median_m": round(float(np.median(flown)), 4), "worst_m": round(max(flown), 4), **settings}
    return scores
