import contextlib
import sqlite3
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pymavlink.dialects.v20 import common as mavlink

from groundstation import export, flight
from groundstation.learning import logs
from groundstation.learning.columns import FRAMES, Column, meaning
from groundstation.merge import Merger
from groundstation.samples import Sampler
from onboard.errors import CoveyError
from sim.sky import hovering, launched
from tests.groundstation.desks import flown
from tests.support import stock

LONG = "t,id,x,y,z,ux,uy\n0,cf7,1,2,3,0,0\n0,cf2,4,5,6,1,0\n0.5,cf7,1.5,2,3,0,0\n0.5,cf2,4,5.5,6,0,2\n"
WIDE = (
    "Time (ms),x7,y7,z7,drone_2.pos.x,drone_2.pos.y,drone_2.pos.z,u_x,u_y\n0,1,2,3,4,5,6,1,0\n500,1.5,2,3,4,5.5,6,0,2\n"
)


def read(folder, content, name="log.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return logs.read(folder / name, **options)


def test_a_recording_and_its_exports_read_alike(tmp_path):
    path = flown(tmp_path)[0]
    with flight.opened(path) as recorded:
        export.write_csv(recorded, tmp_path / "all.csv")
        export.write_tlog(recorded, tmp_path / "tlogs")
    log, table = logs.read(path), logs.read(tmp_path / "all.csv")
    for ours, theirs in zip(log.tracks, table.tracks, strict=True):
        assert ours.id == theirs.id and (ours.flying == theirs.flying).all() and 0.3 < ours.flying.mean() < 1
        np.testing.assert_allclose(theirs.position, ours.position, atol=1e-3)
        np.testing.assert_allclose(theirs.setpoints.at(theirs.time), ours.setpoints.value, atol=1e-3)
        assert np.isfinite(ours.setpoints.value[ours.flying]).all()
    for steering in log.steering, table.steering:
        held = steering.at(np.arange(0, log.tracks[0].time[-1], 0.01), 0.0)
        np.testing.assert_allclose(held.sum(0) * 0.01, np.array([1.5, 1.0, 0]) * 3.4, rtol=0.03)  # until it expires
    assert [type(order.command).__name__ for _, order in log.orders] == ["TakeOff", "Go", "Land"]
    (track,) = logs.read(tmp_path / "tlogs" / "drone-2.tlog").tracks
    np.testing.assert_allclose(track.position, log.tracks[1].position, atol=1e-3)


def test_the_recorded_setpoint_is_the_one_that_the_agent_gave():
    agent = launched(stock(1), 0, 0.0, np.array([0.0, 0, -6]), np.array([0.0, 0, -6]))
    directive, sealed = agent.step(0.05, hovering(np.array([1.0, -1, -5.5]), np.zeros(3)), [])
    sample = Sampler(agent.fleet).of_frame(agent.node.sealer.open(sealed))
    assert np.abs(directive.velocity).min() > 0.1
    np.testing.assert_allclose([sample.set_north, sample.set_east, sample.set_down], directive.velocity, rtol=1e-3)


def test_a_recording_of_format_1_opens_and_takes_black_boxes(tmp_path):
    path, boxes, _ = flown(tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as db:
        drops = "".join(f"ALTER TABLE samples DROP set_{axis};" for axis in ("north", "east", "down"))
        db.executescript(drops + "ALTER TABLE samples DROP suspects; PRAGMA user_version = 1")
    before = logs.read(path).tracks[0]
    with flight.opened(path, write=True) as recorded:
        Merger(recorded).merge(boxes[0])
    assert before.setpoints is None and len(logs.read(path).tracks[0].time) > len(before.time)
    assert [track.id for track in logs.read(boxes[0]).tracks] == [1]


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        WIDE,
        "\ufeffA title\r\n\r\n" + LONG.upper().replace(",", "; ").replace(".", ",").replace("\n", "\r\n\r\n"),
        LONG.replace(",", "\t"),
    ],
)
def test_long_and_wide_tables_read_alike(tmp_path, text):
    log = read(tmp_path, text)
    assert [track.id for track in log.tracks] == [2, 7] and log.tracks[0].time.tolist() == [0, 0.5]
    assert [track.position[1].tolist() for track in log.tracks] == [[5.5, 4, -6], [2, 1.5, -3]]
    assert log.steering.value.tolist() == [[0, 1, 0], [2, 0, 0]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("vx3", Column("velocity", 3, 0, 1.0)),
        ("VD (cm/s)", Column("velocity", None, 2, 0.01)),
        ("height_mm", Column("position", None, 2, -0.001)),
        ("sp_ctrltarget_y", Column("set_position", None, 1, 1.0)),
        ("cmd_vel.linear.x", Column("set_velocity", None, 0, 1.0)),
        ("cmd_z12", Column("set_command", 12, 2, 1.0)),
        ("time_usec", Column("time", scale=1e-6)),
        *[(name, None) for name in ("acc_x", "sp_acc_x", "gyro_x", "qx", "sp_yaw", "pwr_pm_vbat", "")],
    ],
)
def test_a_column_is_known_by_its_words(name, expected):
    assert meaning(name, "ned") == expected


