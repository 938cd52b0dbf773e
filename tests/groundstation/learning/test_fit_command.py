import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from groundstation import cli, flight, requests
from groundstation.desk import Desk
from groundstation.learning import logs
from groundstation.learning.vehicle.drift import approved
from groundstation.template import fleet_text
from onboard import fleetfile
from tests.groundstation.desks import Recorded
from tests.groundstation.learning.vehicles import ARDUPILOT, LATE, PX4, SOUND, WEAK, fit, track
from tests.support import stock

OLD = Path(__file__).parents[2] / "data" / "format_1.sqlite"
HEADER = "t,id,north,east,down,v_north,v_east,v_down,set_v_north,set_v_east,set_v_down"


@pytest.fixture
def covey(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, answer=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        capsys.readouterr()  # what a refused command left
        cli.main(list(words))
        return capsys.readouterr()

    return run


def write(name, *tracks):
    rows = [np.column_stack([t.time, 0 * t.time + i, t.position, t.velocity, t.setpoints.value]) for i, t in tracks]
    np.savetxt(name, np.vstack(rows), "%.3f", ",", header=HEADER, comments="")


def test_fit_reports_proposes_and_flags_but_changes_nothing(covey):
    Path("fleet.toml").write_text(text := fleet_text(["ardupilot"] * 3))
    Path("models").mkdir()
    for drone in 1, 2:
        fit(ARDUPILOT, SOUND).model._replace(drone=drone).save(Path("models"))
    write("<b>.csv", (1, track(ARDUPILOT, SOUND, seed=3)), (2, track(ARDUPILOT, LATE)), (3, track(ARDUPILOT, SOUND, 6)))
    result = json.loads(covey("fit", "<b>.csv", "--json").out, parse_constant=pytest.fail)
    sound, late, brief = result["vehicles"].values()
    assert result["changed"] == [2] and sound["drift"]["verdict"] == "unchanged" and "too little" in brief["problem"]
    assert sound["proposed"] == {} and late["proposed"]["delay"] == pytest.approx(0.1 + LATE.late, abs=0.1)
    assert result["swarm"] is None and "in formation" in result["swarm_problem"]
    page = Path(result["report"]).read_text()
    assert page.count("<img") >= 4 and "&lt;b&gt;.csv" in page and "<b>.csv" not in page
    assert Path("fleet.toml").read_text() == text and approved(Path("fleet.toml"))[2].source == "first.sqlite"


def test_positions_and_steering_alone_give_the_swarms_model(covey):
    rng, line, rows = np.random.default_rng(0), np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]]), []
    places = rng.uniform(-5, 5, (3, 2))
    for step, steering in enumerate(rng.uniform(-2, 2, (20, 2)).repeat(10, 0)):
        rows.append([step / 10, *(places + rng.normal(0, 0.01, (3, 2))).ravel(), *steering])
        places = places + 0.1 * (np.outer([1, 0, 0], steering) - 0.8 * line @ places)
    np.savetxt("a.csv", rows, "%.3f", ",", header="t,x1,y1,x2,y2,x3,y3,ux,uy", comments="")
    result = json.loads(covey("fit", "a.csv", "--only", "swarm", "--json").out, parse_constant=pytest.fail)
    assert [edge[:2] for edge in result["swarm"]["graph"]["edges"]] == [[1, 2], [2, 3]]
    assert Path("a.csv.fit/swarm.npz").is_file() and "The swarm" in Path(result["report"]).read_text()
    assert result["vehicles"] == {}


def test_fit_takes_part_of_a_flight_and_keeps_other_fits(covey):
    write("a.csv", (1, track(ARDUPILOT, SOUND)))
    assert "covey approve out" in covey("fit", "a.csv", "--between", "15", "40", "-o", "out").out
    for words, message in [
        (["-o", "out"], r"holds the models of a.csv \(15 to 40 s\)"),
        (["-o", "models"], "is for what `covey approve` puts there"),
        (["--between", "50", "60"], "from 0 to 40 s"),
        (["--between", "0", "5"], "too little"),
        (["--only", "swarm"], "has one drone"),
        (["--column", "time"], "PART=NAME"),
        (["--models", "nowhere"], "holds no vehicle model"),
    ]:
        with pytest.raises(SystemExit, match=message):
            covey("fit", "a.csv", *words)


def test_a_proposal_takes_effect_only_when_approved(covey):
    (file := Path("fleet.toml")).write_text(text := fleet_text(["px4"] * 2))
    Path("out").mkdir()
    fit(PX4, WEAK).model.save(Path("out"))
    for answer in "", "\n", "no\n":
        with pytest.raises(SystemExit, match="not approved"):
            covey("approve", "out", answer=answer)
        assert file.read_text() == text and not Path("models").exists()
    with pytest.raises(SystemExit, match="drone 2 has no model"):
        covey("approve", "out", "--drone", "2", "--yes")
    shown = covey("approve", "out", "--json", answer="Y\n")
    fleet, result = fleetfile.load(file), json.loads(shown.out)
    assert fleet.airframe(0).max_accel == result["tightened"]["1"]["max_accel"] < WEAK.most
    assert fleet.airframe(1) == fleetfile.parse(text).airframe(1) and list(approved(file)) == [1]
    assert f"+max_accel = {fleet.airframe(0).max_accel}" in shown.err
    assert json.loads(covey("approve", "out", "--yes", "--json").out)["tightened"] == {}


def test_the_station_flags_the_drone_that_weakens_in_flight(tmp_path, caplog):
    (folder := tmp_path / "models").mkdir()
    for drone in 1, 2:
        fit(ARDUPILOT, SOUND).model._replace(drone=drone).save(folder)
    (folder / "drone-3.npz").write_text("damaged")
    world = Recorded(tmp_path, stock(2))
    world.desk = Desk(world.station, world.desk.recording, approved(tmp_path / "fleet.toml"))
    assert "drone-3.npz" in caplog.text

    def dash():
        for north in 30, 0:
            world.play(world.operator.order(requests.GoTo(point=(north, 0, -6)))).run(6)
        return world.desk.state()

    world.airborne()
    assert (dash()["watched"], world.desk.state()["unlike_model"]) == ([1, 2], [])
    world.autopilots[1].craft.MOST = np.array([world.autopilots[0].craft.MOST, (1.2, 20)])
    assert (dash()["unlike_model"] or dash()["unlike_model"]) == [2]
    world.close()


def test_a_recording_from_before_setpoints_opens_whole(covey):
    shutil.copy(OLD, "old.sqlite")
    with flight.opened(Path("old.sqlite")) as recorded:
        samples, orders = list(recorded.samples()), recorded.orders(skip=("", ""))
        assert len(samples) == recorded.db.execute("SELECT count(*) FROM samples").fetchone()[0] == 79
        assert [given.name for given in orders] == ["takeoff", "land"]
        assert all(set(given.answers.values()) == {"accepted"} for given in orders)
        (last,) = recorded.states([samples[-1].stamp])
        assert [drone["id"] for drone in last["drones"]] == [1, 2] and len(last["orders"]) == 2
    assert [(t.id, t.setpoints) for t in logs.read(Path("old.sqlite")).tracks] == [(1, None), (2, None)]
    assert json.loads(covey("report", "old.sqlite", "--json").out)["drones"] == 2
    covey("export", "old.sqlite")
    assert len(Path("old.csv").read_text().splitlines()) == 1 + len(samples)
    assert Path("old.sqlite").read_bytes() == OLD.read_bytes()
