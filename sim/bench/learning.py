"""`covey bench learning`: Covey's model of a swarm beside the whole-state GP. docs/learning.md gives the methods."""

import itertools
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from groundstation.cli import say
from groundstation.learning import logs
from groundstation.learning.swarm import edges, scoring
from groundstation.learning.swarm.baselines import WholeState
from groundstation.learning.swarm.episodes import MAX_STEPS, PAST, SCORED, STEP, Flights, windows
from groundstation.learning.swarm.fitting import fit
from groundstation.learning.swarm.guide import guide
from groundstation.learning.swarm.study import study
from onboard.behaviours import excitation
from onboard.behaviours.graph import Graph
from onboard.fleet import Consensus, Law
from onboard.vectors import Array
from sim.bench import operator, steered
from sim.bench.swarms import GRAPHS, Plant, flights, fly, pushes, scatter
from sim.world import World

Row = dict[str, Any]
LAWS: tuple[Law, ...] = "p", "pi"
SIZES = {5: 2, 20: 4}  # drones, and how many of them are accessible
RUNS, EPISODES, TESTS = 3, 10, 20
STEERED, LONG = 90.0, 600.0  # s of steering in a flight of real agents, and in the flight that is timed
LAG, SPEED, ACCEL = 0.3, 5.0, 2.5  # of the point masses that stand for vehicles: s, m/s and m/s²


def run(seed: int) -> Row:
    rng = np.random.default_rng(seed)
    cases = {
        f"{count}_{kind}": rollouts(rng, count, speed)
        for kind, speed in (("linear", np.inf), ("limited", 2.0))
        for count in SIZES
    }
    graphs, assisted = recovery(rng), assistance(rng)
    agents = {law: full_stack(seed, law) for law in LAWS}
    return {
        "seed": seed,
        "ratio_5_linear": cases["5_linear"]["ratio"],
        "ratio_20_linear": cases["20_linear"]["ratio"],
        "ratio_limited": min(cases[f"{count}_limited"]["ratio"] for count in SIZES),
        "ratio_full_stack": min(row["ratio"] for row in agents.values()),
        "edge_f1": _mean([*graphs["excited"].pop("each"), *(row["edge_f1"] for row in agents.values())]),
        "coverage_95": _mean([row["coverage_95"] for row in (*cases.values(), *agents.values())]),
        "assist_ratio": assisted["ratio"],
        **timings(rng),
        "point_masses": cases,
        "full_stack": agents,
        "graphs": {name: {key: row[key] for key in row if key != "each"} for name, row in graphs.items()},
        "assist": assisted,
    }


def rollouts(rng: np.random.Generator, count: int, speed: float) -> Row:
    """P consensus from scattered starts. An error is the RMS over 3 s of the accessible drones' mean, against truth."""
    say(f"{count} point masses, {'linear' if np.isinf(speed) else 'speed-limited'}")
    ours, theirs, covered = [], [], []
    for name, _ in itertools.product(GRAPHS, range(RUNS)):
        graph = Graph.named(name, count)
        plant = Plant(graph, min(1.0, 4 / graph.spectrum[-1]), SIZES[count], speed=speed)
        flown = [fly(plant, rng, scatter(rng, 5.0, count), pushes(rng, SCORED + 1)) for _ in range(EPISODES + TESTS)]
        episodes, truths = zip(*flown, strict=True)
        training, truth = flights(plant, list(episodes[:EPISODES])), np.array(truths[EPISODES:])
        cut = windows(episodes[EPISODES:], [(test, 0) for test in range(TESTS)], SCORED)
        score = scoring.of_model(fit(training).model, cut)
        tracks = score.track, *(WholeState(training, increments).forecast(cut)[0] for increments in (True, False))
        misses = [(track - truth)[:, 1:, plant.accessible, :2].mean(2) for track in tracks]
        own, *others = (np.sqrt((miss**2).sum(-1).mean()) for miss in misses)
        ours.append(own)
        theirs.append(min(others))
        covered.append(score.coverage())
    return _compared(np.array(ours), np.array(theirs)) | {"coverage_95": _mean(covered)}


