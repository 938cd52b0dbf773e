import numpy as np
import pytest

from onboard.airborne import fleet_of, hovering
from onboard.fleet import TICK, Airframe, Fence, Safety
from onboard.safety import barrier, guard
from onboard.safety.gate import Scene, gate
from onboard.safety.guard import Want
from onboard.safety.stopping import Horizon, body_of, braking
from onboard.supervisor import Alert
from sim.radio import Conditions
from sim.sky import Sky
from sim.world import nearest
from tests.teams import unplanned


def passes(proposal, peer=50, peer_edge=0, command=0, height=10, leased=True):
    own = body_of(Airframe())[None]
    own["position"][0, 1], own["command"][0, 0], own["velocity"][0, 0] = -height, command, command
    other, horizon = body_of(Airframe())[None, :1].copy(), Horizon(own)
    other["position"], other["edge"], other["margin"], other["blur"] = peer, peer_edge, 3.2, 0.005
    scene = Scene(own, horizon.tube(other), np.zeros(1, int), horizon, TICK, floor=2, ceiling=20)
    flown, passed = gate(scene, np.array([proposal], complex), np.array([leased]))
    assert (flown == (np.array([proposal]) if passed[0] else braking(own, TICK))).all()
    return passed[0]


def test_a_clear_permitted_command_passes_only_with_a_lease():
    assert passes((0.1, 0))
    assert not passes((0.1, 0), leased=False)


@pytest.mark.parametrize("proposal", [(0.2, 0), (0, 0.1), (np.nan, 0), (np.inf, 0), (0, 0.01j)])
def test_a_command_that_peers_do_not_expect_is_refused(proposal):
    assert not passes(proposal)


def test_speed_is_limited():
    assert passes((5, 0), command=5)
    assert not passes((5.05, 0), command=5)


def test_it_keeps_room_for_its_own_death():
    """From 5 m/s it brakes in 8.2 m, and flies 2.5 m further if the agent dies."""
    assert passes((5, 0), command=5, peer=4.4 + 10.9)
    assert not passes((5, 0), command=5, peer=4.4 + 10.5)


def test_inside_the_margin_it_may_only_retreat():
    assert passes((-0.1, 0), peer=3)
    assert not passes((0.1, 0), peer=3)
    # Sliding along a region keeps the worst-case clearance, but closes in on the region's far end.
    assert not passes((0.1j, 0), peer=3, peer_edge=2j)
    assert passes((-0.1j - 0.01, 0), peer=3, peer_edge=2j)


def test_beyond_floor_or_ceiling_it_may_only_return():
    assert [passes((0, sink), height=2.5) for sink in (0.04, -0.04)] == [False, True]
    assert [passes((0, sink), height=19.5) for sink in (0.04, -0.04)] == [True, False]


@pytest.fixture
def closing():
    """Two drones head-on, fast, and about to need the solver."""
    starts = np.array([(-25.0, 0, -10), (25, 0, -10)])
    sky = Sky(fleet_of([Airframe()] * 2, Safety(), Fence()), starts, starts[::-1], Conditions(), seed=0)
    for _ in range(60):
        sky.step()
    assert abs(sky.agents[0].body["command"][0]) > 4
    return sky


def broken(*args, **kwargs):
    raise RuntimeError("broken")


@pytest.mark.parametrize("part", ["barrier", "gate", "behaviour", "nonsense"])
def test_a_failure_anywhere_brakes_on_that_tick(closing, monkeypatch, part):
    agent = closing.agents[0]
    if part == "behaviour":
        agent.task.want = broken
    elif part == "nonsense":
        agent.task.want = lambda now, bodies: Want(np.full((1, 2), np.nan), np.zeros(1))
    else:
        monkeypatch.setattr(guard, part, broken)
    expected = braking(agent.body, TICK)
    closing.step()
    assert agent.body["command"] == pytest.approx(expected)
    assert Alert.FAULT in agent.alerts


def test_a_solver_that_gives_up_brakes(closing, monkeypatch):
    monkeypatch.setattr(guard.Guard, "_look_ahead", unplanned)
    monkeypatch.setattr(barrier.daqp, "solve", lambda *args, **kwargs: (np.full(3, 9.0), 0.0, -1, {}))
    faults = 0
    for _ in range(200):
        expected = braking(closing.agents[0].body, TICK)
        closing.step()
        if Alert.FAULT in closing.agents[0].alerts:
            faults += 1
            assert closing.agents[0].body["command"] == pytest.approx(expected)
    assert faults
    assert nearest(np.array(closing.track)).min() >= 2


def test_a_late_result_is_replaced_by_braking_in_setpoint_and_frame(closing):
    agent, peer = closing.agents.values()
    expected, vehicle = braking(agent.body, TICK), hovering(agent.vehicle.position, agent.vehicle.velocity)
    late = agent.step(closing.now + closing.clocks[0] + TICK, vehicle, [])
    output = agent.brake_instead()
    assert np.linalg.norm(output.directive.velocity) < np.linalg.norm(late.directive.velocity)
    peer.node.receive(agent.stamp + 100, [output.frame])
    assert peer.node.states["motion"][0, 2, :2] == pytest.approx([expected[0].real, expected[0].imag])
