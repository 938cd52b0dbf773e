"""The structure that Covey's model assumes, which is the mean of its GP. With L the Laplacian of the weights:

    z = position − offset + lead·v
    f = −L z + η + access·u(t − delay) + dither(t − dither_delay) − stale·degree·v
    w → f, scaled into the speed limits and changing within the acceleration limits
    dv/dt = (w − v) / lag,    dη/dt = −integral·L² z, from the drones that are not limited

Only differences of position enter, so it is the same everywhere. η is the PI law's hidden integrator, Lξ. A forecast
first follows the last seconds of measurements with a Kalman filter, which finds v and η, and then runs free.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from groundstation.learning.swarm.episodes import PAST, STEP, Windows
from onboard.behaviours.formation import HELD_BACK
from onboard.vectors import Array

UNLIMITED = 1000.0  # m/s or m/s²
LIMITS = "speed", "climb_speed", "accel", "climb_accel"
DOUBT = 30.0  # of the velocity and the integrator before any is seen, in position noises a second


class Dynamics(NamedTuple):
    weights: Array  # (n, n) 1/s
    access: Array  # (n,) the share of the operator's velocity that each drone takes
    offsets: Array  # (n, 3) m
    integral: float = 0.0  # 0 under P, and 1 under PI
    lag: float = 0.0  # s
    climb_lag: float = 0.0
    lead: float = 0.0  # s of their own velocity that the drones add to what they share
    stale: float = 0.0  # s by which what they hear is old
    delay: float = 0.0  # s
    dither_delay: float = 0.0  # the manoeuvre is computed on board, so no radio holds it up
    speed: float = UNLIMITED
    climb_speed: float = UNLIMITED
    accel: float = UNLIMITED
    climb_accel: float = UNLIMITED
    freeze: float = 1.0  # 1 if the integrator stops while a drone is limited, and 0 if it winds up
    restless: float = 3.0  # velocity that the model misses in each step, in position noises a second


def laplacian(weights: Array) -> Array:
    matrix: Array = np.eye(weights.shape[-1]) * weights.sum(-1)[..., None] - weights
    return matrix


def roll(models: Sequence[Dynamics], cut: Windows) -> Array:
    """Where each of m models puts the drones from the present on: (m, w, steps, n, 3)."""

    def each(*names: str) -> Array:  # shaped like the states, which are (m, axes, w, n)
        return np.array([[getattr(model, name) for name in names] for model in models], np.float32)[..., None, None]

    weights = np.array([model.weights for model in models], np.float32)[:, None]
    coupling, drag = -laplacian(weights), each("stale") * weights.sum(-1)[:, :, None]
    lag, lead, integral = each("lag", "lag", "climb_lag"), each("lead"), STEP * each("integral")
    eased = -np.expm1(-STEP / np.maximum(lag, 1e-3))
    carried, freeze, integrates = lag * eased, each("freeze"), bool(integral.any())
    speed, slew = each("speed", "climb_speed"), STEP * each("accel", "climb_accel")
    gains = _gains(eased[:, 0, 0, 0], carried[:, 0, 0, 0], each("restless").ravel(), integral.ravel() > 0)

    origin = cut.position[:, PAST].mean(1, keepdims=True)  # single precision is enough near here
    measured = (cut.position[:, : PAST + 1] - origin[:, None]).transpose(1, 3, 0, 2).astype(np.float32, order="C")
    offsets = np.array([model.offsets.T for model in models], np.float32)[:, :, None]
    drives, first = _drives(models, cut), PAST - int(cut.history.max())
    position = np.zeros((len(models), *measured.shape[1:]), np.float32)
    velocity, command, force, track = position.copy(), position.copy(), position.copy(), []
    for step in range(first, cut.seen.shape[1]):
        age = cut.history - PAST + step
        if step <= PAST:
            surprise = (measured[step] - position) * cut.seen[:, step]
            to_position, to_velocity, to_force = gains[:, :, None, age.clip(0), None]
            position += to_position * surprise
            velocity += to_velocity * surprise
            if integrates:
                force += to_force * (surprise - surprise.mean(-1, keepdims=True))  # Lξ sums to zero
            if (new := age == 0).any():
                position[:, :, new], velocity[:, :, new], force[:, :, new] = measured[step][:, new], 0, 0
        if step >= PAST:
            track.append(position.copy())
        pull = (position - offsets + lead * velocity) @ coupling
        wanted = pull + force + drives[step] - drag * velocity
        scale = _within(wanted, speed).min(1, keepdims=True)
        wanted *= scale
        if step <= PAST:
            command[:, :, age == 0] = wanted[:, :, age == 0]
        change = wanted - command
        share = _within(change, slew)
        command += change * share[:, [0, 0, 1]]
        if integrates:  # both switches are ramps, so that a fit can find them
            behind = np.abs(change[:, :2]).max(1, keepdims=True) * (1 - share[:, :1]) / HELD_BACK
            limited = np.minimum(np.maximum(20 * (1 - scale), behind**2), 1)
            force -= integral * ((pull * (1 - freeze * limited)) @ coupling)
        late = velocity - command
        position += STEP * command + carried * late
        velocity -= eased * late
    return np.asarray(np.array(track).transpose(1, 3, 0, 4, 2) + origin[:, None])


def _within(vectors: Array, limits: Array) -> Array:
    """The factors, at most 1, that bring the level part and the vertical part of each vector within their limits."""
    squares = vectors * vectors
    squares[:, 1] += squares[:, 0]
    factors: Array = limits / np.maximum(np.sqrt(squares[:, 1:]), limits)
    return factors


def _drives(models: Sequence[Dynamics], cut: Windows) -> Array:
    """The inputs as each drone feels them: (steps, m, axes, w, n)."""
    steering = cut.steering.transpose(1, 2, 0).astype(np.float32)[..., None]
    dither = cut.dither.transpose(1, 3, 0, 2).astype(np.float32, order="C")
    late = {delay: _delayed(dither, delay) for delay in {model.dither_delay for model in models}}
    drives = [_delayed(steering, m.delay) * m.access.astype(np.float32) + late[m.dither_delay] for m in models]
    return np.stack(drives, 1)


def _delayed(series: Array, seconds: float) -> Array:
    whole, part = divmod(seconds / STEP, 1)
    newer, older = (series[(np.arange(len(series)) - int(whole) - back).clip(0)] for back in (0, 1))
    return np.asarray(newer + np.float32(part) * (older - newer))


def _gains(eased: Array, carried: Array, restless: Array, integrates: Array) -> Array:
    """Kalman gains on one drone's position, velocity and η, by steps since it was first seen: (3, m, PAST + 1)."""
    flow, zero = np.tile(np.eye(3), (len(eased), 1, 1)), np.zeros(len(eased))
    flow[:, 0, 1], flow[:, 0, 2], flow[:, 1, 1], flow[:, 1, 2] = carried, STEP - carried, 1 - eased, eased
    kick = restless[:, None] * np.column_stack([STEP - carried, eased, zero])
    noise = kick[:, :, None] * kick[:, None]
    noise[:, 2, 2] = integrates * (STEP * restless) ** 2
    doubt = np.eye(3) * np.column_stack([zero + 1e6, zero + DOUBT**2, integrates * DOUBT**2])[:, None]
    gains = []
    for _ in range(PAST + 1):
        gains.append(doubt[:, :, 0] / (doubt[:, :1, 0] + 1))
        doubt = flow @ (doubt - gains[-1][:, :, None] * doubt[:, :1]) @ flow.swapaxes(1, 2) + noise
    return np.array(gains, np.float32).transpose(2, 1, 0)
