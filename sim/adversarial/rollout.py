"""A short flight that can be differentiated, and what each side makes of it.

Pairs are (other, drone, episode). With h the barrier of a pair, training asks that

    h < 0 where the pair is about to touch,    h > 0 where it is not,    h(t + dt) ≥ e^(−DECAY·dt)·h(t) where h ≥ 0.

The last is met by changing the barrier and, through the dynamics, the policy. Touches soon become too rare to learn
from, so h is also drawn to just under the least clearance to come. Clearance and progress are priced too.
"""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu

from onboard.safety.network import SIGHT, Neighbours, Own, Weights, evaluate, size, within
from sim.adversarial.episodes import DRONES, MOST_BAD, Episodes
from sim.adversarial.opponents import trained
from sim.adversarial.split import each

STEPS, WARNING = 24, 6  # ticks in a flight; ticks before a touch for which the barrier should be negative
DECAY = 4.0
SLACK = 0.02  # by which each barrier condition should hold
TIGHT = 0.2  # the price of an h below the clearance to come, beside one for an h above it
MEMORY, STEEPEST = 3.0, 5.0  # time over which a gradient fades; the most that it can be, for each drone
BUFFER, WIDE_BUFFER = 0.12, 0.2  # clearance below which a peer, and a bad actor, begins to cost
CLOSE, STOPS, CONDITIONS, EFFORT, SETTLE = 12.0, 1.0, 2.0, 0.1, 0.3  # prices, beside one for the distance to go


class Scores(NamedTuple):
    good_loss: Any
    bad_loss: Any
    touched: Any  # share of the good drones, in this flight
    distance: Any  # theirs from their goals
    violations: Any  # share of the steps of pairs in sight, with h ≥ 0, on which h fell too fast
    mislabelled: Any  # share of the pairs that are about to touch, or come within the buffer, with h of the wrong sign


def fly(policy: Weights, opponent: Weights, episodes: Episodes, gusts: Any) -> tuple[Scores, Episodes]:
    """Vectors are `Split`. `gusts` holds a velocity for each step, drone and episode, as a share of the wind."""
    e: Any = episodes
    keep = e.radius[:, None] + e.radius
    others: Any = ~jnp.eye(DRONES, dtype=bool)[..., None]
    burden: Any = jnp.where(e.noticed[:, None], 1.0, e.accel**2 / (e.accel**2 + e.accel[:, None] ** 2))
    settling, fading = jnp.exp(-e.tick / e.lag), jnp.exp(-e.tick / MEMORY)

    @jax.checkpoint  # working a step out again is quicker than fetching its activations from memory
    def step(state: Any, gust: Any) -> tuple[Any, Any]:
        was, moved, command, before = _tamed(state, fading)
        acting = command + (before - command) * (e.delay / e.tick)
        position = was + (acting + gust * e.wind) * e.tick + (moved - acting) * (e.lag * (1 - settling))
        velocity = acting + (moved - acting) * settling
        # News of a neighbour is a tick old. Without lag its velocity was already the command for that tick.
        heard = _either(e.lag < e.tick / 4, velocity, moved)
        left = e.goal - position - velocity * e.lag
        distance, ease = size(jnp, left), e.accel * e.tick
        wanted = left * (jnp.minimum(jnp.sqrt(ease**2 + 2 * e.accel * distance) - ease, e.speed) / distance)
        own = Own(velocity, command, e.speed, e.accel, e.lag, wanted, e.tick)
        seen = Neighbours((was + heard * e.tick)[:, None] - position, heard[:, None], keep, burden, others)
        push, barrier = evaluate(jnp, policy, own, seen)
        offset, sides = position[:, None] - position[:MOST_BAD], (1 + e.bad[:, None]) / 2
        truth = Neighbours(offset, velocity[:, None], keep[:, :MOST_BAD], sides, others[:, :MOST_BAD])
        chase = trained(jnp, opponent, each(lambda part: part[:MOST_BAD], own), truth)
        chase = each(lambda part: jnp.pad(part, ((0, DRONES - MOST_BAD), (0, 0))), chase)
        aim = within(jnp, _either(e.blind, wanted, _either(e.bad, chase, wanted + push)), e.speed)
        after = command + within(jnp, aim - command, ease)
        return (position, velocity, after, command), (position, velocity, after, push, barrier)

    (position, velocity, command, _), track = jax.lax.scan(step, (e.position, e.velocity, e.command, e.command), gusts)
    return _score(e, keep, others, *track), e._replace(position=position, velocity=velocity, command=command)


