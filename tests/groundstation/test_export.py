"""Each format is read back by its own library."""

import csv
import json

import jsonschema
import numpy as np
import pytest
from mcap.reader import make_reader
from pymavlink import mavutil

from groundstation import cli, flight
from onboard.site import to_site
from tests.groundstation.desks import flown

# The fields that Foxglove's published schemas require.
FOXGLOVE = {
    "foxglove.LocationFix": "timestamp frame_id latitude longitude altitude position_covariance "
    "position_covariance_type",
    "foxglove.PoseInFrame": "timestamp frame_id pose",
    "foxglove.Log": "timestamp level message name file line",
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The recording, the site, and drone 2's rows of seconds, north, east and down."""
    path, _, world = flown(tmp_path_factory.mktemp("export"))
    cli.main(["export", str(path)])
    with flight.opened(path) as recorded:
        track = [(s.stamp / 1000, s.north, s.east, s.down) for s in recorded.samples(2) if s.phase]
    return path, world.fleet.site, np.array(track)


def same(rows, track):
    return np.shape(rows) == track.shape and (np.abs(rows - track) < (0.001, 0.02, 0.02, 0.02)).all()


def test_csv(exported):
    path, site, track = exported
    with path.with_suffix(".csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["drone"] == "2"]
    columns = "time", "north", "east", "down", "latitude", "longitude", "altitude"
    table = np.array([[row[name] for name in columns] for row in rows], float)
    assert same(table[:, :4], track)
    assert same([(row[0], *to_site(site, *row[4:])) for row in table], track)
    assert ("returning", "station_lost") in {(row["phase"], row["cause"]) for row in rows}


def test_mcap(exported):
    path, site, track = exported
    topics, schemas, times = {}, {}, []
    with path.with_suffix(".mcap").open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages(log_time_order=False):
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            topics.setdefault(channel.topic, []).append(json.loads(message.data))
            schemas[channel.topic] = schema.name, json.loads(schema.data)
            times.append(message.log_time)
    assert times == sorted(times)
    for topic, (_, schema) in schemas.items():
        for body in topics[topic][:: 1 if topic == "/log" else 100]:
            jsonschema.validate(body, schema)
    assert {name: " ".join(schema["required"]) for name, schema in schemas.values() if "covey" not in name} == FOXGLOVE

    def seconds(body):
        return body["timestamp"]["sec"] + body["timestamp"]["nsec"] / 1e9

    fixes, poses = topics["/drone_2/location"], [(seconds(b), b["pose"]["position"]) for b in topics["/drone_2/pose"]]
    assert same([(seconds(b), *to_site(site, b["latitude"], b["longitude"], b["altitude"])) for b in fixes], track)
    assert same([(time, point["y"], point["x"], -point["z"]) for time, point in poses], track)
    assert {"takeoff", "returning (station_lost)"} <= {body["message"] for body in topics["/log"]}


def test_tlog(exported):
    path, site, track = exported
    log, kinds = mavutil.mavlink_connection(str(path.with_suffix(".tlogs") / "drone-2.tlog")), {}
    for count, message in enumerate(iter(log.recv_msg, None)):
        assert (message.get_srcSystem(), message.get_seq()) == (2, count % 256)
        kinds.setdefault(message.get_type(), []).append(message)
    log.close()
    assert "BAD_DATA" not in kinds
    fixes = kinds["GLOBAL_POSITION_INT"]
    assert same([(m._timestamp, *to_site(site, m.lat / 1e7, m.lon / 1e7, m.alt / 1e3)) for m in fixes], track)
    assert {m.base_mode for m in kinds["HEARTBEAT"]} == {0, mavutil.mavlink.MAV_MODE_FLAG_SAFETY_ARMED}
    assert "Covey: returning (station_lost)" in [m.text for m in kinds["STATUSTEXT"]]


def test_the_output_names_the_format(exported, tmp_path):
    cli.main(["export", str(exported[0]), "-o", str(tmp_path / "a.CSV")])
    assert (tmp_path / "a.CSV").read_bytes() == exported[0].with_suffix(".csv").read_bytes()
    with pytest.raises(SystemExit, match="add --format"):
        cli.main(["export", str(exported[0]), "-o", str(tmp_path / "a.xlsx")])
