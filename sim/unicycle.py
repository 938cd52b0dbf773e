"""The tracking problem that SOCKS publishes: a unicycle after a target that runs along a V, faster than it can.

    ẋ = v sin θ + w₁,    ẏ = v cos θ + w₂,    θ̇ = ω + w₃

The heading is clockwise from +y, so with y as north a state is the two vectors y + ix and e^(iθ).
"""

from collections.abc import Callable

import numpy as np

from onboard.kernel.control import GRID, Controller, Residuals
from onboard.kernel.embedding import Embedding
from onboard.kernel.model import Dynamics, Form, Model
from onboard.vectors import Array

STEP, NOISE = 0.1, 0.01  # s; the deviation of each w, which is held for a step
BOUNDS = np.array([(0.1, -10.1), (1.1, 10.1)])  # of v and ω
START = np.array([-0.8j, 1])
_X = 0.1 * np.arange(20) - 1
TARGETS = np.abs(_X) - 0.5 + 1j * _X  # after each step
_SLOWER = 0.05 * np.arange(40) - 0.95
FEASIBLE = np.array([0.5 - 1j, np.exp(0.75j * np.pi)]), np.abs(_SLOWER) - 0.5 + 1j * _SLOWER  # a start and targets
OBSTACLE = -0.3 - 0.05j, 0.15  # centre and radius; it is no part of the published problem
STEPS, ROUNDS, DAMPING = 8, 2, 0.01  # of the look-ahead
PUBLISHED = {Form.PLAIN: (1500, 3.0, 1e-7), Form.STEERED: (100, 1.5, 1e-5)}  # M, σ and λ

Policy = Callable[[Array, Array], Array]  # a state and the targets from now on, to an action


def step(states: Array, actions: Array, rng: np.random.Generator | None = None) -> Array:
    """Exactly: the path is an arc, and its chord points half-way round it. Without `rng` there is no noise."""
    noise = rng.normal(0, NOISE, (3, len(states))) if rng else np.zeros(3)
    half = (actions[:, 1] + noise[2]) * (STEP / 2)
    swing = np.exp(1j * half)
    chord = actions[:, 0] * np.sinc(half / np.pi) * states[:, 1] * swing + noise[1] + 1j * noise[0]
    return np.stack([states[:, 0] + STEP * chord, states[:, 1] * swing**2], 1)


def transitions(rng: np.random.Generator, count: int, form: Form) -> tuple[Array, Array, Array]:
    """Random actions: from anywhere within 1.2 of the origin for the plain form, and otherwise from the origin."""
    x, y, heading = rng.uniform(-1, 1, (3, count)) * (form is Form.PLAIN)
    states = np.stack([1.2 * (y + 1j * x), np.exp(2j * np.pi * heading)], 1)
    actions = rng.uniform(BOUNDS[0], BOUNDS[1], (count, 2))
    return states, actions, step(states, actions, rng)


def learned(rng: np.random.Generator, count: int = 100, form: Form = Form.STEERED) -> Model:
    return Model.learn(form, *transitions(rng, count, form))


def controller(dynamics: Dynamics) -> Controller:
    return Controller(dynamics, BOUNDS, STEPS, ROUNDS, DAMPING)


def misses(targets: Array) -> Residuals:
    """From each coming target. Steps beyond the last count for nothing."""
    return lambda states, _: (states[:, : len(targets), 0] - targets[: states.shape[1]]).copy().view(float)


def looking_ahead(dynamics: Dynamics) -> Policy:
    search = controller(dynamics)
    return lambda state, targets: search.act(state, misses(targets))


def as_published(rng: np.random.Generator, form: Form) -> Policy:
    """The authors' settings: one step, the cheapest candidate by Σ βᵢ cost(Yᵢ), and a fixed bandwidth and ridge."""
    count, bandwidth, ridge = PUBLISHED[form]
    model = Model(form, Embedding(*form.samples(*transitions(rng, count, form)), bandwidth, [ridge], trend=0))
    grid = BOUNDS.mean(0) + GRID * np.diff(BOUNDS, axis=0) / 2
    tried = grid if form is Form.PLAIN else rng.uniform(BOUNDS[0], BOUNDS[1], (100, 2))

    def policy(state: Array, targets: Array) -> Array:
        costs = model.expect(state, tried, lambda moved: np.abs(moved[:, 0] - targets[0]) ** 2)
        return np.asarray(tried[costs.argmin()])

    return policy


def drive(policy: Policy, rng: np.random.Generator, state: Array = START, targets: Array = TARGETS) -> Array:
    """The position after each step."""
    track = []
    for now in range(len(targets)):
        state = step(state[None], policy(state, targets[now:])[None], rng)[0]
        track.append(state[0])
    return np.array(track)


def intrusion(states: Array) -> Array:
    return np.asarray(OBSTACLE[1] - np.abs(states[..., :1] - OBSTACLE[0]))


def drive_round(model: Model, rng: np.random.Generator) -> tuple[Array, int]:
    """The same with an obstacle in the way, and the number of steps on which no lottery could keep out of it."""
    search, decisions = controller(model), []

    def policy(state: Array, targets: Array) -> Array:
        decisions.append(search.decide(state, misses(targets), intrusion, rng))
        return decisions[-1].action

    return drive(policy, rng), sum(not decision.feasible for decision in decisions)
