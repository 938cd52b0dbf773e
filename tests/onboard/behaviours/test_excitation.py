import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from onboard.behaviours.excitation import COUNTDOWN, MAX_DRONES, circling, duration


@given(st.integers(2, MAX_DRONES))
def test_it_is_gentle_comes_back_and_is_different_for_each_drone(count):
    step = 0.05
    velocity = circling(count, np.arange(-1, duration(count) + COUNTDOWN + 1, step))
    path = velocity.cumsum(0) * step
    assert np.abs(velocity).max() < 1 and np.abs(np.diff(velocity, axis=0)).max() / step < 2
    assert np.abs(path).max() < 1.05 and np.abs(path[-1]).max() < 0.01
    assert not velocity[:20].any() and not velocity[-10:].any()
    alike = np.abs(np.corrcoef(path.T)) - np.eye(count)
    assert alike.max() < 0.3
