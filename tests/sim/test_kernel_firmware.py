"""Kernel tracking in `covey sitl` on real firmware; see test_firmware.py."""

import json
import subprocess
from pathlib import Path

from tests.sim.test_firmware import CONFINED, firmware  # noqa: F401


def test_after_a_calibration_or_from_its_recording_it_beats_ordinary_tracking(tmp_path, firmware):  # noqa: F811
    command = [*CONFINED, "tests.sim.kernel_flight", tmp_path, *firmware]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=Path(__file__).parents[2])
    assert run.returncode == 0, run.stderr
    print(run.stdout)
    laps = json.loads(run.stdout)
    gain = laps["ordinary"]["rms_m"] / max(laps["kernel"]["rms_m"], laps["kernel_from_recording"]["rms_m"])
    assert gain > 2
    assert laps["target"]["rms_m"] < 1
