"""Who listens to whom, by regression: each drone's velocity on its distances from the others.

Every term of the law in dynamics.py is averaged under a smooth bump, which removes most noise and turns derivatives
into differences of bumps. For PI the law is differentiated first, and so the hidden integrator drops out:

    P:     v + lag·a − inputs + L z = constant
    PI:    d/dt (v + lag·a − inputs + L z) + integral·L² z = constant

The constant holds the formation's offsets. Weights are symmetric and never negative.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from groundstation.learning.swarm.dynamics import Dynamics, laplacian
from groundstation.learning.swarm.episodes import STEP, Episode, Flights, spread
from onboard.vectors import TINY, Array

WIDTHS = 7, 15, 31  # steps under a bump: narrow ones catch transients, and wide ones see through noise
MAX_CELLS, BUMPS = 3_000_000, (100, 900)  # the design matrix and its rows bound the cost, however long the flight
OUTLIER = 3.0  # deviations at which a row has half its weight
SCALARS = "lag", "lead", "delay", "dither_delay"  # which follow the weights and the access in the design matrix
CALM = 5  # bumps for each drone that are enough
NEAR = 0.8, 0.7  # shares of the limits on speed and acceleration beyond which a drone may have been limited


class Bumps(NamedTuple):
    """Averages under k bumps."""

    terms: Array  # (2, 7, k, axes, n): position, v, a, u, du/dt, dither, d dither/dt; and then the derivative of each
    seen: Array  # (k, n)
    peaks: Array  # (k, n, 2) the highest level speed and acceleration
    width: Array  # (k,) an index into WIDTHS
    leverage: Array  # (k,) how unusual the formation's shape is


class Regression(NamedTuple):
    dynamics: Dynamics  # with a weight for each pair, and no offsets
    bumps: Bumps
    trust: Array  # (k, n) the weight of each row


def rates(episode: Episode) -> Array:
    """Velocity and acceleration, smoothed over about half a second: (steps, n, 2, axes)."""
    position = episode.position
    velocity = np.pad(position[4:] - position[:-4], ((2, 2), (0, 0), (0, 0)), "edge") / (4 * STEP)
    accel = np.pad(velocity[4:] - velocity[:-4], ((2, 2), (0, 0), (0, 0)), "edge") / (4 * STEP)
    return np.stack([velocity, accel], 2)


def bumps(flights: Flights) -> Bumps:
    """As many as the cost allows, favouring those in which the formation has an unusual shape."""
    found = []
    for episode in flights.episodes:
        velocity = np.diff(episode.position, axis=0) / STEP
        sizes, steering = np.linalg.norm(rates(episode)[..., :2], axis=-1), episode.steering[:-1, None] + 0 * velocity
        series = np.stack([episode.position[:-1], velocity, steering, episode.dither[:-1]])
        for width, steps in enumerate(WIDTHS):
            starts = range(0, len(velocity) - steps - 1, steps // 3)
            found += [(series[:, at : at + steps + 2], episode.seen[at:], sizes[at:], width) for at in starts]
    count = len(flights.ids)
    shapes = np.array([series[0, 1:-1:3, :, :2].mean(0).T for series, *_ in found])
    shapes -= shapes.mean(0)
    shapes -= shapes.mean(-1, keepdims=True)
    sizes, directions = np.linalg.eigh(np.einsum("kai,kaj->ij", shapes, shapes))
    leverage = ((shapes @ directions) ** 2 / (sizes + 1e-3 * sizes[-1] + TINY)).sum((1, 2))
    lengths = np.array([WIDTHS[width] for *_, width in found])  # or the many narrow bumps would crowd out the wide
    chosen, rows = spread(leverage * lengths, int(np.clip(MAX_CELLS // count**3, *BUMPS))), []
    for series, seen, sizes, width in (found[i] for i in chosen):
        steps = series.shape[1]
        position, velocity, steering, dither = np.einsum("dt,stna->sdan", _KERNELS[width], series)
        terms = [position[:2], velocity[:2], velocity[1:], steering[:2], steering[1:], dither[:2], dither[1:]]
        rows.append((np.swapaxes(terms, 0, 1), seen[:steps].mean(0) > 0.85, sizes[:steps].max(0), width))
    stacked, whole, peaks, widths = map(np.array, zip(*rows, strict=True))
    return Bumps(stacked.transpose(1, 2, 0, 3, 4), whole, peaks, widths, leverage[chosen])


def _kernels(steps: int) -> Array:
    """Averages of a series, of its backward difference, and of the forward difference of that."""
    bump = np.pad(np.sin(np.pi * np.arange(1, steps + 1) / (steps + 1)) ** 3, 1)
    bump /= bump.sum()
    return np.array(
        [bump, (bump - np.roll(bump, -1)) / STEP, (np.roll(bump, 1) + np.roll(bump, -1) - 2 * bump) / STEP**2]
    )


_KERNELS = [_kernels(steps) for steps in WIDTHS]


def regress(flights: Flights, data: Bumps, model: Dynamics) -> Regression:
    """By Gauss-Newton from `model`, which also gives the law, and the limits near which rows are left out."""
    count, integrates, pairs = len(flights.ids), model.integral > 0, np.triu_indices(len(flights.ids), 1)
    free = np.asarray((data.peaks < np.multiply(NEAR, (model.speed, model.accel))).all(-1))
    # A limited drone stops integrating, which its neighbours feel. So under PI, bumps with none limited come first.
    calm = free.all(1, keepdims=True)
    usable = data.seen & (calm if integrates and calm.sum() >= CALM * count else free)
    usable = usable if usable.mean() > 0.05 else data.seen  # noise can put every row near a limit
    trust = usable * np.array(WIDTHS)[data.width, None] ** (1.0 + integrates)
    for _ in range(3 + integrates):
        design, miss = equations(Regression(model, data, trust), flights.slotted)
        if flights.accessible is not None:
            design[:, len(pairs[0]) : -len(SCALARS)] *= flights.accessible
        old = np.array([*model.weights[pairs], *model.access, *(getattr(model, name) for name in SCALARS)])
        new = (old + bounded_step(design.T @ design, design.T @ miss, old)).clip(0)
        gains, access, seconds = np.split(new, [len(pairs[0]), -len(SCALARS)])
        lag, lead, delay, dither_delay = np.minimum(seconds, (2, seconds[0] + STEP, 1, 1)).tolist()
        weights = np.zeros((count, count))
        weights[pairs] = gains
        model = model._replace(weights=weights + weights.T, access=access, lag=lag, climb_lag=lag, lead=min(lead, 1.0))
        model = model._replace(delay=delay, dither_delay=dither_delay)
        size = np.linalg.norm(_centred(misses(model, data)[:, :2], trust, flights.slotted), axis=1)
        for width in range(len(WIDTHS)):
            if (these := usable & (data.width == width)[:, None]).any():
                typical = np.median(size[these]) + 1e-4
                trust[these] = 1 / np.hypot(typical, size[these] / OUTLIER)
    return Regression(model, data, trust)


def usual(weights: Array) -> float:
    """The weight of a typical edge, which the many pairs that have almost none barely change."""
    return float((weights**2).sum() / (weights.sum() + TINY))


def misses(model: Dynamics, data: Bumps) -> Array:
    """What is left of the law under each bump: (k, axes, n)."""
    position, velocity, accel, steering, push, dither, shove = data.terms[int(model.integral > 0)]
    coupling, inputs = laplacian(model.weights), model.access * (steering - model.delay * push) + dither
    miss = (
        velocity
        + model.lag * accel
        - inputs
        + model.dither_delay * shove
        + (position + model.lead * velocity) @ coupling
    )
    return np.asarray(miss + model.integral * (data.terms[0, 0] + model.lead * data.terms[0, 1]) @ coupling @ coupling)


def equations(fit: Regression, slotted: bool) -> tuple[Array, Array]:
    """The weighted level rows: their slopes in each pair's weight, each access and the scalars, and their misses."""
    model, terms = fit.dynamics, fit.bumps.terms[..., :2, :]
    position, velocity, accel, steering, push, _, shove = terms[int(model.integral > 0)]
    count, coupling = len(model.access), laplacian(model.weights)
    a, b = np.triu_indices(count, 1)
    plain, ends = terms[0, 0] + model.lead * terms[0, 1], np.eye(count)[:, a] - np.eye(count)[:, b]
    shared = position + model.lead * velocity + model.integral * plain @ coupling
    design = np.empty((*position.shape, len(a) + count + len(SCALARS)))
    np.multiply((shared @ ends)[:, :, None], ends, out=design[..., : len(a)])
    if model.integral:
        design[..., : len(a)] += (plain @ ends)[:, :, None] * (model.integral * coupling @ ends)
    design[..., len(a) : -len(SCALARS)] = (model.delay * push - steering)[..., None] * np.eye(count)
    lead = (velocity + model.integral * terms[0, 1] @ coupling) @ coupling
    scalars = accel, lead, model.access * push, shove
    design[..., -len(SCALARS) :] = np.stack(scalars, -1)
    design, miss = (_centred(rows, fit.trust, slotted) for rows in (design, misses(model, fit.bumps)[:, :2]))
    design *= fit.trust[:, None, :, None]
    return design.reshape(miss.size, -1), (miss * fit.trust[:, None]).ravel()


