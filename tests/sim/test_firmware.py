"""Real ArduCopter and PX4 in SITL. Set COVEY_ARDUPILOT and COVEY_PX4 to your builds, and run without `-n`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Both firmwares listen on every interface, so they run where there is only loopback.
CONFINED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
    sys.executable,
    "-m",
]


@pytest.fixture(params=["ardupilot", "px4"])
def firmware(request):
    variable = f"COVEY_{request.param.upper()}"
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a SITL build")
    return request.param, os.environ[variable]


def flown(*command):
    run = subprocess.run(
        [*CONFINED, *command], capture_output=True, text=True, timeout=400, cwd=Path(__file__).parents[2]
    )
    assert run.returncode == 0, run.stderr
    print(run.stdout)
    result = json.loads(run.stdout)
    assert "failure" not in result, result
    assert result["landed"] == result["drones"]
    assert result["closest_m"] >= result["separation_m"]
    return result


def test_the_demo(firmware):
    kind, binary = firmware
    assert flown("groundstation.cli", "demo", "--headless", "--json", f"--{kind}", binary)["drones"] >= 3


def test_a_swap_at_full_speed_survives_loss_and_silence(firmware):
    drones = "6" if firmware[0] == "ardupilot" else "3"
    assert flown("tests.sim.firmware_flights", "bad_radio", *firmware, drones)["speed_at_silence"] > 4.5


def test_the_audit_a_killed_agent_and_a_takeover(firmware):
    result = flown("tests.sim.firmware_flights", "field_day", *firmware, "3")
    assert (len(result["audit"]), result["take_off_on_no_go"]) == (2, "no_go")
    assert result["speed_at_kill"] > 4.5
    assert result["claimed_stop_m"][0] <= min(result["flown_after_kill_m"])
    assert max(result["flown_after_kill_m"]) <= result["claimed_stop_m"][1]
    assert result["after_takeover"] == "yielded"
