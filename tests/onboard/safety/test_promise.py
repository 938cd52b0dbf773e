"""The separation promise, against behaviours and radios that try to break it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundstation.station import Station
from onboard.agent import Agent
from onboard.airborne import KEYS, fleet_of
from onboard.fleet import TICK, Airframe, Fence, Safety, Zone
from onboard.safety import guard
from onboard.safety.fence import Airspace
from onboard.safety.guard import Want
from onboard.supervisor import Phase
from onboard.vectors import capped, to_ned, to_planes, unit
from sim.radio import Conditions
from sim.sky import Sky
from tests.teams import unplanned

FENCE = Fence(
    floor=4,
    ceiling=16,
    keep_in=(Zone(polygon=((-28, -28), (-28, 28), (28, 28), (22, 0), (28, -28))),),
    keep_out=(Zone(centre=(-20, 20), radius=3), Zone(polygon=((-23, -23), (-23, -17), (-20, -20), (-17, -23)))),
)
ERRORS = {"position_error": 0.2, "tracking_error": 0.5, "height_error": 0.6}
AIRFRAMES = [
    Airframe(**ERRORS),
    Airframe(max_speed=3, max_accel=1.5, max_jerk=4, **ERRORS),
    Airframe(max_speed=6, max_accel=3.5, max_jerk=10, climb_accel=2, climb_jerk=10, setpoint_timeout=0.3, **ERRORS),
]
SECONDS = 16


@dataclass(frozen=True)
class Attack:
    seed: int = 0
    drones: int = 4
    stacking: bool = False
    barrier: bool = False  # without it, the gate stands alone
    delay: float = 0.05
    loss: float = 0.0
    outages: bool = False
    deaths: int = 0
    station: bool = True
    at_fence: float = 0.3  # share of drones that ram the fence, and not a peer


attacks = st.builds(
    Attack,
    seed=st.integers(0, 2**32),
    drones=st.integers(2, 6),
    stacking=st.booleans(),
    barrier=st.booleans(),
    delay=st.sampled_from([0.05, 0.15, 0.4]),
    loss=st.sampled_from([0.0, 0.2, 0.5]),
    outages=st.booleans(),
    deaths=st.integers(0, 2),
    station=st.booleans(),
)


def outages(rng, nodes):
    """A new failure every second or two: none, silence, one-way links, a partition, or one node deaf or mute."""
    kinds = []
    for _ in range(SECONDS + 1):
        side, one = rng.random(nodes) < 0.5, np.arange(nodes) == rng.integers(nodes)
        options = [False, False, True, rng.random((nodes, nodes)) < 0.5, side[:, None] != side, one, one[:, None]]
        kinds.append(options[rng.integers(len(options))])
    period = rng.uniform(1, 2.5)
    return lambda now: kinds[int(now / period)]


def rammer(sky, index, rng, at_fence):
    """Flies flat out at the nearest peer's true position, or away through the fence."""
    bearing, sink, hunts = np.exp(2j * np.pi * rng.random()), rng.choice([-9, 9]), rng.random() >= at_fence

    def want(now, bodies):
        offset = to_planes(sky.truth - sky.truth[index])
        offset[index] = 1e6
        velocity = 9 * unit(offset[np.abs(offset[:, 0]).argmin()]) if hunts else np.array([9 * bearing, sink])
        return Want(velocity[None], bodies["position"][:, 0] + 5 * velocity[0])

    return want


def fly(attack, patch):
    """The least room, in metres, that any pair and the fence had by truth, and that the references had."""
    rng, count = np.random.default_rng(attack.seed), attack.drones
    safety = Safety(stacking=3.0 if attack.stacking else None, clock_error=0.03)
    fleet = fleet_of([AIRFRAMES[i] for i in rng.integers(3, size=count)], safety, FENCE)
    ring = 13 * np.exp(2j * np.pi * (np.arange(count) + rng.uniform(0, 0.4, count)) / count)
    starts = np.column_stack([ring.real, ring.imag, -rng.uniform(6, 14, count)])
    cut = outages(rng, count + 1) if attack.outages else lambda now: False
    sky = Sky(fleet, starts, starts, Conditions((0.01, attack.delay), attack.loss, 3.0, cut), attack.seed)
    station, wants = Station(fleet, KEYS), [rammer(sky, i, rng, attack.at_fence) for i in range(count)]
    deaths = {int(rng.uniform(1.5, 7) / TICK): i for i in range(attack.deaths)}
    restarts = {tick + int(rng.uniform(0.05, 5) / TICK): i for tick, i in deaths.items() if rng.random() < 0.7}
    patch.setattr(guard.Guard, "_look_ahead", unplanned)
    if not attack.barrier:
        patch.setattr(guard, "barrier", within_limits)
    references, unbroken = [], np.ones(count, bool)
    for tick in range(round(SECONDS / TICK)):
        if tick in deaths:
            del sky.agents[deaths[tick]]
            unbroken[deaths[tick]] = False
        if (i := restarts.get(tick)) is not None:
            sky.agents[i] = Agent(fleet, i, KEYS.shared, rng.bytes(8), sky.now + sky.clocks[i])
        for i, agent in sky.agents.items():
            agent.task.want = wants[i]
            if agent.supervisor.phase == Phase.HOLDING:
                agent.supervisor.phase = Phase.FLYING
        sky.step()
        if attack.station and (frame := station.step(sky.now, sky.radio.receive(sky.now, count))):
            sky.radio.send(sky.now, count, frame)
        assert not any(agent.guard.failure for agent in sky.agents.values())
        planned = np.full((count, 3), np.nan)
        for i in np.flatnonzero(unbroken):
            planned[i] = to_ned(sky.agents[i].body["position"])
        references.append(planned)
    return room(np.array(sky.track), safety, 0, 0), room(np.array(references), safety, 0.7, 0.6), sky


