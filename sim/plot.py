"""One picture of a flight: the tracks from above, the heights, and the closest pair."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from onboard.fleet import TICK, Fleet
from onboard.vectors import Array
from sim.world import nearest


def draw(fleet: Fleet, track: Array, path: Path) -> None:
    figure = Figure((12, 6), layout="constrained")
    axes = figure.subplot_mosaic([["plan", "height"], ["plan", "gap"]])
    plan, height, gap, seconds = axes["plan"], axes["height"], axes["gap"], np.arange(len(track)) * TICK
    for drone, (north, east, down) in zip(fleet.ids, track.transpose(1, 2, 0), strict=True):
        (line,) = plan.plot(east, north, linewidth=1)
        plan.plot(east[0], north[0], "x", east[-1], north[-1], "o", color=line.get_color())
        plan.annotate(str(drone), (east[-1], north[-1]), (5, 5), textcoords="offset points")
        height.plot(seconds, -down, linewidth=1)
    for zone in (*fleet.fence.keep_in, *fleet.fence.keep_out):
        patch = Circle(zone.centre[::-1], zone.radius) if zone.radius else Polygon(np.fliplr(zone.polygon))
        patch.set(fill=zone in fleet.fence.keep_out, color="tab:red", alpha=0.3)
        plan.add_artist(patch)
    plan.set(xlabel="east, m", ylabel="north, m", title="From × to ●")
    plan.set_aspect("equal", "datalim")
    height.set(ylabel="height, m")
    gap.plot(seconds, nearest(track, fleet.safety.stacking), color="black")
    gap.axhline(fleet.safety.separation, color="tab:red", label="separation")
    gap.set(xlabel="time, s", ylabel="closest pair, m", ylim=(0, None))
    gap.legend(loc="lower right")
    figure.savefig(path, dpi=100)