def offsets(model: Dynamics, fit: Regression) -> Array:
    """The (n, 3) formation that best explains the law's constant. Where that says nothing, it is the mean shape."""
    shape, coupling = fit.bumps.terms[0, 0].mean(0), laplacian(model.weights)
    slope = model.integral * coupling @ coupling if model.integral else coupling
    strength = np.sqrt((fit.trust**2).sum(0))
    constant = np.einsum("kan,kn->an", misses(model, fit.bumps), fit.trust**2) / (strength**2 + TINY)
    found = shape.T + np.linalg.lstsq(strength[:, None] * slope, (strength * (constant - shape @ slope)).T, 1e-3)[0]
    return np.asarray(found - found.mean(0))


def _centred(rows: Array, trust: Array, slotted: bool) -> Array:
    if not slotted:
        rows -= np.einsum("kan...,kn->an...", rows, trust**2 / ((trust**2).sum(0) + TINY))
    return rows


def bounded_step(gram: Array, gradient: Array, room: Array) -> Array:
    """The least-squares step in which nothing falls by more than its `room`. What the rows say nothing of stays."""
    size = np.sqrt(gram.diagonal() + 1e-9 * gram.diagonal().max() + TINY)
    root = np.linalg.cholesky(gram / np.outer(size, size) + 1e-7 * np.eye(len(size)))
    target = root.T @ (room * size) - np.linalg.solve(root, gradient / size)
    return np.asarray(nnls(root.T, target, maxiter=50 * len(size))[0] / size - room)
