"""The communication graph, with the probability of each edge, or the verdict that the flight cannot tell."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from groundstation.learning.swarm.coupling import Regression, equations, usual
from onboard.vectors import TINY, Array

FLOOR = 2.0  # noises; relative motion that is no larger than this counts for nothing
OVERLAP = 3.0  # rows for each independent one
MISFIT = 0.1  # share of the usual weight by which any estimate may be off, however much data there is
DOUBT = 0.05  # pairs expected to be wrong, for each edge, in a graph that counts as identified


class Edges(NamedTuple):
    confidence: Array  # (n, n) that the pair are neighbours; a half means no idea
    weights: Array  # (n, n) 1/s
    identifiable: bool

    @property
    def found(self) -> Array:
        return self.confidence > 0.5

    def f1(self, adjacency: Array) -> float:
        return float(2 * (self.found & (adjacency > 0)).sum() / (self.found.sum() + (adjacency > 0).sum()))


def judge(weights: Array, deviations: Array) -> Edges:
    """Each pair, given its estimate's standard deviation, has either no weight or the usual one."""
    pairs = np.triu_indices(len(weights), 1)
    gain = usual(weights)
    evidence = (weights[pairs] - gain / 2) * gain / (deviations**2 + (MISFIT * gain) ** 2 + TINY)
    belief, sharp = expit(evidence), bool(deviations.max() < gain / 2)
    for _ in range(20 if sharp else 0):  # then the flight also tells how common edges are
        share = (belief.sum() + 1) / (len(belief) + 2)
        belief = expit(evidence + np.log(share / (1 - share)))
    confidence = np.zeros(weights.shape)
    confidence[pairs] = belief
    return Edges(
        confidence + confidence.T, weights, sharp and np.minimum(belief, 1 - belief).sum() < DOUBT * belief.sum()
    )


def of_motion(fit: Regression, noise: float, slotted: bool) -> Edges:
    """Noise looks like motion to a regression, and in rigid flight it would prove a graph that isn't there. So the
    deviations are those of a flight with only the changes of shape that stand clear of `noise`."""
    terms, count = fit.bumps.terms, len(fit.dynamics.weights)
    shapes = terms[0, 0, :, :2] - (0 if slotted else terms[0, 0, :, :2].mean(0))
    shapes -= shapes.mean(-1, keepdims=True)
    share = fit.bumps.leverage * fit.trust.any(1)  # so that a long hover doesn't hide a short manoeuvre
    sizes, directions = np.linalg.eigh(np.einsum("k,kai,kaj->ij", share / (2 * share.sum() + TINY), shapes, shapes))
    kept = np.sqrt(1 - (FLOOR * noise) ** 2 / np.maximum(sizes, (FLOOR * noise) ** 2 + TINY))
    clear = terms.copy()
    clear[:, :2] = terms[:, :2] @ (directions * kept) @ directions.T
    design, _ = equations(fit._replace(bumps=fit.bumps._replace(terms=clear)), slotted)
    _, miss = equations(fit, slotted)
    pairs, spare = count * (count - 1) // 2, 2 * np.count_nonzero(fit.trust) / OVERLAP - design.shape[1]
    return judge(fit.dynamics.weights, deviations(design[:, :pairs], miss, spare))


def deviations(design: Array, miss: Array, freedom: float) -> Array:
    """Of least-squares estimates, where the misses have only so many degrees of freedom."""
    gram = design.T @ design
    inverse = np.linalg.inv(gram + (1e-12 * gram.trace() + TINY) * np.eye(len(gram)))
    return np.asarray(np.sqrt(inverse.diagonal() * (miss @ miss + TINY) / max(freedom, TINY)))
