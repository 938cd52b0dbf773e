"""All that one log says about one drone: its model, its bounds, and whether it has changed."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from groundstation.learning.tracks import Track
from groundstation.learning.vehicle.bounds import TIGHTEN, Proposal, propose
from groundstation.learning.vehicle.drift import CHANGED, Finding, check
from groundstation.learning.vehicle.model import PLANES, Model, Plane
from groundstation.learning.vehicle.training import Fit, train
from onboard.errors import CoveyError
from onboard.fleet import Airframe
from onboard.vectors import LEVEL


class Case(NamedTuple):
    track: Track
    source: str
    flown: Airframe | None  # the bounds that it flew under, if the log tells
    stated: Mapping[int, Airframe]  # the bounds to judge, and its peers'
    stored: Model | None  # from an earlier flight
    curved: bool  # whether it gets a learning curve


class Study(NamedTuple):
    drone: int
    finding: Finding | None  # against its stored model
    fit: Fit | None = None
    proposal: Proposal | None = None
    problem: str | None = None  # why there is no fit

    @property
    def changed(self) -> bool:
        return self.finding is not None and self.finding.verdict == CHANGED

    def summary(self) -> dict[str, Any]:
        known = {"drift": self.finding and self.finding._asdict(), "problem": self.problem}
        if not self.fit or not self.proposal:
            return known
        model = self.fit.model
        return known | {
            "setpoints": model.kind,
            **{name: _figures(model.planes[i], abs(float(model.scale[2 * i]))) for i, name in enumerate(PLANES)},
            "held_out": _rounded(self.fit.trace.score()._asdict()),
            "learning_curve": [_rounded({"seconds": s, **score._asdict()}) for s, score in self.fit.curve],
            "bounds": [verdict._asdict() for verdict in self.proposal.verdicts],
            "proposed": self.proposal.changes,
        }

    def lines(self) -> list[str]:
        lines = [f"Drone {self.drone}: {self.problem or self.response()}"]
        if self.fit and self.proposal:
            score, verdicts = self.fit.trace.score(), self.proposal.verdicts
            lines.append(
                f"  1 s ahead, held out: {score.model:.3f} m (plain GP {score.plain_gp:.3f}, constant velocity "
                f"{score.constant_velocity:.3f}); {score.coverage_95:.0%} inside its 95% band"
            )
            lines.append(f"  bounds: {self.proposal.tally}")
            lines += [f"    {verdict}" for verdict in verdicts if verdict.verdict == TIGHTEN]
        if self.finding:
            lines.append(
                f"  {self.finding.verdict.upper() if self.changed else self.finding.verdict}: {self.finding.reason}"
            )
        return lines

    def response(self) -> str:
        assert self.fit
        kind, (response, _, shown, learned) = self.fit.model.kind, self.fit.model.planes[LEVEL]
        motion = f"flew at up to {shown.top_speed:.1f} m/s and braked at up to {shown.hardest_braking:.1f} m/s²"
        if kind == "none":
            return f"{motion}; the log has no setpoints, so its response is unknown"
        if not learned:
            return f"{motion}; its setpoints explain too little of that to give a horizontal response"
        return f"follows {kind} setpoints with delay {response.delay:.2f} s and lag {response.lag:.2f} s; {motion}"


def study(case: Case) -> Study:
    drone = case.track.id
    finding = check(case.stored, case.track, case.flown) if case.stored else None
    try:
        fit = train(case.track, case.flown, case.source, case.curved)
    except CoveyError as error:
        return Study(drone, finding, problem=str(error))
    peers = (airframe for i, airframe in case.stated.items() if i != drone)
    return Study(drone, finding, fit, propose(fit.model, case.stated.get(drone, Airframe()), peers))


def _figures(plane: Plane, scale: float) -> dict[str, Any]:
    """With `scale`, the gain is for one unit of the log's own setpoints."""
    (gain, delay, lag, *_), shown = plane.response if plane.learned else [math.nan] * 3, plane.evidence
    figures = {"gain": gain * scale, "delay_s": delay, "lag_s": lag, "top_speed": shown.top_speed}
    figures |= {"hardest_braking": shown.hardest_braking, "thrust_limit": shown.thrust, "braking_limit": shown.braking}
    return {"learned": plane.learned, **_rounded(figures | {"residual_m": shown.unexplained})}


def _rounded(figures: Mapping[str, float]) -> dict[str, float | None]:
    return {name: float(f"{value:.3g}") if math.isfinite(value) else None for name, value in figures.items()}
