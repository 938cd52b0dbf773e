"""Avoidance gets drones to their goals, or says that it cannot."""

import numpy as np
import pytest

from groundstation import requests
from onboard.airborne import fleet_of
from onboard.behaviours import goto
from onboard.fleet import TICK, Airframe, Fence, Safety, Zone
from onboard.safety import barrier, guard, patience
from onboard.supervisor import Alert
from onboard.vectors import to_planes
from sim.radio import Conditions
from sim.sky import Sky
from sim.team import Team
from tests.support import Flight, stock
from tests.teams import AIRFRAME, MARGIN, SEPARATION, box, closest, fly, team_of, unplanned, unprotected


def ring(count):
    return 20 * np.exp(2j * np.pi * np.arange(count) / count)


def flown(starts, goals, seconds, stacking=None):
    """Real agents, with a radio and errors."""
    fleet = fleet_of([Airframe()] * len(starts), Safety(stacking=stacking), Fence())
    sky = Sky(fleet, np.array(starts, float), np.array(goals, float), Conditions((0.02, 0.1), 0.1), seed=0)
    for _ in range(round(seconds / TICK)):
        sky.step()
    assert not any(agent.guard.failure for agent in sky.agents.values())
    return sky, np.array(sky.track)


@pytest.mark.parametrize("count", [2, 4, 10])
def test_exact_symmetry_does_not_deadlock(count):
    track, arrived = fly(team_of(ring(count), -ring(count)), 20)
    assert arrived.all()
    assert closest(track) >= SEPARATION + 2 * MARGIN


def test_control_unprotected_they_meet_in_the_middle(monkeypatch):
    unprotected(monkeypatch)
    assert closest(fly(team_of(ring(4), -ring(4)), 20)[0]) < SEPARATION


def test_control_the_barrier_alone_deadlocks(monkeypatch):
    monkeypatch.setattr(guard.Guard, "_look_ahead", lambda self, elapsed, want, traffic: want.velocity)
    track, arrived = fly(team_of([-20, 20], [20, -20]), 20)
    assert not arrived.any()
    assert closest(track) >= SEPARATION


def test_parked_drones_give_way_and_return():
    fence = Fence(keep_in=(box(-30, 30, -7, 7),))
    wall = [-4.5j, 0, 4.5j]  # no gap in it, or beside it, is wide enough
    track, arrived = fly(team_of([-20, *wall], [20, *wall], fence), 25)
    assert arrived.all()
    assert np.abs(track[:, 1:] - wall).max() > 1
    assert closest(track) >= SEPARATION + 2 * MARGIN


@pytest.mark.parametrize("insists", [True, False])
def test_one_that_gave_way_is_not_shut_out_by_parked_ones(insists, monkeypatch):
    if not insists:
        monkeypatch.setattr(guard, "SHUT_OUT", np.inf)
    places = to_planes([(north, east, -9) for north in (0, 8, 16) for east in (0, 8, 16)])
    team = Team([Airframe()], SEPARATION, Fence(), places, 40.0, TICK)
    team.guard.bodies["position"] = places
    team.step()
    team.step()
    team.guard.bodies["position"][0, 0] = 12.03 + 12.08j  # among four others
    assert fly(team, 14)[1].all() == insists


@pytest.mark.parametrize(("short", "unreachable"), [(0.2, False), (0.5, True)])
def test_a_drone_held_just_short_of_its_goal_either_arrives_or_says_so(short, unreachable):
    team = team_of([short], [0])
    for _ in range(round(25 / TICK)):
        team.goto.want(team.guard.bodies)
    assert team.goto.unreachable[0] == unreachable


@pytest.mark.parametrize("looks_round", [True, False])
def test_a_drone_backs_out_of_a_pocket_of_drones_that_hold(looks_round, monkeypatch):
    if not looks_round:
        monkeypatch.setattr(goto, "STUCK", np.inf)
    flight = Flight(stock(4)).airborne()
    places = {1: (10, 1, -6), 2: (20, -7, -6), 3: (24, 0, -6), 4: (20, 7, -6)}
    flight.play(flight.operator.move("lining up", requests.Place(points=places)))
    flight.ask(requests.Hold())
    flight.ask(requests.Place(points={1: (36, 0, -6)}))
    flight.run(30)
    assert (flight.truth[0, 0] > 34) == looks_round


def test_a_way_round_that_gains_nothing_puts_off_the_alert_only_for_a_while():
    team = team_of([30], [0])
    team.goto.via, alerts = 30 + 20j, []
    for _ in range(2):
        for _ in range(round(25 / TICK)):
            team.goto.want(team.guard.bodies)
        alerts.append(bool(team.goto.unreachable[0]))
    assert alerts == [False, True]


def test_a_parked_agent_makes_room_for_one_that_it_hears():
    _, track = flown([(-25, 0, -10), (0, 0, -10)], [(25, 0, -10), (0, 0, -10)], 20)
    assert np.abs(track[:, 1, :2]).max() > 1  # twice what gusts and errors can do
    assert np.abs(track[-1, :, :2] - [(25, 0), (0, 0)]).max() < 1


def test_a_pair_inside_the_margin_moves_apart_and_resumes():
    track, arrived = fly(team_of([-1.1, 1.1], [15, -15]), 25)
    assert arrived.all()
    assert closest(track) == pytest.approx(2.2)


def test_agents_inside_the_margin_move_apart_and_resume():
    _, track = flown([(-1.5, 0, -10), (1.5, 0, -10)], [(12, 0, -10), (-12, 0, -10)], 18)
    assert np.abs(track[-1, :, :2] - [(12, 0), (-12, 0)]).max() < 1
    assert closest(to_planes(track)[..., 0]) >= SEPARATION


