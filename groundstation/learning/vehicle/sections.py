"""The vehicles' part of a fit's report."""

from collections.abc import Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes
from scipy.special import erfinv

from groundstation.charts import AMBER, BLUE, GREY, new_axes, svg
from groundstation.learning.vehicle.model import PLANES
from groundstation.learning.vehicle.study import Study
from groundstation.learning.vehicle.training import Fit, Trace
from groundstation.report import picture, table, text

TRACED, TRACE_POINTS = 2, 240  # drones whose predictions are drawn, and windows of each
COLOURS = {"this model": BLUE, "plain GP": AMBER, "constant velocity": GREY}
RESPONSE = {
    "gain": "Gain",
    "delay_s": "Delay (s)",
    "lag_s": "Lag (s)",
    "top_speed": "Top speed (m/s)",
    "hardest_braking": "Hardest braking (m/s²)",
    "thrust_limit": "Thrust limit (m/s²)",
    "braking_limit": "Braking limit (m/s²)",
    "residual_m": "Residual (m)",
}


def sections(studies: Sequence[Study], against: str) -> str:
    """`against` says whose bounds were judged."""
    parts = ["<h2>Vehicles</h2>", *(text(f"Drone {s.drone} has no model: {s.problem}.") for s in studies if s.problem)]
    if findings := [(s.drone, *s.finding[:2]) for s in studies if s.finding]:
        parts += ["<h3>Against their stored models</h3>", table(["Drone", "Verdict", "Why"], findings)]
    if not (fits := [s.fit for s in studies if s.fit]):
        return "\n".join(parts)
    summaries = {s.drone: s.summary() for s in studies if s.fit}
    responses = [
        (i, name, *("–" if (value := summary[name][key]) is None else f"{value:.3g}" for key in RESPONSE))
        for i, summary in summaries.items()
        for name in PLANES
    ]
    scores = [
        (fit.model.drone, *(f"{error:.3f}" for error in score[:3]), *(f"{share:.0%}" for share in score[3:]))
        for fit in fits
        for score in [fit.trace.score()]
    ]
    worst = sorted(fits, key=lambda fit: -fit.trace.score().model)[:TRACED]
    parts += [
        "<h3>Response</h3>",
        text(
            "A dash is something that this flight did not show. A limit shows only when a drone is asked for more than "
            "it can give. The gain is in m/s for one unit of setpoint. The residual is what wind and noise can add to "
            "the response in 1 s."
        ),
        table(["Drone", "Plane", *RESPONSE.values()], responses),
        "<h3>Bounds</h3>",
        text(f"Judged against {against}. A proposal only tightens, and takes effect only through covey approve."),
        *map(_bounds, studies),
        "<h3>Held-out error</h3>",
        text("Root mean square error in position 1 s ahead, on the third of the flight that was kept from the fit."),
        table(
            ["Drone", *(f"{n[0].upper()}{n[1:]} (m)" for n in COLOURS), "In its 95% band", "In the plain GP's"], scores
        ),
        *(picture(svg(predictions(fit)), f"Held-out predictions for drone {fit.model.drone}") for fit in worst),
        "<h3>Calibration</h3>" + picture(svg(_calibration([fit.trace for fit in fits])), "Claimed and true coverage"),
        "<h3>Learning curve</h3>" + picture(svg(_curves(fits)), "Held-out error by seconds of flight learned from"),
    ]
    return "\n".join(parts)


def _bounds(study: Study) -> str:
    if not study.proposal:
        return ""
    changes = ", ".join(f"{bound} to {value:g}" for bound, value in study.proposal.changes.items())
    title = escape(f"Drone {study.drone}: " + study.proposal.tally + f" ({changes})" * bool(changes))
    rows = [(v.bound, f"{v.stated:g}", f"{v.proposed:g}", v.verdict, v.reason) for v in study.proposal.verdicts]
    listed = table(["Bound", "Stated", "Proposed", "Verdict", "Evidence"], rows)
    return f"<details{' open' * bool(changes)}><summary>{title}</summary>{listed}</details>"


def predictions(fit: Fit) -> Axes:
    """How far the drone left constant velocity, on the axis where it did so most. Held-out stretches are joined."""
    time, flown, coasted, ours, deviation, *_ = (part[..., :TRACE_POINTS] for part in fit.trace)
    axis, step = int(np.abs(flown - coasted).sum(1).argmax()), np.median(np.diff(time))
    joins = np.flatnonzero(np.diff(time) > 3 * step) + 1
    rows = np.arange(len(time)) * step, (flown - coasted)[axis], (ours - coasted)[axis], 1.96 * deviation[axis]
    x, truth, mean, band = np.insert(rows, joins, np.nan, 1)
    axes = new_axes("Held-out flight (s)", f"{('North', 'East', 'Down')[axis]} of constant velocity (m)", 3.2)
    axes.fill_between(x, mean - band, mean + band, color=BLUE, alpha=0.2, linewidth=0, label="95% band")
    axes.plot(x, mean, color=BLUE, linewidth=1.3, label="predicted 1 s earlier")
    axes.plot(x, truth, ".", color="black", markersize=3.5, label=f"drone {fit.model.drone} flew")
    return _legend(axes)


def _calibration(traces: list[Trace]) -> Axes:
    axes, claimed = new_axes("Band claimed (%)", "Errors inside it (%)", 3.2), np.linspace(0, 0.99, 34)
    axes.plot([0, 100], [0, 100], "--", color=GREY, label="perfect")
    for (name, colour), surprises in zip(COLOURS.items(), np.hstack([t.surprises() for t in traces]), strict=False):
        inside = np.sort(surprises).searchsorted(np.sqrt(2) * erfinv(claimed)) / len(surprises)
        axes.plot(100 * claimed, 100 * inside, color=colour, label=name)
    return _legend(axes)


def _curves(fits: list[Fit]) -> Axes:
    axes, curved = new_axes("Flight learned from (s)", "Held-out error (m)", 3.2), [f for f in fits if f.curve[1:]]
    for fit in curved or fits[:1]:
        seconds, scores = zip(*fit.curve, strict=True)
        for (name, colour), errors in zip(COLOURS.items(), np.array(scores).T, strict=False):
            axes.plot(seconds, errors, "o-", color=colour, label=name if len(axes.lines) < len(COLOURS) else None)
    axes.set_ylim(bottom=0)
    axes.set_title("Drone " + ", ".join(str(fit.model.drone) for fit in curved or fits[:1]), loc="left", fontsize=10)
    return _legend(axes)


def _legend(axes: Axes) -> Axes:
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return axes
