import json
import re

import pytest

from groundstation.cli import main
from groundstation.template import fleet_text
from onboard import fleetfile
from tests.groundstation.missions.samples import EXAMPLES, degrees, item, plan_text

STOCK = fleet_text(["ardupilot"] * 3)
FENCE = re.search(r"(?s)\[fence\].*?(?=\[formation\])", STOCK)[0]
POLY = EXAMPLES / "field.poly"


@pytest.fixture
def fleet(tmp_path):
    (tmp_path / "fleet.toml").write_text(STOCK)
    return tmp_path / "fleet.toml"


@pytest.fixture
def imported(fleet, capsys):
    def run(source, *options):
        if isinstance(source, str):
            (path := fleet.with_name("a.plan")).write_text(source)
            source = path
        main(["import", str(source), str(fleet), "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("name", ["square.plan", "triangle.waypoints", "carousel"])
def test_the_examples_suit_the_stock_fleet_inside_the_example_field(imported, name):
    imported(POLY)
    assert imported(EXAMPLES / name)["mission"]["drones"] == 3


def test_zones_are_added_once_and_the_rest_of_the_file_is_kept(imported, fleet):
    fleet.write_bytes(STOCK.replace("\n", "\r\n").encode())
    fleet.chmod(0o640)
    assert imported(EXAMPLES / "square.plan")["fence"]["keep_in"] == "added 1, kept 1"
    once, fence = fleet.read_bytes(), fleetfile.load(fleet).fence
    assert fence.keep_in[1].polygon == ((60, -40), (60, 60), (-40, 60), (-40, -40))
    assert (fence.keep_out[0].centre, fence.keep_out[0].radius) == ((-28, 45), 6)
    assert all(f"{line}\r\n".encode() in once for line in STOCK.splitlines() if not line.startswith("keep_in"))
    assert once.count(b"\n") == once.count(b"\r\n")
    assert imported(EXAMPLES / "square.plan")["fence"]["keep_in"] == "added 0, kept 2"
    assert (fleet.read_bytes(), fleet.stat().st_mode & 0o777) == (once, 0o640)


def test_replacing_shows_what_went_and_leaves_the_other_kind(imported, fleet):
    assert "outside the fence" in imported(POLY, "--keep-out")["fence"]["warning"]
    assert "radius" in imported(POLY, "--replace")["fence"]["keep_in_removed"]
    fence = fleetfile.load(fleet).fence
    assert [len(zone.polygon) for zone in fence.keep_in + fence.keep_out] == [5, 5]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(
    "fence",
    [
        "",
        "[FENCE]\nKeep_In = [{ radius = 200 }]  # mine\n",
        "[fence]\nkeep_in = [\n  # mine\n  { radius = 200 },\n]\n",
        "[fence]  # mine\nfloor = 1\n[[fence.keep_in]]\nradius = 200\n\n",
        "[[fence.keep_in]]\nradius = 200\n\n",
        "fence = { floor = 1, keep_in = [{ radius = 200 }] }  # mine\n",
        "fence.floor = 1  # mine\nfence.keep_in = [{ radius = 200 }]\n",
    ],
)
def test_any_way_of_writing_the_fence_can_be_edited(imported, fleet, fence, replace):
    fleet.write_text(STOCK.replace(FENCE, "").replace("[site]", fence + "[site]"))
    imported(EXAMPLES / "square.plan", *["--replace"] * replace)
    found = fleetfile.load(fleet).fence
    assert [zone.radius for zone in found.keep_in] == [200] * bool(fence and not replace) + [None]
    assert len(found.keep_out) == 1
    assert fleet.read_text().count("# mine") == fence.count("# mine")


def test_a_first_version_fence_is_a_keep_in(imported, fleet):
    corners = ((50, 0), (-50, 50), (-50, -50))
    imported(plan_text([], geoFence={"version": 1, "polygon": [degrees(*corner) for corner in corners]}))
    assert fleetfile.load(fleet).fence.keep_in[-1].polygon == corners


def circles(*centres, items=(), **more):
    rings = [{"inclusion": True, "circle": {"center": degrees(*c), "radius": 40}, **more} for c in centres]
    return plan_text(items, geoFence={"version": 2, "circles": rings})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (circles((-50, 0), (50, 0)), "share no ground"),
        (circles((500, 0)), "share no ground.*--replace"),
        (circles((0, 0), homeCentered=True), "fence circle 1: a home-centred circle"),
        (circles(*[(i, 0) for i in range(16)]), "more than 1000 edges"),
        (circles((0, 0), items=[item(16, 60, 0, 6)]), r"item 1, .* fence.keep_in\[1\]"),
        (circles((0, 0), items=[item(177)]), "DO_JUMP.*unchanged; --fence-only"),
        (plan_text([item(16, 9, 0, 6)], rallyPoints={"points": [[47, 8, 9]]}), "rally points"),
        (plan_text([]), "no fence to import"),
    ],
    ids=range(8),
)
def test_a_refusal_leaves_the_fleet_file_as_it_was(imported, fleet, source, message):
    with pytest.raises(SystemExit, match=message):
        imported(source)
    assert fleet.read_text() == STOCK


def test_the_fence_can_be_taken_without_the_route(imported, fleet):
    assert "mission" not in imported(circles((0, 0), items=[item(177)]), "--fence-only")
    assert fleetfile.load(fleet).fence.keep_in[-1].radius == 40


def test_a_failed_write_leaves_the_fleet_file_whole(imported, fleet, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(SystemExit, match="No space left"):
        imported(POLY)
    assert (fleet.read_text(), list(fleet.parent.iterdir())) == (STOCK, [fleet])