def within_limits(scene, wanted):
    last = scene.own["command"]
    return last + capped(capped(wanted, scene.own["speed"]) - last, scene.own["accel"] * scene.elapsed)


def room(track, safety, level, vertical):
    """The least room between two drones, and to the fence, after allowing each drone the given errors."""
    a, b = np.triu_indices(track.shape[1], 1)
    offset = track[:, a] - track[:, b]
    apart = np.hypot(offset[..., 0], offset[..., 1]) - safety.separation - 2 * level
    if safety.stacking:
        apart = np.maximum(apart, np.abs(offset[..., 2]) - safety.stacking - 2 * vertical)
    points = track[np.isfinite(track[..., 0])]
    airspace, plan, height = Airspace(FENCE), to_planes(points)[:, 0], -points[:, 2]
    edges = np.abs(airspace.room(plan).min(1)) * np.where(airspace.allows(plan), 1, -1) - level
    heights = np.minimum(height - FENCE.floor, FENCE.ceiling - height) - vertical
    return np.nanmin(apart, initial=np.inf), min(edges.min(), heights.min())


@settings(max_examples=30)
@given(attacks)
def test_no_behaviour_and_no_radio_breaks_the_promise(attack):
    with pytest.MonkeyPatch.context() as patch:
        truth, references, _ = fly(attack, patch)
    assert min(truth) >= 0
    assert min(references) >= 0  # the stricter claim: the whole error allowance is left unused


def test_the_attack_presses_right_up_to_the_margins(monkeypatch):
    assert fly(Attack(at_fence=0), monkeypatch)[1][0] < 0.5
    assert fly(Attack(at_fence=1), monkeypatch)[1][1] < 0.3


@pytest.mark.parametrize("stacking", [False, True])
def test_control_without_the_gate_both_promises_break(monkeypatch, stacking):
    monkeypatch.setattr(guard, "gate", lambda scene, proposal, leased: (proposal, leased))
    attack = Attack(stacking=stacking, loss=0.2, outages=True)
    assert fly(replace(attack, at_fence=0), monkeypatch)[0][0] < 0
    assert fly(replace(attack, at_fence=1), monkeypatch)[0][1] < 0


def test_control_without_leases_a_cut_off_drone_is_hit(monkeypatch):
    """Peers stop growing a silent drone's region after one lease, so one that ignores its lease hits them."""

    monkeypatch.setattr(guard.Guard, "_look_ahead", unplanned)

    def closest():
        fleet, cut_off = fleet_of([AIRFRAMES[0]] * 3, Safety(), Fence()), np.arange(4) == 0
        starts = np.array([(-30.0, 0, -10), (0, 0, -10), (0, 30, -10)])
        radio = Conditions(cut=lambda now: (cut_off[:, None] != cut_off) & (now > 1))
        sky = Sky(fleet, starts, starts, radio, seed=0)
        sky.agents[0].task.want = rammer(sky, 0, np.random.default_rng(0), at_fence=0)
        sky.agents[0].node.leases.quiet = lambda now, majority: (sky.agents[0].node.leases.seen + 800, np.full(3, now))
        sky.agents[1].task.go(to_planes((-10, 0, -10)))
        for _ in range(300):
            sky.step()
        return np.linalg.norm(np.diff(np.array(sky.track)[:, :2], axis=1), axis=2).min()

    assert closest() >= 2
    monkeypatch.setattr("onboard.mesh.node.Node.leased", lambda self, now: not self.unknown().any())
    assert closest() < 2
