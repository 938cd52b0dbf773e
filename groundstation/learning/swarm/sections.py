"""The swarm's part of a fit's report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from groundstation.charts import AMBER, BLUE, GREY, new_axes, svg
from groundstation.learning.swarm.episodes import PAST, STEP
from groundstation.learning.swarm.scoring import rms
from groundstation.learning.swarm.study import HORIZONS, NAMES, Study
from groundstation.report import picture, table, text

COLOURS = dict(zip(NAMES, (BLUE, AMBER, GREY), strict=True))


def sections(found: Study) -> str:
    rows = [
        [
            NAMES[name],
            *(_metres(figures[key].get(str(ahead))) for key in ("drone_m", "mean_m") for ahead in HORIZONS),
            f"{figures['coverage_95']:.0%}",
        ]
        for name, figures in found.summary()["held_out"].items()
    ]
    titles = ["", *(f"{what}, {ahead} s" for what in ("Each drone", "Mean") for ahead in HORIZONS), "In the 95% band"]
    return "\n".join(
        [
            "<h2>The swarm</h2>",
            *map(text, found.lines()[: -len(NAMES)]),
            "<h2>Forecasts of flight that was held out</h2>",
            text("Horizontal RMS error, given the inputs that followed. The mean is of the accessible drones."),
            table(titles, rows),
            picture(svg(scores(found)), "Error against time ahead, calibration, and the learning curve"),
            picture(svg(example(found)), "One forecast beside what was flown, and the confidence in each edge"),
        ]
    )


def scores(found: Study) -> Axes:
    errors, calibration, curve = _row(
        ("Seconds ahead", "Error of each drone (m)"),
        ("Share that a band should cover", "Share that it covers"),
        ("Seconds of flight learned from", "Error after 3 s (m)"),
    )
    levels = np.linspace(0.05, 0.99, 20)
    calibration.plot([0, 1], [0, 1], "k:", linewidth=1)
    for name, score in found.scores.items():
        error, colour = rms(score.errors), COLOURS[name]
        errors.plot(STEP * np.arange(len(error)), error, color=colour, label=NAMES[name])
        calibration.plot(levels, [score.coverage(level) for level in levels], color=colour)
        curve.plot(*np.array([(point["seconds"], point[name]) for point in found.curve], float).T, "o-", color=colour)
    errors.legend(frameon=False)
    errors.set_ylim(bottom=0)
    curve.set(xlim=(0, None), ylim=(0, None))
    return errors


def example(found: Study) -> Axes:
    """The held-out window in which constant velocity does worst, since that is where a forecast matters."""
    (paths, pairs), cut = _row(("East (m)", "North (m)"), ("Drone", "Drone")), found.held_out
    at = int(np.nansum(found.scores["constant_velocity"].errors, (1, 2)).argmax())
    drone = int(np.nansum(found.scores["constant_velocity"].errors[at], 0).argmax())
    steps = int(np.flatnonzero(cut.seen[at, PAST:].any(1)).max(initial=0)) + 1
    paths.plot(*cut.position[at, PAST - 10 : PAST + steps, drone, 1::-1].T, "k", linewidth=2.5, label="Flown")
    for name, score in found.scores.items():
        paths.plot(*score.track[at, :steps, drone, 1::-1].T, color=COLOURS[name], label=NAMES[name])
    ours = found.scores["covey"]
    for centre, radius in zip(ours.track[at, :steps:5, drone, 1::-1], ours.radius[at, :steps:5, drone], strict=True):
        paths.add_patch(Circle(centre, radius, color=BLUE, alpha=0.12, linewidth=0))
    paths.set_aspect("equal", "datalim")
    paths.set_title(f"Drone {found.model.ids[drone]}: the hardest forecast", fontsize=11)
    paths.legend(frameon=False)
    ids, every = found.model.ids, len(found.model.ids) // 14 + 1
    image = pairs.imshow(found.graph.confidence, "Blues", vmin=0, vmax=1)
    pairs.figure.colorbar(image, label="Confidence in the edge")
    for axis in pairs.xaxis, pairs.yaxis:
        axis.set_ticks(range(0, len(ids), every), map(str, ids[::every]))
    pairs.grid(False)
    pairs.set_title(f"The graph: {found.summary()['graph']['verdict']}", fontsize=11)
    return paths


def _row(*labels: tuple[str, str]) -> list[Axes]:
    row = [new_axes(*labels[0], 3.4)]
    cells = row[0].figure.add_gridspec(1, len(labels))
    row[0].set_subplotspec(cells[0])
    for i, (x, y) in enumerate(labels[1:], 1):
        row.append(row[0].figure.add_subplot(cells[i], xlabel=x, ylabel=y))
        row[-1].grid(color="#e3e6eb")
        row[-1].spines[["top", "right"]].set_visible(False)
    return row


def _metres(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f} m"
