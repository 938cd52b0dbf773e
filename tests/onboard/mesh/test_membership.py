"""Leases, relays and the roster, in whole flights."""

import numpy as np
import pytest

from groundstation import requests
from sim.radio import Conditions
from tests.support import Flight, stock


def leased(flight):
    return [agent.node.leased(agent.stamp) for _, agent in sorted(flight.agents.items())]


def roster(flight, index=0):
    return [node for node in range(len(flight.autopilots) + 1) if node in flight.agents[index].node.roster]


def test_two_drones_deaf_to_each_other_fly_on_relayed_states():
    flight = Flight(stock(3)).airborne()
    flight.radio.conditions = Conditions(cut=lambda now: np.add.outer(np.arange(4), np.arange(4)) == 1)
    flight.run_station(False)
    flight.run(3)
    node = flight.agents[0].node
    assert flight.agents[0].stamp - node.frames[1].stamp > 2500
    assert flight.agents[0].stamp - node.states["stamp"][1] < 400
    assert leased(flight) == [True] * 3


@pytest.mark.parametrize("station", [True, False])
def test_the_stations_vote_lets_one_of_a_pair_fly_on(station):
    flight = Flight(stock(2), "dead-agent=2@1", *["dead-station@1"] * (not station)).airborne()
    flight.run(4)
    assert leased(flight) == [station]


def test_a_dead_drone_is_a_fixed_obstacle_that_the_majority_flies_round_until_it_is_confirmed_down():
    flight = Flight(stock(5), "dead-agent=2@1").airborne()
    flight.run(6)
    dead, agent = flight.truth[1], flight.agents[0]
    free = agent.regions.traffic(agent.node, agent.stamp).bodies["free"][0, 0]
    assert free == pytest.approx(flight.fleet.safety.lease)
    beyond = dead + 2 * (dead - flight.truth[0])
    flight.play(flight.operator.move("crossing", requests.Place(points={1: tuple(beyond)})))
    assert np.linalg.norm(flight.truth[0] - beyond) < 3
    assert np.linalg.norm(np.diff(np.array(flight.track)[:, :2, :2], axis=1), axis=2).min() > 5

    flight.ask(requests.Drop(drone=2, to=(1, 3, 4, 5)))
    flight.run(2)
    assert roster(flight) == [0, 2, 3, 4, 5]  # four drones, so the station votes
    assert len(agent.regions.traffic(agent.node, agent.stamp).bodies) == 4
    flight.ask(requests.Drop(drone=2, down=True, to=(1, 3, 4, 5)))
    assert len(agent.regions.traffic(agent.node, agent.stamp).bodies) == 3


def test_grounded_drones_leave_the_roster_can_be_switched_off_and_rejoin_before_arming():
    flight = Flight(stock(5))
    flight.run(3)
    flight.ask(requests.TakeOff(to=(1, 2)))
    flight.run(12)
    assert roster(flight) == [0, 1, 5]
    for index in 2, 3, 4:
        flight.run_agent(index, False)
    flight.run(3)
    assert leased(flight) == [True, True]

    flight.run_agent(2, True)
    flight.run(4)
    assert flight.ask(requests.TakeOff(to=(3,))) == {3: "accepted"}
    while not flight.autopilots[2].armed:
        flight.step()
        assert flight.now < 40
    assert 2 in flight.agents[0].node.roster
    flight.run(10)
    assert flight.phases == ["holding"] * 3
    assert roster(flight) == [0, 1, 2]


def test_a_restarted_agent_has_no_lease_until_it_has_a_region_for_every_member():
    flight = Flight(stock(5), "dead-agent=5@0.5").airborne()
    flight.run(2)
    flight.run_agent(0, True)
    for node in (agent.node for agent in flight.agents.values()):
        node._relays = lambda now: []
    flight.station.node._relays = lambda now: []
    flight.run(3)
    assert leased(flight) == [False, True, True, True]
    del flight.agents[1].node._relays
    flight.run(1)
    assert leased(flight) == [True] * 4


def test_a_drone_that_never_powered_up_blocks_take_off_until_the_operator_says_it_is_down():
    flight = Flight(stock(3))
    flight.run_agent(2, False)
    flight.run(4)
    assert flight.ask(requests.TakeOff(to=(1, 2))) == {1: "no_go", 2: "no_go"}
    flight.ask(requests.Drop(drone=3, down=True, to=(1, 2)))
    assert flight.ask(requests.TakeOff(to=(1, 2))) == {1: "accepted", 2: "accepted"}
    flight.run(12)
    assert flight.phases == ["holding"] * 2


def test_a_dropped_drone_that_has_landed_flies_again():
    flight = Flight(stock(3)).airborne()
    flight.ask(requests.Drop(drone=3))
    flight.run(2)
    assert leased(flight) == [True, True, False]
    flight.play(flight.operator.land()).run(2)
    flight.airborne().run(2)
    assert leased(flight) == [True] * 3


@pytest.mark.parametrize("down", [True, False])
def test_after_a_battery_swap_a_dead_drone_blocks_take_off_only_if_it_was_never_confirmed_down(down):
    flight = Flight(stock(3), "dead-agent=3@1").airborne()
    flight.run(3)
    flight.ask(requests.Drop(drone=3, down=down, to=(1, 2)))
    flight.ask(requests.Land(to=(1, 2)))
    flight.run(14)
    flight.run_agent(0, True), flight.run_agent(1, True)
    flight.run(4)
    assert set(flight.ask(requests.TakeOff(to=(1, 2))).values()) == {"accepted" if down else "no_go"}
    flight.run(12)
    assert flight.phases == ["holding" if down else "ready"] * 2
