"""The operator learns which drone does not cooperate: in flight, from the recording and in the report."""

import json

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation import cli, flight, views
from groundstation.analysis import Analysis
from groundstation.samples import RADIO, Sampler
from groundstation.scene import suspects_of
from tests.groundstation.desks import Recorded, flown
from tests.support import Flight, stock


def test_a_suspect_is_named_by_its_id_until_it_is_forgiven(tmp_path, capsys):
    fleet = stock(2)
    fleet = replace(fleet, drones=tuple(replace(drone, id=10 * drone.id) for drone in fleet.drones))
    world = Recorded(tmp_path, fleet, "drift=20@1+3").airborne()

    def told():
        return [row["suspects"] for row in views.state(world.station)["drones"]]

    world.play(world.operator.wait(4))
    assert told() == [[{"id": 20, "reason": "drifting"}], []]
    assert world.operator.suspects == {20: ["drifting"]}
    world.run(10)
    assert told() == [[], []]
    world.close()

    with flight.opened(path := world.desk.recording.path) as recorded:
        (suspected,) = Analysis(recorded).suspected
    assert (suspected.drone, suspected.reason, suspected.by) == (20, "drifting", "10")
    assert 4 < suspected.until - suspected.time < 12
    cli.main(["report", str(path), "--json"])
    assert json.loads(capsys.readouterr().out)["suspects"] == 1
    assert "<td>20</td><td>drifting</td>" in path.with_suffix(".html").read_text("utf-8")


def test_a_sound_flight_has_no_suspects(tmp_path):
    with flight.opened(flown(tmp_path)[0]) as recorded:
        assert Analysis(recorded).suspected == []


def test_any_suspects_in_a_frame_read_as_drones_of_the_fleet():
    world = Flight(stock(2))
    world.run(2)
    frame, sampler = world.station.node.frames[0], Sampler(world.fleet)

    @given(st.binary(max_size=32))
    def check(told):
        sample = sampler.of_frame(replace(frame, status=replace(frame.status, suspects=told)), RADIO)
        assert {drone for drone, _ in suspects_of(sample.suspects)} <= {1, 2}

    check()
