"""Communication graphs, and what they let a swarm and its operator do.

>>> ring = Graph.named("ring", 5)
>>> round(ring.connectivity, 3), ring.observable_modes([0]), ring.relative_degree([0], [2])
(1.382, 3, 3)
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from onboard.errors import CoveyError
from onboard.fleet import Law
from onboard.vectors import Array


class Graph:
    """An undirected graph on the nodes 0 to n − 1."""

    def __init__(self, count: int, edges: Iterable[Sequence[int]]) -> None:
        self.adjacency = np.zeros((count, count))
        for a, b in edges:
            if a == b or not (0 <= a < count and 0 <= b < count):
                raise CoveyError(f"edge ({a}, {b}) must join two different nodes from 0 to {count - 1}")
            self.adjacency[a, b] = self.adjacency[b, a] = 1.0
        self.laplacian: Array = np.diag(self.adjacency.sum(1)) - self.adjacency

    @classmethod
    def named(cls, kind: str, count: int) -> "Graph":
        line = [(i, i + 1) for i in range(count - 1)]
        edges = {
            "line": line,
            "ring": [*line, (count - 1, 0)] if count > 2 else line,
            "star": [(0, i) for i in range(1, count)],
            "complete": [(i, j) for i in range(count) for j in range(i)],
        }
        if kind not in edges:
            raise CoveyError(f"no graph is named {kind!r}; choose from {', '.join(edges)}")
        return cls(count, edges[kind])

    @classmethod
    def within(cls, points: Array, distance: float) -> "Graph":
        """Join the (n, dimensions) points that are at most `distance` apart."""
        near = np.linalg.norm(points[:, None] - points, axis=-1) <= distance * (1 + 1e-6)
        return cls(len(points), np.argwhere(np.triu(near, 1)).tolist())

    @cached_property
    def spectrum(self) -> Array:
        """The Laplacian's eigenvalues, in rising order."""
        return np.linalg.eigvalsh(self.laplacian).clip(0.0)

    @property
    def connectivity(self) -> float:
        """λ₂, which sets how fast the slowest disagreement fades."""
        return float(self.spectrum[1]) if len(self.spectrum) > 1 else np.inf

    def hops(self, sources: Sequence[int]) -> Array:
        """Edges from the nearest of `sources` to each node; infinite where there is no path."""
        hops = np.full(len(self.adjacency), np.inf)
        hops[list(sources)] = 0
        for depth in range(len(hops)):
            hops[self.adjacency[hops == depth].any(0) & np.isinf(hops)] = depth + 1
        return hops

    def poles(self, law: Law, gain: float) -> Array:
        """The swarm's poles with ideal vehicles and no delay, in 1/s."""
        block = [-1.0] if law == "p" else np.linalg.eigvals([[-1, 1], [-1, 0]])
        return np.outer(gain * self.spectrum, block).ravel()

    def max_gain(self, law: Law, *, lag: float = 0.0, delay: float = 0.0, step: float = 0.0) -> float:
        """The gain at which the swarm turns unstable, given vehicle lag, delay on all terms and a time step, in s."""
        # A mode μ = gain·λ is on the edge when a root lies at s = iω. With z = μ·e^(−iω·delay) and v = lag·s + 1,
        # P gives z = −s·v, and PI gives z² + s·z + s²·v = 0. The edge is the least real, positive μ among these.
        if not (scale := lag + delay + step) or not self.spectrum[-1]:
            return np.inf
        omega = np.geomspace(1e-2 / scale, 1.001 * np.pi / step if step else 1e3 / scale, 4000)
        s = np.expm1(1j * omega * step) / step if step else 1j * omega
        root = 1j * np.sqrt(3 + 4 * lag * s)
        z = [-s * (lag * s + 1)] if law == "p" else [s * (root - 1) / 2, s * (-root - 1) / 2]
        mu = np.array(z) * np.exp(1j * omega * delay)
        crossing = (np.diff(np.sign(mu.imag)) != 0) & (mu.real[:, 1:] > 0)
        return float(np.abs(mu[:, 1:])[crossing].min(initial=np.inf) / self.spectrum[-1])

    def default_gain(self, law: Law, *, lag: float, delay: float, step: float) -> float:
        """A gain that leaves the fastest mode well damped."""
        if not self.spectrum[-1]:
            return 0.0
        if law == "p":  # lag alone never makes P unstable, only oscillatory
            return 0.7 / ((lag + delay + step) * float(self.spectrum[-1]))
        return 0.5 * self.max_gain(law, lag=lag, delay=delay, step=step)

    def observable_modes(self, accessible: Sequence[int]) -> int:
        """How many of the n modes show in the mean position of `accessible`. The operator can excite the same ones."""
        values, vectors = np.linalg.eigh(self.laplacian)
        eigenspace = np.cumsum(np.diff(values, prepend=values[0]) > 1e-8)
        return int((np.bincount(eigenspace, vectors[list(accessible)].sum(0) ** 2) > 1e-16).sum())

    def relative_degree(self, accessible: Sequence[int], watched: Sequence[int] | None = None) -> int:
        """Derivatives of the mean position of `watched` (by default, `accessible`) until the input shows."""
        hops = self.hops(accessible)[list(accessible if watched is None else watched)].min()
        if np.isinf(hops):
            raise CoveyError("no path leads from the accessible nodes to the watched ones")
        return int(hops) + 1
