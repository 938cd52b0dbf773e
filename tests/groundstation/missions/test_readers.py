import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundstation.missions import plan, poly, skybrush, text, waypoints
from groundstation.template import SITE
from onboard.errors import CoveyError
from tests.groundstation.missions.samples import ABREAST, EXAMPLES, damaged, degrees, fly, item, plan_text

ONE = {1: ABREAST[1]}
SHOW = {path.name: path.read_text() for path in sorted((EXAMPLES / "carousel").iterdir())}
metres = st.integers(-5000, 5000).map(lambda n: n / 4)
corners = st.lists(st.tuples(metres, metres), min_size=3, max_size=8, unique=True)


@st.composite
def saved(draw, header, rows):
    """A table as some editor or spreadsheet might save it."""
    between, point = draw(st.sampled_from([(",", "."), (", ", "."), (";", ","), ("\t", "."), ("\t", ","), ("  ", ",")]))
    quote, case = draw(st.sampled_from(["", '"'])), draw(st.sampled_from([str, str.upper, str.lower]))
    lines = [*draw(st.sampled_from([[], [""], ["Field trial 3", ""], ["# 1 2"]])), case(between.join(header))]
    for row in rows:
        lines.append(between.join(quote + repr(value).replace(".", point) + quote for value in row))
        lines += draw(st.sampled_from([[], [""], [between * 3]]))
    return draw(st.sampled_from(["\n", "\r\n", "\r"])).join(lines)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def flown_or_refused(path, data, positions):
    path.write_bytes(data)
    try:
        mission = fly(path, positions=positions)
    except CoveyError as error:
        return str(error).startswith(str(path)) and len(str(error).splitlines()) == 1
    return all(np.isfinite(rows).all() and (np.diff(rows[:, 0]) > 0).all() for rows in mission.paths.values())


@given(corners, st.booleans(), st.data())
def test_a_polygon_reads_the_same_however_it_is_saved(points, closed, data):
    content = data.draw(saved(["# saved"], [degrees(*point) for point in points + points[:closed]]))
    assert poly.parse(content, SITE).polygon == tuple(points)


@given(st.lists(st.tuples(metres, metres, metres), min_size=1, max_size=5), st.data())
def test_waypoints_read_the_same_however_they_are_saved(points, data):
    rows = [[i, 0, 3, 16, 1.5, 0, 0, 0, *point, 1] for i, point in enumerate([(0, 0, 0), *points])]
    items = waypoints.parse(data.draw(saved(["QGC", "WPL", "110"], rows)))
    assert [found.params for found in items] == [(1.5, 0, 0, 0, *point) for point in points]


@given(st.lists(st.tuples(metres, metres, metres), min_size=2, max_size=5), st.permutations(range(4)), st.data())
def test_a_trajectory_reads_the_same_however_it_is_saved(points, order, data):
    header = [data.draw(st.sampled_from(["Time_msec", "Time [msec]"])), "x [m]", "y", "z (m)"]
    rows = [[[250 * i, *point][k] for k in order] for i, point in enumerate(points)]
    track = skybrush.parse(data.draw(saved([header[k] for k in order], rows)))
    assert track.tolist() == [[i / 4, *point] for i, point in enumerate(points)]


@given(corners, st.booleans(), st.tuples(metres, metres))
def test_a_plans_zones_keep_their_place_and_kind(points, inclusion, centre):
    fence = {
        "version": 2,
        "polygons": [{"inclusion": inclusion, "polygon": [degrees(*point) for point in points]}],
        "circles": [{"inclusion": not inclusion, "circle": {"center": degrees(*centre), "radius": 7}}],
    }
    found = plan.fence(plan.parse(plan_text([], geoFence=fence)), SITE)
    (outline,), (circle,) = (found.keep_in, found.keep_out)[:: 1 if inclusion else -1]
    assert (outline.polygon, circle.centre, circle.radius) == (tuple(points), centre, 7)


@pytest.mark.parametrize("name", ["square.plan", "triangle.waypoints", "carousel/drone_1.csv"])
@settings(max_examples=120)
@given(data=st.data())
def test_a_damaged_mission_is_flown_or_refused_in_one_line(tmp_path, name, data):
    content = data.draw(damaged(" ".join((EXAMPLES / name).read_text().split(" " * 2))))
    assert flown_or_refused(tmp_path / (EXAMPLES / name).name, content.encode(), ONE)


@given(st.integers(0, 6), st.integers(0, 5), st.none() | st.floats() | st.integers() | st.text(max_size=2))
def test_any_parameter_is_flown_or_refused_in_one_line(tmp_path, column, row, value):
    source = json.loads((EXAMPLES / "square.plan").read_text())
    source["mission"]["items"][row]["params"][column] = value
    assert flown_or_refused(tmp_path / "a.plan", json.dumps(source).encode(), ONE)


