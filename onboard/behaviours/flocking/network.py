"""The network that stands in for the search: the present view and the one before go in, five scores come out.

Its first layer looks at a few neighbouring sensors of both views, with the same weights all round the eye, which is
where it can see what has moved. Dense layers follow. Training runs these same lines on JAX's arrays.
"""

from functools import cache
from pathlib import Path

import numpy as np

from onboard import arrays
from onboard.behaviours.flocking.model import MIRRORED, SENSORS, SPEEDS, view
from onboard.errors import CoveyError
from onboard.vectors import Array

KIND, FORMAT = "flocking", 1
SHIPPED = Path(__file__).with_name("network.npz")
WINDOW = 7  # sensors
POINTS = 10.0  # of score, for each unit of output
# Where each window's inputs are among the two views' sensors, and where they are in the mirror image.
_AROUND = (np.arange(SENSORS)[:, None] + np.arange(WINDOW) - WINDOW // 2) % SENSORS
_WINDOWS = np.hstack([_AROUND, SENSORS + _AROUND])
_BOTH_HANDS = np.array([_WINDOWS, np.hstack([SENSORS - 1 - _AROUND, 2 * SENSORS - 1 - _AROUND])])

Layers = list[tuple[Array, Array]]  # weights and biases


def senses(offsets: Array) -> Array:
    """(..., 2 × SENSORS) inputs from (..., 2, others) offsets, now and a step ago, both about the present heading."""
    return view(offsets).reshape(*offsets.shape[:-2], -1).astype(np.float32)


def forward(layers: Layers, inputs: Array, windows: Array = _WINDOWS) -> Array:
    x = inputs.take(windows, -1) @ layers[0][0] + layers[0][1]
    x = x.reshape(*x.shape[:-2], -1)
    for weights, biases in layers[1:]:
        x = (x * (x > 0)) @ weights + biases
    scores: Array = POINTS * x
    return scores


def predict(layers: Layers, inputs: Array) -> Array:
    """Each move's score, less the mean of the five. Averaging with the mirror image leaves no bias to either side."""
    both = forward(layers, inputs, _BOTH_HANDS)
    scores: Array = (both[..., 0, :] + both[..., 1, MIRRORED]) / 2
    return scores


def save(path: Path, layers: Layers, command: str) -> None:
    """Half precision halves the file. `command` is what trained it."""
    named = {
        f"{part}{i}": values.astype(np.float16)
        for i, layer in enumerate(layers)
        for part, values in zip(("weights", "biases"), layer, strict=True)
    }
    arrays.save(path, KIND, FORMAT, {**named, "command": command})


@cache
def load(path: Path = SHIPPED) -> Layers:
    named = arrays.load(path, KIND, FORMAT)
    try:
        count = sum(name.startswith("weights") for name in named)
        layers = [(named[f"weights{i}"].astype("f4"), named[f"biases{i}"].astype("f4")) for i in range(count)]
        trial = predict(layers, np.ones(2 * SENSORS, np.float32))
        if trial.shape == SPEEDS.shape and np.isfinite(trial).all():
            return layers
    except (KeyError, IndexError, ValueError):
        pass
    raise CoveyError(f"{path}: its layers do not make a network; give a file from `covey train flocking`")
