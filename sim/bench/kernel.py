"""`covey bench kernel`: the published unicycle, and a drone's figure of eight beside tuned controllers."""

import time
from collections.abc import Callable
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


class Stopwatch:
    """The mean processor time of calls to the functions that it wraps, which other programs cannot inflate."""

    def __init__(self) -> None:
        self._seconds: list[float] = []

    def __call__(self, function: Callable[..., Array]) -> Callable[..., Array]:
        def timed(*arguments: object) -> Array:
            began = time.thread_time()
            result = function(*arguments)
            self._seconds.append(time.thread_time() - began)
            return result

        return timed

    @property
    def ms(self) -> float:
        return round(1e3 * float(np.mean(self._seconds)), 3)


def run(seed: int) -> dict[str, object]:
    first, *others = np.random.default_rng(seed).spawn(1 + len(AIRFRAMES))
    published = _published(first)
    drones = {airframe.autopilot: _eights(airframe, rng) for airframe, rng in zip(AIRFRAMES, others, strict=True)}
    gain = min(scores["proportional"]["median_m"] / scores["kernel"]["median_m"] for scores in drones.values())
    return {"seed": seed, "runs": RUNS, **published, "drone_gain": round(gain, 2), "drone": drones}


def _published(rng: np.random.Generator) -> dict[str, float]:
    say("the unicycle")
    watch = Stopwatch()

    def scores(noise: int) -> list[float]:
        policies = [watch(unicycle.looking_ahead(unicycle.learned(rng))), unicycle.looking_ahead(unicycle.step)]
        policies += [unicycle.as_published(rng, form) for form in (Form.STEERED, Form.PLAIN)]
        return [rms(unicycle.drive(policy, np.random.default_rng(noise)) - unicycle.TARGETS) for policy in policies]

    ours, oracle, invariant, plain = np.mean([scores(noise) for noise in rng.integers(2**32, size=RUNS)], 0)
    slower = [
        unicycle.drive(unicycle.looking_ahead(unicycle.learned(rng)), rng, *unicycle.FEASIBLE) for _ in range(RUNS)
    ]
    figures = {
        "rms_published": ours,
        "rms_oracle": oracle,
        "rms_over_oracle": ours / oracle,
        "rms_one_step_invariant": invariant,
        "rms_one_step_plain": plain,
        "rms_feasible": np.mean([rms(track - unicycle.FEASIBLE[1]) for track in slower]),
        "step_ms": watch.ms,
    }
    return {key: round(float(figure), 3) for key, figure in figures.items()}


def _eights(airframe: Airframe, rng: np.random.Generator) -> dict[str, dict[str, Any]]:
    """Each run has a calibration of its own, and none shares a wind with the tuning."""
    say(f"{airframe.autopilot}: calibrating")
    seeds = rng.integers(2**32, size=(WINDS + RUNS // len(AIRFRAMES), 2)).tolist()
    trials, scores = [Trial(airframe, calibrated(first, airframe), second) for first, second in seeds], {}
    for name, (pilot, tunable) in TRACKERS.items():
        say(f"{airframe.autopilot}: {name}")
        settings = tuned(name, trials[:WINDS], BUDGET) if tunable else {}
        watch = Stopwatch()
        flown = [rms(errors(watch(pilot(trial, **settings)), trial)) for trial in trials[WINDS:]]
        # The median, because a gain tuned to the edge of stability can run away, and that would flatter the others.
        median, worst = round(float(np.median(flown)), 4), round(max(flown), 4)
        scores[name] = {"median_m": median, "worst_m": worst, "tick_ms": watch.ms, **settings}
    return scores
