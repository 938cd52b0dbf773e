"""Vehicle models on real firmware; see test_firmware.py."""

from tests.sim.test_firmware import firmware, flown  # noqa: F401


def test_models_predict_the_firmware_and_flag_only_the_weakened_drone(tmp_path, firmware):  # noqa: F811
    result = flown("tests.sim.worn_flight", *firmware, tmp_path)
    assert all(score["model"] < score["constant_velocity"] / 2 for score in result["held_out"])
    assert (result["watched"], result["flagged_when_sound"]) == ([1, 2, 3], [])
    assert list(result["flagged_after_s"]) == ["2"]
