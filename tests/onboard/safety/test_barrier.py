import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from onboard.fleet import TICK, Airframe
from onboard.safety.barrier import barrier
from onboard.safety.gate import ROUNDING, Scene, gate
from onboard.safety.stopping import Horizon, body_of
from onboard.vectors import LEVEL, VERTICAL, capped
from sim.bench.filtering import crowded

LEASED = np.ones(1, bool)
airframes = st.builds(
    Airframe,
    max_speed=st.floats(0.2, 25),
    max_accel=st.floats(0.3, 15),
    max_jerk=st.floats(1, 100),
    setpoint_timeout=st.floats(0, 2),
)


def velocities(rng, limits):
    """A third at rest and many at the limit, in each plane."""
    random = rng.normal(size=limits.shape) + 1j * rng.normal(size=limits.shape) * (1, 0)
    return capped(random * limits, limits) * (rng.random(limits.shape) > 0.3)


@settings(max_examples=400)
@given(airframes, st.integers(0, 2**32), st.integers(0, 24), st.floats(0, 40), st.floats(0.001, 0.4), st.booleans())
def test_the_filter_always_has_an_answer_within_the_limits(airframe, seed, peers, spread, elapsed, stacking):
    """In any crowd, even one that is inside the margins or all at one point."""
    rng, kind = np.random.default_rng(seed), body_of(airframe)
    bodies = np.tile(kind, (1 + peers, 1))
    bodies["position"] = spread * velocities(rng, np.ones(bodies.shape)) - (0, 50)
    bodies["velocity"], bodies["command"] = velocities(rng, bodies["speed"]), velocities(rng, bodies["speed"])
    bodies["age"][1:] = bodies["free"][1:] = rng.uniform(0, 1, (peers, 1))
    horizon, own = Horizon(kind[None]), bodies[:1]
    scene = Scene(own, horizon.tube(bodies[1:, : 1 + stacking]), np.zeros(peers, int), horizon, elapsed, 2, 120)
    command = barrier(scene, 3 * velocities(rng, own["speed"]))
    assert (np.abs(command) <= own["speed"] + ROUNDING).all()
    assert (np.abs(command - own["command"]) <= own["accel"] * elapsed + ROUNDING).all()
    assert command[0, VERTICAL].imag == 0


def test_the_gate_passes_what_the_filter_proposes_and_not_always_what_was_wanted():
    rng, passed = np.random.default_rng(0), []
    for _ in range(400):
        scene, wanted = crowded(rng), np.array([[5 * np.exp(2j * np.pi * rng.random()), 0]])
        last = scene.own["command"]
        unfiltered = last + capped(wanted - last, scene.own["accel"] * TICK)
        passed.append([gate(scene, command, LEASED)[1][0] for command in (barrier(scene, wanted), unfiltered)])
    with_filter, without = np.mean(passed, 0)
    assert with_filter == 1
    assert without < 0.99


def test_a_command_that_leads_away_is_left_alone():
    kind = body_of(Airframe())
    bodies, horizon = np.tile(kind, (2, 1)), Horizon(kind[None])
    bodies["position"] = (0, -50), (2.6, -50)
    scene = Scene(bodies[:1], horizon.tube(bodies[1:, :1]), np.zeros(1, int), horizon, TICK, 2, 120)
    assert barrier(scene, np.array([[-0.1 + 0j, 0]]))[0, LEVEL] == -0.1
