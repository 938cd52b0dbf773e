"""The driver against each trap of the two firmwares, as the simulated autopilots reproduce them."""

import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.autopilot.driver import Driver
from onboard.fleet import TICK
from onboard.site import to_globe
from onboard.vehicle import Action, Directive, Mode
from sim.autopilot.fleet import autopilots
from tests.support import stock

both = pytest.mark.parametrize("kind", ["ardupilot", "px4"])


class Bench:
    """One driver wired to one autopilot."""

    def __init__(self, kind="ardupilot", index=0):
        self.fleet = stock(3, kind)
        self.driver, self.autopilot = (
            Driver(self.fleet, index),
            autopilots(self.fleet, np.random.default_rng(0), 1.8e9, index)[0],
        )
        self.now, self.pending, self.sent = 0.0, b"", []

    def run(self, seconds, action=Action.NOTHING, velocity=(0, 0, 0), extra=b"", deaf=False, **more):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            data, self.pending = (b"", self.pending) if deaf else (self.pending + extra, b"")
            self.vehicle = self.driver.sense(self.now, data)
            data = self.driver.act(Directive(action, np.array(velocity, float), 6.0, **more))
            self.sent += mavlink.MAVLink(None).parse_buffer(data) or []
            self.pending += self.autopilot.step(data) + self.autopilot.step()
        return self

    def aloft(self):
        return self.run(2).run(11, Action.TAKE_OFF)

    def of(self, kind):
        return [message for message in self.sent if message.get_type() == kind]

    def commands(self, command):
        return [message for message in self.of("COMMAND_LONG") if message.command == command]


def packed(system, component, name, *fields):
    mav = mavlink.MAVLink(io.BytesIO(), system, component)
    return getattr(mav, f"{name}_encode")(*fields).pack(mav)


@both
def test_it_arms_climbs_flies_lands_and_disarms(kind):
    bench = Bench(kind).aloft()
    assert bench.vehicle.mode == Mode.GUIDED
    assert bench.autopilot.height == pytest.approx(6, abs=0.8)
    assert bench.run(4, Action.FLY, (2, 0, 0)).vehicle.velocity[0] == pytest.approx(2, abs=0.3)
    bench.run(3, Action.FLY).run(15, Action.LAND)
    assert not bench.autopilot.armed
    assert not bench.autopilot.airborne
    assert {(message.get_srcSystem(), message.get_srcComponent()) for message in bench.sent} == {(1, 191)}
    assert bench.sent[0].get_msgbuf()[0] == 0xFD  # MAVLink 2
    assert not bench.of("SYSTEM_TIME")  # the companion's clock is never offered


@both
def test_a_take_off_asked_for_during_start_up_is_retried_and_its_refusal_reported(kind):
    bench = Bench(kind)
    bench.autopilot.boot_time = 6
    assert bench.run(4, Action.TAKE_OFF).vehicle.refusal
    assert not bench.vehicle.located
    assert bench.run(14, Action.TAKE_OFF).autopilot.height > 4


def test_no_setpoint_is_sent_during_an_ardupilot_take_off():
    assert not Bench().aloft().of("SET_POSITION_TARGET_LOCAL_NED")


def test_control_one_setpoint_cancels_it():
    bench = Bench().run(2).run(2, Action.TAKE_OFF).run(12, Action.FLY)
    assert not bench.autopilot.airborne
    assert not bench.autopilot.armed


def test_px4_gets_a_second_of_setpoints_before_it_is_asked_for_offboard():
    bench = Bench("px4").aloft()
    first = bench.sent.index(bench.commands(mavlink.MAV_CMD_DO_SET_MODE)[0])
    assert sum(message.get_type() == "SET_POSITION_TARGET_LOCAL_NED" for message in bench.sent[:first]) > 20


@both
def test_an_acknowledged_mode_counts_only_once_a_heartbeat_shows_it(kind):
    bench = Bench(kind).run(2)
    bench.autopilot.command = lambda command, message: mavlink.MAV_RESULT_ACCEPTED
    bench.run(4, Action.TAKE_OFF)
    assert len(bench.commands(mavlink.MAV_CMD_DO_SET_MODE)) > 3
    assert not bench.commands(mavlink.MAV_CMD_COMPONENT_ARM_DISARM)


@given(st.tuples(*[st.floats(width=32)] * 3), st.sampled_from(list(Action)))
def test_nothing_that_is_sent_is_ever_infinite_or_nan(velocity, action):
    bench = Bench("px4")
    with np.errstate(all="ignore"):
        bench.run(0.15, action, velocity)
    numbers = [value for message in bench.sent for value in message.to_dict().values() if isinstance(value, float)]
    assert all(map(math.isfinite, numbers))


@both
def test_drones_with_their_own_origins_agree_on_the_site_frame(kind):
    for index in range(3):
        bench = Bench(kind, index).run(3)
        assert bench.vehicle.position == pytest.approx([*bench.fleet.drones[index].home, 0], abs=0.6)


def test_height_is_above_sea_level_whatever_the_receiver_says_of_the_ellipsoid():
    bench = Bench().run(3)
    raw = packed(1, 1, "gps_raw_int", 0, 3, 0, 0, 488_000, 0, 0, 0, 0, 10, 528_000)
    assert abs(bench.run(1, extra=raw).vehicle.position[2]) < 0.6


