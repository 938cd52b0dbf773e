"""One drone's learned model, as plain arrays. It predicts with NumPy alone, so that the station can run it."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from groundstation.learning.vehicle.response import MAX_DELAY, Response, roll
from groundstation.learning.vehicle.windows import NOW, Windows
from onboard import arrays
from onboard.errors import CoveyError
from onboard.fleet import TICK, Airframe
from onboard.vectors import Array

KIND, FORMAT = "vehicle", 1
PLANES = "level", "vertical"
FOLDER = "models"  # beside the fleet file, for the approved ones
UNKNOWN = "not enough evidence"
MAX_ROWS = 200  # that one Gaussian process keeps
SPANS = np.array([-24, -12, -6, 0, 5, 10, 20]) + NOW  # ticks between which setpoints are averaged
FEATURES = 4 + len(SPANS)  # the last is the response's own prediction
BRISK = 0.3  # m off constant velocity, at which a prediction's doubt has doubled
FAINTEST = 0.003  # variance of a mix of unit features, below which it is taken for noise and not magnified


def features(windows: Windows, homing: bool) -> Array:
    """For each window, all that is known of it. None depends on where the drone is."""
    velocity, now = windows.velocity, windows.velocity[:, NOW, None]
    slip = -windows.position[:, 0] - (velocity[:, :NOW] + velocity[:, 1 : NOW + 1]).sum(1) * (TICK / 2)
    asked = np.add.reduceat(windows.setpoint, SPANS, 1)[:, :-1] / np.diff(SPANS) - now * (not homing)
    return np.column_stack([now, now - velocity[:, [NOW - 5, NOW - 12]], slip, asked])


def by_axis(values: Array, level: bool) -> Array:
    """North's rows and then east's, since one process serves both."""
    return np.concatenate([values.real, values.imag]) if level else values.real


def scaled(windows: Windows, flown: Array, homing: bool, level: bool) -> tuple[Array, Array]:
    """The process's inputs, and what they and its targets are divided by, since errors grow with the manoeuvre."""
    scale = 1 + np.abs(manoeuvre := flown - windows.coasted) / BRISK
    return by_axis(np.column_stack([features(windows, homing), manoeuvre]) / scale[:, None], level), scale


def whitening(inputs: Array) -> Array:
    """The matrix that decorrelates them. Features rise and fall together, and what matters is how they differ."""
    spread, directions = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    basis: Array = directions / np.sqrt(np.abs(spread) + FAINTEST)
    return basis


class Process:
    """A Gaussian process with the kernel linear·x·y + smooth·exp(−|x − y|² / 2·length²) + noise, on whitened inputs."""

    def __init__(self, inputs: Array, targets: Array, units: Array, kernel: Array) -> None:
        """`units` scale each feature and then the target, and `kernel` is linear, smooth, length and noise."""
        self.inputs, self.targets, self.units, self.kernel = inputs, targets, units, kernel
        self._basis = whitening(inputs)
        self._known = inputs @ self._basis
        self._inverse = np.linalg.inv(self._between(self._known) + kernel[3] * np.eye(len(inputs)))
        self._weights = self._inverse @ targets

    def predict(self, inputs: Array) -> tuple[Array, Array]:
        """Means and variances."""
        x, (linear, smooth, _, noise) = inputs / self.units[:-1] @ self._basis, self.kernel
        across = self._between(x)
        variance = linear * (x * x).sum(1) + smooth - (across @ self._inverse * across).sum(1)
        return across @ self._weights * self.units[-1], (np.maximum(variance, 0) + noise) * self.units[-1] ** 2

    def surprises(self, rows: Array) -> Array:
        """How many deviations each of these rows is from what the other rows predict."""
        covariance = np.linalg.inv(self._inverse[np.ix_(rows, rows)])
        errors: Array = covariance @ self._weights[rows] / np.sqrt(covariance.diagonal())
        return errors

    def _between(self, x: Array) -> Array:
        (linear, smooth, length, _), products = self.kernel, x @ self._known.T
        apart = (x * x).sum(1)[:, None] + (self._known**2).sum(1) - 2 * products
        covariance: Array = linear * products + smooth * np.exp(apart / (-2 * length**2))
        return covariance


class Evidence(NamedTuple):
    """What a flight showed in one plane. NaN is for what it did not."""

    top_speed: float  # m/s
    hardest_braking: float  # m/s², kept up for half a second
    thrust: float  # m/s²; each limit at its weakest, if the drone was asked for more
    braking: float
    unexplained: float  # m in one horizon that wind and error add to the response
    strayed: float  # m from its reference at worst, if its agent found that to be out of bounds


