"""One flight of real agents under PI: excited, learned in the background, forecast, and steered through the model."""

import subprocess
import sys

import numpy as np
import pytest

from groundstation import control, requests
from groundstation.learning.swarm import model, teacher
from groundstation.learning.swarm.fitting import fit
from groundstation.swarm import Swarm
from onboard.behaviours import excitation
from onboard.errors import CoveyError
from sim.bench import learning
from sim.bench.steered import wander
from tests.groundstation.desks import Recorded, served, until
from tests.groundstation.test_page import browser, expect, steering, visit  # noqa: F401
from tests.support import stock


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    world = Recorded(tmp_path_factory.mktemp("live"), stock(3, consensus={"graph": "line", "accessible": (3,)}))
    notes = {"on_the_ground": world.airborne().ask(requests.Excite())}
    world.play(world.operator.move("forming", requests.Form())).run(1.5)
    notes["lacking"], track = world.desk.foresight.lacking, []
    world.play(world.operator.order(requests.Excite()))
    for _ in range(round(excitation.duration(3) + excitation.COUNTDOWN) + 2):  # the last sample is after its end
        track.append([agent.vehicle.position for agent in world.agents.values()])
        world.run(1.0)
    notes["excited"] = np.array(track)
    world.play(wander(world.operator, np.random.default_rng(0), 12.0))
    world.desk.recording.flush()
    with served(world, speed=0.05) as server:  # the world all but waits for the fit
        server.notes = notes
        until(lambda: world.desk.foresight.model, 300)
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setattr(control, "LAPSE", 600)
    monkeypatch.setattr(teacher, "LESSON", np.inf)
    running.world.desk.control, running.speed = control.Control(), 1.0
    return running


def test_excitation_needs_a_formation_and_stays_near_the_slots(server):
    assert set(server.notes["on_the_ground"].values()) == {"wrong_phase"}
    strayed = np.linalg.norm(server.notes["excited"] - server.notes["excited"][0], axis=-1)
    assert (strayed.max(0) > 0.3).all() and strayed.max() < 2
    assert strayed[-1].max() < 0.6


def test_the_model_is_fitted_in_the_background_and_forecasts_a_held_stick(server):
    assert "nothing is learned yet" in server.notes["lacking"]
    summary = server.call("model")[1]["summary"]
    assert summary["law"] == "pi" and [edge[:2] for edge in summary["graph"]["edges"]] == [[1, 2], [2, 3]]
    world = server.world

    def push():
        world.play(world.operator.steer((0.0, 2.0, 0.0), 0.3))
        forecast, before = world.desk.foresight.forecast(), world.truth
        return forecast, before, world.play(world.operator.steer((0.0, 2.0, 0.0), 3.0)).truth

    forecast, before, after = server.do(push)
    paths = np.array(list(forecast["drones"].values()))
    assert (after - before)[2, 1] > 1.5
    assert (paths[:, 6] - paths[:, 0])[:, :2] == pytest.approx((after - before)[:, :2], abs=0.5)
    assert (paths[:, -1, 3] > paths[:, 0, 3]).all()
    assert np.array(forecast["mean"])[:, :3] == pytest.approx(paths[2, :, :3], abs=0.02)


def test_assist_is_steering_under_the_lock_and_lapses(server):
    goal = {"point": [50, 0]}
    assert server.call("assist", goal, server.viewer_url.partition("/#")[2])[0] == 403
    assert server.call("assist", {"point": [1e99, 0]})[0] == 400
    status, reply = server.call("assist", goal, Covey_Operator="first")
    assert status == 200 and reply["velocity"][0] > 1.5 and np.linalg.norm(reply["velocity"]) < 2.001
    assert server.call("assist", goal, Covey_Operator="second")[0] == 423
    given = len(server.orders("steer"))
    server.do(lambda: server.world.run(1.0))
    assert len(server.orders("steer")) == given and server.world.desk.foresight.stick == (0, 0, 0)


def test_a_script_fits_and_goes_to_a_point(server):
    swarm, server.speed = Swarm(url=server.url, patience=300), 0.05
    assert swarm.fit()["held_out"]["covey"]["drone_m"]["3"] < 0.5
    assert model.load(server.world.desk.recording.path.with_suffix(".sqlite.fit")).ids.tolist() == [1, 2, 3]
    goal, server.speed = np.array(swarm.forecast()["mean"][-1][:2]) + 1.5, 1.5
    swarm.assist(*goal)
    assert swarm.drones[3]["position"][:2] == pytest.approx(goal, abs=0.7)
    assert steering(server) == [[0, 0, 0]]
    swarm.release()


def test_the_page_steers_to_a_goal_only_while_held(server, visit):  # noqa: F811
    page = visit(server.url)
    expect(page.locator("#learned")).to_have_text("Live")
    page.click("[data-tab=model]")
    expect(page.locator("#findings")).to_contain_text("PI consensus")
    page.click("#assist")
    page.click("#plan", position={"x": 200, "y": 60})
    server.do(lambda: server.world.desk.command(requests.Steer((0.0, 0.0, 0.0))))
    for press, let_go in [
        (lambda: (page.hover("#guide"), page.mouse.down()), page.mouse.up),
        (lambda: page.keyboard.down("g"), lambda: page.evaluate("dispatchEvent(new Event('blur'))")),
    ]:
        press()
        until(lambda: steering(server)[0][0] > 0.5)
        let_go()
        until(lambda: steering(server) == [[0, 0, 0]])
    page.click("#excite")
    page.click("#confirm")
    expect(page.locator("#prompt")).to_contain_text("Exciting the formation")
    page.click("#hold")
    expect(page.locator("#prompt")).to_be_hidden()
    expect(page.locator("#guide")).to_be_hidden()


def test_hold_ends_the_excitation_and_the_forecast(server):
    world, swarm = server.world, Swarm(url=server.url)

    def interrupt():
        for request in requests.Resume(), requests.Excite():
            assert set(world.ask(request).values()) == {"accepted"}
        assert all(agent.task.formation.excited for agent in world.agents.values())
        world.ask(requests.Hold())
        world.run(0.3)

    server.do(interrupt)
    assert not any(agent.task.formation.excited for agent in world.agents.values())
    for call in swarm.forecast, lambda: swarm.assist(0, 0):
        with pytest.raises(CoveyError, match="no formation is flying"):
            call()
    swarm.release()


def test_assist_steers_only_the_formation_it_knows_and_only_while_it_hears_it(tmp_path):
    world = Recorded(tmp_path, stock(4)).airborne()
    for pair in (3, 4), (1, 2):
        here = tuple(world.truth[np.subtract(pair, 1)].mean(0).tolist())
        world.play(world.operator.move("forming", requests.GoTo(point=here, to=pair)))
    world.run(1.5)
    foresight, plant = world.desk.foresight, learning.vehicles("line", 2, "p", 2)
    foresight.adopt(fit(learning.lesson(plant, np.random.default_rng(0), 10.0, excited=False)).model)
    before = world.truth
    for _ in range(20):
        world.desk.command(foresight.guide(-30, 0)[0])
        world.run(0.1)
    moved = np.linalg.norm(world.truth - before, axis=1)
    assert moved[:2].min() > 1.5 and moved[2:].max() < 0.5
    world.run_agent(1, False)
    world.run(1.2)
    with pytest.raises(CoveyError, match="drone 2 is not being heard"):
        foresight.guide(-30, 0)
    world.close()


def test_the_station_never_loads_scikit_learn():
    code = "import sys, groundstation.commands.station; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