@given(damaged((EXAMPLES / "field.poly").read_text()))
def test_a_damaged_polygon_is_read_or_refused_in_one_line(content):
    try:
        assert np.abs(poly.parse(content, SITE).polygon).max() <= 50_000
    except CoveyError as error:
        assert len(str(error).splitlines()) == 1


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(-90, 50), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_archive_is_flown_or_refused_in_one_line(tmp_path, changes):
    data = bytearray(zipped({"a.csv": "0,0,0,5\n1000,0,0,5\n"}))
    for offset, value in changes:
        data[offset] = value
    assert flown_or_refused(tmp_path / "show.zip", bytes(data), ONE)


def test_an_archive_with_folders_and_clutter_is_the_same_show(tmp_path):
    files = {f"show/csv/{name.upper()}": "\ufeff" + content.replace("\n", "\r\n") for name, content in SHOW.items()}
    (tmp_path / "SHOW.ZIP").write_bytes(zipped(files | {"__MACOSX/show/._a.csv": b"\xff", "notes.txt": "hello"}))
    found, expected = fly(tmp_path / "SHOW.ZIP"), fly(EXAMPLES / "carousel")
    assert all(np.array_equal(found.paths[drone], expected.paths[drone]) for drone in ABREAST)
    assert [path.name for path in tmp_path.iterdir()] == ["SHOW.ZIP"]


@pytest.mark.parametrize(("honest", "message"), [(True, "limit of 10 MB"), (False, "not a readable ZIP")])
def test_a_zip_bomb_is_refused_without_being_unpacked(tmp_path, honest, message):
    size = 3 * text.MAX_BYTES
    data = zipped({"a.csv": bytes(size)})
    (tmp_path / "a.zip").write_bytes(data if honest else data.replace(size.to_bytes(4, "little"), b"\x10\0\0\0"))
    tracemalloc.start()
    with pytest.raises(CoveyError, match=message):
        fly(tmp_path / "a.zip", positions=ONE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"0,0,0,5\n250,nan,0,5\n", "line 2: 'nan' is not a finite number"),
        ("a.csv", b"o,0,0,5\n250,0,0,5\n500,0,0,5\n", "line 1: 'o' is not"),
        ("a.csv", b"0,0,0,5\n#REF!,0,0,5\n500,0,0,5\n", "line 2: '#REF!' is not"),
        ("a.plan", b"", "empty"),
        ("a.csv", b"0,0,0,5\n0,0,0,5\n", "line 2: time 0 is not after"),
        ("a.csv", b"0,0,0,5\n250,0,5,0,5\n", "line 2: 5 columns"),
        ("a.csv", b"Time [s],x,y,z\n0,0,0,5\n9,0,0,5\n", r"line 1: .* `time \[msec\]`"),
        ("a.csv", b"Time_msec,x [ft],y,z\n0,0,0,5\n9,0,0,5\n", r"`x \[m\]`"),
        ("a.csv", "0,0,0,5\n".encode("utf-16"), "not UTF-8"),
        ("a.csv", b"\n" * text.MAX_LINES, "200,000 lines"),
        ("a.plan", b" " * (text.MAX_BYTES + 1), "limit of 10 MB"),
        ("a.plan", b"[" * 100_000, "not valid JSON"),
        ("a.plan", plan_text([item(16, 0, 0, float("nan"))]).encode(), "not valid JSON"),
        ("a.waypoints", b"0 1 0 16 0 0 0 0 47 8 488 1\n", "QGC WPL 110"),
        ("a.waypoints", b"QGC WPL 110\n1 0 3 16 0 0 0 0 8.5456 47.3977 9 1\n", "item 1: .* put latitude first"),
        ("a.waypoints", b"QGC WPL 110\n1 0 3 16 0 0 0 0 -47.3977 -171.4544 9 1\n", "more than 50 km"),
        ("a.zip", zipped({"a.csv": "0"}, zipfile.ZIP_BZIP2), "compression is not supported"),
        ("a.zip", zipped(SHOW), "3 CSV files for 1 drones"),
        ("a.skyc", b"", "not a mission"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CoveyError, match=f"{name}: .*{message}"):
        fly(tmp_path / name, positions=ONE)


def test_a_missing_file_and_a_pipe_are_refused(tmp_path):
    with pytest.raises(CoveyError, match="No such file"):
        fly(tmp_path / "a.plan")
    os.mkfifo(tmp_path / "a.plan")
    with pytest.raises(CoveyError, match="not an ordinary file"):
        fly(tmp_path / "a.plan")
