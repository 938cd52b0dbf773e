"""Drones notice a neighbour that stops cooperating, keep clear of it by themselves, and forgive it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation import requests
from onboard.airborne import fleet_of
from onboard.fleet import TICK, Airframe, Fence, Safety
from onboard.mesh.frames import STATE
from onboard.safety import regions, suspicion, tracking
from onboard.safety.conduct import Reason, Rules, Sighting
from onboard.safety.pursuit import Pursuit
from onboard.supervisor import Alert
from onboard.vectors import LEVEL, to_planes
from sim.bench import detection
from sim.radio import Conditions
from sim.rogues import corrupt
from sim.sky import Sky
from tests.support import Flight, stock
from tests.teams import AIRFRAME, SEPARATION, closest

RADIO = Conditions((0.02, 0.1), 0.1)


def sky_of(starts, goals, airframes=None):
    """Points are north + i·east."""
    fleet = fleet_of(airframes or [AIRFRAME] * len(starts), Safety(), Fence())
    starts, goals = (np.array([(p.real, p.imag, -10.0) for p in points]) for points in (starts, goals))
    return Sky(fleet, starts, goals, RADIO, seed=0)


def run(sky, seconds, fault=None):
    """Drone 0 has the fault. Returns what drone 1 holds against it on each tick."""
    corrupt(sky.agents[0], fault)
    held = []
    for _ in range(round(seconds / TICK)):
        sky.step()
        held.append(sky.agents[1].suspicion.suspects.get(0))
        assert not sky.agents[1].guard.failure
    return held


def track_of(sky):
    return to_planes(np.array(sky.track))[..., LEVEL]


@pytest.mark.parametrize(
    ("fault", "reason"), [("drift", Reason.DRIFTING), ("compass", Reason.DRIFTING), ("mislead", Reason.MISLEADING)]
)
def test_a_fault_is_noticed_and_told(fault, reason):
    sky = sky_of([0, -15j], [40, 40 - 15j])
    assert not any(run(sky, 1))
    assert run(sky, 3, fault)[-1] == reason
    assert sky.agents[1].alerts & Alert.SUSPECTS
    assert sky.agents[0].node.frames[1].status.suspects == bytes([0, reason])


def test_a_peer_that_presses_on_where_its_gate_would_brake_is_barging():
    sky = sky_of([0, 12], [0, 12])
    sky.agents[1].guard.detours = False  # or it would be out of the way in time
    run(sky, 1)
    assert Reason.BARGING in run(sky, 4, "barge")


def test_a_drone_that_cannot_keep_to_its_reference_slows_down_and_strays_less(monkeypatch):
    def astray():
        """On its third dash. It lags half as long as its fleet file says."""
        fleet, widened = stock(1, "px4"), []
        quick = replace(fleet.airframe(0), max_speed=7.6, max_accel=3.9, max_jerk=4.3)
        flight = Flight(replace(fleet, airframes={"px4": quick})).airborne()
        for north in 40, 0, 40:
            flight.ask(requests.Place(points={1: (north, 0, -6)}))
            for _ in flight.operator.wait(10):
                flight.step()
                widened.append(flight.agents[0].body["margin"][LEVEL] - flight.agents[0].tracker.bound[LEVEL])
        return max(widened[-200:])

    easing = astray()
    monkeypatch.setattr(tracking, "EASING", 0.0)
    assert easing < astray() / 2


def test_a_peer_that_only_drifts_is_never_taken_for_a_pursuer(monkeypatch):
    monkeypatch.setattr(Pursuit, "watch", lambda self, elapsed, strangers, drones: np.ones(strangers.shape[1]))
    for fault, pursues in ("drift", False), ("mislead", True):
        sky = sky_of([0, -15j], [40, 40 - 15j])
        run(sky, 1)
        assert (Reason.PURSUING in run(sky, 3, fault)) == pursues


def test_sound_drones_in_wind_on_a_bad_radio_accuse_nobody():
    outcome = detection.fly(None, 0, drones=4, seconds=12)
    assert (outcome.pairs, outcome.accused, outcome.too_close) == (12, 0, 0)


def test_good_conduct_is_forgiven_later_each_time_and_silence_never():
    sky, waits = sky_of([0, -12j], [0, -12j]), []
    for _ in range(2):
        assert run(sky, 1.5, "mislead")[-1]
        waits.append(run(sky, 11).index(None) * TICK)
    assert suspicion.FORGIVE <= waits[0] <= waits[1] - suspicion.FORGIVE + 0.5
    assert not sky.agents[1].alerts & Alert.SUSPECTS

    sky = sky_of([0, -12j], [0, -12j])
    run(sky, 1.5, "mislead")
    sky.radio.conditions = Conditions(loss=0.0, cut=lambda now: np.ones((3, 3), bool))
    assert all(run(sky, 2 * suspicion.FORGIVE))


@pytest.mark.parametrize("watching", [True, False], ids=["watching", "control"])
def test_a_drone_takes_the_whole_burden_of_a_peer_that_pursues_it(monkeypatch, watching):
    if not watching:
        monkeypatch.setattr(suspicion.Suspicion, "watch", lambda *_: None)
    sky = sky_of([0, 30 + 5j], [0, -30])
    run(sky, 0.3)
    assert (Reason.PURSUING in run(sky, 10, "pursue")) == watching
    assert (closest(track_of(sky)) >= SEPARATION) == watching


@pytest.mark.parametrize("weighed", [True, False], ids=["weighed", "control"])
def test_the_agile_drone_gives_way_to_the_sluggish_one(monkeypatch, weighed):
    if not weighed:
        monkeypatch.setattr(regions, "burdens", lambda accel: np.full((2, 2), 0.5))
    airframes = [Airframe(max_accel=1.2, max_jerk=3), Airframe(max_accel=4, max_jerk=10)]
    sky = sky_of([-25, 25], [25, -25], airframes)
    assert not any(run(sky, 11))
    sluggish, agile = np.abs(track_of(sky).imag).max(0)
    assert (agile > 3 * sluggish) == weighed
    assert closest(track_of(sky)) >= SEPARATION


@pytest.mark.parametrize(("error", "drifting"), [(-1.2, False), (1.2, True), (1.2j, True), (-2.5, True)])
def test_a_drone_may_trail_its_reference_but_not_lead_or_leave_it(error, drifting):
    state, rules = np.zeros(1, STATE), Rules(AIRFRAME)
    state["motion"][0, 1:, 0] = 5.0
    seen = Sighting(0.0, error - 5.0 * AIRFRAME.delay + 0j, 5 + 0j, 0.0)
    assert rules.drifting(rules.report(state.tobytes()), seen) == drifting


STATES = st.binary(min_size=STATE.itemsize, max_size=STATE.itemsize)


@given(STATES, STATES, st.binary(min_size=24, max_size=24))
def test_any_state_can_be_judged(first, second, measured):
    rules = Rules(AIRFRAME)
    old, new = rules.report(first), rules.report(second)
    verdicts = rules.widening(old, new), rules.misleading(old, new), rules.barging(old, new, old, SEPARATION)
    assert {*verdicts, rules.drifting(new, Sighting.of(new.time, measured))} <= {True, False}


def test_a_report_reads_the_fields_of_a_state():
    state = np.zeros(1, STATE)
    state[0] = 3, 2, 1500, [(1, 2, -9), (3, 4, 0), (5, 6, 0)], (0.5, 7), 8 + 9j, 10 + 11j, 1.0, 2.0
    assert Rules(AIRFRAME).report(state.tobytes())[:7] == (1.5, 2, 1 + 2j, 3 + 4j, 5 + 6j, 8 + 9j, 0.5)
