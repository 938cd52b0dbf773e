"""The simulated autopilots against what the real firmwares were recorded doing."""

import csv
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.fleet import Airframe
from onboard.vehicle import Action, Mode
from sim.airframes import STEP, ArduCopter, Px4Copter
from tests.onboard.autopilot.test_driver import Bench, packed

RUNS = {}
with (Path(__file__).parents[1] / "data" / "velocity_steps.csv").open() as file:
    for name, *numbers in list(csv.reader(file))[1:]:
        rows = RUNS.setdefault(name, []) if name else rows  # noqa: F821
        rows.append(list(map(float, numbers)))
TUNED = Airframe(max_accel=5, max_jerk=20, climb_accel=3, climb_jerk=20)
ARM, MODE, TAKE_OFF = mavlink.MAV_CMD_COMPONENT_ARM_DISARM, mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_CMD_NAV_TAKEOFF


@pytest.mark.parametrize("name", RUNS)
def test_velocity_steps_are_reproduced_within_two_tenths(name):
    seconds, commanded, measured = np.transpose(RUNS[name])
    plane, start = int("_z_" in name), np.zeros((1, 2), complex)
    craft = Px4Copter(start) if "px4" in name else ArduCopter(start, [TUNED if "a5j20" in name else Airframe()])
    times, flown = np.arange(0, seconds[-1], STEP), []
    for command in commanded[seconds.searchsorted(times, "right") - 1]:
        flown.append(craft.velocity[0, plane].real)
        craft.step(command * np.eye(2)[[plane]].astype(complex))
    assert np.sqrt(np.mean((np.interp(seconds, times, flown) - measured) ** 2)) <= 0.2


def result(bench, command, *parameters):
    sent = bench.autopilot.step(
        packed(255, 190, "command_long", 1, 1, command, 0, *parameters, *[0] * (7 - len(parameters)))
    )
    ack = next(message for message in mavlink.MAVLink(None).parse_buffer(sent) if message.get_type() == "COMMAND_ACK")
    return mavlink.enums["MAV_RESULT"][ack.result].name.removeprefix("MAV_RESULT_")


@pytest.mark.parametrize(
    ("kind", "refusal", "careless"), [("ardupilot", "FAILED", "FAILED"), ("px4", "TEMPORARILY_REJECTED", "ACCEPTED")]
)
def test_refusals(kind, refusal, careless):
    assert result(Bench(kind), ARM, 1) == refusal
    assert result(Bench(kind).aloft(), ARM, 0) == refusal
    assert result(Bench(kind).run(2), TAKE_OFF, 0, 0, 0, 0, 0, 0, 10) == careless
    assert result(Bench(kind).run(2), MODE, 1, 99) == careless
    assert result(Bench(kind), mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 33, 2500) == "DENIED"


@pytest.mark.parametrize("kind", ["ardupilot", "px4"])
def test_an_idle_drone_disarms_after_ten_seconds(kind):
    bench = Bench(kind).run(2)
    assert result(bench, ARM, 1) == "ACCEPTED"
    assert bench.run(9).autopilot.armed
    assert not bench.run(3).autopilot.armed


def test_px4_takes_its_take_off_height_above_sea_level():
    bench = Bench("px4").run(2)
    result(bench, ARM, 1), result(bench, TAKE_OFF, 0, 0, 0, 0, 0, 0, 10)
    assert not bench.run(5).autopilot.airborne


@pytest.mark.parametrize(
    ("kind", "timeout", "metres"), [("ardupilot", 3, 22), ("ardupilot", 0.5, 9.6), ("px4", 0.5, 13)]
)
def test_silence_at_five_metres_a_second(kind, timeout, metres):
    bench = Bench(kind)
    bench.autopilot.parameters[bench.autopilot.timeout_name] = timeout
    before = bench.aloft().run(8, Action.FLY, (5, 0, 0)).autopilot.truth[0]
    assert bench.run(10).autopilot.truth[0] - before == pytest.approx(metres, rel=0.1)


def test_px4_refuses_offboard_without_a_stream_and_returns_to_it_unasked():
    bench = Bench("px4").aloft().run(2)
    assert bench.vehicle.mode == Mode.HOLD
    assert result(bench, MODE, 1, 6) == "TEMPORARILY_REJECTED"
    assert bench.run(1, Action.FLY).vehicle.mode == Mode.GUIDED


def test_a_nan_acceleration_ends_ardupilots_horizontal_control():
    bench = Bench().aloft().run(4, Action.FLY, (3, 0, 0))
    bench.autopilot.step(
        packed(1, 191, "set_position_target_local_ned", 0, 1, 1, 1, 0xC07, *[0] * 6, np.nan, 0, 0, 0, 0)
    )
    assert bench.run(5, Action.FLY).vehicle.velocity[0] > 2