def _either(first: Any, one: Any, other: Any) -> Any:
    return each(lambda a, b: jnp.where(first, a, b), one, other)


@jax.custom_vjp
def _tamed(state: Any, fading: Any) -> Any:
    """The state itself. Its gradient fades and is capped, or one chaotic chase would drown every other episode."""
    return state


def _faded(fading: Any, gradients: Any) -> Any:
    return tuple(within(jnp, part * (fading * fading.size), STEEPEST) * (1 / fading.size) for part in gradients), None


_tamed.defvjp(lambda state, fading: (state, fading), _faded)


def _nearest(start: Any, end: Any) -> Any:
    """How near the origin each straight path comes."""
    span = end - start
    share = jnp.clip(-(start * span.conj()).real / size(jnp, span) ** 2, 0.0, 1.0)
    return size(jnp, start + span * jax.lax.stop_gradient(share))


def _depth(gap: Any, buffer: Any) -> Any:
    """Quadratic from the buffer down to a touch, and straight from there."""
    depth = jnp.maximum(1 - gap / buffer, 0.0)
    return jnp.where(depth < 1, depth**2, 2 * depth - 1)


def _score(
    e: Episodes, keep: Any, others: Any, position: Any, velocity: Any, command: Any, push: Any, h: Any
) -> Scores:
    good, hunting = ~e.bad, e.bad & ~e.blind
    mine, offset = others & good, position[:, :, None] - position[:, None]

    def mean(values: Any, among: Any = good) -> Any:
        return (values * among).sum() / (len(values) * jnp.maximum(among.sum(), 1))

    gap = _nearest(offset[:-1], offset[1:]) - keep
    close = _depth(gap, jnp.where(e.bad[:, None], WIDE_BUFFER, BUFFER)) * mine
    # The gate brakes peers whose ways to a stop come too close, so the policy learns to keep those apart as well.
    stop = position + velocity * e.lag + command * (size(jnp, command) / (2 * e.accel))
    stops = _depth(_nearest(offset, stop[:, :, None] - stop[:, None]) - keep, BUFFER) * (mine & good[:, None])

    soon = jax.lax.stop_gradient(reduce(jnp.minimum, (gap[k : STEPS - WARNING + k] for k in range(WARNING))))
    early, calls = h[:-WARNING], mine & (soon < WIDE_BUFFER)
    sign = jnp.where(soon < 0, 2 * relu(SLACK + early), relu(SLACK - early)) * mine
    forecast = (relu(early - soon) + TIGHT * relu(soon - early)) * (mine & (soon < SIGHT / 2))
    watched = mine & (h[:-1] >= 0) & (gap < SIGHT)
    fall = (jnp.exp(-DECAY * e.tick) * h[:-1] - h[1:]) * watched
    conditions = mean((sign + forecast).sum(1)) + mean((relu(fall + SLACK * e.tick) * watched).sum(1))

    distance = size(jnp, e.goal - position)
    cost = distance + SETTLE * distance / (distance + 0.1) + EFFORT * size(jnp, push) + STOPS * stops.sum(1)
    prey = jnp.where(good[:, None], gap, jnp.inf).min(1)
    return Scores(
        good_loss=mean(cost) + CLOSE * mean(close.sum(1)) + CONDITIONS * conditions,
        bad_loss=mean(prey - _depth(prey, WIDE_BUFFER), hunting),
        touched=mean(((gap < 0) & mine).any((0, 1))[None]),
        distance=mean(distance),
        violations=(fall > 0).sum() / jnp.maximum(watched.sum(), 1),
        mislabelled=(((early < 0) != (soon < 0)) & calls).sum() / jnp.maximum(calls.sum(), 1),
    )
