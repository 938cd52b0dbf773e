"""Kernel tracking as the operator meets it: scripts, logs, orders and the page."""

import numpy as np
import pytest
from msgspec.structs import replace

from groundstation import requests
from groundstation.cli import main
from groundstation.learning.lessons import lessons
from groundstation.swarm import RefusedError, Swarm, address_file
from onboard.behaviours.calibration import Calibration
from onboard.errors import CoveyError
from onboard.fleet import Zone
from onboard.supervisor import Alert
from sim import eights
from tests.groundstation.desks import Recorded, served, until
from tests.groundstation.test_page import browser, expect, visit  # noqa: F401
from tests.onboard.autopilot.test_driver import adsb
from tests.onboard.kernel.test_tracking import SHORT, flown, samples
from tests.support import Flight, stock
from tests.teams import unprotected


def test_the_fleet_file_chooses_it_and_a_flight_or_its_recording_teaches_it(tmp_path, caplog, capsys):
    fleet = replace(stock(1, fence={"keep_in": (Zone(radius=40),)}), tracking="kernel")
    np.savetxt(show := tmp_path / "eight.csv", eights.eight(1.2, 7) * (1000, 1, -1, -0.6), "%.4f", ",")
    with served(world := Recorded(tmp_path, fleet).airborne(), speed=15) as server:
        swarm, learner = Swarm(url=server.url), world.agents[0].task.learner
        swarm.fly(show)
        assert "drone 1 has fallen back to ordinary tracking: uncalibrated" in caplog.text
        with pytest.raises(RefusedError, match="outside_fence"):
            swarm.calibrate(radius=60)
        assert swarm.calibrate() == [1]
        first = learner.samples
        server.do(world.desk.recording.flush)
        address_file(tmp_path / "fleet.toml").write_text(server.url)
        main(["calibrate", str(tmp_path), "--fleet", str(tmp_path / "fleet.toml"), "--json"])
        assert capsys.readouterr().out == '{"samples": {"1": 150}}\n'
        assert (len(first), len(learner.samples)) == (130, 150)
        caplog.clear()
        swarm.fly(show)
        assert world.agents[0].task.learner.model and "fallen back" not in caplog.text
        with pytest.raises(RefusedError, match="not_loaded"):
            swarm.send("learn", **swarm._upload({1: np.zeros((1600, 4))}))
        assert len(learner.samples) == 150


@pytest.mark.parametrize(
    ("header", "row", "why"),
    [
        ("t,north,east,down", "{t},0,0,-5", "no velocities and velocity setpoints"),
        ("t,north,east,down,vn,ve,vd,set_vn,set_ve,set_vd", "{t},{t},0,-5,1,0,0,1,0,0", "flies too evenly"),
        ("t,north,east,down,vn,ve,vd,set_vn,set_ve,set_vd", "{t}e1,0,0,-5,0,0,0,0,0,0", "0 usable steps"),
    ],
)
def test_a_log_that_cannot_teach_is_refused_with_the_reason(tmp_path, header, row, why):
    (log := tmp_path / "log.csv").write_text("\n".join([header, *(row.format(t=i / 20) for i in range(600))]))
    with pytest.raises(CoveyError, match=f"log.csv: drone 1 .*{why}"):
        lessons(log, stock(1), [1])


def test_a_csv_at_10_hz_with_columns_of_its_own_teaches_it_as_well_as_a_flight(tmp_path):
    solo, rows = eights.Solo(), []
    pilot = solo.play(Calibration(solo.agent.fleet, 12, solo.start, solo.learner))

    def logging(time, position, velocity):
        rows.append([time, *position, *velocity, *(setpoint := pilot(time, position, velocity))])
        return setpoint

    eights.fly(logging, 0, 26)
    header = "clock;x;y;z;vx;vy;vz;set_vx;set_vy;set_vz"
    np.savetxt(log := tmp_path / "log.csv", rows[::2], "%.3f", ";", "\r\n", header, comments="")
    errors, said = flown(SHORT, lessons(log, stock(1), [1], "ned", {"time": "clock"})[1])
    assert (eights.rms(errors) < 0.08, said[Alert.UNCALIBRATED], said[Alert.OUTSIDE_SAMPLES]) == (True, 0, 0)


@pytest.mark.parametrize("protected", [True, False])
def test_two_drones_that_track_one_point_keep_apart(monkeypatch, protected):
    flight, apart = Flight(stock(2)).airborne(), []
    if not protected:
        unprotected(monkeypatch)
    for drone in 1, 2:
        flight.agents[drone - 1].task.learner.study(samples())
        assert flight.ask(requests.Follow(tracking="kernel", to=(drone,))) == {drone: "accepted"}
    north, east, _ = flight.truth.mean(0).tolist()
    for tick in range(160):
        flight.station.command(requests.Target((north + tick / 20, east)))
        flight.step()
        apart.append(np.linalg.norm(np.diff(flight.truth, axis=0)))
    assert (min(apart) >= flight.fleet.safety.separation) == protected


@pytest.mark.parametrize("reported", [True, False])
def test_a_target_cannot_lead_a_drone_to_a_reported_aircraft(reported):
    flight, closest = Flight(stock(1)).airborne(), np.inf
    flight.agents[0].task.learner.study(samples())
    assert flight.ask(requests.Follow(tracking="kernel")) == {1: "accepted"}
    berth = flight.fleet.safety.traffic_separation
    other = flight.truth[0] + (berth + 15, 0, 0)
    for tick in range(200):
        flight._from_autopilot[0] += adsb(flight.fleet.site, other, 0, 0) * (reported and tick % 20 == 0)
        flight.station.command(requests.Target(tuple(other[:2].tolist())))
        flight.step()
        closest = min(closest, np.linalg.norm(flight.truth[0] - other))
    assert (closest > berth) == reported


def test_the_page_calibrates_follows_the_pointer_and_shows_a_fallback(tmp_path, visit):  # noqa: F811
    with served(world := Recorded(tmp_path, stock(1)).airborne(), speed=1) as server:
        page = visit(server.url)
        expect(page.locator("#airborne")).to_have_text("1 of 1")
        page.click("#more")
        page.select_option("#tracking", "kernel")
        page.click("#target")
        page.hover("#plan", position={"x": 60, "y": 60})
        expect(page.locator("#alerts")).to_contain_text("Ordinary tracking: not calibrated")
        until(lambda: world.truth[0, 0] > 1)
        page.click("#target")
        until(lambda: world.phases == ["holding"])
        page.click("#calibrate")
        page.locator("#dialog input").fill("8")
        page.click("#confirm")
        assert until(lambda: server.orders("calibrate"))[0][1][1] == 8
