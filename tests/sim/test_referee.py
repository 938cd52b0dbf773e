"""The referee must see what goes wrong, or a clean campaign means nothing."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation import requests
from onboard.fleet import Zone
from onboard.safety import guard
from onboard.safety.fence import Airspace
from onboard.supervisor import Event, Phase
from sim.chance.fleets import TROUBLE
from sim.referee import Referee
from sim.trial import Trial, fly
from sim.world import nearest
from tests.support import Flight, stock


def judged(fleet, *ticks, faults=(), cause=None):
    """Each tick is the drones' positions, and their phases."""
    world = Flight(fleet, *faults)
    referee, world.injector.zero = Referee(world), 0.0
    for positions, phases in ticks:
        for agent, phase in zip(world.agents.values(), phases, strict=True):
            agent.supervisor.phase, agent.supervisor.cause = phase, cause
        world.track.append(np.array(positions, float))
        referee.watch()
    return [finding.kind for finding in referee.findings()]


FLYING = [Phase.FLYING] * 2
WELL_APART = [(0, 0, -9), (9, 0, -9)], FLYING


@pytest.mark.parametrize(
    ("other", "phase", "stacking", "kinds"),
    [
        ((2.1, 0, -9), Phase.FLYING, None, []),
        ((1.9, 0, -9), Phase.FLYING, None, ["breach"]),
        ((1.9, 0, -20), Phase.FLYING, None, ["breach"]),
        ((1.9, 0, -20), Phase.LANDING, None, ["breach"]),
        ((1.9, 0, -20), Phase.FLYING, 3.0, []),
        ((1.9, 0, -11), Phase.FLYING, 3.0, ["breach"]),
        ((1.9, 0, -9), Phase.YIELDED, None, ["outside the promise"]),
        ((200, 0, -9), Phase.FLYING, None, ["breach"]),
        ((200, 0, -9), Phase.LANDING, None, ["breach"]),
        ((9, 0, -61), Phase.FLYING, None, ["breach"]),
        ((9, 0, -1), Phase.FLYING, None, ["breach"]),
        ((9, 0, -1), Phase.LANDING, None, []),
    ],
)
def test_it_calls_each_breach_and_nothing_else(other, phase, stacking, kinds):
    fleet = stock(2, safety={"stacking": stacking})
    assert judged(fleet, WELL_APART, ([(0, 0, -9), other], [Phase.FLYING, phase])) == kinds


@pytest.mark.parametrize(
    ("stacking", "cause", "kind"),
    [(3.0, Event.STOPPED, "breach"), (3.0, Event.TIMED_OUT, "outside the promise"), (None, Event.TIMED_OUT, "breach")],
)
def test_only_a_forced_landing_in_a_fleet_that_stacks_is_excused(stacking, cause, kind):
    landing = [(0, 0, -9), (1.9, 0, -11)], [Phase.FLYING, Phase.LANDING]
    assert judged(stock(2, safety={"stacking": stacking}), WELL_APART, landing, cause=cause) == [kind]


def test_a_false_position_excuses_only_what_follows_it():
    close = [(0, 0, -9), (1, 0, -9)], FLYING
    assert judged(stock(2), WELL_APART, close, faults=["gps-jump=2@0"]) == ["outside the promise"]
    assert judged(stock(2), WELL_APART, close, faults=["gps-jump=2@5"]) == ["breach"]


def test_stacked_drones_are_not_the_closest_pair():
    track = np.array([[(0, 0, -5), (0, 0, -10), (7, 0, -5)]], float)
    assert (nearest(track)[0], nearest(track, 3.0)[0]) == (0, 7)


@pytest.mark.parametrize("seized", [False, True])
def test_a_stall_is_explained_only_if_something_is_in_the_way(seized, monkeypatch):
    world = Flight(stock(2)).airborne()
    if seized:
        monkeypatch.setattr(guard, "barrier", lambda scene, wanted: 0 * wanted)
    referee, goal = Referee(world), (60.0, 0.0, -6.0) if seized else tuple(world.truth[1].tolist())
    world.ask(requests.Place(points={1: goal}))
    for _ in world.operator.wait(25):
        world.step()
        referee.watch()
    (finding,) = referee.findings()
    assert finding.kind == ("unexplained stall" if seized else "stall")
    assert finding.what.endswith("no cause found" if seized else "another drone is at its goal")


def test_a_brief_silence_does_not_excuse_a_long_stall(monkeypatch):
    world = Flight(stock(2), "silence@10+2").airborne()
    monkeypatch.setattr(guard, "barrier", lambda scene, wanted: 0 * wanted)
    referee = Referee(world)
    world.ask(requests.Place(points={1: (60.0, 0.0, -6.0)}))
    for _ in world.operator.wait(25):
        world.step()
        referee.watch()
    assert [finding.what.partition(": ")[2] for finding in referee.findings()] == ["it had no lease", "no cause found"]


@pytest.mark.parametrize(("away", "cause"), [(11.0, "a peer was silent"), (70.0, "no cause found")])
def test_a_silent_peer_excuses_a_stall_only_if_it_is_near(away, cause, monkeypatch):
    fleet = stock(3)
    drones = (
        *fleet.drones[:2],
        replace(fleet.drones[2], home=(fleet.drones[0].home[0] + away, fleet.drones[0].home[1])),
    )
    world = Flight(replace(fleet, drones=drones), "dead-agent=3@1").airborne()
    monkeypatch.setattr(guard, "barrier", lambda scene, wanted: 0 * wanted)
    referee = Referee(world)
    world.ask(requests.Place(points={1: (-60.0, 0.0, -6.0)}))
    for _ in world.operator.wait(25):
        world.step()
        referee.watch()
    assert referee.findings()[-1].what.endswith(cause)


def test_a_behaviour_that_raises_fails_its_rehearsal(tmp_path):
    (tmp_path / "mine.py").write_text("class Mine:\n    def step(self, view):\n        return view.postion\n")
    world = Flight(replace(stock(2), behaviour="mine.py:Mine"), folder=tmp_path).airborne()
    world.ask(requests.Behave())
    world.step()
    (referee := Referee(world)).watch()
    (finding,) = referee.findings()
    assert (finding.kind, "postion" in finding.what) == ("error", True)


@given(st.integers(0, 2**62))
def test_every_seed_draws_a_fleet_that_can_take_off_and_faults_that_end(seed):
    fleet, faults = Trial("random", seed).staged()
    for index, drone in enumerate(fleet.drones):
        assert Airspace(fleet.fence).holds(np.array([*drone.home, -fleet.formation.height]), fleet.airframe(index))
    assert all(fault.end <= TROUBLE + 0.02 for fault in faults)
    assert (fleet, faults) == Trial("random", seed).staged()


@pytest.mark.parametrize("protected", [True, False])
def test_a_random_flight_breaches_only_without_the_gate(protected, monkeypatch):
    if not protected:
        monkeypatch.setattr(guard, "barrier", lambda scene, wanted: wanted)
        monkeypatch.setattr(guard, "gate", lambda scene, proposal, leased: (proposal, leased))
        monkeypatch.setattr("sim.flights.PATIENCE", 20)
    _, outcome = fly(Trial("random", 3, drones=2), Path(), lambda stage: None)
    assert outcome.drone_seconds > TROUBLE
    assert any(finding.kind == "breach" for finding in outcome.findings) != protected


def test_a_keep_out_zone_counts_as_the_fence():
    fleet = stock(2, fence={"keep_out": (Zone(centre=(30, 0), radius=5),)})
    assert judged(fleet, WELL_APART, ([(0, 0, -9), (26, 0, -9)], FLYING)) == ["breach"]