def test_other_systems_and_components_change_nothing():
    bench = Bench().aloft()
    strangers = b"".join(
        packed(*source, "heartbeat", 2, 3, 0, 9, 3) + packed(*source, "global_position_int", 10**7, *[0] * 8)
        for source in ((2, 1), (255, 190), (1, 100))
    )
    before, after = bench.vehicle, bench.run(1, Action.FLY, extra=strangers + b"\xfd\x03junk").vehicle
    assert (after.armed, after.mode, after.located) == (True, Mode.GUIDED, True)
    assert after.position == pytest.approx(before.position, abs=0.5)


def test_after_a_stalled_read_it_uses_the_newest_sample():
    bench = Bench().aloft().run(4, Action.FLY, (4, 0, 0))
    assert not bench.run(2, Action.FLY, (4, 0, 0), deaf=True).vehicle.located
    assert bench.run(TICK, Action.FLY, (4, 0, 0)).vehicle.located
    assert bench.vehicle.position == pytest.approx(bench.autopilot.truth, abs=0.8)


def test_samples_that_sat_in_a_queue_are_seen_to_be_old():
    bench = Bench().aloft().run(2, Action.FLY, deaf=True)
    assert not bench.driver.sense(bench.now, bench.pending[: len(bench.pending) // 4]).located


def test_a_flood_is_cut_to_its_newest_part():
    bench = Bench().aloft()
    taken, take = [], bench.driver.telemetry.take
    bench.driver.telemetry.take = lambda now, message: (taken.append(message), take(now, message))
    bench.pending = packed(1, 1, "attitude", *[1] * 7) * 20_000 + bench.pending
    assert bench.run(TICK, Action.FLY).vehicle.located
    assert len(taken) < 500


def test_streams_are_requested_again_after_a_reboot():
    bench = Bench().run(6)
    bench.autopilot, bench.pending = autopilots(bench.fleet, np.random.default_rng(0), 1.8e9, 0)[0], b""
    assert not bench.run(2).vehicle.located
    assert bench.run(5).vehicle.located


def test_gps_time_comes_from_the_autopilot():
    bench = Bench().run(3)
    assert bench.now + bench.driver.telemetry.gps_offset == pytest.approx(1.8e9 + bench.autopilot.now, abs=2 * TICK)


def test_the_wrong_kind_of_autopilot_is_never_commanded(caplog):
    bench = Bench("px4")
    bench.driver = Driver(stock(3, "ardupilot"), 0)
    assert not bench.run(3).vehicle.linked
    assert "the autopilot is px4" in caplog.text


@pytest.mark.parametrize(
    ("kind", "renamed", "unsafe"),
    [
        ("ardupilot", {}, {"GUID_TIMEOUT": (3, 0.5), "RTL_ALT": (1500, 1800), "FENCE_ENABLE": (0, 1)}),
        ("ardupilot", {"WPNAV_ACCEL": ("WP_ACC", 5), "RTL_ALT": ("RTL_ALT_M", 15), "PSC_JERK_XY": ("PSC_NE_JERK", 5)},
         {"WP_ACC": (5, 2.5), "RTL_ALT_M": (15, 18)}),
        ("px4", {}, {"COM_OF_LOSS_T": (1, 0.5), "COM_OBL_RC_ACT": (0, 5), "RTL_RETURN_ALT": (60, 18)}),
    ],
)  # fmt: skip
def test_factory_parameters_fail_the_audit_under_either_name_and_are_written_only_on_request(kind, renamed, unsafe):
    bench = Bench(kind, index=1)
    factory = {
        renamed.get(name, (name,))[0]: renamed.get(name, (0, value))[1]
        for name, value in bench.autopilot.defaults.items()
    }
    bench.autopilot.parameters |= factory
    for name in renamed:
        del bench.autopilot.parameters[name]
    assert bench.run(4).vehicle.wrong.items() >= unsafe.items()
    assert not bench.of("PARAM_SET")
    assert bench.run(TICK, repair=True).run(3).vehicle.wrong == {}
    assert {name: bench.autopilot.parameters[name] for name in unsafe} == {
        name: pair[1] for name, pair in unsafe.items()
    }


def test_a_write_that_does_not_stick_stays_in_the_audit():
    bench = Bench()
    bench.autopilot.parameters["GUID_TIMEOUT"] = 3
    receive = bench.autopilot._receive
    bench.autopilot._receive = lambda message: message.get_type() == "PARAM_SET" or receive(message)
    assert bench.run(3).run(TICK, repair=True).run(8).vehicle.wrong == {"GUID_TIMEOUT": (3, 0.5)}


def adsb(site, position, north, east, icao=7, system=1):
    latitude, longitude, altitude = to_globe(site, np.array(position, float))
    course = round(100 * math.degrees(math.atan2(east, north))) % 36000, round(100 * math.hypot(north, east))
    place = round(latitude * 1e7), round(longitude * 1e7), 0, round(altitude * 1000)
    return packed(system, 156, "adsb_vehicle", icao, *place, *course, 0, b"", 0, 0, 15, 0)


def test_traffic_near_our_height_is_tracked_until_it_goes_quiet():
    bench = Bench().run(3)
    near, high = adsb(bench.fleet.site, (300, 0, -30), -20, 5), adsb(bench.fleet.site, (0, 0, -900), 0, 9, icao=8)
    assert bench.run(TICK, extra=near + high).run(1).vehicle.traffic == pytest.approx(
        np.array([[280, 5, -20, 5]]), abs=0.1
    )
    assert not len(bench.run(5).vehicle.traffic)
