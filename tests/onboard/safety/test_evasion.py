"""A drone tells a pursuer from a passer-by, and outflies it to its goal."""

import numpy as np
import pytest

from onboard.airborne import fleet_of, hovering, launched
from onboard.fleet import TICK, Fence, Safety, Zone
from onboard.safety import pursuit
from onboard.supervisor import Alert
from onboard.vectors import LEVEL, capped, to_ned, unit
from tests.teams import AIRFRAME, MARGIN, OPEN_SKY, SEPARATION

SPEED = 0.7 * AIRFRAME.max_speed


def chase(starts, goal, steer, seconds, fence=OPEN_SKY):
    """A drone flies from the origin. Returns its track, the strangers', and whether it ever felt pursued."""
    fleet = fleet_of([AIRFRAME], Safety(traffic_separation=SEPARATION), fence)
    agent = launched(fleet, 0, 0.0, np.array([0, 0, -10.0]), np.array([goal.real, goal.imag, -10]))
    body, position, track, alerts = agent.body, np.array(starts, complex), [], Alert(0)
    velocity = np.zeros_like(position)
    for tick in range(1, round(seconds / TICK)):
        vehicle = hovering(to_ned(body["position"] - AIRFRAME.delay * body["velocity"]), to_ned(body["velocity"]))
        vehicle.traffic = np.column_stack([position, velocity]).view(float)
        agent.step(tick * TICK, vehicle, [])
        assert not agent.guard.failure
        wanted = SPEED * unit(steer(body["position"][LEVEL] - position, body["velocity"][LEVEL]))
        velocity += capped(2 * (wanted - velocity), AIRFRAME.max_accel) * TICK
        position += velocity * TICK
        track.append([body["position"][LEVEL], *position])
        alerts |= agent.alerts
    return *np.hsplit(np.array(track), [1]), bool(alerts & Alert.PURSUED)


def hunt(offset, velocity):
    return offset + velocity * np.minimum(np.abs(offset) / AIRFRAME.max_speed, 2.0)


def test_a_drone_gets_past_a_pursuer_to_its_goal():
    ours, theirs, pursued = chase([35 + 3j], 30 + 0j, hunt, 25)
    assert pursued
    assert np.abs(ours - theirs).min() >= SEPARATION
    assert np.abs(ours - 30).min() < 1


@pytest.mark.parametrize("evading", [True, False], ids=["evading", "control"])
def test_three_pursuers_do_not_come_near_unless_taken_for_passers_by(monkeypatch, evading):
    if not evading:
        monkeypatch.setattr(pursuit, "CONVINCED", np.inf)
    ours, theirs, pursued = chase([40 + 5j, 10 - 25j, 5 + 30j], 30 + 0j, hunt, 25)
    assert pursued == evading
    assert (np.abs(ours - theirs).min() > SEPARATION + MARGIN) == evading


def test_a_passer_by_is_avoided_and_is_no_pursuer():
    ours, theirs, pursued = chase([20 + 25j], 40 + 0j, lambda *_: -1j, 14)
    assert not pursued
    assert np.abs(ours - theirs).min() >= SEPARATION
    assert abs(ours[-1, 0] - 40) < 1


def test_a_pursued_drone_stays_inside_the_fence():
    ours, _, pursued = chase([25], 0j, hunt, 15, Fence(keep_in=(Zone(radius=15),)))
    assert pursued
    assert 8 < np.abs(ours).max() < 15


def test_a_pursuer_that_turns_away_is_forgotten():
    watcher, drone, position = pursuit.Pursuit(5.0, 5.0), np.zeros((2, 1), complex), 20 + 0j
    headings = np.concatenate([np.linspace(np.pi / 2, np.pi, 20), np.full(20, np.pi), np.zeros(140)])
    speeds = []
    for velocity in SPEED * np.exp(1j * headings):
        position += velocity * TICK
        speeds.append(watcher.watch(TICK, np.array([[position], [velocity]]), drone)[0])
    assert (speeds[0], speeds[39], speeds[-1]) == pytest.approx((0, SPEED, 0))