@pytest.mark.parametrize("length", [10, 2000])
def test_a_drone_inside_the_fences_margin_leaves_it_and_resumes(length):
    track, arrived = fly(team_of([0.2j], [8 + 1j], Fence(keep_out=(box(-length, length, -5, 0),))), 10)
    assert arrived.all()
    assert track.imag.min() >= 0.2


def test_a_drone_inside_the_margins_of_two_sides_of_a_circle_leaves_them():
    assert fly(team_of([49.6], [40], Fence(keep_in=(Zone(radius=50),))), 10)[1].all()


@pytest.mark.parametrize(
    ("start", "zone"), [(0.3 + 0.3j, box(0, 60, 0, 60)), (199.7, Zone(radius=200)), (199.6 + 0.1j, Zone(radius=200))]
)
def test_a_drone_inside_the_margins_at_a_corner_leaves_it(start, zone):
    assert fly(team_of([start], [start.real * 0.9 + 5 + 5j], Fence(keep_in=(zone,))), 15)[1].all()


@pytest.mark.parametrize("seed", range(6))
def test_inside_a_corners_margins_no_command_that_passes_closes_on_either_edge(monkeypatch, seed):
    rng, team = np.random.default_rng(seed), team_of([0.3 + 0.4j], [9 + 9j], Fence(keep_in=(box(0, 60, 0, 60),)))

    def erratic(scene, wanted):
        return scene.own["command"] + np.array([0.1 * np.exp(2j * np.pi * rng.random()), 0])

    monkeypatch.setattr(guard, "barrier", erratic)
    track, _ = fly(team, 10)
    for distance in track.real, track.imag:
        assert np.diff(np.minimum(distance[:, 0], 0.6)).min() > -1e-6
    assert abs(track[-1, 0] - track[0, 0]) > 0.1


def test_control_a_barrier_ignorant_of_the_way_out_is_vetoed_for_ever(monkeypatch):
    def apart():
        return closest(fly(team_of([0, 2.5], [15, 2.5]), 5)[0][-1:])

    monkeypatch.setattr(guard.Guard, "_look_ahead", unplanned)
    assert apart() > 3.2
    monkeypatch.setattr(barrier, "backing_off", lambda scene, gap, towards, inside, wanted: wanted)
    monkeypatch.setattr(barrier, "ways_out", lambda *_: (np.zeros(0), np.zeros(0, int), np.zeros(0, int), None))
    assert apart() == pytest.approx(2.5)


def through_one_gap():
    walls = box(-6, 6, 1, 20), box(-6, 6, -20, -1)
    return team_of([-15, 15], [15, -15], Fence(keep_in=(box(-25, 25, -15, 15),), keep_out=walls))


def test_two_drones_take_turns_at_a_gap_with_room_for_one():
    track, arrived = fly(through_one_gap(), 120)
    assert arrived.all()
    assert closest(track) >= SEPARATION + 2 * MARGIN


def test_control_without_standing_down_they_block_the_gap(monkeypatch):
    monkeypatch.setattr(patience, "PATIENCE", np.inf)
    assert not fly(through_one_gap(), 60)[1].any()


def test_a_drone_that_is_blocked_on_its_way_round_stands_down_too(monkeypatch):
    monkeypatch.setattr(guard, "barrier", lambda scene, wanted: 0 * wanted)
    team, waited = team_of([0], [30]), False
    for tick in range(round(20 / TICK)):
        team.goto.via = 10j + 0.01 * (tick // 60)  # as when the way is drawn afresh
        team.step()
        waited |= team.guard.patience.waiting[0] > 0
    assert waited


def test_a_new_destination_ends_a_wait():
    waits, yes = patience.Patience(np.ones(1), berth=3.0), np.ones(1, bool)
    for _ in range(4):
        waits.watch(1.0, np.zeros(1, complex), np.array([20j]), yes, yes)
    assert waits.waiting[0] > 0
    waits.watch(TICK, np.zeros(1, complex), np.array([-20j]), yes, yes)
    assert waits.waiting[0] == 0


def test_four_drones_with_one_goal_report_it_unreachable():
    team = team_of(ring(4) / 2, np.zeros(4))
    track, _ = fly(team, 40)
    assert team.goto.unreachable.tolist() == (np.abs(track[-1]) > MARGIN).tolist()
    assert team.goto.unreachable.sum() >= 3
    assert closest(track) >= SEPARATION + 2 * MARGIN


def test_an_enclosed_goal_raises_the_alert_and_the_drone_stays():
    walls = box(10, 12, -6, 6), box(20, 22, -6, 6), box(10, 22, -6, -4), box(10, 22, 4, 6)
    fleet = fleet_of([AIRFRAME], Safety(), Fence(keep_out=(*walls, Zone(centre=(0, 30), radius=2))))
    sky = Sky(fleet, np.array([(0.0, 0, -10)]), np.array([(16.0, 0, -10)]), Conditions(), seed=0)
    for _ in range(60):
        sky.step()
    assert sky.agents[0].alerts & Alert.UNREACHABLE
    assert np.abs(sky.truth[0, :2]).max() < 1


@pytest.mark.parametrize(
    ("stacking", "above", "detours"), [(3.0, 8, False), (3.0, 2, True), (None, 8, True)], ids=["clear", "low", "off"]
)
def test_only_stacked_drones_pass_over_each_other(stacking, above, detours):
    goals = [(15, 0, -10), (-15, 0, -10 - above)]
    _, track = flown([(-15, 0, -10), (15, 0, -10 - above)], goals, 14, stacking)
    assert np.abs(track[-1] - goals).max() < 1
    assert (np.abs(track[..., 1]).max() > 1.5) == detours
    assert (closest(to_planes(track)[..., 0]) >= SEPARATION) == detours
