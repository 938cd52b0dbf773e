import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation.missions.limits import slowest
from groundstation.missions.paths import at, speeds
from groundstation.missions.route import Stop
from groundstation.missions.timing import ROUNDING, timed
from onboard.errors import CoveyError
from onboard.fleet import Airframe
from onboard.vectors import to_planes
from tests.groundstation.missions.samples import ABREAST, EXAMPLES, FLEET, fly, item, plan_text

points = st.tuples(*[st.integers(-30, 30)] * 2, st.integers(5, 12))
near = st.tuples(*[st.integers(-6, 6).map(lambda n: n / 4)] * 2, st.integers(20, 24).map(lambda n: n / 4))


@pytest.fixture
def route(tmp_path):
    return lambda *items, **options: fly(tmp_path / "a.plan", plan_text(items), **options)


def survey(*items):
    return {"type": "ComplexItem", "complexItemType": "survey", "TransectStyleComplexItem": {"Items": items}}


def test_drones_keep_their_offsets_and_start_where_they_are():
    mission = fly(EXAMPLES / "square.plan")
    assert mission.ending == "return"
    assert "fence is not in force" in mission.summary()["notes"]
    for drone, path in mission.paths.items():
        assert path[0] == pytest.approx([0, *ABREAST[drone]])
        assert path[-1, 1:] == pytest.approx(np.add(ABREAST[drone], (0, 30, -4)), abs=0.02)


def test_home_is_not_flown_to_and_a_landing_keeps_its_height():
    mission = fly(EXAMPLES / "triangle.waypoints")
    assert mission.ending == "land"
    assert mission.paths[2][-1, 1:] == pytest.approx([0, 0, -12], abs=0.02)  # 500 m above a site at 488 m


@settings(max_examples=60)
@given(st.lists(points | near, min_size=2, max_size=7, unique=True), st.booleans())
def test_a_timed_route_passes_each_waypoint_within_the_limits(waypoints, waits):
    stops = [Stop("", np.array(point, float), np.full(3, np.inf), float(waits)) for point in waypoints]
    speed, accel = slowest(FLEET)
    rows, _ = timed(stops, speed, accel)
    legs = np.diff(rows, axis=0)
    velocity = to_planes(legs[:, 1:] / legs[:, :1])
    assert (np.abs(velocity) <= speed * 1.0001).all()
    assert (np.abs(np.diff(velocity, axis=0)) / np.diff(rows[1:, :1] - legs[:, :1] / 2, axis=0) <= accel * 1.001).all()
    dense = at(rows, np.arange(0, rows[-1, 0] + 0.01, 0.005))
    assert max(np.linalg.norm(dense - point, axis=1).min() for point in waypoints) < ROUNDING + 0.02
    assert rows[-1, 1:] == pytest.approx(waypoints[-1], abs=1e-3)


@settings(max_examples=60)
@given(st.lists(points | near, min_size=2, max_size=7, unique=True))
def test_a_route_inside_the_fence_passes_its_own_checks(route, waypoints):
    mission = route(*(item(16, *point) for point in waypoints))
    assert mission.summary()["closest_m"] == pytest.approx(15)


def test_a_leg_takes_the_time_of_a_trapezoid_and_is_not_slowed_by_waypoints_along_it(route):
    speed, accel = 0.9 * 5.0, 0.9 * 0.88 * 2.5
    assert route(item(16, 80, 0, 6)).duration == pytest.approx(80 / speed + speed / accel, abs=0.01)
    dotted = route(*(item(16, north, 0, 6) for north in range(10, 81, 10)))
    assert dotted.duration == pytest.approx(80 / speed + speed / accel, abs=0.05)


