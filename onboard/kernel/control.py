"""Choosing an action by looking several steps ahead along a model's mean outcomes.

The cost is a sum of squares, so the search is Gauss–Newton within the actions' bounds, from the last step's plan.
Slopes come from flying the plan and a nudge of each of its numbers, all in one batch, so any model will do.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import daqp
import numpy as np

from onboard.kernel.mixing import mix
from onboard.kernel.model import Dynamics, Model
from onboard.vectors import Array

Residuals = Callable[[Array, Array], Array]  # (n, steps, …) states and actions to (n, r) reals, to square and sum
Constraints = Callable[[Array], Array]  # (…, vectors) states to (…, k) reals, whose expectations must not exceed 0

NUDGE = 0.05  # of an action's half-range
TRUSTED = 0.3  # likewise; a larger change is tried before it is taken
SHARES = 0.6 ** np.arange(8)  # of that change
GRID = np.array(list(itertools.product(np.linspace(-1, 1, 10), np.linspace(-1, 1, 21))))  # a mixed policy's candidates
WALL = 10.0  # weight of a broken constraint in the look-ahead


class Decision(NamedTuple):
    action: Array
    feasible: bool  # if not, no lottery keeps the constraints, and this action is from the one that breaks them least


class Controller:
    def __init__(self, dynamics: Dynamics, bounds: Array, steps: int, rounds: int, damping: float) -> None:
        """`bounds` are the lowest and the highest action. `damping` is the cost of changing one by its half-range."""
        self.dynamics, self.rounds, self.damping = dynamics, rounds, damping
        self._middle, self._half = bounds.mean(0), (bounds[1] - bounds[0]) / 2
        self._plan = np.zeros((steps, 2))  # from −1 to 1
        self._nudges = NUDGE * np.eye(2 * steps + 1, 2 * steps, -1).reshape(-1, steps, 2)

    def act(self, state: Array, residuals: Residuals, passed: float = 1.0) -> Array:
        """The first action of the best plan. `passed` is the share of a step since the last call."""
        self._plan[:-1] += passed * (self._plan[1:] - self._plan[:-1])
        for _ in range(self.rounds):
            flown = residuals(*self._fly(state, self._plan + self._nudges))
            slopes, plan = (flown[1:] - flown[0]) / NUDGE, self._plan.ravel()
            curvature = slopes @ slopes.T + self.damping * np.eye(len(plan))
            change, _, status, _ = daqp.solve(
                curvature, slopes @ flown[0], np.zeros((0, len(plan))), 1 - plan, -1 - plan
            )
            if status < 1:
                raise ArithmeticError(f"daqp status {status}")
            tried = np.clip(plan + SHARES[:, None] * change, -1, 1).reshape(len(SHARES), -1, 2)
            far = np.abs(change).max() > TRUSTED
            self._plan = tried[(residuals(*self._fly(state, tried)) ** 2).sum(1).argmin() if far else 0]
        action: Array = self._middle + self._half * self._plan[0]
        return action

    def decide(
        self, state: Array, residuals: Residuals, constraints: Constraints, rng: np.random.Generator
    ) -> Decision:
        """The same under constraints. The look-ahead steers clear, and a mixed policy holds them for the next step."""
        assert isinstance(self.dynamics, Model), "expectations need the samples"

        def walled(states: Array, actions: Array) -> Array:
            broken = np.maximum(constraints(states), 0.0).reshape(len(states), -1)
            return np.concatenate([residuals(states, actions), WALL * broken], 1)

        self.act(state, walled)
        plans = np.tile(self._plan, (len(GRID) + 1, 1, 1))
        plans[1:, 0] = GRID
        states, actions = self._fly(state, plans)
        first = actions[:, 0].copy()
        shares, feasible = mix((walled(states, actions) ** 2).sum(1), self.dynamics.expect(state, first, constraints))
        return Decision(rng.choice(first, p=shares), feasible)  # always taking the likeliest would void the constraints

    def _fly(self, state: Array, plans: Array) -> tuple[Array, Array]:
        actions = self._middle + self._half * plans
        states = np.empty((plans.shape[1] + 1, len(plans), len(state)), complex)
        states[0] = state
        for step in range(plans.shape[1]):
            states[step + 1] = self.dynamics(states[step], actions[:, step])
        return states[1:].swapaxes(0, 1), actions
