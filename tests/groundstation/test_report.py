import json
import re
import sqlite3

import numpy as np
import pytest

from groundstation import cli, flight
from groundstation.analysis import Analysis
from onboard.supervisor import Alert
from sim.world import nearest
from tests.groundstation.desks import OPERATOR, flown


def analysed(path):
    with flight.opened(path) as recorded:
        return Analysis(recorded)


def edit(path, statement, *values):
    db = sqlite3.connect(path, isolation_level=None)
    db.execute(statement, values)
    db.close()


def test_the_figures_agree_with_the_simulator(tmp_path):
    path, _, world = flown(tmp_path)
    analysis = analysed(path)
    assert analysis.summary()["closest_m"] == pytest.approx(nearest(np.array(world.track)).min(), abs=0.7)
    assert analysis.summary()["peak_formation_error_m"] >= world.operator.errors[0] > 0
    assert sorted((gap.drone, round(gap.seconds), gap.filled) for gap in analysis.gaps) == [
        (i, 6, 0) for i in (1, 2, 3)
    ]
    assert sorted(event[1:4] for event in analysis.failsafes) == [(i, "station_lost", "returning") for i in (1, 2, 3)]
    assert np.isnan(np.interp(analysis.gaps[0].start + 3, analysis.times, analysis.separation))


def test_a_near_miss_an_overrun_and_a_drone_that_never_came_back_are_found(tmp_path):
    path = flown(tmp_path)[0]
    start = analysed(path).start
    during = "stamp BETWEEN ? AND ? + 300 AND drone IN (1, 3)"
    edit(path, f"UPDATE samples SET north = 50, east = drone / 2.0 WHERE {during}", *[start + 12_000] * 2)
    one = "drone = 2 AND stamp = (SELECT min(stamp) FROM samples WHERE drone = 2 AND stamp > ?)"
    edit(path, f"UPDATE samples SET alerts = ? WHERE {one}", int(Alert.OVERRUN), start + 9000)
    edit(path, "DELETE FROM samples WHERE drone = 2 AND stamp > ?", start + 14_000)
    analysis = analysed(path)
    at = np.nanargmin(analysis.separation)
    assert (analysis.separation[at], analysis.pairs[at].tolist()) == (1.0, [0, 2])
    assert analysis.times[at] == pytest.approx(12.15, abs=0.2)
    assert analysis.tallies[2].overruns == pytest.approx([9.0], abs=0.2)
    (gap,) = [gap for gap in analysis.gaps if gap.drone == 2]
    assert gap.start + gap.seconds == pytest.approx((analysis.end - start) / 1000)


def test_the_report_is_one_file_in_which_text_stays_text(tmp_path, capsys):
    path = flown(tmp_path)[0]
    cli.main(["report", str(tmp_path), "--json"])
    result, page = json.loads(capsys.readouterr().out), path.with_suffix(".html").read_text("utf-8")
    assert (result["drones"], result["link_gaps"], result["failsafes"]) == (3, 3, 3)
    for title in "Tracks", "Separation", "Formation error", "Link gaps", "Overruns", "Failsafes":
        assert f"<h2>{title}" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 4
    assert OPERATOR not in page and "&lt;script&gt;" in page


def test_the_help_keeps_the_capitals_of_a_name(capsys):
    with pytest.raises(SystemExit):
        cli.main(["report", "--help"])
    assert "Write one HTML file" in capsys.readouterr().out


def test_a_flight_that_never_left_the_ground_is_reported_and_the_recording_is_never_overwritten(tmp_path, capsys):
    path = flown(tmp_path)[0]
    edit(path, "DELETE FROM samples WHERE phase > 1 OR drone = 3")
    cli.main(["report", str(path), "--json"])
    assert json.loads(capsys.readouterr().out)["closest_m"] is None
    with pytest.raises(SystemExit, match="the recording itself"):
        cli.main(["report", str(path), "-o", str(path)])
