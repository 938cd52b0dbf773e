"""Assisted go-to: the stick input that the model says brings the accessible drones' mean to a point and keeps it there.

The plan is a few held pushes. Least squares weighs the distance from the goal over the whole forecast against their
size; the first is flown, and the plan is made again a tenth of a second later.
"""

import numpy as np

from groundstation.learning.swarm.dynamics import UNLIMITED, roll
from groundstation.learning.swarm.episodes import AHEAD, PAST, Windows
from groundstation.learning.swarm.model import Model
from onboard.vectors import Array, capped

SPEED = 2.0  # m/s, a full stick
PUSHES = 0, 10, 25, AHEAD + 1  # steps at which each begins and ends
EFFORT = 0.8  # s; a push of 1 m/s costs as much as being this many metres from the goal


def guide(model: Model, cut: Windows, goal: complex) -> tuple[complex, float]:
    """The push, and the furthest that the mean would be from the goal, from now on, if the stick were let go.

    `cut` is one window, and `goal` is in its coordinates, as north + i·east.
    """
    planned = np.arange(AHEAD + 1)[:, None]
    pushes = (planned >= PUSHES[:-1]) & (planned < PUSHES[1:])
    trials = cut.take(np.zeros(len(PUSHES), int))
    trials.steering[:, PAST:] = 0
    trials.steering[1:, PAST:, 0] = pushes.T
    unlimited = model.dynamics._replace(speed=UNLIMITED, accel=UNLIMITED)  # so that the pushes' effects add up
    real, linear = roll([model.dynamics, unlimited], trials)[:, :, :, model.watched, :2].mean(3)
    effects: Array = (linear[1:] - linear[0])[..., 0]
    gram = effects @ effects.T + EFFORT**2 * np.diag(pushes.sum(0))
    gap = goal - real[0] @ (1, 1j)
    return complex(capped(np.linalg.solve(gram, effects @ gap)[0], SPEED)), float(np.abs(gap).max())
