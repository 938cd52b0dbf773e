"""The link to the autopilot: the port, its baud rate, who is on it, and how fast it streams."""

import contextlib
import errno
import io
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pymavlink.dialects.v20 import ardupilotmega as mavlink
from serial.tools.list_ports import comports

from onboard.autopilot.driver import Driver
from onboard.autopilot.flavours import FLAVOURS
from onboard.autopilot.link import Link
from onboard.doctor import Finding
from onboard.fleet import TICK, Fleet
from onboard.vehicle import Action, Directive

BAUDS = 921_600, 57_600, 115_200, 460_800, 230_400, 500_000, 1_500_000  # the likeliest first
HEARTBEAT = 1.5  # s within which any autopilot sends one
SETTLE, WINDOW = 2.0, 3.0  # s for the streams to start, and over which they are counted
SLOW, DAMAGED, CROWDED = 0.6, 0.02, 0.7  # shares: of the rate asked for, of the bytes, and of the line's capacity
LONGEST = 280  # bytes in a message
CONSOLES = Path("/proc/consoles")
SETTINGS = {  # of the autopilot's port: its protocol and its speed
    "ardupilot": ("SERIALn_PROTOCOL = 2", "SERIALn_BAUD"),
    "px4": ("MAV_n_CONFIG to this port and MAV_n_MODE = Onboard", "SER_TELn_BAUD and MAV_n_RATE"),
}


@dataclass
class Heard:
    size: int = 0  # bytes
    damaged: int = 0
    old: bool = False  # the autopilot's last heartbeat was MAVLink 1
    autopilots: dict[int, int] = field(default_factory=dict)  # MAV_AUTOPILOT, by system id
    counts: Counter[int] = field(default_factory=Counter)  # of our own autopilot's messages, by id


def examine(fleet: Fleet, index: int, address: str) -> Iterator[Finding]:
    kind, driver = fleet.airframe(index).autopilot, Driver(fleet, index)
    with contextlib.closing(Link(address)) as link:
        if link.kind == "serial" and (taken := _console(link.place)):
            yield taken
            return
        heard = _listen(link, driver, SETTLE)
        if not heard.autopilots:
            yield _unheard(link, driver, heard, kind)
        elif stranger := _stranger(driver, heard, kind):
            yield stranger
        else:
            yield Finding("link", f"{kind}, system {driver.system}, on {address}")
            yield from _streams(link, driver, _listen(link, driver, WINDOW), kind)


def _listen(link: Link, driver: Driver, seconds: float) -> Heard:
    """Talk as an agent does on the ground: heartbeats and requests for data, and no command that moves anything."""
    heard, parser, end = Heard(), mavlink.MAVLink(io.BytesIO()), time.monotonic() + seconds
    parser.robust_parsing = True
    while (now := time.monotonic()) < end:
        heard.size += len(data := link.read())
        vehicle = driver.sense(now, data)
        link.write(driver.act(Directive(Action.NOTHING, 0 * vehicle.velocity)))
        for message in parser.parse_buffer(data) or ():
            if message.get_type() == "BAD_DATA":
                heard.damaged += len(message.data)
            elif message.get_type() == "HEARTBEAT" and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
                heard.autopilots[message.get_srcSystem()] = message.autopilot
                heard.old = message.get_msgbuf()[0] == mavlink.PROTOCOL_MARKER_V1
            heard.counts[message.get_msgId()] += message.get_srcSystem() == driver.system
        time.sleep(TICK)
    return heard


def _console(device: str) -> Finding | None:
    if Path(device).resolve().name not in CONSOLES.read_text().split():
        return None
    fix = "remove its console= from the kernel's command line, disable its serial-getty, and reboot"
    return Finding("port", f"{device} is Linux's own console", fix)