class Plane(NamedTuple):
    response: Response
    process: Process
    evidence: Evidence
    learned: bool  # whether the setpoints moved the drone enough for `response` to mean something

    def corrected(self, windows: Windows, flown: Array, homing: bool, level: bool) -> tuple[Array, Array]:
        """From where the response alone leads: where the drone will be, and the variance on each axis, (axes, n)."""
        inputs, scale = scaled(windows, flown, homing, level)
        mean, variance = self.process.predict(inputs)
        mean = mean.reshape(1 + level, -1)
        return flown + scale * (mean[0] + 1j * mean[-1] * level), variance.reshape(mean.shape) * scale**2

    def predict(self, windows: Windows, homing: bool, level: bool) -> tuple[Array, Array]:
        return self.corrected(windows, roll(self.response, windows, homing).flown, homing, level)


class Model(NamedTuple):
    drone: int
    kind: str  # of its setpoints, as in tracks.py, or "none"
    scale: Array  # (3,) m/s for each unit of a command; 1 for other kinds
    planes: tuple[Plane, ...]
    airframe: Airframe | None  # the bounds that it flew under, if the log tells
    source: str  # the log's name

    @property
    def watchable(self) -> bool:
        """Whether it says anything about flight under Covey."""
        return self.kind == "velocity" and any(plane.learned for plane in self.planes)

    def suits(self, airframe: Airframe) -> bool:
        """ArduPilot takes its limits from the fleet file, so with other ones it is another vehicle."""
        shaping = "max_accel", "max_jerk", "climb_accel", "climb_jerk"
        names = ("autopilot", *shaping) if airframe.autopilot == "ardupilot" else ("autopilot",)
        return self.airframe is None or all(getattr(self.airframe, n) == getattr(airframe, n) for n in names)

    def save(self, folder: Path) -> None:
        airframe = msgspec.json.encode(self.airframe).decode()
        named: dict[str, Any] = {"drone": self.drone, "setpoints": self.kind, "scale": self.scale}
        named |= {"airframe": airframe, "source": self.source}
        for name, (response, process, evidence, learned) in zip(PLANES, self.planes, strict=True):
            parts = {key: getattr(process, key) for key in ("inputs", "targets", "units", "kernel")}
            parts |= {"response": response, "evidence": evidence, "learned": learned}
            named |= {f"{name}_{key}": value for key, value in parts.items()}
        arrays.save(file_of(folder, self.drone), KIND, FORMAT, named)


def file_of(folder: Path, drone: int) -> Path:
    return folder / f"drone-{drone}.npz"


def load(path: Path) -> Model:
    found = arrays.load(path, KIND, FORMAT)
    try:
        airframe = msgspec.json.decode(str(found["airframe"]), type=Airframe | None)
        planes, scale = tuple(_plane(found, name) for name in PLANES), found["scale"].astype(float).reshape(3)
        model = Model(int(found["drone"]), str(found["setpoints"]), scale, planes, airframe, str(found["source"]))
    except KeyError, ValueError, TypeError, IndexError, OverflowError:
        raise CoveyError(f"{path}: damaged; give a model that `covey fit` wrote") from None
    if path != file_of(path.parent, model.drone):
        raise CoveyError(f"{path}: it is the model of drone {model.drone}; give it that name again, or remove it")
    return model


def files_in(folder: Path) -> list[Path]:
    """A folder that does not exist has none."""
    return [path for path in folder.glob("drone-*.npz") if re.fullmatch(r"drone-\d+", path.stem)]


def load_all(folder: Path) -> dict[int, Model]:
    return {model.drone: model for model in sorted(map(load, files_in(folder)), key=lambda model: model.drone)}


def _plane(found: dict[str, Array], name: str) -> Plane:
    keys = "response", "evidence", "inputs", "targets", "units", "kernel"
    response, evidence, inputs, targets, units, kernel = (found[f"{name}_{key}"].astype(float) for key in keys)
    numbers = np.concatenate([response, inputs.ravel(), targets, units, kernel])
    sound = np.isfinite(numbers).all() and min(*units, *kernel, *response[2:6]) > 0 and 0 <= response[1] <= MAX_DELAY
    sound = sound and np.isfinite(evidence[[0, 1, 4]]).all() and not (np.isinf(evidence) | (evidence < 0)).any()
    if not sound or not 0 < len(inputs) <= MAX_ROWS or (inputs.shape[1], len(units)) != (FEATURES, FEATURES + 1):
        raise ValueError
    process, learned = Process(inputs, targets, units, kernel), bool(found[f"{name}_learned"])
    return Plane(Response(*response.tolist()), process, Evidence(*evidence.tolist()), learned)
