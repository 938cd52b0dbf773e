import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from onboard.fleet import Site
from onboard.site import to_globe
from sim.autopilot.chart import charted

metres = st.floats(-5000, 5000)


@given(st.floats(-80, 80), st.floats(-180, 180) | st.just(179.9999), metres, metres)
def test_it_agrees_with_the_exact_conversion_to_the_last_digit(latitude, longitude, north, east):
    site, position = Site(latitude, longitude, 100.0), np.array([north, east, -7.0])
    error = charted(site, position) - np.array(to_globe(site, position)) * (1e7, 1e7, 1e3)
    error[1] = (error[1] + 1.8e9) % 3.6e9 - 1.8e9
    assert np.abs(error).max() < 1
