"""What a drone learns: how its measured motion answers the command that the gate passes.

The reference, the position loop and the autopilot all lie in between, and are learned as one. A model of the airframe
alone would mislead, because the position loop undoes whatever takes the aircraft off its reference. To bring the
aircraft onto a path, the controller has to move the reference off it.
"""

from collections.abc import Sequence

import numpy as np

from onboard.kernel.model import Form
from onboard.safety.tracking import Tracker
from onboard.vectors import LEVEL, Array

STEP = 0.2  # s
LONGEST_TICK = 0.16  # s; nothing is interpolated across a longer one
# The vectors of a state. The action is the command's rate of change, so it shows as the next state's RAMP.
VECTORS = POSITION, COMMAND, RAMP, SETTLING, OFFSET, EXCESS, GAINED, SLIP = range(8)
FEWEST, MOST = 60, 150  # samples in a model
VARIETY = 0.1  # share of the largest action by which the samples' actions must be unforeseeable from their states

SAMPLE = np.dtype((complex, (2, len(VECTORS))))  # a state and the next
Reading = tuple[complex, ...]


def reading(tracker: Tracker, seconds: float) -> Reading:
    """Taken on each tick, before its command is chosen."""
    position, velocity, command = tracker.body[LEVEL].item()[:3]
    return seconds, position, velocity, command, tracker.position[LEVEL], tracker.velocity[LEVEL], tracker.slip[LEVEL]


def states(readings: Array, times: Array) -> Array:
    """At all but the first of `times`, which are one STEP apart."""
    place = np.interp(times, readings[:, 0].real, np.arange(len(readings)))
    row = np.minimum(place.astype(int), len(readings) - 2)
    between = readings[row] + (readings[row + 1] - readings[row]) * (place - row)[:, None]
    _, reference, pace, command, position, velocity, slip = between[1:].T
    raised, gained = (between[1:, 3::2] - between[:-1, 3::2]).T
    vectors = position, command, raised / STEP, pace - command, position - reference, velocity - pace, gained, slip
    return np.array(vectors).T.copy()


def transitions(taken: Sequence[Reading]) -> Array:
    """(n, 2, vectors): a state and the next. None overlaps another, which would flatter the leave-one-out error."""
    readings, found = np.array(taken).reshape(-1, 7), [np.empty((0, 2, len(VECTORS)), complex)]
    for stretch in np.split(readings, np.flatnonzero(np.diff(readings[:, 0].real) > LONGEST_TICK) + 1):
        if len(stretch) and len(times := np.arange(stretch[0, 0].real, stretch[-1, 0].real, STEP)) > 2:
            flown = states(stretch, times)
            found.append(np.stack([flown[:-1], flown[1:]], 1))
    return np.concatenate(found)


def parts(samples: Array) -> tuple[Array, Array, Array]:
    """The states, actions and next states."""
    return samples[:, 0], samples[:, 1, RAMP, None].copy().view(float), samples[:, 1]


def lack(samples: Array) -> str:
    """Why the samples would not do, if they would not."""
    if not FEWEST <= len(samples) <= MOST:
        return f"has {len(samples)} usable steps of {STEP} s, and needs {FEWEST} to {MOST}"
    inputs, _ = Form.HOLONOMIC.samples(*parts(samples))
    given, actions = np.column_stack([inputs[:, :-2], np.ones(len(inputs))]), inputs[:, -2:]
    unforeseen = actions - given @ np.linalg.lstsq(given, actions)[0]
    varied = unforeseen.std(0).min() > VARIETY * max(np.abs(actions).max(), 1.0)
    return "" if varied else "flies too evenly to show what a change of command does"


def to_rows(samples: Array) -> Array:
    """Samples travel as a mission's rows do, with one vector in each."""
    vectors = samples.ravel()
    return np.column_stack([np.arange(len(vectors)), vectors.real, vectors.imag, np.zeros(len(vectors))])


def of_rows(rows: Array) -> Array:
    """None at all, if they are not whole samples."""
    whole = rows[: 0 if len(rows) % (2 * len(VECTORS)) else None].astype(float)
    return np.asarray(whole[:, 1] + 1j * whole[:, 2]).reshape(-1, 2, len(VECTORS))
