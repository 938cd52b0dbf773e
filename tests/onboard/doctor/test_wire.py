"""A simulated autopilot at the far end of a pseudo-terminal, with the faults of a real cable."""

import contextlib
import os
import re
import termios
import tty
from types import SimpleNamespace

import numpy as np
import pytest
import serial
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.doctor import wire
from sim.airframes import STEP
from sim.autopilot.fleet import autopilots
from tests.support import stock


class Cable:
    baud, noise, up, down, nmea = 921_600, 0.0, True, True, False

    def __init__(self):
        self.far, self.near = os.openpty()
        tty.setraw(self.far)
        os.set_blocking(self.far, False)
        self.device, self.now, self.rng = os.ttyname(self.near), 0.0, np.random.default_rng(0)
        self.plug(stock(2), 0)

    def plug(self, fleet, index):
        self.autopilot = autopilots(fleet, self.rng, 1.8e9, index)[0]

    def sleep(self, seconds):
        self.now += seconds
        agreed = termios.tcgetattr(self.far)[5] == getattr(termios, f"B{self.baud}")
        while self.autopilot.now < self.now:
            asked = b""
            with contextlib.suppress(BlockingIOError):
                asked = os.read(self.far, 4096)
            sent = b"$GPGGA,,,,,,0*66\r\n" if self.nmea else self.autopilot.step(asked * (agreed and self.up))
            self.autopilot.now += STEP * self.nmea
            data = np.frombuffer(sent, np.uint8)
            damaged = self.rng.random(len(data)) < (self.noise if agreed else 1.0)
            data = np.where(damaged, self.rng.integers(0, 256, len(data), np.uint8), data)
            os.write(self.far, data.tobytes() * self.down)

    def examine(self, baud=921_600, device=None):
        return list(wire.examine(stock(2), 0, f"serial:{device or self.device}:{baud}"))

    def failure(self, *args, **options):
        first = next(finding for finding in self.examine(*args, **options) if finding.fix)
        return f"{first.check}: {first.seen}; {first.fix}"


@pytest.fixture
def cable(monkeypatch, tmp_path):
    cable = Cable()
    (tmp_path / "consoles").write_text("tty1 -WU (EC p  ) 4:1\n")
    monkeypatch.setattr(wire, "CONSOLES", tmp_path / "consoles")
    monkeypatch.setattr(wire, "time", SimpleNamespace(monotonic=lambda: cable.now, sleep=cable.sleep))
    monkeypatch.setattr(wire, "comports", lambda: [SimpleNamespace(device="/dev/ttyACM7")])
    yield cable
    os.close(cable.far), os.close(cable.near)


def test_a_sound_link_passes_and_the_aircraft_is_left_as_it_was(cable):
    before = dict(cable.autopilot.parameters), cable.autopilot.mode
    findings = cable.examine()
    assert [(finding.check, finding.fix) for finding in findings] == [("link", ""), ("streams", "")]
    assert (cable.autopilot.parameters, cable.autopilot.mode) == before and not cable.autopilot.armed


@pytest.mark.parametrize("baud", [57_600, 1_500_000])
def test_a_wrong_baud_rate_is_found(cable, baud):
    cable.baud = baud
    assert f"talks at {baud:,} baud, not 921,600" in (failure := cable.failure())
    assert f'link = "serial:{cable.device}:{baud}"' in failure


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"down": False}, "silent at every usual speed; power the autopilot, cross TX and RX"),
        ({"nmea": True}, "no MAVLink at any usual speed; set SERIALn_PROTOCOL = 2"),
        ({"up": False}, "GLOBAL_POSITION_INT at 0.0 Hz of 25.*does not hear our requests"),
        ({"noise": 0.005}, "noise: .*% of the bytes are damaged"),
    ],
)
def test_each_fault_of_the_cable_is_named(cable, fault, words):
    vars(cable).update(fault)
    assert re.search(words, cable.failure())


def test_a_stream_that_something_holds_down_is_named(cable):
    step = cable.autopilot.step

    def throttled(data):
        cable.autopilot.intervals[mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT] = 0.25
        return step(data)

    cable.autopilot.step = throttled
    assert "streams: GLOBAL_POSITION_INT at 4." in cable.failure()


def test_a_missing_busy_or_console_port_is_named(cable, tmp_path):
    assert "not exist; try another port with --link (there is /dev/ttyACM7)" in cable.failure(device=tmp_path / "none")
    with serial.Serial(cable.device, exclusive=True):
        assert "is in use" in cable.failure()
    (tmp_path / "serial0").symlink_to(cable.device)
    wire.CONSOLES.write_text(f"{os.path.split(cable.device)[1]} -W- (EC p a) 204:64\n")
    assert "Linux's own console" in cable.failure(device=tmp_path / "serial0")


def test_another_drones_autopilot_or_firmware_is_named(cable):
    cable.plug(stock(2), 1)
    assert "is system 2, and this is drone 1" in cable.failure()
    cable.plug(stock(2, "px4"), 0)
    assert "is px4, not ardupilot" in cable.failure()
