"""One log in; a model, its graph and its held-out scores out. `covey fit` and the page's button both call `study`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from groundstation import cli
from groundstation.learning.swarm import edges, episodes, scoring
from groundstation.learning.swarm.baselines import WholeState
from groundstation.learning.swarm.commanded import Commanded, commanded
from groundstation.learning.swarm.dynamics import UNLIMITED
from groundstation.learning.swarm.edges import Edges
from groundstation.learning.swarm.episodes import SCORED, STEP, Flights, Windows
from groundstation.learning.swarm.fitting import fit
from groundstation.learning.swarm.model import Model
from groundstation.learning.swarm.scoring import Score, rms
from groundstation.learning.tracks import Log
from onboard.errors import CoveyError
from onboard.vectors import Array

LEAST = 8.0  # s of formation flight
STILL = 0.1  # m; a swarm that no input moved, and that moved no further than this, has shown nothing
SHARES = 0.1, 0.3  # of the training flight, for the learning curve
NAMES = {"covey": "Covey's model", "reference": "Whole-state GP", "constant_velocity": "Constant velocity"}
HORIZONS = 1, 3, 5  # s
REMEDY = "fly the excitation manoeuvre (Excite on the page), and fit again"


class Study(NamedTuple):
    flights: Flights
    model: Model  # fitted on all of the flight
    graph: Edges
    commands: Commanded | None  # if the graph comes from logged commands
    held_out: Windows
    scores: dict[str, Score]  # on `held_out`, of models that were fitted without it
    curve: list[dict[str, float | None]]  # seconds of training, and each model's error at 3 s

    def summary(self) -> dict[str, Any]:
        ids, found, graph = self.model.ids, self.model.dynamics, self.graph
        pairs = np.argwhere(np.triu(graph.found)) if graph.identifiable else ()
        steered = any(episode.steering.any() for episode in self.flights.episodes)
        return {
            "drones": ids.tolist(),
            "seconds": round(self.flights.seconds, 1),
            "law": "pi" if found.integral else "p",
            "gain": _plain(found.weights.max()),
            "accessible": ids[found.access > 0].tolist(),
            "steering_gain": _plain(found.access.max()) if steered else None,
            "lag_s": _plain(found.lag),
            "delay_s": _plain(found.delay),
            "speed_limit": _plain(found.speed),
            "accel_limit": _plain(found.accel),
            "graph": {
                "verdict": "identified" if graph.identifiable else "not identifiable",
                "from": "commands" if self.commands else "motion",
                "edges": [[int(ids[a]), int(ids[b]), _plain(graph.confidence[a, b])] for a, b in pairs],
                "confidence": graph.confidence.round(3).tolist(),
            },
            "held_out": {name: _figures(score) for name, score in self.scores.items()},
            "learning_curve": self.curve,
        }

    def lines(self) -> list[str]:
        told = self.summary()
        limits = [
            f"{told[key]:.2f} {unit}" for key, unit in (("speed_limit", "m/s"), ("accel_limit", "m/s²")) if told[key]
        ]
        lines = [
            f"{len(told['drones'])} drones, {told['seconds']:g} s in formation. It behaves like {told['law'].upper()} "
            f"consensus with gain {told['gain']:.2f}/s, lag {told['lag_s']:.2f} s and delay {told['delay_s']:.2f} s"
            + (f", limited to {' and '.join(limits)}." if limits else ".")
        ]
        if self.commands:
            span = f"from {self.commands.start:.1f} to {self.commands.end:.1f} s"
            lines.append(f"The commands follow a consensus law {span}; only that is used.")
        if told["steering_gain"] is None:
            lines.append("Nobody steered, so the answer to steering is untested.")
        links = [f"{a}–{b} ({belief:.0%})" for a, b, belief in told["graph"]["edges"]]
        listed = ", ".join(links[:12]) + f" and {len(links) - 12} more" * (len(links) > 12)
        lines.append(f"Graph: {listed}." if links else f"Graph: not identifiable from this flight; {REMEDY}.")
        for name, figures in told["held_out"].items():
            ahead, error = max((pair for pair in figures["drone_m"].items() if pair[0] != "5"), default=("0", 0.0))
            band = f"its 95% band covers {figures['coverage_95']:.0%}"
            lines.append(f"{NAMES[name]}: {error:.2f} m off after {ahead} s, held out; {band}.")
        return lines


def study(log: Log, say: Callable[[str], None] = cli.say, curve: bool = True) -> Study:
    if commands := commanded(log):
        tracks = (
            t._replace(flying=t.flying & (t.time >= commands.start) & (t.time <= commands.end)) for t in log.tracks
        )
        log = log._replace(tracks=tuple(tracks))
    flights = episodes.of_log(log)
    if flights.seconds < LEAST or not (parts := scoring.split(flights)):
        raise CoveyError(f"{log.name}: only {flights.seconds:.1f} s in formation; fly at least {LEAST:g} s")
    if all(
        np.ptp(e.position, axis=0).max() < STILL and not (e.steering.any() or e.dither.any()) for e in flights.episodes
    ):
        raise CoveyError(f"{log.name}: the formation never moved; steer it, or {REMEDY}")
    training, held_out = parts

    def informed(part: Flights) -> Flights:
        """With the graph that its own commands show, so that none that are held out can help."""
        shown = commands and commanded(log, part.episodes)
        return part._replace(graph=shown.edges.found) if shown and shown.edges.identifiable else part

    say(f"Fitting the swarm's model to {flights.seconds:.0f} s of {len(flights.ids)} drones")
    tested = fit(informed(training)).model
    reference, plain = scoring.best_reference(training, held_out, tested.watched)
    scores = {
        "covey": scoring.of_model(tested, held_out),
        "reference": plain,
        "constant_velocity": scoring.of_constant_velocity(training, held_out, tested.watched),
    }
    points = []
    for part in (scoring.first_part(training, share) for share in SHARES if curve):
        if part.seconds >= SCORED * STEP:
            say(f"Fitting again to {part.seconds:.0f} s, for the learning curve")
            plain = scoring.of_reference(WholeState(part, reference.increments, reference), held_out, tested.watched)
            ours = scoring.of_model(fit(informed(part)).model, held_out)
            points.append(_point(part, scores | {"covey": ours, "reference": plain}))
    final = fit(informed(flights), like=tested)
    graph = commands.edges if commands else edges.of_motion(final.regression, final.noise, flights.slotted)
    return Study(flights, final.model, graph, commands, held_out, scores, [*points, _point(training, scores)])


def _point(training: Flights, scores: dict[str, Score]) -> dict[str, float | None]:
    errors = {name: _plain(rms(score.errors)[SCORED]) for name, score in scores.items()}
    return {"seconds": round(training.seconds, 1), **errors}


def _figures(score: Score) -> dict[str, Any]:
    def by_horizon(errors: Array) -> dict[str, float]:
        found = {str(ahead): _plain(rms(errors)[round(ahead / STEP)]) for ahead in HORIZONS}
        return {ahead: error for ahead, error in found.items() if error is not None}

    covered = _plain(score.coverage())
    return {"drone_m": by_horizon(score.errors), "mean_m": by_horizon(score.mean_errors), "coverage_95": covered}


def _plain(value: float) -> float | None:
    return round(float(value), 3) if np.isfinite(value) and value != UNLIMITED else None
