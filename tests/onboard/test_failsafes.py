from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from groundstation import requests
from onboard.clock import FleetClock
from onboard.safety import tracking
from onboard.supervisor import FAILSAFES, TRANSITIONS, Alert, Event, Phase
from onboard.vehicle import Action
from sim.world import nearest
from tests.onboard.autopilot.test_driver import adsb, packed
from tests.support import Flight, stock

both = pytest.mark.parametrize("kind", ["ardupilot", "px4"])


def cruising(kind, *faults, **sections):
    """Three drones in line abreast, at full speed by four seconds after take-off."""
    flight = Flight(stock(3, kind, **sections), *faults).airborne()
    flight.ask(requests.GoTo(point=(60, 0, -6)))
    return flight


def until(flight, done, seconds=90):
    end = flight.now + seconds
    while not done():
        flight.step()
        assert flight.now < end, flight.phases
    assert nearest(np.array(flight.track)).min() >= flight.fleet.safety.separation


def down(flight):
    return not any(autopilot.armed for autopilot in flight.autopilots)


def test_the_docs_list_every_failsafe_and_every_phase_can_end_on_the_ground():
    page = (Path(__file__).parents[2] / "docs" / "failsafes.md").read_text("utf-8")
    for event, phase in FAILSAFES.items():
        assert any(
            f"`{event.name.lower()}`" in line and f"`{phase.name.lower()}`" in line for line in page.splitlines()
        )
    assert all(f"`{name}`" in page for name in Alert(2 * max(Alert) - 1).names())
    reaches = {Phase.READY}
    for _ in Phase:
        reaches |= {phase for phase, table in TRANSITIONS.items() if reaches & set(table.values())}
    assert reaches == set(Phase)


@both
def test_without_the_station_they_return_and_land(kind):
    flight = cruising(kind, "dead-station@2", failsafe={"station_loss": 4})
    until(flight, lambda: flight.phases == ["returning"] * 3)
    assert flight.agents[0].supervisor.cause == Event.STATION_LOST
    until(flight, lambda: down(flight))
    assert flight.truth[:, :2] == pytest.approx(np.array([drone.home for drone in flight.fleet.drones]), abs=2)


@both
def test_without_a_majority_they_hold_and_then_land(kind):
    flight = cruising(kind, "silence@3", failsafe={"peers_loss": 8})
    flight.run(9)
    assert all(Alert.NO_LEASE in agent.alerts and not agent.body["command"].any() for agent in flight.agents.values())
    until(flight, lambda: down(flight))
    assert flight.truth[:, 0].max() < 40


def test_a_low_battery_returns_once_and_a_critical_one_lands_whatever_the_operator_says():
    flight = cruising("ardupilot")
    flight.run(6)
    flight.autopilots[0].flown = 0.72 * 900
    until(flight, lambda: flight.phases == ["returning", "flying", "flying"], 3)
    assert flight.ask(requests.Hold(to=(1,))) == {1: "accepted"}
    flight.run(2)
    assert flight.phases[0] == "holding"
    flight.autopilots[0].flown = 0.9 * 900
    until(flight, lambda: flight.phases[0] == "stopping", 3)
    assert flight.ask(requests.Hold(to=(1,))) == {1: "failsafe"}
    until(flight, lambda: not flight.autopilots[0].armed)


@both
@pytest.mark.parametrize("lasting", [False, True])
def test_without_a_position_it_stops_widens_and_lands_unless_the_position_returns(kind, lasting):
    flight = cruising(kind)
    flight.run(4)
    flight.autopilots[0].lost_until = 1e9 if lasting else flight.autopilots[0].now + 3
    flight.run(2.5)
    assert flight.phases[0] == "recovering"
    assert Alert.NO_POSITION | Alert.WIDENED in flight.agents[0].alerts
    until(flight, lambda: not flight.autopilots[0].armed if lasting else flight.phases[0] == "holding")


@both
def test_after_a_break_in_the_autopilot_link_it_holds(kind):
    flight = cruising(kind)
    flight.run(4)
    driver = flight.drivers[0]
    sense, act = driver.sense, driver.act
    driver.sense, driver.act = lambda now, data: sense(now, b""), lambda directive: b""
    flight.run(5)
    assert Alert.NO_AUTOPILOT in flight.agents[0].alerts
    driver.sense, driver.act = sense, act
    until(flight, lambda: flight.phases[0] == "holding", 15)


@both
def test_a_killed_agents_drone_stops_inside_its_last_claim_and_holds_after_a_restart(kind):
    flight = cruising(kind)
    flight.run(6)
    agent = flight.agents[0]
    claim = agent.guard.horizon.tube(agent.guard.bodies)
    flight.run_agent(0, False)
    flight.run(8)
    assert abs(agent.body["command"][0]) > 4.5
    assert claim.start[0, 0, -1].real - 1.7 < flight.truth[0, 0] < (claim.start + claim.span)[0, 0, -1].real + 1.7
    flight.run_agent(0, True)
    until(flight, lambda: flight.phases[0] == "holding", 10)
    flight.ask(requests.Land())
    until(flight, lambda: down(flight))


