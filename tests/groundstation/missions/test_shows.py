import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundstation.missions.bounds import blocked
from groundstation.missions.paths import MAX_ROWS, TOLERANCE, at, thinned
from onboard.errors import CoveyError
from onboard.fleet import Zone
from onboard.safety.fence import Airspace
from onboard.safety.spacing import smallest_spacing
from tests.groundstation.missions.samples import FLEET, fly_show, glide
from tests.support import stock

RESTING, MOVING = (smallest_spacing(FLEET, share)[0] for share in (0.0, 1.0))


@pytest.mark.parametrize(("heading", "expected"), [(0, [15, 17, -8]), (90, [13, 25, -8])])
def test_x_points_along_the_heading_and_y_to_its_left(tmp_path, heading, expected):
    mission = fly_show(tmp_path, [glide((0, 0, 6), (5, 3, 8))], origin=(10, 20), heading=heading)
    assert mission.paths[1][-1] == pytest.approx([20, *expected])
    assert mission.ending == "hold"


def test_each_drone_takes_the_trajectory_that_starts_near_it(tmp_path):
    mission = fly_show(tmp_path, [glide((0, y, 6), (9, y, 6)) for y in (0, -14, 14)])
    assert [path[0, 2] for path in mission.paths.values()] == [-14, 0, 14]


def test_take_off_and_landing_are_raised_to_the_floor_and_the_wait_on_the_ground_is_cut(tmp_path):
    rows = np.array([[0, 0, 0, 0], [60, 0, 0, 0], [68, 0, 0, 6.4], [80, 0, 0, 6.4], [88, 0, 0, 0], [200, 0, 0, 0]])
    mission = fly_show(tmp_path, [rows])
    heights = -mission.paths[1][:, 3]
    assert (heights[0], heights[-1], heights.min(), heights.max()) == pytest.approx((3, 3, 3, 6.4))
    assert 20.5 < mission.duration < 23  # it is above 3 m from 63.75 s to 84.25 s
    assert mission.ending == "land"


def test_a_climb_through_the_floor_at_full_speed_is_eased_into(tmp_path):
    mission = fly_show(tmp_path, [glide((0, 0, 0), (0, 0, 6), 6.4)])
    assert mission.summary()["top_climb_m_s"] <= 1.5


def test_paths_of_different_lengths_end_together(tmp_path):
    mission = fly_show(tmp_path, [glide((0, 15, 6), (9, 15, 6), 10), glide((0, 0, 6), (9, 0, 6), 30)])
    assert [path[-1, 0] for path in mission.paths.values()] == [30, 30]


@pytest.mark.parametrize(
    ("track", "message"),
    [
        (glide((0, 0, 6), (90, 0, 6)), "d1.csv', drone 1, (9|10).* s: horizontal speed reaches 7.0"),
        (glide((0, 0, 6), (0, 0, 30)), "vertical speed reaches 1.8"),
        (glide((0, 0, 6), (6, 0, 6), 2.5), "horizontal acceleration"),
        ([(0, 0, 0, 6), (10, 40, 0, 6), (20, 40, 0, 6)], "horizontal acceleration"),
        ([(0, 0, 0, 6), (9, 0, 0, 6), (13, 0, 0, 11.8), (20, 0, 0, 11.8)], "vertical acceleration"),
        ([(0, 0, 0, 6), (10, 0, 0, 2.5), (20, 0, 0, 6)], "10.0 s: 2.5 m above the site .* fence.floor"),
        (glide((0, 0, 0), (0, 0, 2)), "never reaches 3 m"),
    ],
)
def test_a_trajectory_beyond_the_limits_is_refused(tmp_path, track, message):
    with pytest.raises(CoveyError, match=message):
        fly_show(tmp_path, [track])


def test_paths_that_meet_between_rows_are_refused_unless_stacking_separates_them(tmp_path):
    def crossing(height):
        return [[(0, -20, 0, 6), (40, 20, 0, 6)], [(0, 0, -20, height), (40, 0, 20, height)]]

    stacked = stock(safety={"stacking": 2.0})
    assert fly_show(tmp_path, crossing(20), fleet=stacked).closest is None
    for height, fleet in (20, FLEET), (8, stacked):
        with pytest.raises(CoveyError, match=r"drone 1, 20.0 s: drone 2 is 0.0 m away"):
            fly_show(tmp_path, crossing(height), fleet=fleet)


