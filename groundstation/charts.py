"""The report's pictures, as SVG."""

import io
import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from groundstation.analysis import Analysis
from onboard.vectors import Array

POINTS, TRACK_POINTS = 1500, 60_000  # on one curve, and on all the tracks together
BLUE, RED, GREY, AMBER = "#0b4fc4", "#b3141c", "#8a93a0", "#c46a00"


def tracks(analysis: Analysis) -> bytes:
    axes, (north, east, _) = new_axes("East (m)", "North (m)", 6.0), analysis.positions
    stride = math.ceil(north.size / TRACK_POINTS)
    for i, drone in enumerate(analysis.fleet.ids):
        colour, flown = colormaps["tab10"](i % 10), np.flatnonzero(np.isfinite(north[i]))
        axes.plot(east[i, ::stride], north[i, ::stride], color=colour, linewidth=1.1)
        for last in flown[-1:]:
            axes.plot(east[i, last], north[i, last], "o", color=colour)
            axes.annotate(str(drone), (east[i, last], north[i, last]), (5, 5), textcoords="offset points")
    axes.set_aspect("equal", "datalim")
    fence = analysis.fleet.fence
    for zone in (*fence.keep_in, *fence.keep_out):
        shape = Circle(zone.centre[::-1], zone.radius) if zone.radius else Polygon(np.fliplr(zone.polygon))
        shape.set(edgecolor=RED, facecolor=RED + ("30" if zone in fence.keep_out else "00"))
        axes.add_artist(shape)  # unlike add_patch, this leaves the view on the tracks
    return svg(axes)


def separation(analysis: Analysis) -> bytes:
    axes = _curve(analysis, analysis.separation, np.fmin, "Closest pair (m)")
    axes.axhline(analysis.fleet.safety.separation, color=RED, linestyle="--", label="the fleet's separation")
    axes.legend(loc="upper right")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    return svg(axes)


def formation_error(analysis: Analysis) -> bytes:
    axes = _curve(analysis, analysis.formation_error, np.fmax, "Furthest from its slot (m)")
    axes.set_ylim(bottom=0)
    return svg(axes)


def timeline(analysis: Analysis) -> bytes:
    ids = analysis.fleet.ids
    axes, row = new_axes("Time (s)", "Drone", min(1.6 + 0.2 * len(ids), 9)), {drone: i for i, drone in enumerate(ids)}
    for label, colour, filled in ("link gap, filled", GREY, True), ("link gap", AMBER, False):
        gaps = sorted((gap for gap in analysis.gaps if (gap.filled > 0.9) == filled), key=lambda gap: -gap.seconds)
        spans = np.array([(row[gap.drone], gap.start, gap.start + gap.seconds) for gap in gaps[:POINTS]]).reshape(-1, 3)
        axes.hlines(spans[:, 0], spans[:, 1], spans[:, 2], colour, linewidth=6, label=label)
    late = np.array([(time, row[i]) for i, tally in analysis.tallies.items() for time in tally.overruns]).reshape(-1, 2)
    axes.plot(*late[:: len(late) // POINTS + 1].T, "|", color=BLUE, label="overrun")
    failsafes = np.array([(event.time, row[event.drone]) for event in analysis.failsafes]).reshape(-1, 2)
    axes.plot(*failsafes.T, "X", color=RED, label="failsafe")
    every = len(ids) // 30 + 1
    axes.set_yticks(range(0, len(ids), every), map(str, ids[::every]))
    axes.set(ylim=(len(ids) - 0.5, -0.5), xlim=_whole(analysis))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return svg(axes)


def _whole(analysis: Analysis) -> tuple[float, float]:
    return 0, max((analysis.end - analysis.start) / 1000, 1)


def _curve(analysis: Analysis, values: Array, worst: np.ufunc, label: str) -> Axes:
    """Thinning keeps the worst value of each stretch."""
    axes, starts = new_axes("Time (s)", label, 2.6), np.arange(0, len(values), len(values) // POINTS + 1)
    axes.plot(analysis.times[starts], worst.reduceat(values, starts), color=BLUE, linewidth=1.3)
    axes.set_xlim(_whole(analysis))
    return axes


def new_axes(x: str, y: str, inches: float) -> Axes:
    axes = Figure((10, inches), layout="constrained").add_subplot(xlabel=x, ylabel=y)
    axes.grid(color="#e3e6eb")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def svg(axes: Axes) -> bytes:
    file, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
