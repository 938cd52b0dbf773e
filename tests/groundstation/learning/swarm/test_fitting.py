"""The swarm's model, on point masses whose law is known."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundstation.learning import logs
from groundstation.learning.swarm import edges, model, scoring
from groundstation.learning.swarm.commanded import commanded
from groundstation.learning.swarm.episodes import AHEAD, PAST, SCORED, STEP, windows
from groundstation.learning.swarm.fitting import fit
from groundstation.learning.swarm.guide import guide
from groundstation.learning.swarm.sections import sections
from groundstation.learning.swarm.study import study
from onboard import arrays
from onboard.behaviours.graph import Graph
from onboard.errors import CoveyError
from sim.bench import learning
from sim.bench.swarms import Plant, Swarm, flights, fly, level, pushes, scatter

RING = learning.vehicles("ring", 5, "pi", 2)
OFFSETS = 6 * np.exp(2j * np.pi * np.arange(5) / 5) + 300 - 200j


@functools.cache
def learned(seed=0):
    return fit(learning.lesson(RING, np.random.default_rng(seed), 25.0))


def fresh(plant=RING):
    rng = np.random.default_rng(1)
    episode = fly(plant, rng, np.zeros(plant.count), pushes(rng, 400, 20))[0]
    return windows([episode], [(0, now) for now in range(PAST, 340, 10)])


def csv(path, rows, header="time,id,north,east,height,u_north,u_east"):
    path.write_text("\n".join([header, *(",".join(f"{cell:.6g}" for cell in row) for row in rows)]))
    return logs.read(path)


def test_it_finds_the_law_the_gain_the_steered_drones_and_the_graph():
    found = learned()
    dynamics, graph = found.model.dynamics, edges.of_motion(found.regression, found.noise, False)
    assert dynamics.integral == pytest.approx(1, abs=0.15)
    assert dynamics.weights == pytest.approx(RING.gain * RING.graph.adjacency, abs=0.1 * RING.gain)
    assert dynamics.access == pytest.approx(1.0 * RING.accessible, abs=0.05)
    assert graph.identifiable and graph.f1(RING.graph.adjacency) == 1


def test_forecasts_of_another_flight_are_close_and_within_the_band_anywhere():
    cut = fresh()
    score = scoring.of_model(learned().model, cut)
    assert scoring.rms(score.errors)[SCORED] < 0.1
    covered = [score.coverage(), *(scoring.of_model(learned(seed).model, cut).coverage() for seed in (1, 2))]
    assert min(covered) > 0.88 and np.mean(covered) < 0.995  # one odd window rightly widens a short flight's band
    moved = learned().model.forecast(cut._replace(position=cut.position + 5000))
    assert moved.position - 5000 == pytest.approx(score.track, abs=1e-3)


def test_a_forecast_cannot_see_the_future():
    cut, blinded = fresh(), fresh()
    blinded.position[:, PAST + 1 :] = np.nan
    for seen, unseen in zip(learned().model.forecast(cut), learned().model.forecast(blinded), strict=True):
        assert np.array_equal(seen, unseen)


def test_what_is_held_out_is_never_trained_on():
    rng = np.random.default_rng(0)
    training, held = scoring.split(learning.lesson(RING, rng, 60.0))
    trained = np.concatenate([episode.position[:, 0, 0] for episode in training.episodes])
    assert not np.isin(held.position[:, PAST:, 0, 0][held.seen[:, PAST:, 0]], trained).any()
    assert 0.6 < training.seconds / 81 < 0.8


def test_the_gp_learns_what_the_structure_lacks():
    """Drag that grows with the square of speed is in no term of the structure."""
    rng, plant = np.random.default_rng(0), Plant(Graph.named("line", 3), 0.5, 3)

    def flown(steps):
        steering = pushes(rng, steps, 60)
        episode = fly(
            plant,
            rng,
            np.zeros(3),
            steering - 0.2 * steering.real * np.abs(steering.real) - 0.2j * steering.imag * np.abs(steering.imag),
        )[0]
        return episode._replace(steering=level(steering))

    whole = fit(flights(plant, [flown(1500)])).model
    bare = whole._replace(residual=whole.residual._replace(mean=0 * whole.residual.mean))
    cut = windows([flown(900)], [(0, now) for now in range(PAST, 840, 10)])
    errors = [scoring.rms(scoring.of_model(each, cut).errors)[SCORED] for each in (whole, bare)]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize(("graph", "accessible"), [("ring", 5), ("star", 1)])
def test_rigid_or_symmetric_flight_is_not_identifiable_until_it_is_excited(graph, accessible):
    plant, rng = learning.vehicles(graph, 5, "p", accessible), np.random.default_rng(0)
    steered, excited = (
        edges.of_motion(*fit(learning.lesson(plant, rng, 20.0, excited))[1:], False) for excited in (False, True)
    )
    assert not steered.identifiable
    assert excited.identifiable and excited.f1(plant.graph.adjacency) == 1


def test_a_speed_limit_defeats_the_reference_and_not_the_structure(monkeypatch):
    monkeypatch.setattr(learning, "GRAPHS", ["ring"])
    monkeypatch.setattr(learning, "RUNS", 1)
    assert learning.rollouts(np.random.default_rng(0), 5, 2.0)["ratio"] > 10


def test_a_csv_with_uneven_times_gaps_and_noise(tmp_path):
    rng, plant = np.random.default_rng(0), learning.vehicles("line", 4, "p", 1)
    steering = pushes(rng, 600, 20)
    truth, rows = fly(plant, rng, scatter(rng, 4.0, 4), steering)[1] + level(OFFSETS[:4]), []
    for drone in range(4):
        times = np.cumsum(rng.uniform(0.03, 0.25, 400))
        for time in times[(times < 59.9) & (np.abs(times - 12 * drone - 10) > 0.7)]:
            place = [np.interp(time / STEP, np.arange(600), axis) for axis in truth[:, drone, :2].T]
            push = steering[int(time / STEP)]
            rows.append([time, drone + 1, *(place + rng.normal(0, 0.03, 2)), 5, push.real, push.imag])
    found = study(csv(tmp_path / "<b>.csv", sorted(rows)), say=print)
    summary = found.summary()
    assert (summary["law"], summary["accessible"]) == ("p", [4])
    assert [edge[:2] for edge in summary["graph"]["edges"]] == [[1, 2], [2, 3], [3, 4]]
    ours, *others = (figures["drone_m"]["3"] for figures in summary["held_out"].values())
    assert 3 * ours < min(others)
    assert len(summary["learning_curve"]) == 3
    assert sections(found).count("<img") == 2


def test_logged_commands_show_the_graph_in_any_units(tmp_path):
    rng, graph = np.random.default_rng(0), Graph(4, [(0, 1), (1, 2), (1, 3), (2, 3)])
    position, velocity, rows = scatter(rng, 2.0, 4), np.zeros(4, complex), []
    for step in range(700):
        accel = graph.adjacency @ position - graph.adjacency.sum(1) * position - 3 * velocity
        for drone, (p, v, a) in enumerate(zip(position + OFFSETS[:4] - 300 + 200j, velocity, 50 * accel, strict=True)):
            rows.append([0.02 * step, drone + 1, p.real, p.imag, v.real, v.imag, a.real, -a.imag])
        position, velocity = position + 0.02 * velocity, velocity + 0.02 * accel + scatter(rng, 0.02, 4)
    found = study(log := csv(tmp_path / "a.csv", rows, "t,id,x,y,vx,vy,cmd_x,cmd_y"), say=print, curve=False)
    summary, training = found.summary(), scoring.split(found.flights)[0].episodes
    assert summary["graph"]["from"] == "commands"
    assert [edge[:2] for edge in summary["graph"]["edges"]] == [[1, 2], [2, 3], [2, 4], [3, 4]]
    before = commanded(log, training).edges.weights
    log.tracks[0].setpoints.value[-100:] *= 1.01  # these are held out
    assert np.array_equal(commanded(log, training).edges.weights, before)
    assert not np.array_equal(commanded(log).edges.weights, found.graph.weights)


@pytest.mark.parametrize(
    ("drones", "seconds", "why"),
    [(1, 20, "2 to 40 drones"), (41, 2, "2 to 40"), (3, 4, "at least 8 s"), (3, 20, "never moved")],
)
def test_a_flight_that_teaches_nothing_says_so(tmp_path, drones, seconds, why):
    rows = [[step / 10, i + 1, 5 * i, 0, 5, 0, 0] for step in range(10 * seconds) for i in range(drones)]
    with pytest.raises(CoveyError, match=rf"still\.csv: .*{why}"):
        study(csv(tmp_path / "still.csv", rows), say=print)


def test_the_assisted_go_to_arrives_without_the_overshoot_of_a_plain_push():
    def path(choose):
        rng, swarm, cut = np.random.default_rng(0), Swarm(RING, np.zeros(5)), fresh().take(slice(1))
        cut.position[:], cut.steering[:], means = 0, 0, []
        for _ in range(250):
            cut.position[0, :PAST], cut.steering[0, :PAST] = (
                cut.position[0, 1 : PAST + 1],
                cut.steering[0, 1 : PAST + 1],
            )
            cut.position[0, PAST] = swarm.measure(rng)
            means.append(swarm.position[RING.accessible].mean().real)
            swarm.step(push := choose(cut, max(means)))
            cut.steering[0, PAST:] = level(push)
        return np.array(means)

    assisted = path(lambda cut, furthest: guide(learned().model, cut, 8.0)[0])
    plain = path(lambda cut, furthest: 2.0 * (furthest < 8))
    assert np.abs(assisted[-50:] - 8).max() < 0.2 and assisted.max() < 8.3
    assert np.abs(plain[-50:] - 8).max() > 0.4 and plain.max() > 8.5


def test_a_saved_model_forecasts_the_same(tmp_path):
    learned().model.save(tmp_path)
    cut = fresh()
    for before, after in zip(learned().model.forecast(cut), model.load(tmp_path).forecast(cut), strict=True):
        assert before == pytest.approx(after) and before.shape[1] == AHEAD + 1


@given(st.data(), st.sampled_from([None, np.nan, -1e20, "text", np.zeros((7, 7))]))
def test_a_damaged_model_names_the_field(tmp_path, data, value):
    learned().model.save(tmp_path)
    stored = arrays.load(tmp_path / model.FILE, model.KIND, model.FORMAT)
    del stored[name := data.draw(st.sampled_from(sorted(stored.keys() - {"format"})))]
    arrays.save(tmp_path / model.FILE, model.KIND, model.FORMAT, stored | ({} if value is None else {name: value}))
    with pytest.raises(CoveyError, match=r"swarm\.npz: [\w.]+: missing or damaged"):
        model.load(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    arrays.save(tmp_path / model.FILE, model.KIND, model.FORMAT + 1, {})
    with pytest.raises(CoveyError, match="upgrade Covey"):
        model.load(tmp_path)
