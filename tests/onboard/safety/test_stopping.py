"""The closed-form tube against step-by-step flight."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from onboard.fleet import Airframe
from onboard.safety.clearance import clearance
from onboard.safety.guard import reach
from onboard.safety.stopping import Horizon, advance, body_of, braking, resumed
from onboard.vectors import along, capped

RUNS, STEP = 64, 0.01
airframes = st.builds(
    Airframe,
    max_speed=st.floats(1, 10),
    max_accel=st.floats(2, 6),
    max_jerk=st.floats(5, 20),
    setpoint_timeout=st.floats(0.1, 1),
    position_error=st.just(0.0),
    tracking_error=st.just(0.0),
)
seeds = st.integers(0, 2**32)


def disc(rng, size=()):
    """Points of the unit disc, most of them on its rim."""
    return np.minimum(1.5 * rng.random(size), 1) * np.exp(2j * np.pi * rng.random(size))


def moving(airframe, rng):
    body = body_of(airframe)[None, :1].copy()
    body["command"] = disc(rng) * body["speed"]
    body["velocity"] = capped(body["command"] + disc(rng) * body["accel"] * body["lag"], body["speed"])
    return body


def futures(body, rng, free, seconds):
    """Positions on every STEP of flights that push hard while `free(t)`, and otherwise brake or die."""
    bodies, push = np.repeat(body[0], RUNS), disc(rng, RUNS)
    death, positions = rng.uniform(0, 2 * seconds, RUNS) * rng.random(RUNS) ** 2, [body["position"][0].repeat(RUNS)]
    for t in np.arange(1, seconds / STEP + 1) * STEP:
        advance(bodies, STEP)
        push = np.where(rng.random(RUNS) < 0.02, disc(rng, RUNS), push)
        pushed = capped(bodies["command"] + push * bodies["accel"] * STEP, bodies["speed"])
        command = np.where(free(t) & (t < death), pushed, braking(bodies, STEP))
        held = (t >= death) & (t < death + bodies["overrun"] - 2 * STEP)
        bodies["command"] = np.where(held, bodies["command"], command)
        positions.append(bodies["position"].copy())
    return np.array(positions)


def outside(body, positions):
    """How far each position is outside the tube at its time."""
    horizon = Horizon(body)
    horizon.times = np.arange(len(positions)) * STEP
    tube = horizon.tube(body)
    offset = positions - tube.start[0].T
    return np.abs(offset - along(offset, tube.span[0].T)) - tube.radius[0].T


@settings(max_examples=25)
@given(airframes, st.floats(0, 1.5), seeds)
def test_the_tube_holds_everything_that_a_drone_can_do(airframe, free, seed):
    rng = np.random.default_rng(seed)
    body = moving(airframe, rng)
    body["free"] = free
    positions = futures(body, rng, lambda t: t <= free, seconds=9)
    assert outside(body, positions).max() < 1e-3
    assert np.abs(positions).max() <= reach(body, body["free"])[0, 0] + 1e-3


def test_control_a_tube_without_growth_or_overrun_does_not():
    for field in "free", "overrun":
        rng = np.random.default_rng(1)
        body = moving(Airframe(), rng)
        body["free"], body["command"], body["velocity"] = 0.3, 4, 4
        positions = futures(body, rng, lambda t: t <= 0.3, seconds=6)
        body[field] = 0
        assert outside(body, positions).max() > 0.5


@settings(max_examples=15)
@given(airframes, st.floats(0.05, 4), st.floats(0.05, 1), seeds)
def test_a_second_spell_of_freedom_strays_no_further_than_allowed(airframe, rested, again, seed):
    rng = np.random.default_rng(seed)
    body = moving(airframe, rng)
    body["free"] = 0.5
    positions = futures(body, rng, lambda t: t <= 0.5 or 0 < t - 0.5 - rested <= again, seconds=12)
    assert outside(body, positions).max() < resumed(body, rested, again)[0, 0] + 1e-3


@settings(max_examples=25)
@given(airframes, airframes, st.floats(0, 0.6), seeds)
def test_clearance_never_exceeds_the_true_distance_even_between_knots(first, second, free, seed):
    rng = np.random.default_rng(seed)
    own, other = moving(first, rng), moving(second, rng)
    other["position"], other["free"] = 15 * disc(rng), free
    horizon = Horizon(np.concatenate([own, other]))
    gap = clearance(horizon.tube(own), horizon.tube(other))[0].min()
    mine, theirs = futures(own, rng, lambda t: False, 9), futures(other, rng, lambda t: t <= free, 9)
    assert gap <= np.abs(mine[::3, :, None] - theirs[::3, None]).min() + 1e-3
