"""`covey bench adversarial`: each way of avoiding, in the same episodes, against bad actors held out from training."""

import time
from functools import partial
from pathlib import Path

import numpy as np

from groundstation.cli import say
from onboard import arrays
from onboard.fleet import Airframe
from onboard.safety import learned
from onboard.safety.network import Weights
from onboard.safety.plans import EVEN, PLAN
from onboard.safety.stopping import body_of
from onboard.vectors import LEVEL, Array
from sim.adversarial import opponents
from sim.adversarial.contest import Contest, Opponent, Outcome, Pilot
from sim.adversarial.figures import ratio, share, summary
from sim.adversarial.worlds import FIELD, SCENARIO_B, World, field, scenario_b
from sim.bench import detection

FOLDER = Path(opponents.__file__).parent
GOOD, BAD, DISCS, MANY = 12, 4, 32, 1024  # drones in the field, bad actors, all in scenario B, and in its large form
FIELDS, SQUARES = 8, 20  # episodes that every pilot flies, in the field and in scenario B
MORE_FIELDS, MORE_SQUARES, LARGE_SQUARES = 40, 100, 2  # and that only the networks fly, which is cheap
CALLS = 2000
TRAININGS = "cooperative", "adversarial"


class Bench:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        paths = FOLDER / "cooperative.npz", learned.SHIPPED
        self.weights = {name: learned.unpacked(learned.read(path)) for name, path in zip(TRAININGS, paths, strict=True)}
        trained = arrays.load(FOLDER / "opponents.npz", opponents.KIND, opponents.FORMAT)
        self.opponents: dict[str, Opponent] = {
            "none": opponents.blind,
            "blind": opponents.blind,
            "scripted": opponents.scripted,
            "trained": partial(opponents.trained, np, trained),
        }

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def fly(self, world: World, layout: Array, pilot: Pilot, opponent: str, bad: int = BAD) -> Outcome:
        """With no opponent, scenario B has as many drones as ever, and the field has only its good ones."""
        if opponent == "none":
            layout, bad = layout[:, 0 if world.disguised else bad :], 0
        return Contest(world, layout, bad, pilot, self.opponents[opponent]).fly(self.seed)

    def table(self, name: str, world: World, layout: Array, against: tuple[str, ...]) -> dict[str, object]:
        pilots = {"still": Pilot("still")}
        for gate in False, True:
            named = {"lqr": Pilot("lqr", gate), "analytic": Pilot("analytic", gate)}
            named |= {training: Pilot("learned", gate, weights) for training, weights in self.weights.items()}
            pilots |= {label + "_gated" * gate: pilot for label, pilot in named.items()}
        pilots["both_gated"] = Pilot("both", True, self.weights["adversarial"])

        def row(opponent: str, label: str) -> dict[str, object]:
            say(f"{name}: {label} against {opponent}")
            return summary(self.fly(world, layout, pilots[label], opponent), world.ticks * world.tick)

        return {opponent: {label: row(opponent, label) for label in pilots} for opponent in against}

    def targets(self) -> dict[str, object]:
        """The networks alone, with the gate off."""
        worlds = {
            "field": (FIELD, field(self.rng(2), MORE_FIELDS, GOOD, BAD)),
            "scenario_b": (SCENARIO_B, scenario_b(self.rng(3), MORE_SQUARES, DISCS)),
        }
        flown: dict[str, dict[str, Outcome]] = {}
        for name, (world, layout) in worlds.items():
            for opponent in "scripted", "trained":
                say(f"{name}: both trainings against {opponent}")
                flown[f"{name}_{opponent}"] = {
                    training: self.fly(world, layout, Pilot("learned", False, weights), opponent)
                    for training, weights in self.weights.items()
                }
        touched = {
            case: np.array([(~both[training].untouched).sum(0) for training in TRAININGS])
            for case, both in flown.items()
        }
        # The two opponents of a world meet the same episodes, so their counts are summed before resampling.
        by_world = [touched[f"{name}_scripted"] + touched[f"{name}_trained"] for name in worlds]
        shipped = Pilot("learned", False, self.weights["adversarial"])
        calm, hunted = self.fly(*worlds["scenario_b"], shipped, "none"), flown["scenario_b_trained"]["adversarial"]
        headline = {
            "adversarial_gain": ratio(*np.hstack(by_world)),
            "untouched_cooperative": share(calm.untouched),
            "untouched_4_bad": share(hunted.untouched),
        }
        return {
            **{key: value for key, (value, *_) in headline.items()},
            "goal_distance_cooperative": round(float(calm.distance.mean()), 4),
            "goal_distance_4_bad": round(float(hunted.distance.mean()), 4),
            "intervals": {key: bounds for key, (_, *bounds) in headline.items()},
            "gains": {
                case: {
                    "drones": both["adversarial"].untouched.size,
                    "touched": dict(zip(TRAININGS, touched[case].sum(1).tolist(), strict=True)),
                    "arrived": {training: share(np.isfinite(outcome.arrival)) for training, outcome in both.items()},
                    "gain": ratio(*touched[case]),
                }
                for case, both in flown.items()
            },
        }

    def many(self) -> dict[str, object]:
        """Scenario B at the same density and share of bad actors, with the gate off."""
        say(f"{MANY} drones")
        layout, seconds = scenario_b(self.rng(4), LARGE_SQUARES, MANY), SCENARIO_B.ticks * SCENARIO_B.tick
        pilots = {"lqr": Pilot("lqr"), "adversarial": Pilot("learned", False, self.weights["adversarial"])}
        return {
            opponent: {
                label: summary(self.fly(SCENARIO_B, layout, pilot, opponent, MANY * BAD // DISCS), seconds)
                for label, pilot in pilots.items()
            }
            for opponent in ("none", "scripted")
        }


def run(seed: int) -> dict[str, object]:
    bench = Bench(seed)
    fields, squares = field(bench.rng(0), FIELDS, GOOD, BAD), scenario_b(bench.rng(1), SQUARES, DISCS)
    return {
        "seed": seed,
        **bench.targets(),
        "inference_us": inference(bench.weights["adversarial"], bench.rng(5)),
        **detection.run(seed),
        "field": bench.table("field", FIELD, fields, ("none", "scripted", "trained")),
        "scenario_b": bench.table("scenario_b", SCENARIO_B, squares, tuple(bench.opponents)),
        f"scenario_b_{MANY}": bench.many(),
    }


def inference(weights: Weights, rng: np.random.Generator) -> float:
    """The median microseconds that one drone takes from a full set of neighbours' plans to its answer."""
    level, others, owner = (
        body_of(Airframe())[None, LEVEL],
        np.zeros(learned.NEAREST, PLAN),
        np.zeros(learned.NEAREST, int),
    )
    others["margin"], others["burden"], spent = FIELD.separation + level["margin"], EVEN, []
    for lead, velocity in rng.normal(size=(CALLS, 2, len(others), 2)) @ (1, 1j):
        others["lead"], others["velocity"], began = 10 * lead, velocity, time.thread_time()
        learned.advice(weights, level, velocity[:1], others, owner, FIELD.tick)
        spent.append(time.thread_time() - began)
    return round(1e6 * float(np.median(spent)), 1)
