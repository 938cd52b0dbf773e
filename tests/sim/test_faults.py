import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onboard.errors import CoveyError
from sim.faults import KINDS, Fault
from sim.flights import tour
from sim.radio import Conditions, Radio
from sim.world import nearest
from tests.support import Flight, stock

FLEET = stock(3)


def test_a_fault_reads_as_written():
    assert Fault.parse("Dead-Agent=2,3 @ 10+5.5", FLEET) == Fault("dead-agent", (2, 3), 10, 15.5)


@given(st.sampled_from(KINDS), st.text("=@+,.0123 x", max_size=12))
def test_any_text_is_a_fault_or_a_clear_error(kind, rest):
    with contextlib.suppress(CoveyError):
        fault = Fault.parse(kind + rest, FLEET)
        assert 0 <= fault.start <= fault.end


@pytest.mark.parametrize("burst", [1, 4])
def test_the_radio_loses_the_share_asked_for(burst):
    radio = Radio(2, Conditions(loss=0.3, burst=burst), np.random.default_rng(0))
    for _ in range(10_000):
        radio.send(0, 0, b"frame")
    assert len(radio.receive(1, 1)) == pytest.approx(7000, rel=0.04)


@pytest.mark.parametrize(
    "faults",
    [
        ("loss=0.4", "delay=0.15", "wind=4"),
        ("partition=1,2@24+6", "silence@33+3"),
        ("dead-agent=2@26+4", "dead-station@8+6"),
        ("takeover=3@26", "gps-jump=1@10"),
    ],
)
def test_the_tour_keeps_its_separation_and_ends_under_faults(faults):
    flight = Flight(stock(4), *faults)
    flight.play(tour(flight.operator))
    assert nearest(np.array(flight.track)).min() >= 2
    assert set(flight.phases) <= {"ready", "yielded"}
    assert flight.operator.suspects.keys() <= ({1, 3} if "gps-jump=1@10" in faults else set())


@pytest.mark.parametrize(("fault", "hears", "is_heard"), [("deaf=1", False, True), ("mute=1", True, False)])
def test_a_radio_can_fail_one_way(fault, hears, is_heard):
    flight = Flight(stock(2), fault)
    flight.injector.step(0.0, begun=True)
    for node in 0, 1:
        flight.radio.send(0.0, node, b"frame")
    assert [bool(flight.radio.receive(1.0, node)) for node in (0, 1)] == [hears, is_heard]


def test_of_two_faults_of_one_agent_the_later_holds_until_it_ends():
    flight, held = Flight(stock(2), "drift=2@1+4", "barge=2@2+1"), []
    for now in range(6):
        flight.injector.step(now, begun=True)
        held.append(getattr(flight.agents[1], "fault", None))
    assert held == [None, "drift", "barge", "drift", "drift", None]
