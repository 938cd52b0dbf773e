"""The adapter for teams of ideal double integrators."""

import numpy as np
import pytest

from onboard.errors import CoveyError
from sim.arena import team
from tests.teams import closest, unprotected

BRIEF = {"dt": 0.03, "separation": 0.1, "obstacle_clearance": 0.05, "max_speed": 0.5, "max_accel": 10, "sensing": 0.5}
GRID = 0.25 * np.mgrid[:7, :7].reshape(2, -1).T


def states(starts, goals, steps, obstacles=()):
    """Every (position, velocity), as (steps, 2, agents, 2)."""
    control = team({**BRIEF, "goals": goals.tolist(), "obstacles": obstacles})
    history = [(starts, np.zeros_like(starts))]
    for _ in range(steps):
        position, velocity = history[-1]
        accel = control(position, velocity)
        assert np.abs(accel).max() <= BRIEF["max_accel"]
        history.append((position + BRIEF["dt"] * velocity, velocity + BRIEF["dt"] * accel))
    return np.array(history)


def shuffled():
    goals = np.random.default_rng(0).permutation(GRID)
    return states(GRID, goals, 450)[:, 0] @ (1, 1j), goals @ (1, 1j)


def test_a_dense_team_changes_places_without_touching():
    track, goals = shuffled()
    assert np.abs(track[-1] - goals).max() < 0.01
    assert closest(track) >= BRIEF["separation"]


def test_control_unprotected_it_collides(monkeypatch):
    unprotected(monkeypatch)
    assert closest(shuffled()[0]) < BRIEF["separation"]


def test_agents_go_round_an_obstacle():
    starts = np.array([(-0.6, 0), (0.6, 0)])
    track = states(starts, -starts, 200, [(0, 0, 0.2, 0.5, 0)])[:, 0]
    assert np.abs(track[-1] + starts).max() < 0.01
    assert np.linalg.norm((np.abs(track) - (0.1, 0.25)).clip(0), axis=-1).min() >= BRIEF["obstacle_clearance"]


def test_a_row_never_depends_on_an_agent_beyond_sensing():
    """Not even through a neighbour, and not even later."""
    goals = np.random.default_rng(1).permutation(GRID)
    history, moved = states(GRID, goals, 30), 24
    teams = [team({**BRIEF, "goals": goals.tolist(), "obstacles": []}) for _ in range(2)]
    far = (np.linalg.norm(history[:, 0] - history[:, 0, moved, None], axis=2) > BRIEF["sensing"]).all(0)
    differs = np.zeros(len(GRID), bool)
    for position, velocity in history:
        elsewhere = np.where((np.arange(len(GRID)) == moved)[:, None], 50.0, position)
        differs |= (teams[0](position, velocity) != teams[1](elsewhere, velocity)).any(1)
    assert far.sum() > 10
    assert not differs[far].any()
    assert differs[~far].sum() > 1


def test_sensing_too_short_to_stop_in_is_refused():
    with pytest.raises(CoveyError, match="must sense each other"):
        team({**BRIEF, "sensing": 0.12, "goals": [(0, 0)], "obstacles": []})
