"""Pictures of training."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

CURVES = {
    "loss": "Loss",
    "changed": "Share of moves changed",
    "order": "Order",
    "cohesion": "Cohesion",
    "opacity": "Opacity",
}


def curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure((12, 2.6), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, len(CURVES)), CURVES.items(), strict=True):
        axes.plot(range(1, len(history) + 1), [figures[key] for figures in history], "o-", markersize=4)
        axes.set(title=title, xlabel="round")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=80)