def _unheard(link: Link, driver: Driver, heard: Heard, kind: str) -> Finding:
    protocol, speed = SETTINGS[kind]
    if link.kind != "serial":
        seen = f"{link.address}: {link.failure or ('no autopilot in what comes' if heard.size else 'nothing comes')}"
        return Finding("link", seen, "point the autopilot or its router at this address, or correct `link`")
    others = ", ".join(port.device for port in comports() if port.device != str(Path(link.place).resolve()))
    elsewhere = f"try another port with --link (there is {others})" if others else "enable a UART, or connect by USB"
    if link.failure:
        seen, fix = {
            errno.ENOENT: ("does not exist", elsewhere),
            errno.EACCES: ("is not open to this user", "add the user to the group dialout, and log in again"),
            **dict.fromkeys((errno.EAGAIN, errno.EBUSY), ("is in use", "stop the program that `fuser` shows on it")),
        }.get(getattr(link.failure, "errno", 0), (f"is no working serial port ({link.failure})", elsewhere))
        return Finding("port", f"{link.place} {seen}", fix)
    link.close()
    # At the wrong speed some UARTs drop every byte as a framing error, so silence may be the baud rate too.
    for baud in (baud for baud in BAUDS if baud != link.number):
        with contextlib.closing(Link(f"serial:{link.place}:{baud}")) as trial:
            there = _listen(trial, driver, HEARTBEAT)
        if there.autopilots:
            fix = f'set the autopilot\'s {speed} for {link.number:,}, or write link = "{trial.address}"'
            return Finding("baud", f"the autopilot talks at {baud:,} baud, not {link.number:,}", fix)
        heard.size += there.size
    if heard.size:
        return Finding("port", f"{link.place} carries no MAVLink at any usual speed", f"set {protocol}, or {elsewhere}")
    fix = f"power the autopilot, cross TX and RX, join the grounds and set {protocol}; or {elsewhere}"
    return Finding("port", f"{link.place} is silent at every usual speed", fix)


def _stranger(driver: Driver, heard: Heard, kind: str) -> Finding | None:
    if driver.system not in heard.autopilots:
        seen = f"the autopilot is system {min(heard.autopilots)}, and this is drone {driver.system}"
        return Finding("identity", seen, f"set its MAV_SYSID, SYSID_THISMAV or MAV_SYS_ID to {driver.system}")
    names = {flavour.autopilot: name for name, flavour in FLAVOURS.items()}
    if (found := names.get(heard.autopilots[driver.system], "unsupported")) != kind:
        return Finding("identity", f"the autopilot is {found}, not {kind}", "correct `autopilot` in its airframe")
    return None


def _streams(link: Link, driver: Driver, heard: Heard, kind: str) -> Iterator[Finding]:
    protocol, speed = SETTINGS[kind]
    if heard.old:
        yield Finding("protocol", "MAVLink 1, which leaves out fields that Covey needs", f"set {protocol}")
    if heard.damaged > DAMAGED * heard.size + LONGEST:  # the window may begin inside a message
        fix = "shorten the cable, join the grounds, or lower the baud rate at both ends"
        yield Finding("noise", f"{heard.damaged / heard.size:.0%} of the bytes are damaged", fix)
    rates = {message: heard.counts[message] / WINDOW for message in driver.streams}
    del rates[mavlink.MAVLINK_MSG_ID_ADSB_VEHICLE]  # it flows only with traffic about
    del rates[mavlink.MAVLINK_MSG_ID_HEARTBEAT]  # PX4 keeps to 1 Hz, whatever it is asked
    slow = [
        f"{mavlink.mavlink_map[message].msgname} at {rate:.1f} Hz of {driver.streams[message]}"
        for message, rate in rates.items()
        if rate < SLOW * driver.streams[message]
    ]
    load = 10 * heard.size / WINDOW / link.number if link.kind == "serial" else 0.0  # 10 bits carry a byte
    line = f", and the line is {load:.0%} full" if link.kind == "serial" else ""
    if not slow:
        yield Finding("streams", f"position at {rates[mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT]:.0f} Hz{line}")
    elif load > CROWDED:
        yield Finding("streams", ", ".join(slow) + line, f"raise {speed}, and the baud rate in `link`, to 921,600")
    elif mavlink.MAVLINK_MSG_ID_COMMAND_ACK not in driver.telemetry.heard:
        fix = "it does not hear our requests: check the wire from this TX to its RX, and turn its flow control off"
        yield Finding("streams", ", ".join(slow) + line, fix)
    else:
        fix = f"give it a GPS fix, close ground stations that set stream rates on this link, and check {speed}"
        yield Finding("streams", ", ".join(slow) + line, fix)
