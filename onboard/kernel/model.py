"""A vehicle's dynamics, from sampled transitions alone.

A state is a row of horizontal vectors (onboard/vectors.py): the position, one that gives the heading, then any others.
An action is a row of two reals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from onboard.kernel.embedding import Embedding, candidates
from onboard.vectors import Array

Dynamics = Callable[[Array, Array], Array]  # n states and n actions to the n next states


class Form(Enum):
    """The two invariant forms see each transition from where it began, and move it to wherever the vehicle is."""

    PLAIN = auto()  # samples stay where they were taken
    STEERED = auto()  # only the heading's direction counts, and actions are the vehicle's own, as a car's are
    HOLONOMIC = auto()  # its length counts too, and the action is a vector that turns with the rest

    def inputs(self, states: Array, actions: Array) -> tuple[Array, Array]:
        """The embedding's inputs, and the (n, 1) rotations out of their frames."""
        if self is Form.PLAIN:
            return np.concatenate([states, actions.view(complex)], 1).view(float), np.ones((len(states), 1))
        turn = np.exp(1j * np.angle(states[:, 1:2]))
        if self is Form.STEERED:
            return np.concatenate([states[:, 2:] / turn, actions.view(complex)], 1).view(float), turn
        return (np.concatenate([states[:, 1:], actions.view(complex)], 1) / turn).view(float), turn

    def samples(self, states: Array, actions: Array, following: Array) -> tuple[Array, Array]:
        """The inputs and outcomes of n transitions."""
        (inputs, turn), outcomes = self.inputs(states, actions), following.copy()
        if self is not Form.PLAIN:
            outcomes[:, 0] -= states[:, 0]
        return inputs, (outcomes / turn).view(float)

    def placed(self, outcomes: Array, states: Array, turn: Array) -> Array:
        following: Array = outcomes.view(complex) * turn
        if self is not Form.PLAIN:
            following[:, 0] += states[:, 0]
        return following


@dataclass(frozen=True)
class Model:
    form: Form
    embedding: Embedding

    @classmethod
    def learn(cls, form: Form, states: Array, actions: Array, following: Array, resolution: float = 1e-3) -> "Model":
        tried = candidates(*form.samples(states, actions, following), resolution)
        return cls(form, min(tried, key=lambda embedding: embedding.error))

    def __call__(self, states: Array, actions: Array) -> Array:
        """The mean next states."""
        inputs, turn = self.form.inputs(states, actions)
        return self.form.placed(self.embedding.mean(inputs), states, turn)

    def expect(self, state: Array, actions: Array, function: Callable[[Array], Array]) -> Array:
        """For each action from one state, the expectation of a function of the next state."""
        inputs, turn = self.form.inputs(np.tile(state, (len(actions), 1)), actions)
        moved = self.form.placed(self.embedding.outcomes, state[None], turn[:1])
        return self.embedding.expect(inputs, function(moved))