@both
def test_a_stalled_agent_does_not_resume_a_reference_that_the_autopilot_has_left(kind):
    flight = cruising(kind)
    flight.run(5)
    agent = flight.agents.pop(0)
    flight.run(2)
    flight.agents[0] = agent
    flight.step()
    assert flight.phases[0] == "recovering"
    until(flight, lambda: flight.phases[0] == "holding", 15)


@both
def test_a_pilot_always_wins_and_only_a_resume_to_that_drone_takes_it_back(kind):
    flight = cruising(kind, "takeover=2@4")
    flight.run(6)
    mode = flight.autopilots[1].mode
    assert flight.phases == ["flying", "yielded", "flying"]
    for request in requests.Resume(), requests.Hold(), requests.Land(to=(2,)):
        assert flight.ask(request)[2] == "pilot_in_control"
    flight.run_agent(1, True)  # nor does a restart take it
    flight.run(12)
    assert (flight.phases[1], flight.autopilots[1].mode) == ("yielded", mode)
    assert flight.ask(requests.Resume(to=(2,))) == {2: "accepted"}
    until(flight, lambda: flight.phases[1] == "holding", 10)


@both
def test_a_pilot_can_abort_a_landing(kind):
    flight = Flight(stock(1, kind), "takeover=1@4").airborne()
    flight.ask(requests.Land())
    flight.run(20)
    assert flight.phases == ["yielded"]
    assert flight.autopilots[0].height > 1


@pytest.mark.parametrize("protected", [True, False])
def test_a_jump_in_the_estimate_causes_no_lunge_and_widens_the_margin(monkeypatch, protected):
    monkeypatch.setattr(tracking, "JUMP", tracking.JUMP if protected else 1e9)
    flight = Flight(stock(3), "gps-jump=1@3+8").airborne()
    flight.run(2)
    before, peer = flight.truth[0], flight.agents[1].node
    flight.run(8)
    assert (np.linalg.norm(flight.truth[0] - before) < 1) == protected
    if protected:
        assert Alert.ESTIMATE_JUMPED in flight.agents[0].alerts
        assert peer.states["margin"][0, 0] == pytest.approx(1.7 + 5, abs=0.1)
        flight.run(3)
        assert Alert.ESTIMATE_JUMPED not in flight.agents[0].alerts  # it jumped back


@pytest.mark.parametrize("cause", ["gps", "brakes"])
def test_a_drone_outside_its_bounds_widens_its_margin_and_says_so(cause):
    flight = cruising("ardupilot")
    flight.run(6)
    assert Alert.WIDENED not in flight.agents[0].alerts
    if cause == "gps":
        flight.autopilots[0].accuracy = 2.5
    else:
        flight.autopilots[0].craft.limits[0] /= 2
    flight.ask(requests.Hold())
    flight.run(3)
    assert Alert.WIDENED in Alert(flight.station.statuses()[1].alerts)
    assert flight.agents[1].node.states["margin"][0, 0] > 2.5


@both
def test_it_holds_position_in_wind(kind):
    flight = Flight(stock(1, kind), "wind=5@1").airborne()
    flight.run(10)
    before = flight.agents[0].vehicle.position
    flight.run(30)
    assert flight.agents[0].vehicle.position == pytest.approx(before, abs=0.4)


@pytest.mark.parametrize("reported", [True, False])
def test_a_hovering_drone_gets_out_of_the_way_of_reported_traffic(reported):
    flight, closest = Flight(stock(1)).airborne(), np.inf
    for tick in range(400):
        other = np.array([150 - 0.6 * tick, 0.5, -10])
        flight._from_autopilot[0] += adsb(flight.fleet.site, other, -12, 0) * (reported and tick % 20 == 0)
        flight.step()
        closest = min(closest, np.hypot(*(other - flight.truth[0])[:2]))
    assert closest > flight.fleet.safety.traffic_separation if reported else closest < 2


def test_the_others_avoid_a_drone_that_a_pilot_flies_at_them():
    flight = Flight(stock(3), "takeover=2@1").airborne()
    flight.run(2)
    flight.autopilots[1].fly = lambda: np.array([[-1.5j, 0]])
    flight.run(15)
    assert flight.truth[1, 1] < flight.fleet.drones[0].home[1] - 5
    assert nearest(np.array(flight.track)).min() > 2


def test_the_clock_jumps_only_on_the_ground():
    clock = FleetClock(-5.0)  # a companion that booted in 1970
    assert clock.follow(1.8e9, 0.05, may_jump=True)
    assert not clock.follow(1.8e9 + 3600, 0.05, may_jump=False)
    assert clock.offset == pytest.approx(1.8e9, abs=1e-3, rel=0)