def test_the_spacing_needed_grows_with_speed(tmp_path):
    def pair(seconds):
        return [glide((0, y, 6), (60, y, 6), seconds) for y in (0, (RESTING + MOVING) / 2)]

    assert fly_show(tmp_path, pair(200)).closest.distance == pytest.approx((RESTING + MOVING) / 2, abs=1e-3)
    with pytest.raises(CoveyError, match="spread them out"):
        fly_show(tmp_path, pair(20))


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_the_closest_pair_agrees_with_dense_sampling(tmp_path, seed):
    rng = np.random.default_rng(seed)
    times = [np.array([0, *np.sort(rng.choice(np.arange(100, 500, 50), 3, replace=False)), 600]) for _ in range(3)]
    tracks = [np.column_stack([t, rng.uniform(-14, 14, (2, 5)).T, [6] * 5]) for t in times]
    tracks = [track + np.array([0, 0, y, 0]) for track, y in zip(tracks, (-40, 0, 40), strict=True)]
    a, b, c = (at(track, np.arange(0, 600.1, 0.1)) for track in tracks)
    expected = np.linalg.norm([a - b, b - c, a - c], axis=2).min()
    assert fly_show(tmp_path, tracks).closest.distance == pytest.approx(expected, abs=0.1)


def test_a_leg_through_a_keep_out_is_refused_though_its_ends_are_clear(tmp_path):
    fleet = stock(fence={"keep_out": (Zone(centre=(0, 50), radius=2), Zone(((0, -5), (1, 5), (1, -5))))})
    with pytest.raises(CoveyError, match=r"drone 1, 1[89].* s: .* clear of fence.keep_out\[1\]"):
        fly_show(tmp_path, [[(0, -20, 0, 6), (40, 20, 0, 6)]], fleet=fleet)


@given(st.lists(st.builds(complex, *[st.integers(-25, 25)] * 2), min_size=2, max_size=4))
def test_the_first_blocked_leg_agrees_with_dense_sampling(points):
    notched = Zone(((-20, -20), (-20, 20), (20, 20), (3, 0), (20, -20)))
    airspace = Airspace(stock(fence={"keep_in": (notched,), "keep_out": (Zone(centre=(-8, 4), radius=3),)}).fence)
    legs = np.linspace(points[:-1], points[1:], 4000).T
    bad = np.flatnonzero(~airspace.allows(legs, 1.234).all(1))
    assert blocked(airspace, np.array(points), 1.234) == (bad[0] if len(bad) else None)


def test_endurance_counts_the_way_to_the_start_and_down(tmp_path):
    tracks, start = [glide((90, 0, 10), (95, 0, 10))], {1: np.array([0.0, 0, -10])}
    mission = fly_show(tmp_path, tracks, positions=start)
    assert mission.approach > 90 / 5
    assert mission.finish == pytest.approx(10 / 0.5)
    walled = stock(fence={"keep_out": (Zone(((40, -80), (40, 80), (45, 80), (45, -80))),)})
    assert fly_show(tmp_path, tracks, positions=start, fleet=walled).approach > 1.5 * mission.approach
    with pytest.raises(CoveyError, match=r"20 to fly, 20 to come down\), and the endurance is 55 s"):
        fly_show(tmp_path, tracks, positions=start, endurance=55)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(2, 300))
def test_a_thinned_path_stays_within_tolerance_at_equal_times(seed, count):
    rng = np.random.default_rng(seed)
    path = np.column_stack([rng.uniform(0.02, 0.3, count), rng.normal(0, 0.01, (count, 3)).cumsum(0)]).cumsum(0)
    thin = thinned(path)
    assert np.array_equal(thin[[0, -1]], path[[0, -1]])
    assert np.linalg.norm(at(thin, path[:, 0]) - path[:, 1:], axis=1).max() <= TOLERANCE + 1e-9


def test_a_circle_is_thinned_to_the_fewest_chords():
    t = np.linspace(0, 2 * np.pi, 20_000)
    fewest = np.ceil(np.pi / np.arccos(1 - TOLERANCE / 30))
    assert len(thinned(np.column_stack([t, 30 * np.cos(t), 30 * np.sin(t), 0 * t]))) == fewest + 1


def test_a_path_of_too_many_rows_is_refused(tmp_path):
    with pytest.raises(CoveyError, match=r"d1.csv.* more than 5,000 rows"):
        fly_show(tmp_path, [[(t, t % 2 / 4, 0, 6) for t in range(MAX_ROWS + 1)]])
