"""Kernel tracking in a real agent, on a simulated airframe in wind."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onboard.behaviours import learned, transitions
from onboard.behaviours.calibration import Calibration, pattern
from onboard.behaviours.target import Following
from onboard.behaviours.trajectory import Trajectory
from onboard.fleet import TICK, Airframe
from onboard.orders import Target
from onboard.supervisor import Alert
from onboard.vectors import LEVEL
from sim import eights
from sim.eights import HOVER, Solo, misses, rms
from tests.support import stock

SHORT = eights.eight(size=3, lap=12)


@functools.cache
def samples(radius=12.0):
    return eights.calibrated(0, radius=radius)


def flown(rows, taught):
    """The errors, and the share of ticks on which each alert was raised."""
    solo = Solo()
    if taught is not None:
        solo.learner.study(taught)
    errors = misses(solo.play(Trajectory(rows, solo.start, solo.learner)), rows, 1)
    return errors, {alert: np.mean([bool(alerts & alert) for alerts in solo.alerts]) for alert in Alert}


def test_calibrated_in_one_wind_it_tracks_far_closer_in_another():
    (ours, said), (ordinary, complained) = flown(SHORT, samples()), flown(SHORT, None)
    assert rms(ours) < min(0.08, rms(ordinary) / 2)
    assert (said[Alert.UNCALIBRATED], said[Alert.OUTSIDE_SAMPLES], complained[Alert.UNCALIBRATED]) == (0, 0, 1)


def test_faster_than_its_samples_it_says_so_and_takes_over_again_when_slower():
    t = np.arange(0, 18, 0.25)
    north = 0.25 * np.interp(t, [0, 4, 8, 12], [0, 4.5, 4.5, 0]).cumsum()
    solo, rows = Solo(), np.column_stack([t, HOVER + north[:, None] * (1, 0, 0)])
    assert solo.learner.study(samples(4.0))
    errors = misses(solo.play(Trajectory(rows, solo.start, solo.learner)), rows, 1)
    outside = [bool(alerts & Alert.OUTSIDE_SAMPLES) for alerts in solo.alerts]
    assert (outside[10], all(outside[100:160]), outside[-1]) == (False, True, False)
    assert np.abs(errors).max() < 0.7


def test_an_aircraft_unlike_its_samples_falls_back_before_it_strays(monkeypatch):
    wrong = samples().copy()
    wrong[:, 1, transitions.POSITION] = 2 * wrong[:, 0, transitions.POSITION] - wrong[:, 1, transitions.POSITION]
    errors, said = flown(SHORT, wrong)  # these samples move against their command
    monkeypatch.setattr(learned.Learner, "_inside", lambda *_: True)
    assert said[Alert.OUTSIDE_SAMPLES] > 0.3
    assert np.abs(errors).max() < 1 < 3 < np.abs(flown(SHORT, wrong)[0]).max()


def test_a_calibration_that_teaches_nothing_is_reported_and_replaces_the_old_model():
    solo = Solo()
    solo.learner.study(samples())
    path = Calibration(solo.agent.fleet, 1.0, solo.start, solo.learner)
    path.points[:] = path.points[0]  # as if it were hemmed in
    eights.fly(solo.play(path), 0, path.times[-1] + 1)
    assert (solo.alerts[0] & Alert.UNCALIBRATED, solo.learner.model) == (0, None)
    assert solo.alerts[-1] & Alert.UNCALIBRATED
    assert solo.learner.study(samples())
    assert not solo.learner.tick()


@given(st.floats(1, 200), st.floats(1, 20), st.floats(0.5, 8))
def test_the_calibration_keeps_to_its_radius_and_the_airframes_limits(radius, speed, accel):
    fleet = stock(1)
    fleet.airframes[fleet.drones[0].airframe] = Airframe(max_speed=speed, max_accel=accel)
    offsets = pattern(fleet, radius)
    velocity = np.diff(offsets) / TICK
    assert np.abs(offsets).max() <= radius + 1e-9
    assert np.abs(velocity).max() <= speed
    assert np.abs(np.diff(velocity)).max() <= accel * TICK
    assert abs(velocity[-1]) < 1e-9


@pytest.mark.parametrize(("every", "velocity"), [(2, None), (20, None), (20, (2.0, 1.0))])
def test_it_settles_on_a_moving_target_and_brakes_when_the_reports_end(every, velocity):
    solo = Solo()
    solo.learner.study(samples())
    following = Following(3j, solo.agent.body, solo.learner)
    pilot = solo.play(following)

    def reporting(time, *motion):
        if 0 <= time < 12 and round(time / TICK) % every == 0:
            following.hear(solo.start + round(1000 * time), Target((2 * time, time), velocity))
        return pilot(time, *motion)

    track = eights.fly(reporting, 2, 19)
    assert np.abs(track - 3j - (2 + 1j) * TICK * np.arange(len(track)))[200:240].max() < 0.15
    assert [bool(solo.alerts[tick] & Alert.BEHAVIOUR_SILENT) for tick in (240, -1)] == [False, True]
    assert solo.agent.body["command"][LEVEL] == 0


@given(st.integers(0, 40))
def test_only_whole_samples_come_back_from_rows(cut):
    rows = transitions.to_rows(samples()).astype("<f4")
    back = transitions.of_rows(rows[: len(rows) - cut])
    assert back == pytest.approx(samples()[: 0 if cut % 16 else len(samples()) - cut // 16], abs=1e-4)