@pytest.mark.parametrize(
    "body",
    ["raise ValueError", "return (float('nan'), 0, 0)", "return 'north'", "return (1e30, 0, 0)", "raise SystemExit"],
)
def test_a_behaviour_that_fails_makes_the_drone_hold(tmp_path, body):
    source = f"class Mine:\n  def step(self, view):\n    if view.time < 3: return (2, 0, 0)\n    {body}\n"
    (tmp_path / "mine.py").write_text(source)
    flight = Flight(replace(stock(1), behaviour="mine.py:Mine"), folder=tmp_path).airborne()
    flight.ask(requests.Behave())
    flight.run(8)
    assert 4 < flight.truth[0, 0] < 8
    assert Alert.BEHAVIOUR_SILENT in flight.agents[0].alerts
    assert not flight.agents[0].body["command"].any()


def stall(flight, seconds):
    agent = flight.agents.pop(0)
    flight.run(seconds)
    flight.agents[0] = agent
    flight.step()


def taking_off(kind, count=1, **sections):
    flight = Flight(stock(count, kind, **sections))
    flight.run(3)
    assert flight.ask(requests.TakeOff(to=(1,))) == {1: "accepted"}
    return flight


def test_a_setpoint_that_missed_the_time_out_is_not_sent_and_the_stall_widens_nothing():
    flight = cruising("px4")
    flight.run(5)
    agent = flight.agents[0]
    assert agent.brake_instead().directive.action == Action.FLY
    assert agent.brake_instead(missed=True).directive.action == Action.NOTHING
    flight.step()
    assert flight.phases[0] == "recovering"
    flight = cruising("px4")
    flight.run(5)
    stall(flight, 5)
    assert flight.agents[0].body["margin"][0] < 2


@both
def test_a_drone_that_someone_disarms_during_take_off_stays_disarmed(kind):
    flight = taking_off(kind)
    until(flight, lambda: flight.autopilots[0].armed)
    flight.run(0.5)
    flight.tell_autopilot(
        0, packed(255, 190, "command_long", 1, 1, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, 0, 21196, *[0] * 5)
    )
    flight.run(10)
    assert (flight.phases, flight.autopilots[0].armed) == (["ready"], False)


@pytest.mark.parametrize("by", ["hold", "mode switch", "time"])
def test_a_take_off_that_cannot_arm_is_called_off(by):
    flight = Flight(stock(1), *["takeover=1"] * (by == "mode switch"))
    autopilot, command = flight.autopilots[0], flight.autopilots[0].command
    autopilot.command = lambda kind, message: (
        4 if kind == mavlink.MAV_CMD_COMPONENT_ARM_DISARM else command(kind, message)
    )
    flight.run(3)
    flight.ask(requests.TakeOff())
    flight.run(2)
    assert flight.phases == ["taking_off"]
    if by == "hold":
        flight.ask(requests.Hold())
    flight.injector.zero = flight.now
    flight.run(14 if by == "time" else 1)
    autopilot.command = command
    flight.run(3)
    assert (flight.phases, autopilot.armed) == (["ready"], False)


@both
def test_a_take_off_never_climbs_blind(kind):
    flight = taking_off(kind)
    until(flight, lambda: flight.autopilots[0].height > 2)
    sense = flight.drivers[0].sense
    flight.drivers[0].sense = lambda now, data: sense(now, b"")
    flight.run(12)
    assert -np.array(flight.track)[..., 2].min() < 7


def test_an_agent_restarted_before_lift_off_holds_at_the_top():
    flight = taking_off("ardupilot")
    flight.run(1.5)
    flight.run_agent(0, True)
    until(flight, lambda: flight.phases == ["holding"], 20)


@both
def test_land_while_recovering_lands(kind):
    flight = cruising(kind)
    flight.run(5)
    stall(flight, 1.5)
    assert flight.ask(requests.Land(to=(1,))) == {1: "accepted"}
    until(flight, lambda: not flight.autopilots[0].armed, 30)


@pytest.mark.parametrize("interruption", ["stall", "hold"])
def test_an_interrupted_low_battery_return_still_lands_at_home(interruption):
    flight = cruising("ardupilot")
    flight.run(8)
    flight.autopilots[0].flown = 0.71 * 900
    flight.run(4)
    if interruption == "stall":
        stall(flight, 0.7)
    else:
        flight.ask(requests.Hold(to=(1,))), flight.ask(requests.Resume(to=(1,)))
    until(flight, lambda: not flight.autopilots[0].armed, 50)
    assert flight.truth[0, :2] == pytest.approx(flight.fleet.drones[0].home, abs=2)


def test_losing_the_fix_widens_the_margin():
    flight = Flight(stock(1)).airborne()
    flight.autopilots[0].fix = 1
    flight.run(3)
    assert Alert.GPS_DEGRADED | Alert.WIDENED in flight.agents[0].alerts
    assert flight.agents[0].body["margin"][0] > 3
