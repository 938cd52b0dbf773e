import math

import numpy as np
import pytest

from groundstation import requests
from groundstation.station import UnconfirmedError
from onboard.errors import CoveyError
from onboard.supervisor import Alert
from sim.radio import Conditions
from sim.world import nearest
from tests.support import Flight, stock


@pytest.fixture
def flight():
    flight = Flight(stock(3)).airborne()
    yield flight
    assert nearest(np.array(flight.track)).min() >= flight.fleet.safety.separation


def move(flight, request):
    flight.play(flight.operator.move("moving", request)).run(2)


def test_go_to_turn_and_yaw(flight):
    before = flight.truth - flight.truth.mean(0)
    move(flight, requests.GoTo(point=(20, 5, -9)))
    assert flight.truth - (20, 5, -9) == pytest.approx(before, abs=1.3)
    move(flight, requests.Turn(degrees=90))
    assert (flight.truth - (20, 5, -9))[:, :2] @ (1, 1j) == pytest.approx(before[:, :2] @ (1, 1j) * 1j, abs=1.5)
    flight.ask(requests.Yaw(degrees=270, to=(2,)))
    assert [autopilot.yaw for autopilot in flight.autopilots] == pytest.approx([0, -math.pi / 2, 0])


def test_hold_stops_some_and_resume_finishes_the_move(flight):
    flight.ask(requests.GoTo(point=(40, 0, -6)))
    flight.run(3)
    assert flight.ask(requests.Hold(to=(1, 3))) == {1: "accepted", 3: "accepted"}
    flight.run(6)
    assert flight.phases == ["holding", "flying", "holding"]
    assert flight.truth[0, 0] < 20
    flight.ask(requests.Resume())
    flight.run(14)
    assert flight.truth[:, 0].mean() == pytest.approx(40, abs=1)


def test_steering_stops_when_its_stream_does(flight):
    move(flight, requests.Form())
    flight.play(flight.operator.steer((2, 0, 0), seconds=3)).run(4)
    mean = np.mean([agent.body["command"] for agent in flight.agents.values()], 0)
    assert np.abs(mean).max() < 0.05
    assert flight.truth[:, 0].mean() > 1


def test_a_group_returns_across_each_other_and_lands_at_home(flight):
    move(flight, requests.Swap())
    flight.ask(requests.Return())
    flight.run(35)
    assert flight.phases == ["ready"] * 3
    assert flight.truth[:, :2] == pytest.approx(np.array([drone.home for drone in flight.fleet.drones]), abs=1.5)


def test_they_take_off_again_after_landing(flight):
    flight.play(flight.operator.land()).airborne()
    assert flight.phases == ["holding"] * 3


def test_each_refusal_says_who_and_why(flight):
    flight.run_agent(2, False)
    flight.ask(requests.Land(to=(2,)))
    flight.run(2)
    assert flight.ask(requests.Hold()) == {1: "accepted", 2: "wrong_phase", 3: "no_answer"}
    assert flight.ask(requests.Behave(to=(1,))) == {1: "not_loaded"}


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (requests.Form(spacing=3), "too tight"),
        (requests.GoTo(point=(1000, 0, -6)), "outside the fence"),
        (requests.GoTo(point=(0, 0, -200)), "outside the fence"),
        (requests.Hold(to=(9,)), "no drone 9"),
    ],
)
def test_the_station_refuses_what_cannot_be_flown(flight, request_, reason):
    with pytest.raises(CoveyError, match=reason):
        flight.ask(request_)


def test_drones_sent_to_one_point_keep_apart_and_say_so(flight):
    flight.ask(requests.Place(points=dict.fromkeys((1, 2, 3), (20, 0, -6))))
    flight.run(45)
    assert any(status.alerts & Alert.UNREACHABLE for status in flight.station.statuses().values())


def test_a_goal_a_kilometre_past_a_neighbour_and_the_fence_breaches_neither(flight):
    agent = flight.agents[0]
    flight.ask(requests.Resume())
    agent.task.go(agent.body["position"] + (1000j, 0))
    agent.task.goto.distances = []  # straight at it, as a faulty behaviour might
    flight.run(45)
    reach = np.hypot(*np.array(flight.track)[:, 0, :2].T).max()
    assert 0.8 < reach / flight.fleet.fence.keep_in[0].radius < 1


