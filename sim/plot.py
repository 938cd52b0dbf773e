"""One picture of a flight: the tracks from above, the heights, and the closest pair."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from onboard.fleet import TICK, Fence
from onboard.vectors import Array


def draw(path: Path, track: Array, gaps: Array, separation: float, fence: Fence, ids: Sequence[int] = ()) -> None:
    """`gaps` holds the closest pair's distance on each tick, and `track` is (times, drones, 3) over the same span."""
    figure = Figure((12, 6), layout="constrained")
    axes = figure.subplot_mosaic([["plan", "height"], ["plan", "gap"]])
    plan, height, gap, (north, east, down) = axes["plan"], axes["height"], axes["gap"], track.transpose(2, 0, 1)
    width = min(1.0, 8 / track.shape[1] ** 0.5)
    colours = [line.get_color() for line in plan.plot(east, north, linewidth=width)]
    plan.scatter(east[0], north[0], 36 * width**2, colours, marker="x", linewidths=width)
    plan.scatter(east[-1], north[-1], 36 * width**2, colours)
    for index, drone in enumerate(ids):
        plan.annotate(str(drone), (east[-1, index], north[-1, index]), (5, 5), textcoords="offset points")
    for zone in (*fence.keep_in, *fence.keep_out):
        patch = Circle(zone.centre[::-1], zone.radius) if zone.radius else Polygon(np.fliplr(zone.polygon))
        patch.set(fill=zone in fence.keep_out, color="tab:red", alpha=0.3)
        plan.add_artist(patch)
    plan.set(xlabel="east, m", ylabel="north, m", title="From × to ●")
    plan.set_aspect("equal", "datalim")
    height.plot(np.linspace(0, len(gaps) * TICK, len(track)), -down, linewidth=width)
    height.set(ylabel="height, m")
    gap.plot(np.arange(len(gaps)) * TICK, gaps, color="black")
    gap.axhline(separation, color="tab:red", label="separation")
    gap.set(xlabel="time, s", ylabel="closest pair, m", ylim=(0, None))
    gap.legend(loc="lower right")
    figure.savefig(path, dpi=100)
