"""Pictures of training, and of the benchmark: python -m sim.flocking.plots RESULT.json PICTURE.png"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from onboard.behaviours.flocking.network import load
from sim.flocking import pilots
from sim.flocking.flock import fly

CURVES = {
    "loss": "Loss",
    "changed": "Share of moves changed",
    "order": "Order",
    "cohesion": "Cohesion",
    "opacity": "Opacity",
}
MEASURES = {"order": "Order", "opacity": "Opacity", "cohesion": "Cohesion", "correlation_length": "Correlation length"}
AGENTS, STEPS = 50, 1000  # of the flocks drawn


def curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure((12, 2.6), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, len(CURVES)), CURVES.items(), strict=True):
        axes.plot(range(1, len(history) + 1), [figures[key] for figures in history], "o-", markersize=4)
        axes.set(title=title, xlabel="round")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=80)


def benchmark(result: dict[str, Any], path: Path) -> None:
    """Each rule's flock at the end of a flight, above the measures against the size of the flock."""
    figure = Figure((12, 6.4), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(6, 5))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    rules, sizes = pilots.rules(load()), [int(size) for size in result["sizes"]]
    for index, (axes, (name, pilot)) in enumerate(zip(above.subplots(1, len(rules)), rules.items(), strict=True)):
        flock = fly(pilot, AGENTS, STEPS, result["seed"])[-1]
        places, heading = flock.position - flock.position.mean(), flock.heading
        axes.quiver(places.real, places.imag, heading.real, heading.imag, color=f"C{index}", pivot="middle", scale=25)
        axes.set(title=f"{name.capitalize()}: {AGENTS} agents after {STEPS:,} steps", xlabel="radii")
        axes.axis("equal")
    for axes, (key, title) in zip(below.subplots(1, len(MEASURES)), MEASURES.items(), strict=True):
        for name in rules:
            axes.plot(sizes, [row[name][key] for row in result["sizes"].values()], "o-", label=name.capitalize())
        axes.set(title=title, xlabel="agents", xscale="log")
        axes.set_xticks(sizes, map(str, sizes))
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    benchmark(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
