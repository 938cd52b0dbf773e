"""Landing in a fleet that stacks."""

import numpy as np
import pytest

from groundstation import requests
from onboard import agent as agent_module
from onboard.column import Column
from onboard.supervisor import TIME_LIMITS, Alert, Phase
from sim.world import nearest
from tests.support import Flight, stock

STACKING = 2.0


def piled(kind="ardupilot"):
    """Drone 2 hovers straight above drone 1."""
    flight = Flight(stock(2, kind, safety={"stacking": STACKING})).airborne()
    flight.play(flight.operator.move("piling up", requests.Place(points={1: (0, 0, -5), 2: (0, 0, -15)})))
    return flight


def kept_apart(flight):
    return nearest(np.array(flight.track), STACKING).min() >= flight.fleet.safety.separation


@pytest.mark.parametrize("protected", [True, False])
@pytest.mark.parametrize(("kind", "to"), [("ardupilot", (1, 2)), ("px4", (2,))])
def test_a_stacked_drone_steps_aside_before_it_lands(monkeypatch, protected, kind, to):
    flight = piled(kind)
    if not protected:
        monkeypatch.setattr(agent_module.Agent, "_column_clear", lambda self: True)
    flight.ask(requests.Land(to=to))
    flight.play(flight.operator.until(lambda status: status.phase == Phase.READY, to))
    assert kept_apart(flight) == protected


def test_with_nowhere_to_go_it_waits_and_says_so_until_its_battery_is_critical(monkeypatch):
    flight = piled()
    monkeypatch.setattr(Column, "_nearest", lambda *arguments, staying: None)
    flight.ask(requests.Land(to=(2,)))
    flight.run(TIME_LIMITS[Phase.STOPPING] + 2)
    flight.ask(requests.Land(to=(2,)))
    assert flight.phases[1] == "stopping" and Alert.UNREACHABLE in flight.agents[1].alerts
    flight.autopilots[1].flown = 0.9 * 900
    flight.run(TIME_LIMITS[Phase.STOPPING] + 2)
    assert flight.phases[1] == "landing"


@pytest.mark.parametrize(("faults", "phase"), [(["mute=1@0+12"], "stopping"), ([], "landing")])
def test_it_does_not_descend_on_a_claim_that_nobody_has_heard(faults, phase):
    flight = Flight(stock(2, safety={"stacking": STACKING}), *faults).airborne()
    flight.station.command(requests.Land(to=(1,)))
    flight.run(5)
    assert flight.phases[0] == phase
    flight.play(flight.operator.until(lambda status: status.phase == Phase.READY, (1,)))


def test_a_hold_ends_the_step_aside():
    flight = piled()
    flight.ask(requests.Land(to=(2,)))
    flight.run(4)
    assert Alert.AVOIDING in flight.agents[1].alerts
    flight.ask(requests.Hold())
    flight.run(5)
    assert flight.phases == ["holding"] * 2 and not flight.agents[1].body["command"].any()


@pytest.mark.parametrize("protected", [True, False])
def test_nobody_gets_under_a_landing_drone(monkeypatch, protected):
    monkeypatch.setattr(agent_module, "COLUMN", agent_module.COLUMN * protected)
    flight = Flight(stock(2, safety={"stacking": STACKING})).airborne()
    north, east, _ = flight.truth[0]
    flight.play(flight.operator.move("climbing", requests.Place(points={1: (north, east, -22)})))
    flight.ask(requests.Land(to=(1,)))
    flight.run(3)
    flight.ask(requests.Place(points={2: (north, east, -6)}))
    flight.run(6)
    flight.ask(requests.Hold(to=(2,)))
    flight.run(25)
    assert (np.linalg.norm(np.diff(flight.track, axis=1), axis=2).min() > 2) == protected
