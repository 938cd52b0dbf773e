"""The eye, the network's file, and flocks of drones: first as points with no gate, then as whole agents."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation import requests
from groundstation.moves import move
from groundstation.template import fleet_text
from onboard import arrays, fleetfile
from onboard.behaviours.flocking import member, network
from onboard.behaviours.flocking.model import MIRRORED, SENSORS, view
from onboard.behaviours.flocking.scale import scale
from onboard.errors import CoveyError
from onboard.fleet import TICK, Zone
from onboard.mesh.frames import STATE
from onboard.orders import Order
from onboard.safety.fence import Airspace
from onboard.safety.stopping import body_of
from onboard.vectors import LEVEL, VERTICAL, capped, to_ned
from sim.world import nearest
from tests.support import Flight, stock
from tests.teams import box, unprotected

RAYS = 200  # to a sensor


@settings(max_examples=30)
@given(st.lists(st.complex_numbers(max_magnitude=30), min_size=1, max_size=20))
def test_the_view_agrees_with_casting_rays(offsets):
    offsets, rays = np.array(offsets), (np.arange(SENSORS * RAYS) + 0.5) * 2 * np.pi / SENSORS / RAYS
    aside = np.abs((rays[:, None] - np.angle(offsets) + np.pi) % (2 * np.pi) - np.pi)
    hit = (aside < np.arctan2(1, np.abs(offsets))).any(1)
    assert view(offsets) == pytest.approx(hit.reshape(SENSORS, RAYS).mean(1), abs=3 / RAYS)


def test_the_network_favours_neither_side():
    offsets = np.random.default_rng(0).normal(0, 15, (2, 12, 2)) @ [1, 1j]
    plain, mirrored = (network.predict(network.load(), network.senses(seen)) for seen in (offsets, offsets.conj()))
    assert plain == pytest.approx(mirrored[MIRRORED], abs=1e-3)
    assert plain[0] != pytest.approx(plain[1], abs=0.01)


def test_the_shipped_network_names_the_command_that_made_it():
    command = str(arrays.load(network.SHIPPED, network.KIND, network.FORMAT)["command"])
    assert command in (network.SHIPPED.parents[3] / "docs" / "flocking.md").read_text()


@pytest.mark.parametrize(
    "spoil", [lambda layers: [], lambda layers: layers[:-1], lambda layers: [(w * np.nan, b) for w, b in layers]]
)
def test_layers_that_make_no_network_are_refused(tmp_path, spoil):
    network.save(tmp_path / "bad.npz", spoil(network.load()), "")
    with pytest.raises(CoveyError, match=r"bad\.npz: its layers"):
        network.load(tmp_path / "bad.npz")


@pytest.mark.parametrize(("line", "fix"), [("spacing = 3", "use at least"), ("speed = 4.9\nspacing = 30", "at most")])
def test_a_flock_that_the_airframes_cannot_fly_is_refused(line, fix):
    with pytest.raises(CoveyError, match=rf"flocking\.{line.split()[0]}: .*{fix}"):
        fleetfile.parse(f"{fleet_text(['ardupilot'] * 3)}\n[flocking]\n{line}\n")


def points(fleet, seconds, stick=0j, stuck=None):
    """The (times, drones) track of points with limited acceleration, a perfect radio and no gate."""
    count, airspace = len(fleet.drones), Airspace(fleet.fence)
    bodies, states = np.tile(body_of(fleet.airframe(0)), (count, 1)), np.zeros(count, STATE)
    position, velocity = bodies["position"], bodies["velocity"]
    position[:, LEVEL], position[:, VERTICAL] = [complex(*drone.home) for drone in fleet.drones], -6
    states["node"], states["goal"] = range(count), position[:, LEVEL]
    command = move(fleet, requests.Flock(), fleet.ids, to_ned(position))
    order, frame = Order(1000, 0, fleet.ids, command), SimpleNamespace(status=SimpleNamespace(formation=1000))
    nodes = [
        SimpleNamespace(drones=count, term=1000, states=states, frames={j: frame for j in range(count) if j != i})
        for i in range(count)
    ]
    members, track = [member.InFlock(fleet, node, airspace, order, command) for node in nodes], []
    for now in range(order.id, order.id + 1000 * seconds, round(1000 * TICK)):
        states["stamp"], states["motion"][:, 0], states["motion"][:, 1] = now, to_ned(position), to_ned(velocity)
        wants = [drone.want(now, bodies[i, None], np.array([stick, 0])) for i, drone in enumerate(members)]
        states["goal"] = [want.target[0] for want in wants]
        velocity += capped(np.vstack([want.velocity for want in wants]) - velocity, bodies["accel"] * TICK)
        if stuck is not None:
            velocity[stuck] = 0
        position += velocity * TICK
        track.append(position[:, LEVEL].copy())
    return np.array(track)


def field(count, *keep_in, keep_out=(), **flocking):
    return stock(count, fence={"keep_in": keep_in, "keep_out": keep_out}, flocking={"range": 1e4} | flocking)


def spread(track):
    return np.abs(track - track.mean(1, keepdims=True)).max()


@pytest.mark.parametrize(
    "fleet",
    [
        field(5, Zone(radius=70)),
        field(2, box(-60, 60, -90, 90)),
        field(4, box(-60, 70, -60, 25)),
        field(3, keep_out=(Zone(centre=(60, 0), radius=20),)),
    ],
    ids=["circle", "exactly head-on", "corner", "keep-out"],
)
def test_the_flock_turns_at_the_fence_without_the_gate(fleet, monkeypatch):
    track = points(fleet, 60)
    assert Airspace(fleet.fence).allows(track).all()
    assert np.abs(np.diff(track.mean(1)))[100:].min() / TICK > 1.5
    monkeypatch.setattr(member.InFlock, "_repulsion", lambda *_: 0j)
    assert not Airspace(fleet.fence).allows(points(fleet, 30)).all()


def test_without_a_fence_it_keeps_to_its_range_unless_steered():
    assert np.abs(points(field(3, range=50), 50).mean(1)).max() < 55
    end = points(field(3, range=50), 40, stick=-0.3j).mean(1)[-2:]
    assert end[1].imag < -80
    assert np.diff(end)[0] / TICK == pytest.approx(-3j, abs=0.8)


def unleashed(monkeypatch):
    monkeypatch.setattr(member, "scale", lambda *given: scale(*given)._replace(extent=np.inf))


def test_the_network_alone_gathers_a_loose_flock(monkeypatch):
    fleet = field(8)
    loose = replace(fleet, drones=tuple(replace(d, home=tuple(3.5 * np.array(d.home))) for d in fleet.drones))
    unleashed(monkeypatch)
    track = points(loose, 100)
    assert spread(track[-1:]) < 0.8 * spread(track[:1])


def test_the_flock_waits_for_a_drone_that_cannot_follow(monkeypatch):
    leashed = spread(points(field(3), 60, stuck=0))
    unleashed(monkeypatch)
    assert leashed < 55 < spread(points(field(3), 60, stuck=0))


def test_agents_flock_from_a_hover_turn_with_the_stick_and_hold():
    flight = Flight(replace(stock(2), behaviour="Flocking"), "loss=0.2").airborne()
    assert set(flight.ask(requests.Behave()).values()) == {"accepted"}
    flight.run(5)
    assert (np.diff(flight.track[-2:], axis=0)[0, :, 0] / TICK > 1.5).all()
    flight.play(flight.operator.steer((0.0, 1.0, -0.3), 9))
    assert (np.diff(flight.track[-2:], axis=0)[0, :, 1] / TICK > 1.5).all()
    assert (flight.truth[:, 2] < -7.5).all()
    flight.ask(requests.Hold())
    flight.run(4)
    assert np.abs(np.diff(flight.track[-2:], axis=0)).max() / TICK < 0.3
    assert nearest(np.array(flight.track)).min() > flight.fleet.safety.separation


@pytest.mark.parametrize("gated", [True, False])
def test_the_gate_stops_a_flock_that_does_not_turn(gated, monkeypatch):
    fleet = field(1, box(-30, 14, -30, 30))
    flight = Flight(fleet).airborne()
    monkeypatch.setattr(member.InFlock, "_repulsion", lambda *_: 0j)
    if not gated:
        unprotected(monkeypatch)
    flight.ask(requests.Flock())
    flight.run(8)
    assert (np.array(flight.track)[..., 0].max() < 14) == gated
