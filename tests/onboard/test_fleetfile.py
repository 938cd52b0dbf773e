import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundstation.template import fleet_text
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.keys import Keys

TEXT = fleet_text(["ardupilot"] * 3)


def load(tmp_path, data):
    (tmp_path / "fleet.toml").write_bytes(data)
    return fleetfile.load(tmp_path / "fleet.toml")


@pytest.mark.parametrize("count", [1, 2, 8, 40])
def test_the_template_is_valid(count):
    assert len(fleetfile.parse(fleet_text(["px4", "ardupilot"] * count)).drones) == 2 * count


def test_format_1_still_opens():
    fleet = fleetfile.load(Path(__file__).parents[1] / "data" / "fleet_format_1.toml")
    assert (fleet.ids, fleet.airframe(1).autopilot, fleet.formation.spacing) == ([1, 2, 3], "px4", 14)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        "\n\n" + TEXT.rstrip(),
        TEXT.replace("[site]", "[Site]")
        .replace('"circle"', '"Circle"')
        .replace("max_speed", "MAX_SPEED")
        .replace("serial:", "Serial:"),
    ],
    ids=["bom", "crlf", "blank lines", "letter case"],
)
def test_files_as_people_save_them_read_the_same(tmp_path, saved):
    assert load(tmp_path, saved.encode()) == fleetfile.parse(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "format: .*upgrade Covey"),
        ("separation =", "seperation =", "safety: .*did you mean `separation`"),
        ("separation =", 'behaviour = "a.py:A"\nseparation =', "safety: .*move it above the first"),
        ("separation =", "floor = 3\nseparation =", "safety: .*move it to its own table"),
        ("separation = 2.0", "separation = nan", "safety.separation: expected"),
        ("latitude = 47.3977", "latitude = 147", "site.latitude: expected `float` <= 85"),
        ("id = 2 ", "id = 1 ", "drones.id: 1 is used twice"),
        (":14702", ":14701", "drones.address: .* is used twice"),
        ("127.0.0.1:14702", "300.0.0.1:14702", "address: .*300"),
        ("127.0.0.1:14702", "drone2", r'drones\[1\].address: .*write it like "192'),
        ("serial:/dev/serial0:921600", "/dev/ttyS0", r"drones\[0\].link: .*serial:/dev"),
        ('airframe = "ardupilot"', 'airframe = "hexa"', r"there is no \[airframes.hexa\]"),
        ("spacing = ", "spacing = 5 # ", r"formation.spacing: .* use at least \d+\.\d m"),
        ("link_delay = 0.15", "link_delay = 0.5", "safety.lease: .*at least 1.5"),
        ("accessible = [1, 2]", "accessible = [9]", "consensus.accessible: there is no drone 9"),
        ("height = 6.0", "height = 1.0", "formation.height: .*between 3 and 59"),
        ("centre = [0, 0], radius", "polygon = [[0, 0], [1, 1]] }]\n# ", r"fence.keep_in\[0\]: .*three or more"),
        ('shape = "circle"', 'shape = "custom"', "formation.offsets: 0 slots for 3"),
        ('law = "pi"', 'law = "pid"', "consensus.law: .*choose from p, pi"),
        ("[site]", "[site", "not valid TOML.*line"),
    ],
)
def test_an_error_names_file_field_and_fix(tmp_path, old, new, message):
    assert old in TEXT
    with pytest.raises(CoveyError, match=f"fleet.toml: .*{message}"):
        load(tmp_path, TEXT.replace(old, new).encode())


def test_huge_and_binary_files_are_refused(tmp_path):
    for data, message in (b"#" * 2_000_000, "larger than"), (TEXT.encode("utf-16"), "save it as UTF-8"):
        with pytest.raises(CoveyError, match=message):
            load(tmp_path, data)


@given(st.data())
def test_any_edit_is_either_valid_or_clearly_refused(data):
    lines = TEXT.splitlines()
    i = data.draw(st.sampled_from([i for i, line in enumerate(lines) if "=" in line]))
    values = st.one_of(
        st.floats().map(repr),
        st.integers().map(str),
        st.sampled_from(["[]", "[[1]]", "{}", '""', "true", "2020-01-01"]),
    )
    lines[i] = data.draw(
        st.one_of(values.map(lambda value: f"{lines[i].split('=')[0]}= {value}"), st.text(max_size=20))
    )
    with contextlib.suppress(CoveyError):
        assert len(fleetfile.parse("\n".join(lines)).digest()) == 4


def test_keys_are_private_never_replaced_and_checked_as_a_pair(tmp_path):
    keys, other = Keys.generate(), tmp_path / "other"
    keys.save(tmp_path)
    assert Keys.load(tmp_path).shared == keys.shared
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    with pytest.raises(FileExistsError):
        Keys.generate().save(tmp_path)
    other.mkdir()
    Keys.generate().save(other)
    (other / "operator.key").replace(tmp_path / "operator.key")
    with pytest.raises(CoveyError, match="another fleet"):
        Keys.load(tmp_path)


@given(st.binary(max_size=80))
def test_a_damaged_key_file_is_refused(tmp_path, data):
    (tmp_path / "mesh.key").write_bytes(data)
    with pytest.raises(CoveyError, match=r"mesh\.key"):
        Keys.load(tmp_path)
