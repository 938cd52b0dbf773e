"""The neural barrier as it flies: its symmetries, its file, and the promise with any weights."""

import msgspec
import numpy as np
import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation import requests
from groundstation.template import fleet_text
from onboard import arrays, fleetfile
from onboard.airborne import fleet_of
from onboard.errors import CoveyError
from onboard.fleet import TICK, Avoidance, Fence, Safety
from onboard.safety import guard, learned, methods
from onboard.safety.network import WIDTH, shapes
from onboard.safety.plans import PLAN
from onboard.safety.stopping import body_of
from onboard.supervisor import Alert
from onboard.vectors import LEVEL, to_planes
from sim.radio import Conditions
from sim.sky import Sky
from tests.onboard.safety import test_promise as promise
from tests.support import Flight, stock
from tests.teams import AIRFRAME, SEPARATION, closest

seeds = st.integers(0, 2**32)


def random_weights(seed, scale=0.3):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(0, scale, shape).astype("f4") for name, shape in shapes(WIDTH).items()}


def packed(weights):
    return b"".join(layer.tobytes() for layer in weights.values())


def scene(seed, count):
    """One drone, what it wants, and its neighbours."""
    rng = np.random.default_rng(seed)
    level, others = body_of(AIRFRAME)[None, LEVEL], np.zeros(count, PLAN)
    level["velocity"], level["command"], wanted = rng.normal(0, 2, (3, 1, 2)) @ (1, 1j)
    others["lead"], others["velocity"] = rng.normal(0, 1, (2, count, 2)) @ (1, 1j) * [[8], [2]]
    others["margin"], others["burden"] = 2.6, rng.random(count)
    return level, wanted, others


def advice(weights, level, wanted, others):
    return learned.advice(weights, level, wanted, others, np.zeros(len(others), int), 0.3)


@settings(max_examples=40)
@given(seeds, st.integers(1, 40))
def test_the_order_of_neighbours_does_not_matter_and_a_turned_scene_turns_the_answer(seed, count):
    weights, (level, wanted, others), turn = random_weights(seed), scene(seed, count), np.exp(1j * seed)
    push, barrier = advice(weights, level, wanted, others)
    others = np.random.default_rng(seed).permutation(others)
    for records, name in (others, "lead"), (others, "velocity"), (level, "velocity"), (level, "command"):
        records[name] *= turn
    assert np.allclose(advice(weights, level, wanted * turn, others), (push * turn, barrier))


@settings(max_examples=40)
@given(seeds, st.integers(1, 40))
def test_a_barrier_at_or_above_zero_means_clear_whatever_the_weights(seed, count):
    level, wanted, others = scene(seed, count)
    others["lead"][0] = 3.1  # inside the 3.2 m to keep
    assert advice(random_weights(seed, 3.0), level, wanted, others)[1] < 0


def test_a_drone_decides_alone_and_ignores_what_is_far_away():
    weights, scenes = random_weights(0), [scene(seed, count) for seed, count in enumerate((3, 0, 30, 16))]
    level, wanted, others = map(np.concatenate, zip(*scenes, strict=True))
    owner = np.repeat(range(4), [len(parts[2]) for parts in scenes])
    alone = np.hstack([advice(weights, *parts) for parts in scenes])
    assert np.allclose(learned.advice(weights, level, wanted, others, owner, 0.3), alone)
    assert (alone[0] != 0).tolist() == [True, False, True, True]
    far = scenes[0][2].copy()
    far["lead"] += 200
    assert np.allclose(advice(weights, *scenes[0][:2], np.append(scenes[0][2], far))[0], alone[0, 0])


