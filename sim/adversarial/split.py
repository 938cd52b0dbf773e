"""Complex vectors held as two real arrays. XLA does not vectorise complex arithmetic, so these train faster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Split:
    """As much of a complex array as the network and the rollout use."""

    real: Any
    imag: Any

    def __add__(self, other: Split) -> Split:
        return Split(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Split) -> Split:
        return Split(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> Split:
        if isinstance(other, Split | complex):
            return Split(
                self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real
            )
        return Split(self.real * other, self.imag * other)

    __rmul__ = __mul__

    def __getitem__(self, index: Any) -> Split:
        return Split(self.real[index], self.imag[index])

    def conj(self) -> Split:
        return Split(self.real, -self.imag)

    def sum(self, axis: int) -> Split:
        return Split(self.real.sum(axis), self.imag.sum(axis))


def each(function: Callable[..., Any], *vectors: Any) -> Any:
    """Apply a function of real arrays to both parts."""
    return jax.tree.map(function, *vectors)
