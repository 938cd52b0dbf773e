"""Vehicle models on real firmware; see test_firmware.py."""

import json
import subprocess
import sys

from tests.sim.test_firmware import firmware, flown  # noqa: F401


def fitted(*words):
    command = [sys.executable, "-m", "groundstation.cli", "fit", "--json", *words]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_models_predict_the_firmware_and_flag_only_the_weakened_drone(tmp_path, firmware):  # noqa: F811
    flown("tests.sim.worn_flight", *firmware, tmp_path / "first")
    sound = fitted(tmp_path / "first")
    for vehicle in sound["vehicles"].values():
        print(*(vehicle[key] for key in ("level", "held_out", "proposed")))
        assert vehicle["held_out"]["model"] < vehicle["held_out"]["constant_velocity"]
    live = flown("tests.sim.worn_flight", *firmware, tmp_path / "second", sound["models"])
    assert (live["watched"], live["flagged_when_sound"], list(live["flagged_after_s"])) == ([1, 2, 3], [], ["2"])
    assert fitted(tmp_path / "second", "--models", sound["models"])["changed"] == [2]
