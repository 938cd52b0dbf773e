"""Flocking in `covey sitl` on real firmware; see test_firmware.py."""

from tests.sim.test_firmware import firmware, flown  # noqa: F401


def test_a_flock_turns_at_the_fence_without_stopping_and_follows_the_stick(firmware):  # noqa: F811
    result = flown("tests.sim.flocking_flight", *firmware, "5" if firmware[0] == "ardupilot" else "3")
    assert result["order"] > 0.9
    assert result["slowest"] > 1
    assert 0 < result["fence_room_m"] < 35
    assert abs(result["off_course_degrees"]) < 30