def test_a_kill_needs_its_own_fresh_code_for_those_drones(flight):
    def code(**fields):
        with pytest.raises(UnconfirmedError) as refusal:
            flight.ask(requests.Kill(**fields))
        return refusal.value.code

    code(to=(1, 2), confirm=code(to=(2,)))
    stale = code(to=(2,))
    flight.run(11)
    fresh = code(to=(2,), confirm=stale)
    assert all(autopilot.armed for autopilot in flight.autopilots)
    assert flight.ask(requests.Kill(to=(2,), confirm=fresh)) == {2: "accepted"}
    flight.run(0.2)
    assert [autopilot.armed for autopilot in flight.autopilots] == [True, False, True]


def test_land_gets_through_heavy_loss_and_a_queue_of_other_orders():
    flight = Flight(stock(3), "loss=0.6@0.5").airborne()
    for _ in range(8):
        flight.station.command(requests.Identify())
    with pytest.raises(CoveyError, match="still waiting"):
        flight.station.command(requests.Identify())
    flight.run(0.6)
    assert set(flight.ask(requests.Land()).values()) == {"accepted"}


def test_a_restarted_station_reattaches_without_disturbing_the_flight(flight):
    move(flight, requests.Form())
    before, flight.station = flight.truth, type(flight.station)(flight.fleet, flight.keys)
    flight.run(2)
    assert flight.truth == pytest.approx(before, abs=0.5)
    assert set(flight.ask(requests.Land()).values()) == {"accepted"}


def load(flight, drone, rows):
    assert flight.ask(requests.Load(to=(drone,), mission=5, first=0, rows=tuple(map(tuple, rows)))) == {
        drone: "accepted"
    }


def test_a_path_is_flown_on_time_pauses_together_and_needs_no_station(flight):
    starts, legs = flight.truth, np.array([(0, 0, 0, 0), (10, 20, 0, -2), (20, 20, 20, -2)])
    for drone in 1, 2, 3:
        load(flight, drone, legs + np.array([0, *starts[drone - 1]]))
    assert flight.ask(requests.Play(mission=6, counts={1: 3}))[1] == "not_loaded"
    flight.ask(requests.Play(mission=5, counts=dict.fromkeys((1, 2, 3), 3), ending="land"))
    flight.run(6.4)
    assert flight.truth - starts == pytest.approx(np.tile([10, 0, -1], (3, 1)), abs=1.3)
    flight.ask(requests.Hold())
    flight.run(5)
    flight.ask(requests.Resume())
    flight.run_station(False)
    flight.run(9.9)
    assert flight.truth - starts == pytest.approx(np.tile([20, 10, -2], (3, 1)), abs=1.3)
    flight.run(25)
    assert flight.phases == ["ready"] * 3


def test_a_path_that_starts_elsewhere_is_refused(flight):
    load(flight, 1, [(0, 50, 50, -6), (5, 55, 50, -6)])
    assert flight.ask(requests.Play(mission=5, counts={1: 2})) == {1: "not_at_start"}


def test_land_sent_just_before_a_drone_comes_into_range_is_repeated_until_it_is_obeyed():
    flight = Flight(stock(3), "partition=2@0+4").airborne()
    flight.run(1)
    began = flight.now
    assert set(flight.ask(requests.Land()).values()) == {"accepted"}
    assert flight.now - began > 2


def test_they_form_up_through_bursts_of_loss_in_one_direction(flight):
    rng = np.random.default_rng(0)
    bursts = (rng.random((999, 4, 4)) < 0.3) & np.tri(4, dtype=bool)
    flight.radio.conditions = Conditions(cut=lambda now: bursts[int(now / 0.2)])
    move(flight, requests.Form(shape="circle"))
    assert flight.truth == pytest.approx(np.array(list(flight.station.slots.values())), abs=1.3)


@pytest.mark.parametrize(("stacking", "rise", "overhead"), [(None, 12, False), (2.0, 3, False), (2.0, 12, True)])
def test_one_passes_over_another_only_if_the_fleet_stacks_and_its_height_errors_are_covered(stacking, rise, overhead):
    flight = Flight(stock(2, safety={"stacking": stacking})).airborne()
    east = flight.fleet.drones[0].home[1]
    move(flight, requests.Place(points={1: (0, east, -6 - rise)}))
    move(flight, requests.Place(points={1: (0, -3 * east, -6 - rise)}))
    assert (nearest(np.array(flight.track)).min() < 2) == overhead
