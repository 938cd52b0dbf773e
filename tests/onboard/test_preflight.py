import numpy as np
import pytest
from msgspec.structs import replace

from groundstation import requests, views
from onboard.agent import Agent
from onboard.errors import CoveyError
from onboard.fleet import Zone
from onboard.preflight import BINDING
from sim.radio import Conditions
from tests.support import Flight, stock


def problems(flight, drone=1):
    row = views.preflight(flight.station)["drones"][drone - 1]
    assert all(item["fix"] for item in row["problems"])
    return {item["check"]: item["reason"] for item in row["problems"]}


def deaf_to_each_other(flight):
    flight.radio.conditions = Conditions(cut=lambda now: np.outer(np.arange(4) < 3, np.arange(4) < 3))


def shift(flight, planes):
    flight.autopilots[0].position += planes
    flight.autopilots[0].home += planes


def other_fleet_file(flight):
    flight.agents[1].node.digest = replace(flight.fleet, safety=replace(flight.fleet.safety, separation=1)).digest()


def other_version(flight):
    readiness = flight.agents[1].preflight.readiness
    flight.agents[1].preflight.readiness = lambda *args: replace(readiness(*args), software="9.9")


FAULTS = {
    "estimator": (lambda flight: setattr(flight.autopilots[0], "lost_until", 1e9), "no trusted position"),
    "fix": (lambda flight: setattr(flight.autopilots[0], "accuracy", 3.0), "accurate to 3.0 m"),
    "battery": (lambda flight: setattr(flight.autopilots[0], "flown", 600), "33%, under 50%"),
    "parameters": (lambda flight: flight.autopilots[0].parameters.update(GUID_TIMEOUT=3), "1 unsafe"),
    "links": (deaf_to_each_other, "cannot hear 2, 3"),
    "spacing": (lambda flight: shift(flight, (8j, 0)), "m of 2"),
    "height": (lambda flight: shift(flight, (0, -3.5)), "m from the others"),
    "fence": (lambda flight: shift(flight, (-500, 0)), "outside the fence"),
    "fleet_file": (other_fleet_file, "differs from 2"),
    "version": (other_version, "beside 9.9"),
    "clock": (lambda flight: flight.clocks.__setitem__(1, flight.clocks[1] + 0.3), "behind 2"),
}


def test_a_sound_fleet_is_go():
    flight = Flight(stock(3))
    flight.run(3)
    assert views.preflight(flight.station)["go"]


@pytest.mark.parametrize("check", FAULTS)
def test_each_fault_is_named_and_the_drone_itself_refuses_to_arm(check):
    flight, (cause, reason) = Flight(stock(3)), FAULTS[check]
    cause(flight)
    flight.run(4)
    assert reason in problems(flight)[check]
    assert flight.ask(requests.TakeOff(to=(1,)))[1] in ("no_go", "no_position")
    flight.run(2)
    assert not flight.autopilots[0].armed


def test_an_override_passes_only_the_checks_that_it_names():
    flight = Flight(stock(3))
    FAULTS["battery"][0](flight)
    flight.run(3)
    assert flight.ask(requests.TakeOff(to=(1,), override=("fix",))) == {1: "no_go"}
    assert flight.ask(requests.TakeOff(to=(1,), override=("battery",))) == {1: "accepted"}
    for check in BINDING:
        with pytest.raises(CoveyError, match="is not one of"):
            flight.ask(requests.TakeOff(override=(check,)))


def test_a_wrong_site_altitude_is_no_go():
    flight = Flight(stock(1))
    flight.autopilots[0].site = replace(flight.fleet.site, altitude=flight.fleet.site.altitude - 40)
    flight.run(3)
    assert "from site.altitude" in problems(flight)["height"]


def test_a_cloned_card_grounds_both_even_if_they_cannot_hear_each_other():
    flight = Flight(stock(3))
    flight.run(2)
    clone = Agent(flight.fleet, 0, flight.keys.shared, b"a clone!", flight.now + flight.clocks[0])
    for _ in range(40):
        inbox = [frame for _, _, frame in flight.radio._queues[0]]
        flight.step()
        flight.radio.send(
            flight.now, 0, clone.step(flight.now + flight.clocks[0], flight.agents[0].vehicle, inbox).frame
        )
    assert "identity" in problems(flight)
    assert all(
        "identity" in agent.preflight.readiness(agent.stamp, agent.vehicle).failed
        for agent in (clone, flight.agents[0])
    )


def test_control_a_restart_is_not_taken_for_a_clone():
    flight = Flight(stock(3))
    flight.run(3)
    flight.run_agent(0, True)
    flight.run(1.8)
    assert "identity" not in problems(flight)


def test_a_drone_waits_on_the_ground_while_another_hovers_over_it():
    flight = Flight(stock(2, fence={"keep_in": (Zone(radius=200),)}))
    flight.run(3)
    flight.ask(requests.TakeOff(to=(1,)))
    flight.run(12)
    flight.autopilots[1].position[0] = flight.autopilots[0].position[0] + 3  # carried there
    flight.run(1)
    assert flight.ask(requests.TakeOff(to=(2,))) == {2: "accepted"}
    flight.run(5)
    assert (flight.phases[1], flight.autopilots[1].armed) == ("clearing", False)
