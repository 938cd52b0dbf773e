"""Only members are heard, only the operator commands, and nothing recorded works twice."""

import os
import time

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundstation import requests, views
from onboard import orders
from onboard.agent import Agent
from onboard.airborne import fleet_of
from onboard.fleet import Airframe, Fence, Safety
from onboard.keys import Keys
from onboard.mesh.frames import SETPOINT, STATE, USUAL_BYTES, VERSION, Frame, Sealer, Status, Vote
from onboard.mesh.node import Node
from onboard.safety.suspicion import TOLD
from onboard.supervisor import Alert, Event, Phase
from sim.radio import Conditions
from sim.sky import Sky
from tests.support import Flight, stock


@pytest.fixture
def ready():
    flight = Flight(stock(2))
    flight.run(3)
    return flight


def tap(flight, sender):
    """A list that fills with everything that `sender` transmits."""
    sent, send = [], flight.radio.send
    flight.radio.send = lambda now, node, frame: (
        sent.append(frame) if node == sender else None,
        send(now, node, frame),
    )
    return sent


def test_frames_are_secret_and_any_change_voids_them(ready):
    sent, key = tap(ready, 0), ready.keys.shared.mesh
    ready.step()
    frame = Sealer(key, b"").open(sent[0])
    assert frame.states
    assert frame.states[10:30] not in sent[0]
    assert Sealer(os.urandom(32), b"").open(sent[0]) is None
    for i in range(len(sent[0])):
        assert Sealer(key, b"").open(sent[0][:i] + bytes([sent[0][i] ^ 1]) + sent[0][i + 1 :]) is None


@pytest.mark.parametrize("genuine", [True, False])
def test_a_card_with_the_mesh_key_cannot_command(ready, genuine):
    now, key = ready.station.now, ready.keys.operator if genuine else Keys.generate().operator
    card = Node(ready.fleet, 2, ready.keys.shared.mesh, os.urandom(8), now)
    signed = orders.sign(orders.Order(now, now + 5000, (1, 2), orders.TakeOff(6)), key)
    ready.radio.send(ready.now, 2, card.send(now + 60, orders=[signed]))
    ready.run(1)
    assert (ready.phases == ["ready", "ready"]) != genuine


def test_a_recorded_take_off_does_nothing_later_or_after_a_restart(ready):
    sent = tap(ready, 2)
    assert ready.ask(requests.TakeOff()) == {1: "accepted", 2: "accepted"}
    recorded = list(sent)
    ready.ask(requests.Land())
    ready.run_agent(0, True)  # well within the order's life
    ready.run_station(False)
    for _ in range(200):
        for frame in recorded:
            ready.radio.send(ready.now, 2, frame)
        ready.step()
        assert not {"clearing", "taking_off"} & set(ready.phases)


def test_a_repeated_order_is_acted_on_once_even_when_answers_are_lost(ready):
    ready.radio.conditions = Conditions(cut=lambda now: np.arange(3) == 2)  # the station hears nothing
    assert ready.ask(requests.Identify(to=(1,))) == {1: "no_answer"}
    assert [autopilot.beeps for autopilot in ready.autopilots] == [1, 0]


def test_late_and_overtaken_orders_do_nothing(ready):
    agent, now = ready.agents[0], ready.station.now

    def answer(given, expires, command):
        return agent.obedience.obey(now, orders.Order(given, expires, (1,), command), agent.vehicle, set()).name

    assert answer(now - 10, now - 1, orders.TakeOff(6)) == "EXPIRED"
    assert answer(now - 5, now + 1, orders.Land()) == "ACCEPTED"
    assert answer(now - 9, now + 1, orders.TakeOff(6)) == "SUPERSEDED"
    assert ready.phases[0] == "ready"


values = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**64 - 1),
    st.integers(0, 3),
    st.floats(),
    st.binary(max_size=160),
    st.text(max_size=3),
)


@pytest.fixture(scope="module")
def flying():
    flight = Flight(stock(3)).airborne()
    return flight.play(flight.operator.move("forming", requests.Form()))


@settings(max_examples=400)
@given(st.data())
def test_no_frame_can_raise_or_stall_a_step(flying, data):
    """Even one sealed with the fleet's key, with any field replaced or any bytes changed."""
    sealer = Sealer(flying.keys.shared.mesh, os.urandom(8))
    frame = flying.agents[0].node.frames[data.draw(st.sampled_from([1, 3]))]
    now = frame.stamp / 1000
    fields = msgspec.msgpack.decode(msgspec.msgpack.encode(frame))
    target = data.draw(st.sampled_from([fields, *(field for field in fields if isinstance(field, list) and field)]))
    i = data.draw(st.integers(0, len(target) - 1))
    same_size = st.binary(min_size=len(target[i]), max_size=len(target[i])) if isinstance(target[i], bytes) else values
    target[i] = data.draw(st.one_of(values, same_size, st.lists(values, max_size=3)))
    inbox = [sealer.seal(fields), VERSION + data.draw(st.binary(max_size=60)), VERSION * 20_000]
    agent, station = (
        Agent(flying.fleet, 0, flying.keys.shared, bytes(8), now - 1),
        type(flying.station)(flying.fleet, flying.keys),
    )
    began = time.process_time()
    with np.errstate(all="ignore"):
        for tick in range(2):
            directive, _ = agent.step(now + tick / 20, flying.agents[0].vehicle, inbox)
            station.step(tick / 20, inbox)
        views.state(station), views.preflight(station)
    assert np.isfinite(directive.velocity).all()
    assert time.process_time() - began < 1


@given(st.binary(max_size=200))
def test_a_signed_order_that_is_nonsense_is_ignored(body):
    key = Keys.generate().operator
    assert orders.verify(key.sign(body) + body, key.public_key()) is None


def test_frames_of_32_drones_fit_512_bytes_even_while_relaying():
    starts = np.array([(12.0 * (i // 6), 12.0 * (i % 6), -10) for i in range(32)])
    deaf = np.arange(33)[:, None] // 2 == np.arange(33) // 2
    sky = Sky(fleet_of([Airframe()] * 32, Safety(), Fence()), starts, starts, Conditions(cut=lambda now: deaf), seed=0)
    sent = tap(sky, 5)
    for _ in range(20):
        sky.step()
    assert USUAL_BYTES - 80 < max(map(len, sent)) <= USUAL_BYTES
    assert all(agent.node.leased(agent.stamp) for agent in sky.agents.values())


def test_the_fullest_status_leaves_room_for_a_relay_at_32_drones():
    stamp, state = 2 * 10**12, bytes(STATE.itemsize)  # in 2033
    answers = [(stamp, max(orders.Answer))] * orders.Inbox.ANSWERS
    told = bytes(36), None, bytes(SETPOINT.size), bytes(2 * TOLD)  # consensus, readiness, setpoint and suspects
    status = Status(max(Phase), len(Event), 2 * max(Alert) - 1, bytes(24), 100, 6, answers, stamp, *told)
    vote, digest = Vote(1000, bytes(5), True, 2**20, 2**20, 32), stock(2).digest()
    frame = Frame(digest, 31, stamp, 10**8, 2**50, vote, True, bytes(4 * 32), bytes(4), 2 * state, status)
    assert Sealer(bytes(32), bytes(8)).size(frame) <= USUAL_BYTES
