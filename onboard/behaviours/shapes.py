"""Formation shapes, as slots around their own mean."""

import math

import numpy as np

from onboard.errors import CoveyError
from onboard.fleet import Formation
from onboard.vectors import Array, to_ned


def slots(formation: Formation, count: int, heading: float = 0.0) -> Array:
    """(count, 3) offsets, facing `heading` radians east of north."""
    i, planes = np.arange(count), np.zeros((count, 2), complex)
    if formation.shape == "custom":
        if len(formation.offsets) < count:
            raise CoveyError(f"formation.offsets: {len(formation.offsets)} slots for {count} drones; list one for each")
        planes[:] = [(complex(north, east), down) for north, east, down in formation.offsets[:count]]
    else:
        columns = math.ceil(math.sqrt(count))
        shapes = {
            "line": 1j * i,
            "grid": 1j * (i % columns) - i // columns,
            "circle": np.exp(2j * np.pi * i / count) / (2 * np.sin(np.pi / max(count, 2))),
            "v": (i + 1) // 2 * np.exp(0.75j * np.pi * (-1) ** i),
        }
        planes[:, 0] = shapes[formation.shape] * formation.spacing
    return to_ned((planes - planes.mean(0)) * (np.exp(1j * heading), 1))