def full_stack(seed: int, law: Law) -> Row:
    """A recording of real agents, as `covey fit` sees it. An error is of the mean after 3 s, in one held-out window.

    The reference is the better of the one in the report and one that is trained on every step.
    """
    say(f"five real agents under {law.upper()}")
    with tempfile.TemporaryDirectory() as folder:
        world = World(steered.fleet_of(5, Consensus(law, "ring", accessible=(4, 5))), seed)
        found = study(logs.read(steered.record(world, seed, STEERED, Path(folder))), say=say, curve=False)
    parts = scoring.split(found.flights)
    assert parts
    _, whole = scoring.best_reference(*parts, found.model.watched, MAX_STEPS)
    ours, plain, straight, full = (score.mean_errors[:, SCORED] for score in (*found.scores.values(), whole))
    return _compared(ours, min(plain, full, key=np.nanmedian)) | {
        "constant_velocity_m": round(float(np.nanmedian(straight)), 3),
        "coverage_95": round(found.scores["covey"].coverage(), 3),
        "edge_f1": round(found.graph.f1(Graph.named("ring", 5).adjacency) * found.graph.identifiable, 3),
        "law": found.summary()["law"],
    }


def recovery(rng: np.random.Generator) -> Row:
    """Flights that begin in formation. A graph that is called not identifiable scores 0."""
    found: Row = {}
    for flight, sizes in ("excited", SIZES), ("steered_only", [5]), ("rigid", [5]):
        say(f"recovering graphs: {flight}")
        scores, verdicts = [], []
        for count, name, law in itertools.product(sizes, GRAPHS, LAWS):
            plant = vehicles(name, count, law, count if flight == "rigid" else 1)
            training = lesson(plant, rng, 0.0 if flight == "excited" else 30.0, flight == "excited")
            graph = edges.of_motion(*fit(training)[1:], training.slotted)
            scores.append(graph.f1(plant.graph.adjacency) * graph.identifiable)
            verdicts.append(graph.identifiable)
        wrong = sum(bool(verdict and score < 1) for score, verdict in zip(scores, verdicts, strict=True))
        found[flight] = {"flights": len(scores), "identified": int(sum(verdicts)), "with_errors": wrong, "each": scores}
    return found


def assistance(rng: np.random.Generator) -> Row:
    """Under PI. Path errors at the best gain; and, as `leading`, if each operator also aims ahead by the best time."""
    say("a simulated operator, with and without the forecast")
    errors = []
    for name in GRAPHS:
        plant, points = vehicles(name, 5, "pi", SIZES[5]), operator.path(rng)
        both = [operator.steer(plant, rng, points, model) for model in (None, fit(lesson(plant, rng, 30.0)).model)]
        errors.append([[each[0].min(), each.min()] for each in both])
    unaided, aided = np.swapaxes(errors, 0, 1)
    ratio, leading = np.median(unaided / aided, 0).round(2).tolist()
    pairs = np.array(errors)[..., 0].round(3).tolist()
    return {"ratio": ratio, "ratio_leading": leading, "without_and_with_m": dict(zip(GRAPHS, pairs, strict=True))}


def timings(rng: np.random.Generator) -> Row:
    """In CPU time, which other work on the machine barely changes."""
    say("timing ten minutes of 20 drones")
    training = lesson(vehicles("ring", 20, "pi", SIZES[20]), rng, LONG - excitation.duration(20))
    began = time.process_time()
    model = fit(training).model
    seconds, calls = time.process_time() - began, []
    for now in range(PAST, PAST + 100):
        marks, cut = [time.process_time()], windows(training.episodes, [(0, now)])
        model.forecast(cut)
        marks.append(time.process_time())
        guide(model, cut, 10j)
        calls.append(1e3 * np.diff([*marks, time.process_time()]))
    forecast, guided = np.percentile(calls, 95, axis=0).round(1).tolist()
    return {"fit_s": round(seconds, 1), "forecast_ms": forecast, "assist_ms": guided}


def vehicles(name: str, count: int, law: Law, accessible: int) -> Plant:
    """With lag and limits, at the gain that a fleet file would choose."""
    graph = Graph.named(name, count)
    return Plant(graph, graph.default_gain(law, lag=LAG, delay=0.0, step=STEP), accessible, law, SPEED, ACCEL, LAG)


def lesson(plant: Plant, rng: np.random.Generator, seconds: float, excited: bool = True) -> Flights:
    """From the formation: the excitation manoeuvre, and then `seconds` of steering."""
    before = round((excitation.duration(plant.count) + 1) / STEP) * excited
    steering = np.concatenate([np.zeros(before), pushes(rng, round(seconds / STEP), 20)])
    dither = excitation.circling(plant.count, STEP * (np.arange(len(steering)) + 0.5)) * excited
    return flights(plant, [fly(plant, rng, np.zeros(plant.count), steering, dither)[0]])


def _compared(ours: Array, theirs: Array) -> Row:
    own, other = float(np.nanmedian(ours)), float(np.nanmedian(theirs))
    return {"covey_m": round(own, 4), "reference_m": round(other, 4), "ratio": round(other / own, 2)}


def _mean(values: list[float]) -> float:
    return round(float(np.mean(values)), 3)
