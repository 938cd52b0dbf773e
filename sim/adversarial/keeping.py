"""What a training run leaves on disk after each round: its checkpoint, and its curves."""

from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

from groundstation.charts import BLUE
from onboard import arrays
from onboard.errors import CoveyError
from onboard.vectors import Array
from sim.adversarial.rollout import Scores
from sim.adversarial.training import Progress

KIND, FORMAT = "barrier checkpoint", 1
TITLES = Scores(
    good_loss="The policy's loss",
    bad_loss="The bad actors' loss",
    touched="Share of drones touched in a flight",
    distance="Distance to the goal, in lengths",
    violations="Share of steps on which h fell too fast",
    mislabelled="Share of close calls with the wrong sign of h",
)


def store(path: Path, command: str, progress: Progress) -> None:
    leaves = {str(i): leaf for i, leaf in enumerate(jax.tree.leaves(progress))}
    arrays.save(path, KIND, FORMAT, {**leaves, "command": command})


def restore(path: Path, command: str, fresh: Progress) -> Progress:
    if not path.exists():
        raise CoveyError(f"--resume: there is no {path}; leave out --resume to start afresh")
    stored, (leaves, structure) = arrays.load(path, KIND, FORMAT), jax.tree.flatten(fresh)
    if str(stored.get("command")) != command:
        raise CoveyError(f"{path}: it belongs to `{stored.get('command')}`; resume with those options")
    if any(str(i) not in stored or stored[str(i)].shape != np.shape(leaf) for i, leaf in enumerate(leaves)):
        raise CoveyError(f"{path}: its arrays don't fit this network; delete it, and start afresh")
    progress: Progress = jax.tree.unflatten(structure, [stored[str(i)] for i in range(len(leaves))])
    return progress


def latest(progress: Progress) -> dict[str, float]:
    return dict(zip(Scores._fields, progress.curves[progress.done - 1].round(4).tolist(), strict=True))


def draw(path: Path, curves: Array) -> None:
    figure = Figure((12, 5.5), layout="constrained")
    for axes, title, curve in zip(figure.subplots(2, 3, sharex=True).flat, TITLES, curves.T, strict=True):
        axes.plot(np.arange(len(curve)) + 1, curve, ".-", color=BLUE)
        axes.set_title(title, fontsize=11)
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    figure.supxlabel("Round", fontsize=11)
    figure.savefig(path, dpi=80)