@settings(max_examples=3)
@given(promise.attacks, st.sampled_from(["learned", "both"]), st.sampled_from([0.3, 3.0, 200.0]))
def test_the_promise_holds_with_random_weights_under_attack(attack, method, scale):
    chosen = Avoidance(method, packed=packed(random_weights(attack.seed, scale)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(promise, "fleet_of", lambda *parts: replace(fleet_of(*parts), avoidance=chosen))
        truth, references, sky = promise.fly(attack, patch)
    assert all(isinstance(agent.guard, methods.LearnedGuard) for agent in sky.agents.values())
    assert min(*truth, *references) >= 0


def flown(avoidance, goals, seconds):
    """Four real agents on a ring, with their goals at this multiple of their starts."""
    ring = 9 * np.exp(2j * np.pi * np.arange(4) / 4)
    starts = np.column_stack([ring.real, ring.imag, np.full(4, -10)])
    fleet = replace(fleet_of([AIRFRAME] * 4, Safety(), Fence()), avoidance=avoidance)
    sky, alerts = Sky(fleet, starts, starts * (goals, goals, 1), Conditions((0.05, 0.1), 0.1), 0), 0
    for _ in range(round(seconds / TICK)):
        sky.step()
        alerts |= sky.agents[0].alerts
    track = to_planes(sky.track)[..., LEVEL]
    return closest(track), np.abs(track[-1] - goals * ring).max(), alerts


@pytest.fixture
def unfiltered(monkeypatch):
    """Takes the barrier filter away. Call it to take the gate away too."""
    monkeypatch.setattr(guard, "barrier", promise.within_limits)
    return lambda: monkeypatch.setattr(guard, "gate", lambda scene, proposal, leased: (proposal, leased))


def attracting():
    """Weights whose only unit is always on, and pushes towards each neighbour."""
    weights = random_weights(0, 0.0)
    weights["first"][0, -1] = weights["second"][0, 0] = weights["third"][0, 0] = weights["answer"][:2, 0] = 1
    return weights


@pytest.mark.parametrize(
    ("weights", "goals"), [(random_weights(0), -1), (attracting(), 2)], ids=["random", "attracting"]
)
def test_control_bad_weights_collide_without_the_gate_and_not_with_it(unfiltered, weights, goals):
    chosen = Avoidance("learned", packed=packed(weights))
    assert flown(chosen, goals, 6)[0] >= SEPARATION
    unfiltered()
    assert flown(chosen, goals, 6)[0] < SEPARATION


def test_the_shipped_network_swaps_drones_by_itself(unfiltered):
    unfiltered()
    apart, left, alerts = flown(Avoidance("learned"), -1, 16)
    assert apart >= SEPARATION
    assert left < 1
    assert alerts & (Alert.AVOIDING | Alert.SUSPECTS | Alert.FAULT) == Alert.AVOIDING


@pytest.mark.parametrize("method", ["learned", "both"])
@pytest.mark.parametrize("gives_way", [False, True])
def test_a_fast_drone_reaches_a_goal_beside_another(method, gives_way):
    fleet = stock(2, avoidance={"method": method})
    fast = {name: replace(airframe, max_speed=8.0) for name, airframe in fleet.airframes.items()}
    flight = Flight(replace(fleet, airframes=fast)).airborne()
    north, east, down = flight.truth[1].tolist()
    flight.ask(requests.Place(points={1: (north + 7, east, down)} | ({2: (north, east, down)} if gives_way else {})))
    flight.run(12)
    assert flight.agents[0].task.goto.left[0] < 0.3


def fleet_file(folder, section):
    (path := folder / "fleet.toml").write_text(f"{fleet_text(['ardupilot'] * 2)}\n[avoidance]\n{section}\n")
    return path


def test_a_fleet_carries_its_own_weights_wherever_it_is_copied(tmp_path):
    arrays.save(tmp_path / "Mine.npz", learned.KIND, learned.FORMAT, weights := random_weights(1))
    fleet = fleetfile.load(fleet_file(tmp_path, 'Method = "Learned"\nweights = "Mine.npz"'))
    assert fleet.avoidance.packed == packed(weights)
    assert fleet.digest() == replace(fleet, avoidance=Avoidance()).digest()
    (tmp_path / "Mine.npz").unlink()
    copy = fleet_file(tmp_path, tomlkit.dumps(msgspec.to_builtins(fleet.avoidance)))
    assert fleetfile.load(copy) == fleet


@pytest.mark.parametrize(
    ("section", "kind", "change", "message"),
    [
        ('method = "neural"', "barrier", {}, "avoidance.method: .*choose from analytic, .*learned"),
        ('method = "analytic"\nweights = "w.npz"', "barrier", {}, "avoidance.weights: the analytic method has none"),
        ('method = "both"\nweights = "w.pt"', "barrier", {}, 'avoidance.weights: .*like "barrier.npz"'),
        ('method = "both"\nweights = "lost.npz"', "barrier", {}, "avoidance.weights: .*lost.npz: No such file"),
        ('method = "both"\npacked = "AAAA"', "barrier", {}, "incomplete"),
        ('method = "both"\nweights = "w.npz"', "bad actor", {}, "this is a 'bad actor' model"),
        ('method = "both"\nweights = "w.npz"', "barrier", {"third": np.zeros(3, "f4")}, "w.npz: third: expected"),
        ('method = "both"\nweights = "w.npz"', "barrier", {"context": np.full((WIDTH, 2), np.nan, "f4")}, "within"),
    ],
)
def test_bad_settings_and_weights_get_one_clear_error(tmp_path, section, kind, change, message):
    arrays.save(tmp_path / "w.npz", kind, learned.FORMAT, random_weights(0) | change)
    with pytest.raises(CoveyError, match=f"fleet.toml: .*{message}"):
        fleetfile.load(fleet_file(tmp_path, section))


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path_factory, data):
    content, path = bytearray(learned.SHIPPED.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.npz"
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    try:
        assert learned.read(path) == learned.read(learned.SHIPPED)
    except CoveyError as error:
        assert str(error).startswith(str(path))