def test_the_slowest_airframe_that_takes_part_sets_the_pace(route):
    drones = (*FLEET.drones[:2], replace(FLEET.drones[2], airframe="slow"))
    fleet = replace(FLEET, drones=drones, airframes=FLEET.airframes | {"slow": Airframe(max_speed=2.0)})
    leg = item(16, 60, 0, 6)
    assert route(leg, fleet=fleet).summary()["top_speed_m_s"] == pytest.approx(1.8, abs=0.02)
    assert route(leg, fleet=fleet, positions={1: ABREAST[1]}).summary()["top_speed_m_s"] > 4.4


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([(1, 2)], (2, 0.9)),
        ([(2, 0.45)], (1, 0.45)),
        ([(0, 2), (1, -1), (3, 0.1)], (2, 0.9)),
        ([(1, 2), (1, -2)], (3, 1.35)),
    ],
)
def test_a_change_of_speed_applies_from_there_on(route, changes, expected):
    mission = route(*(item(178, frame=2, first=kind, second=speed) for kind, speed in changes), item(16, 60, 0, 33))
    assert speeds(mission.paths[1]).max(0) == pytest.approx(expected, rel=0.01)


def test_a_speed_beyond_the_fleets_is_lowered_and_noted(route):
    summary = route(item(178, first=1, second=15), item(16, 60, 0, 6)).summary()
    assert summary["top_speed_m_s"] <= 4.5
    assert "item 2 is lowered" in summary["notes"]


@pytest.mark.parametrize("wait", [item(16, 20, 0, 6, first=7), item(19, first=7), item(93, frame=2, first=7)])
def test_a_wait_adds_its_time(route, wait):
    assert route(item(16, 20, 0, 6), wait).duration == pytest.approx(route(item(16, 20, 0, 6)).duration + 7)


def test_null_parameters_leave_things_as_they_are(route):
    empty = item(16) | {"params": [None] * 7}
    assert np.array_equal(route(item(16, 20, 0, 9), empty).paths[1], route(item(16, 20, 0, 9)).paths[1])


def test_a_take_off_climbs_in_place_and_at_least_to_the_floor(route):
    assert route(item(22, 40, 40, 2.5)).paths[2][-1, 1:] == pytest.approx([0, 0, -3])


def test_a_survey_flies_its_stored_waypoints(route):
    lines = item(16, 20, 0, 8), item(16, 20, 10, 8), item(16, 0, 10, 8)
    assert np.array_equal(route(survey(*lines)).paths[1], route(*lines).paths[1])


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([item(177)], r"item 2: MAV_CMD_DO_JUMP \(177\) is not supported"),
        ([item(82, 5, 5, 9) | {"doJumpId": 9}], "item 9: MAV_CMD_NAV_SPLINE_WAYPOINT"),
        ([item(64999)], "item 2: MAV_CMD 64999"),
        ([item(16, 5, 5, 9, frame=10)], "item 2: MAV_FRAME_GLOBAL_TERRAIN_ALT"),
        ([survey(item(16, 5, 5, 9), item(206))], r"item 3 \(in 'survey'\): MAV_CMD_DO_SET_CAM_TRIGG_DIST"),
        ([{"type": "ComplexItem", "complexItemType": "StructureScan"}], "item 2: 'StructureScan' stores no waypoints"),
        ([item(21), item(22, height=9)], "item 3: it follows MAV_CMD_NAV_LAND"),
        ([item(93, first=-1)], "item 2: a wait of -1 s"),
        ([item(16, 5, 5, 9) | {"autoContinue": False}], "item 2: .*autoContinue"),
        ([item(16, 5, 5, 70)], "item 2, drone 1, .* 70.0 m above the site .* fence.ceiling"),
        ([item(16, 0, 105, 9), item(16, 0, 0, 9)], r"item 2, drone 3, .* inside fence.keep_in\[0\]"),
    ],
)
def test_what_cannot_be_flown_is_refused_by_name(route, items, message):
    with pytest.raises(CoveyError, match=f"a.plan: {message}"):
        route(item(16, 10, 0, 6), *items)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heading": 90}, "leave out origin and heading"),
        ({"heading": np.nan}, "heading:"),
        ({"origin": (np.inf, 0)}, "origin:"),
        ({"endurance": np.nan}, "endurance:"),
        ({"positions": {}}, "no drone takes part"),
        ({"positions": {9: np.zeros(3)}}, "no drone 9"),
        ({"positions": {1: np.full(3, np.nan)}}, "drone 1 has no usable position"),
    ],
)
def test_bad_arguments_are_refused(route, options, message):
    with pytest.raises(CoveyError, match=message):
        route(item(16, 10, 0, 6), **options)
