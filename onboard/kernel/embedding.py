"""The conditional kernel embedding: what follows an input, as weights on what followed M sampled inputs.

E[f(Y) | x] ≈ Σ βᵢ f(Yᵢ),    β = (K + λMI)⁻¹ k(X, x),    k(a, b) = exp(−|a − b|² / 2) + trend·(1 + a·b),

with each input in units of its bandwidth. The trend makes β sum to one and Σ βᵢXᵢ equal x, so the Gaussian is left
only what is not linear. Without it, this is the published kernel.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from onboard.vectors import Array

TREND = 1e4
WIDTHS = 0.5, 1.0, 2.0, 4.0  # bandwidths tried, in deviations of each input times the root of their number
RIDGES = tuple(10.0 ** np.arange(-9, 0.1, 0.5))  # λ


class Embedding:
    def __init__(
        self,
        inputs: Array,
        outcomes: Array,
        bandwidth: Array | float,
        ridges: Sequence[float] = RIDGES,
        trend: float = TREND,
    ) -> None:
        """Both arrays have a real row for each sample. Of `ridges`, it takes the best by leave-one-out error."""
        self.outcomes, self.bandwidth, self.trend, self._centre = outcomes, bandwidth, trend, inputs.mean(0)
        self._points = self._scaled(inputs)
        self._halves = (self._points**2).sum(1) / 2
        values, vectors = np.linalg.eigh(self._gram(self._points))
        # One decomposition serves every λ. With W = (K + λMI)⁻¹, leaving out sample i misses it by (WY)ᵢ / Wᵢᵢ.
        gains, projected = 1 / (np.maximum(values, 0) + len(inputs) * np.array(ridges)[:, None]), vectors.T @ outcomes
        misses = vectors @ (gains[..., None] * projected) / (gains @ vectors.T**2)[..., None]
        errors = np.sqrt((misses**2).sum(2).mean(1))
        best = int(errors.argmin())
        self.ridge, self.error = ridges[best], float(errors[best])
        self._factor = vectors * np.sqrt(gains[best])  # W is this times its transpose; W itself would lose digits
        self._dual = vectors @ (gains[best, :, None] * projected)
        self._slope, self._level = trend * self._points.T @ self._dual, trend * self._dual.sum(0)
        apart = self._apart(self._points) + np.diag(np.full(len(inputs), np.inf))
        self._gap = float(np.quantile(apart.min(1), 0.95))

    def expect(self, inputs: Array, values: Array) -> Array:
        """Σ βᵢ valuesᵢ for each row of inputs."""
        level = values.mean(0) * bool(self.trend)  # so that β sums to one exactly, however large the values are
        expected: Array = level + self._gram(self._scaled(inputs)) @ self._factor @ (self._factor.T @ (values - level))
        return expected

    def mean(self, inputs: Array) -> Array:
        """The expected outcomes, by a shorter way."""
        points = self._scaled(inputs)
        mean: Array = np.exp(-self._apart(points)) @ self._dual + points @ self._slope + self._level
        return mean

    def novelty(self, inputs: Array) -> Array:
        """The distance to the nearest sample, where 1 is as far as nearly every sample is from its own nearest."""
        ratio: Array = np.sqrt(np.abs(self._apart(self._scaled(inputs)).min(1)) / max(self._gap, 1e-12))
        return ratio

    def _scaled(self, inputs: Array) -> Array:
        points: Array = (inputs - self._centre) / self.bandwidth
        return points

    def _apart(self, points: Array) -> Array:
        """Half the squared distance from each point to each sample."""
        apart: Array = np.vecdot(points, points / 2)[:, None] + self._halves - points @ self._points.T
        return apart

    def _gram(self, points: Array) -> Array:
        gram: Array = np.exp(-self._apart(points)) + self.trend * (1 + points @ self._points.T)
        return gram


def candidates(inputs: Array, outcomes: Array, resolution: float) -> Iterator[Embedding]:
    """One for each bandwidth; the least `error` is the best. Inputs that differ by under `resolution` are alike."""
    spread = np.maximum(inputs.std(0), resolution) * np.sqrt(inputs.shape[1])
    return (Embedding(inputs, outcomes, width * spread) for width in WIDTHS)
