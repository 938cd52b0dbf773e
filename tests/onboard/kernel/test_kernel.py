import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from onboard.kernel.control import GRID, Controller
from onboard.kernel.embedding import Embedding
from onboard.kernel.mixing import mix
from onboard.kernel.model import Form, Model
from sim import unicycle
from sim.eights import rms

SEEDS = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def model():
    return unicycle.learned(np.random.default_rng(1))


def test_the_unicycle_reaches_the_published_test_vector():
    position, heading = unicycle.step(np.array([[0, 1 + 0j]]), np.array([[1.0, 10.0]]))[0]
    assert (position.imag, position.real, np.angle(heading)) == pytest.approx((0.045970, 0.084147, 1), abs=1e-6)


def test_without_the_trend_the_weights_are_the_published_ones():
    inputs, asked = np.random.default_rng(0).normal(size=(2, 30, 3))

    def gram(a, b):
        return np.exp(-((a[:, None] - b) ** 2).sum(-1) / (2 * 1.5**2))

    beta = np.linalg.solve(gram(inputs, inputs) + 1e-5 * 30 * np.eye(30), gram(inputs, asked)).T
    embedding = Embedding(inputs, np.sin(inputs), 1.5, [1e-5], trend=0)
    assert embedding.expect(asked, np.eye(30)) == pytest.approx(beta, abs=1e-8)
    assert embedding.mean(asked) == pytest.approx(beta @ np.sin(inputs), abs=1e-8)


def test_the_error_is_that_of_really_leaving_each_sample_out():
    inputs, outcomes = np.random.default_rng(0).normal(size=(2, 12, 2))
    misses = [
        Embedding(np.delete(inputs, i, 0), np.delete(outcomes, i, 0), 1.0, [0.12 / 11], 0).mean(inputs[[i]])
        - outcomes[i]
        for i in range(12)
    ]
    assert Embedding(inputs, outcomes, 1.0, [0.01], 0).error == pytest.approx(np.linalg.norm(misses) / np.sqrt(12))


def test_bandwidth_and_regularisation_follow_the_data():
    def fitted(rate):
        rng = np.random.default_rng(0)
        states, actions = np.tile([0, 1 + 0j], (100, 1)), rng.uniform(-1, 1, (100, 2))
        following = states + np.sin(rate * actions) + rng.normal(0, 0.01, (100, 2))
        return Model.learn(Form.STEERED, states, actions, following).embedding

    assert fitted(6).bandwidth[0] < fitted(1).bandwidth[0]
    inputs, noise = np.random.default_rng(0).normal(size=(2, 100, 2))
    clean, noisy = (Embedding(inputs, np.sin(inputs) + size * noise, 2.0) for size in (0.003, 0.3))
    assert noisy.ridge > 100 * clean.ridge


@given(st.complex_numbers(max_magnitude=1e4), st.floats(-7, 7))
def test_samples_from_the_origin_serve_at_any_pose(model, position, heading):
    actions = np.random.default_rng(0).uniform(*unicycle.BOUNDS, (20, 2))
    states = np.tile([position, np.exp(1j * heading)], (20, 1))
    truth = unicycle.step(states, actions)
    assert np.abs(model(states, actions) - truth).max() < 0.005
    assert np.abs(model.expect(states[0], actions, lambda moved: moved) - truth).max() < 0.005


def test_the_plain_form_tracks_but_knows_only_where_it_was_sampled():
    rng = np.random.default_rng(2)
    plain = unicycle.learned(rng, 300, Form.PLAIN)
    assert rms(unicycle.TARGETS - unicycle.drive(unicycle.looking_ahead(plain), rng)) < 0.2
    inputs, _ = Form.PLAIN.inputs(np.array([(0, 1), (10, 1)], complex), np.full((2, 2), 0.5))
    near, far = plain.embedding.novelty(inputs)
    assert near < 1.5 < 5 < far


def test_looking_ahead_beats_looking_one_step(model, monkeypatch):
    def error():
        return rms(unicycle.TARGETS - unicycle.drive(unicycle.looking_ahead(model), np.random.default_rng(0)))

    ahead = error()
    monkeypatch.setattr(unicycle, "STEPS", 1)
    assert ahead < 0.175 < 0.25 < error()


def test_one_step_ahead_matches_the_reference_errors_of_the_true_model(model):
    grid = unicycle.BOUNDS.mean(0) + GRID * np.diff(unicycle.BOUNDS, axis=0) / 2

    def policy(state, targets):
        return grid[model.expect(state, grid, lambda moved: np.abs(moved[:, 0] - targets[0]) ** 2).argmin()]

    for start, targets, error in (unicycle.START, unicycle.TARGETS, 0.265), (*unicycle.FEASIBLE, 0.012):
        track = unicycle.drive(policy, np.random.default_rng(0), start, targets)
        assert rms(track - targets) == pytest.approx(error, abs=0.005)


def test_on_a_path_that_it_can_keep_up_with_only_the_noise_is_left(model):
    track = unicycle.drive(unicycle.looking_ahead(model), np.random.default_rng(0), *unicycle.FEASIBLE)
    assert rms(track - unicycle.FEASIBLE[1]) < 0.008


@given(SEEDS, st.integers(1, 220), st.integers(1, 4), st.floats(-1, 2.5))
def test_the_lottery_is_the_cheapest_feasible_one_or_is_reported(seed, count, kinds, tightness):
    rng = np.random.default_rng(seed)
    costs, constraints = rng.normal(size=count), rng.normal(tightness, 1, (count, kinds))
    shares, feasible = mix(costs, constraints)
    best = linprog(costs, constraints.T, np.zeros(kinds), np.ones((1, count)), [1])
    assert (shares.min() >= 0, shares.sum(), feasible) == (True, pytest.approx(1), best.success)
    assert not feasible or shares @ costs == pytest.approx(best.fun, abs=1e-3)


def test_a_sampled_policy_keeps_a_constraint_that_its_likeliest_action_breaks(model):
    def too_long(states):
        return np.abs(states[..., :1]) ** 2 - 0.064**2

    search, rng = Controller(model, unicycle.BOUNDS, steps=1, rounds=0, damping=0), np.random.default_rng(0)
    state, onwards = np.array([0, 1 + 0j]), unicycle.misses(np.array([100.0]))
    drawn = [search.decide(state, onwards, too_long, rng) for _ in range(60)]
    actions, counts = np.unique([decision.action for decision in drawn], axis=0, return_counts=True)
    broken = too_long(unicycle.step(np.tile(state, (len(actions), 1)), actions))[:, 0]
    assert all(decision.feasible for decision in drawn)
    assert broken.min() < -2e-4 < counts @ broken / 60 < 2e-4 < broken.max()


def test_it_goes_round_an_obstacle_on_the_path_and_reports_one_that_it_cannot_leave(model):
    clear, infeasible = unicycle.drive_round(model, np.random.default_rng(0))
    through = unicycle.drive(unicycle.looking_ahead(model), np.random.default_rng(0))
    centre, radius = unicycle.OBSTACLE
    assert np.abs(through - centre).min() < radius / 2 < radius - 0.005 < np.abs(clear - centre).min()
    assert (infeasible, abs(clear[-1] - through[-1]) < 0.25) == (0, True)
    trapped = unicycle.controller(model).decide(
        np.array([centre, 1]), unicycle.misses(unicycle.TARGETS), unicycle.intrusion, np.random.default_rng(0)
    )
    assert (trapped.feasible, trapped.action[0]) == (False, pytest.approx(1.1))
