"""A learned swarm: the structure, a GP for what that leaves over, and a band. All of it is plain arrays."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from groundstation.learning.swarm.dynamics import LIMITS, Dynamics, roll
from groundstation.learning.swarm.episodes import AHEAD, MAX_DRONES, PAST, STEP, Windows
from onboard import arrays
from onboard.errors import CoveyError
from onboard.vectors import TINY, Array

KIND, FORMAT, FILE = "swarm", 1, "swarm.npz"
LARGEST = 1e15  # of any number in a file
KNOT = 5  # steps between the times at which the GP is asked
CUES, CAUSES = 6, 7  # what the GP sees, and what the band grows with
BEYOND = 0.5  # m of doubt for each metre by which a manoeuvre is larger than any that was learned from


class Residual(NamedTuple):
    """A sparse GP with an RBF kernel, for one drone's error on one level axis."""

    lengths: Array  # (CUES,)
    points: Array  # (m, CUES) in lengths
    mean: Array  # (m,) of the weight of each point's kernel
    covariance: Array  # (m, m)

    def predict(self, cues: Array) -> tuple[Array, Array]:
        """The mean and variance for (..., CUES) cues."""
        x = cues.reshape(-1, CUES) / self.lengths
        kernel = np.exp(x @ self.points.T - ((x**2).sum(1)[:, None] + (self.points**2).sum(1)) / 2)
        variance = ((kernel @ self.covariance) * kernel).sum(1).clip(0)
        return (kernel @ self.mean).reshape(cues.shape[:-1]), variance.reshape(cues.shape[:-1])


class Band(NamedTuple):
    """The squared radius that holds 95% of level errors is a sum of causes, each with a weight."""

    drone: Array  # (CAUSES,)
    mean: Array
    widest: float  # m², the largest swing that was learned from


class Forecast(NamedTuple):
    """For w windows, at each step from the present on. Positions are less the slots, as in the windows."""

    position: Array  # (w, steps, n, 3)
    radius: Array  # (w, steps, n)
    mean: Array  # (w, steps, 3) of the accessible drones
    mean_radius: Array  # (w, steps)


class Model(NamedTuple):
    ids: Array  # (n,)
    watched: Array  # (n,) the accessible drones, or all if none is known to be
    dynamics: Dynamics
    residual: Residual
    band: Band

    def forecast(self, cut: Windows) -> Forecast:
        track = roll([self.dynamics], cut)[0]
        shift, doubt = self.residual.predict(cues(track, cut))
        sizes, doubt = causes(track, cut), doubt.sum(-1)
        beyond = (BEYOND * (np.sqrt(sizes[..., -1]) - np.sqrt(self.band.widest)).clip(0)) ** 2
        doubt = 3 * doubt + beyond  # 3 is half of χ² with two degrees of freedom at 95%
        radius = np.sqrt(sizes @ self.band.drone + doubt)
        mean_radius = np.sqrt((sizes @ self.band.mean + doubt)[..., self.watched].mean(-1))
        knots = np.arange(0, track.shape[1], KNOT)
        between = (1 - np.abs(np.arange(track.shape[1])[:, None] - knots) / KNOT).clip(0)
        track[..., :2] += np.einsum("tk,wkna->wtna", between, shift)
        return Forecast(track, between @ radius, track[:, :, self.watched].mean(2), mean_radius @ between.T)

    def save(self, folder: Path) -> None:
        parts = {"": {"ids": self.ids, "watched": self.watched}}
        parts |= {f"{name}.": getattr(self, name)._asdict() for name in _PARTS}
        flat = {part + name: value for part, named in parts.items() for name, value in named.items()}
        arrays.save(folder / FILE, KIND, FORMAT, flat)


_PARTS: dict[str, Any] = {"dynamics": Dynamics, "residual": Residual, "band": Band}
_SIGNED = "dynamics.offsets", "residual.points", "residual.mean", "residual.covariance"
_POSITIVE = "residual.lengths", *(f"dynamics.{name}" for name in LIMITS)


def load(path: Path) -> Model:
    """From the file, or the folder that holds it."""
    path = path / FILE if path.is_dir() else path
    found = arrays.load(path, KIND, FORMAT)
    n, m = np.size(found.get("ids", ())), np.size(found.get("residual.mean", ()))
    shapes: dict[str, tuple[int, ...]] = {"ids": (n,), "watched": (n,)}
    shapes |= {f"{part}.{name}": () for part, kind in _PARTS.items() for name in kind._fields}
    shapes |= {"dynamics.weights": (n, n), "dynamics.access": (n,), "dynamics.offsets": (n, 3)}
    shapes |= {"residual.lengths": (CUES,), "residual.points": (m, CUES), "residual.mean": (m,)}
    shapes |= {"residual.covariance": (m, m), "band.drone": (CAUSES,), "band.mean": (CAUSES,)}
    for name, shape in shapes.items():
        array = found.get(name, np.array(np.nan))
        least = -LARGEST if name in _SIGNED else TINY if name in _POSITIVE else 0
        sound = array.shape == shape and array.dtype.kind in "bif" and ((array >= least) & (array <= LARGEST)).all()
        if not (sound and 2 <= n <= MAX_DRONES and (name != "watched" or array.any())):
            raise CoveyError(f"{path}: {name}: missing or damaged; fit the flight again with `covey fit`")
    values = {name: found[name] if shape else float(found[name]) for name, shape in shapes.items()}
    parts = (kind(*(values[f"{part}.{name}"] for name in kind._fields)) for part, kind in _PARTS.items())
    return Model(found["ids"], found["watched"].astype(bool), *parts)


def cues(track: Array, cut: Windows) -> Array:
    """What the GP sees of a forecast: (w, knots, n, 2, CUES). None of it depends on where the swarm is."""
    level, past = track[..., :2], cut.position[..., :2]
    velocity, here = np.gradient(level, STEP, axis=1)[:, ::KNOT], past[:, PAST, None]
    ahead = STEP * np.arange(0, track.shape[1], KNOT)[:, None, None]
    recent = here - past[:, PAST - 10, None]
    parts = ahead, level[:, ::KNOT] - level[:, :1], velocity, velocity[:, :1], recent, here - level[:, :1]
    return np.stack(np.broadcast_arrays(*parts), -1)


def causes(track: Array, cut: Windows) -> Array:
    """Squared sizes that errors grow with: (w, knots, n, CAUSES).

    The first is the change in steering, and the last is the swing away from straight flight.
    """
    ahead, moved = np.arange(0, track.shape[1], KNOT)[:, None], track[:, ::KNOT, :, :2] - track[:, :1, :, :2]
    swing = moved - (track[:, 1:2, :, :2] - track[:, :1, :, :2]) * ahead[..., None]
    travel, swung = (np.maximum.accumulate((part**2).sum(-1), 1) for part in (moved, swing))
    jolt = np.maximum.accumulate(((cut.steering[:, PAST:] - cut.steering[:, PAST - KNOT, None]) ** 2).sum(-1), 1)
    unseen, shared = 1 / (1 + cut.history[:, None, None]), swung.mean(-1)[..., None]
    parts = jolt[:, ::KNOT, None], 1.0, (ahead / AHEAD) ** 2, unseen, travel, shared, swung
    return np.stack(np.broadcast_arrays(*parts), -1)
