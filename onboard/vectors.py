"""Vectors as complex numbers, which makes plane geometry a few NumPy calls.

A horizontal vector is north + i·east, so multiplying by i turns it right. A 3D vector is a pair of "planes" on the
last axis: the horizontal vector, then down as a complex number with no imaginary part. One formula serves both.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
LEVEL, VERTICAL = 0, 1
TINY = 1e-12


def to_planes(ned: ArrayLike) -> Array:
    """(..., 3) north, east, down to (..., 2) planes."""
    vectors = np.asarray(ned, float)
    padded = np.zeros((*vectors.shape[:-1], 4))
    padded[..., :3] = vectors
    return padded.view(complex)


def to_ned(planes: Array) -> Array:
    return np.ascontiguousarray(planes, complex).view(float)[..., :3]


def dot(a: Array, b: Array) -> Array:
    product: Array = (a * b.conj()).real
    return product


def unit(vector: Array) -> Array:
    """The direction of each vector, or zero for a zero vector."""
    direction: Array = vector * (1 / (np.abs(vector) + TINY))
    return direction


def capped(vector: Array, limit: Array | float) -> Array:
    shorter: Array = vector * np.minimum(1.0, limit / (np.abs(vector) + TINY))
    return shorter


def along(point: Array, span: Array) -> Array:
    """The point of the segment from 0 to `span` that is nearest to `point`."""
    share = dot(point, span) / (dot(span, span) + TINY)
    nearest: Array = span * np.minimum(np.maximum(share, 0.0), 1.0)
    return nearest