def test_named_columns_win_and_latitudes_become_metres(tmp_path):
    (track,) = read(tmp_path, "k,a,x,b\n0,1,9,2\n1,3,9,\n", names={"t": "K", "north": "a", "set_vn": "b"}).tracks
    assert track.position[:, 0].tolist() == [1, 3] and np.isnan(track.setpoints.value[1, 0])
    (track,) = read(tmp_path, "t,lat,lon,alt\n0,0,0,0\n1,47,8,5\n2,47.0001,8,6\n").tracks
    np.testing.assert_allclose(track.position, [[0, 0, -5], [11.12, 0, -6]], atol=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header names a time"),
        ("t,x\n", "no rows"),
        ("t,speed\n0,1\n", "no column is a position"),
        ("t,x,pos_x\n0,1,2\n", "'x' and 'pos_x' mean the same"),
        ("t,x\n0,1\n1,one\n", "column x: line 3: 'one'"),
        ("t,x\n0,1\n,2\n", "line 3: t is empty"),
        ("t,x\n0,1\n1,inf\n", "line 3: x is empty or out of range"),
        ("t,x\n0,1\n1,2,5\n", "line 3: it has more cells"),
        ("t,x\n0,1\n20000,2\n", "give its unit"),
        ("t,name,x\n0,a,1\n0,b,2\n", "--column id="),
        (b"t,x\n0,\xff\n", "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_fix(tmp_path, text, message):
    with pytest.raises(CoveyError, match=f"log.csv: .*{message}"):
        read(tmp_path, text)


def tlog():
    """2 s at 1 m/s north. The second half of the setpoints have feed-forward."""
    pilot, companion, records = mavlink.MAVLink(None, 4, 1), mavlink.MAVLink(None, 4, 191), []
    for i in range(20):
        state = pilot.local_position_ned_encode(100 * i, i / 10, 0, -5, 1, 0, 0).pack(pilot, force_mavlink1=i % 2)
        mask = 0xDC7 if i < 10 else 0xC07
        sent = companion.set_position_target_local_ned_encode(0, 4, 1, 1, mask, 0, 0, 0, 1, *[0] * 7).pack(companion)
        records += [struct.pack(">Q", 17 * 10**14 + 100_000 * i) + message for message in (state, sent)]
    return records


def test_a_tlog_gives_motion_and_plain_velocity_setpoints_through_damage(tmp_path):
    records = tlog()
    records[6] = records[6][:20]
    (track,) = read(tmp_path, b"".join(records), "log.tlog").tracks
    assert (track.id, len(track.time)) == (4, 19)
    np.testing.assert_allclose(track.position[:, 0], track.time, atol=1e-5)
    np.testing.assert_array_equal(track.setpoints.at(np.array([0.5, 1.5]))[:, 0], [1, np.nan])


def test_the_drones_of_a_tlog_share_the_ground_under_its_first_fix(tmp_path):
    records = []
    for step, drone in np.ndindex(2, 3):
        pilot, latitude = mavlink.MAVLink(None, drone + 1, 1), 470_000_000 + 1000 * drone
        fix = pilot.global_position_int_encode(100 * step, latitude, 80_000_000, 505_000, 5000, 0, 0, 0, 0)
        records.append(struct.pack(">Q", 17 * 10**14 + 100_000 * step) + fix.pack(pilot))
    starts = [track.position[0] for track in read(tmp_path, b"".join(records), "log.tlog").tracks]
    np.testing.assert_allclose(starts, [[0, 0, -5], [11.12, 0, -5], [22.24, 0, -5]], atol=0.01)


@pytest.mark.parametrize(("autopilot", "guided", "other"), [(3, 4, 5), (12, 0x60000, 0x3040000)])
def test_a_tlogs_setpoints_count_only_in_the_mode_that_heeds_them(tmp_path, autopilot, guided, other):
    pilot, records = mavlink.MAVLink(None, 4, 1), tlog()
    for tenths, mode in (0, other), (3, guided), (8, guided), (12, other):
        beat = pilot.heartbeat_encode(2, autopilot, 129, mode, 4).pack(pilot)
        records.append(struct.pack(">Q", 17 * 10**14 + 100_000 * tenths + 50_000) + beat)
    (track,) = read(tmp_path, b"".join(records), "log.tlog").tracks
    assert np.flatnonzero(track.flying).tolist() == [4, 5, 6, 7, 8]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from([LONG, WIDE, "t,lat,lon\n0,47,8\n1,47,8\n", ""]), st.data())
def test_a_damaged_log_is_read_or_refused(tmp_path_factory, text, data):
    content = bytearray(text.encode() or b"".join(tlog()))
    pieces = st.sampled_from([b",", b"\n", b'"', b"nan", b"1e999", b"-", b"9" * 30, b"id", b"1"]) | st.binary(
        max_size=3
    )
    for place, cut, piece in data.draw(st.lists(st.tuples(st.integers(0, len(content)), st.integers(0, 9), pieces))):
        content[place : place + cut] = piece
    with contextlib.suppress(CoveyError):
        log = read(tmp_path_factory.getbasetemp(), bytes(content), "log.csv" if text else "log.tlog")
        assert all(np.isfinite(t.position).all() and (np.diff(t.time) > 0).all() for t in log.tracks)


PATHS = arrays(float, st.tuples(st.integers(1, 3), st.integers(2, 5), st.just(3)), elements=st.integers(-9999, 9999))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(PATHS, st.sampled_from(sorted(FRAMES)), st.sampled_from(",;\t"), st.booleans(), st.randoms())
def test_any_layout_of_a_table_gives_back_its_paths(tmp_path_factory, paths, frame, delimiter, wide, random):
    north, east, down = paths.transpose(2, 0, 1) / 8
    axes = {"ned": (north, east, down), "enu": (east, north, -down), "nwu": (north, -east, -down)}[frame]
    drones, steps = np.indices(north.shape)
    if wide:
        named = {f"{name}{i + 1}": axis[i] for name, axis in zip("xyz", axes, strict=True) for i in range(len(paths))}
        named["Time (ms)"] = 250 * steps[0]
    else:
        named = dict(zip(("id", "t", *"XYZ"), map(np.ravel, (drones + 1, steps / 4, *axes)), strict=True))
    header = random.sample(sorted(named), len(named))
    rows = [delimiter.join(map(str, row)) for row in zip(*(named[name] for name in header), strict=True)]
    text = "\n".join([delimiter.join(header), *random.sample(rows, len(rows))])
    log = read(tmp_path_factory.getbasetemp(), text if delimiter == "," else text.replace(".", ","), frame=frame)
    np.testing.assert_array_equal([track.position for track in log.tracks], paths / 8)
    np.testing.assert_allclose([track.time for track in log.tracks], steps / 4)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(PATHS, st.booleans(), st.binary(max_size=20))
def test_a_tlog_gives_back_its_paths_whatever_lies_between_its_messages(tmp_path_factory, paths, old, noise):
    records = []
    for step, drone in np.ndindex(paths.shape[1::-1]):
        pilot = mavlink.MAVLink(None, drone + 1, 1)
        state = pilot.local_position_ned_encode(100 * step, *paths[drone, step], 0, 0, 0)
        records.append(struct.pack(">Q", 17 * 10**14 + 100_000 * step) + state.pack(pilot, force_mavlink1=old))
    log = read(tmp_path_factory.getbasetemp(), noise.join(records), "log.tlog")
    np.testing.assert_array_equal([track.position for track in log.tracks], paths)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 19_900), st.binary(min_size=1, max_size=8)), min_size=1, max_size=8))
def test_a_damaged_recording_is_read_or_refused(tmp_path_factory, damage):
    content = bytearray((Path(__file__).parents[2] / "data" / "format_1.sqlite").read_bytes())
    for place, piece in damage:
        content[place : place + len(piece)] = piece
    with contextlib.suppress(CoveyError):
        log = read(tmp_path_factory.getbasetemp(), bytes(content), "log.sqlite")
        assert all(np.isfinite(t.position).all() and (np.diff(t.time) > 0).all() for t in log.tracks)
