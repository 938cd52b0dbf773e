import contextlib
import sqlite3

import numpy as np
import pytest

from groundstation import flight, requests, views
from groundstation.recording import Recording
from onboard.errors import CoveyError
from onboard.preflight import SOFTWARE
from onboard.safety.guard import stopping_point
from onboard.vectors import LEVEL
from tests.groundstation.desks import OPERATOR, Recorded, flown
from tests.support import stock


def edit(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_a_flight_is_kept_with_its_configuration_orders_and_answers(tmp_path):
    path, _, world = flown(tmp_path)
    with flight.opened(path) as recorded:
        assert (recorded.software, recorded.fleet) == (SOFTWARE, world.fleet)
        orders, last = recorded.orders(), recorded.newest(recorded.span()[1])
    assert [(given.name, given.operator) for given in orders] == [(n, OPERATOR) for n in ("takeoff", "form", "land")]
    assert all(set(given.answers.values()) == {"accepted"} for given in orders)
    assert np.allclose([(s.north, s.east, s.down) for s in last.values()], world.truth, atol=1.0)


def test_replay_shows_what_the_live_page_showed(tmp_path):
    world = Recorded(tmp_path, stock(3, consensus={"graph": "line"})).airborne()
    world.play(world.operator.move("forming", requests.Form())).play(world.operator.steer((2.0, 0.0, 0.0), 3.0))
    world.station.time.now += 50  # past every stamp, since a drone's clock may be ahead
    live, now = world.desk.state(), world.station.now
    world.close()
    with flight.opened(world.desk.recording.path) as recorded:
        (replayed,) = recorded.states([now])
    assert replayed["drones"] == [{k: v for k, v in row.items() if k != "on_roster"} for row in live["drones"]]
    assert all(replayed[key] == live[key] for key in replayed.keys() - {"drones"})
    # The same figures, worked out from the agents themselves and from the order.
    assert live["links"] == views.state(world.station)["links"] == [[1, 2], [2, 3]]
    offsets = np.array([row["position"] for row in live["drones"]]) - list(world.station.slots.values())
    assert live["formation_error"] == pytest.approx(np.linalg.norm(offsets - offsets.mean(0), axis=1).max(), abs=0.1)
    for row, agent in zip(live["drones"], world.agents.values(), strict=True):
        body = agent.body[LEVEL]
        far = stopping_point(agent.body)[LEVEL] + body["command"] * body["overrun"] / 2
        assert abs(complex(*row["stop"][:2]) - far) < 0.4 < abs(far - body["position"])


def test_it_shows_who_does_not_hear_whom(tmp_path):
    world = Recorded(tmp_path, stock(3)).airborne()
    world.run_agent(2, False)
    world.run(1.5)
    assert [row["deaf"] for row in world.desk.state()["drones"]] == [[3], [3], []]
    world.close()


def test_a_new_station_goes_on_only_with_a_flight_of_its_fleet_that_is_still_in_the_air(tmp_path):
    path, _, world = flown(tmp_path)

    def resumes(fleet):
        with contextlib.closing(Recording(tmp_path, fleet)) as recording:
            return recording.path == path

    assert not resumes(world.fleet)
    edit(path, "UPDATE samples SET phase = 5")
    assert resumes(world.fleet)
    assert not resumes(stock(2))
    assert flight.latest(tmp_path) == path  # the stations that heard nothing left nothing


def test_a_renamed_recording_does_not_hide_the_newest(tmp_path):
    for name in "3-drones", "maiden", "2027-01-04_10-15-00.000001", "2027-01-05_09-00-00.000001":
        (path := tmp_path / f"{name}.sqlite").touch()
        assert flight.latest(tmp_path) == path


def test_a_full_disk_is_shown_and_leaves_the_commands_working(tmp_path):
    world = Recorded(tmp_path, stock(2))
    world.desk.recording._db.execute("PRAGMA max_page_count = 1")
    world.airborne().desk.recording.flush()
    assert "full" in world.desk.state()["recording_failure"]
    assert world.play(world.operator.land()).phases == ["ready"] * 2
    world.close()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: edit(path, "PRAGMA user_version = 3"), "format 3 is newer"),
        (lambda path: edit(path, "PRAGMA application_id = 0"), "not a Covey recording"),
        (lambda path: edit(path, "DELETE FROM samples"), "empty"),
        (lambda path: edit(path, "UPDATE flight SET fleet = '{}'"), "intact"),
        (lambda path: path.write_text("time,drone\n" * 50), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "malformed"),
        (lambda path: path.write_bytes(b""), "not a Covey recording"),
        (lambda path: path.unlink(), "no such file"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_named(tmp_path, damage, message):
    path = flown(tmp_path)[0]
    damage(path)
    with pytest.raises(CoveyError, match=f"{path.name}: .*{message}"), flight.opened(path) as recorded:
        list(recorded.samples())
