"""A recording in other tools' formats. Each writer streams, so a long flight needs little memory."""

import csv
import heapq
import itertools
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pymap3d
from mcap.writer import Writer
from pymavlink.dialects.v20 import common as mavlink
from tqdm import tqdm

from groundstation import foxglove
from groundstation.flight import Flight
from groundstation.samples import SOURCES, Sample
from groundstation.scene import CAUSES, PHASES, alert_names
from onboard.orders import Steer
from onboard.supervisor import Phase

BATCH = 10_000  # samples converted to the globe at once
AUTOPILOTS = {"ardupilot": mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, "px4": mavlink.MAV_AUTOPILOT_PX4}
UNKNOWN = 65_535  # in MAVLink's unsigned 16-bit fields


class Fix(NamedTuple):
    latitude: float
    longitude: float
    altitude: float  # m above mean sea level


def _located(flight: Flight, drone: int | None = None) -> Iterator[tuple[Sample, Fix]]:
    """The samples that have a position, converted as onboard/site.py does."""
    site, samples = flight.fleet.site, (sample for sample in flight.samples(drone) if sample.phase != Phase.STARTING)
    shown = tqdm(samples, "Exporting", unit=" samples", unit_scale=True, leave=False, disable=None)
    for batch in itertools.batched(shown, BATCH, strict=False):
        north, east, down = np.array([(s.north, s.east, s.down) for s in batch]).T
        latitude, longitude, _ = pymap3d.ned2geodetic(
            north, east, 0 * down, site.latitude, site.longitude, site.altitude
        )
        fixes = np.column_stack([latitude, longitude, site.altitude - down]).tolist()
        yield from zip(batch, map(Fix._make, fixes), strict=True)


def write_csv(flight: Flight, path: Path) -> int:
    """Every cell is a number or one of Covey's own names, so a spreadsheet finds no formula."""
    count, orders = 0, [given.order for given in flight.orders(skip=["load"])]
    steers = [(o.id, o.expires, o.command.velocity) for o in reversed(orders) if isinstance(o.command, Steer)]
    until, steering = 0, (0.0, 0.0, 0.0)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        motion = ["north", "east", "down", "v_north", "v_east", "v_down"]
        facts = ["battery", "fix", "phase", "cause", "alerts", "source"]
        inputs = [f"{part}_{axis}" for part in ("set_v", "steer") for axis in ("north", "east", "down")]
        table.writerow(["time", "drone", *motion, *Fix._fields, *facts, *inputs])
        for count, (s, fix) in enumerate(_located(flight), 1):  # noqa: B007
            metres = (f"{value:.3f}" for value in (s.north, s.east, s.down, s.v_north, s.v_east, s.v_down))
            globe = f"{fix.latitude:.8f}", f"{fix.longitude:.8f}", f"{fix.altitude:.3f}"
            names = PHASES[s.phase], CAUSES[s.cause], " ".join(alert_names(s.alerts)), SOURCES[s.source]
            battery = s.battery if s.battery >= 0 else None
            while steers and steers[-1][0] <= s.stamp:
                _, until, steering = steers.pop()
            given = s.set_north, s.set_east, s.set_down, *(steering if s.stamp < until else (0.0, 0.0, 0.0))
            speeds = (None if value is None else f"{value:.3f}" for value in given)
            table.writerow([f"{s.stamp / 1000:.3f}", s.drone, *metres, *globe, battery, s.fix, *names, *speeds])
    return count


def write_mcap(flight: Flight, path: Path) -> int:
    count, schemas, channels = 0, dict[str, int](), dict[str, int]()
    messages = heapq.merge(foxglove.commands(flight), foxglove.telemetry(_located(flight)), key=lambda m: m.stamp)
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(library=f"covey {flight.software}")
        writer.add_metadata("covey", {"software": flight.software, "fleet": msgspec.json.encode(flight.fleet).decode()})
        for stamp, topic, schema, body in messages:
            if schema not in schemas:
                text = msgspec.json.encode({"title": schema, **foxglove.SCHEMAS[schema]})
                schemas[schema] = writer.register_schema(schema, "jsonschema", text)
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, "json", schemas[schema])
            writer.add_message(channels[topic], stamp * 10**6, msgspec.json.encode(body), stamp * 10**6)
            count += schema == foxglove.STATUS
        writer.finish()  # type: ignore[no-untyped-call]
    return count


def write_tlog(flight: Flight, folder: Path) -> int:
    """One file for each drone, as ground stations expect."""
    count, start = 0, flight.span()[0]
    folder.mkdir(exist_ok=True)
    for index, drone in enumerate(flight.fleet.ids):
        autopilot, before = AUTOPILOTS[flight.fleet.airframe(index).autopilot], None
        mav = mavlink.MAVLink(None, drone, mavlink.MAV_COMP_ID_AUTOPILOT1)
        with (folder / f"drone-{drone}.tlog").open("wb") as file:
            for s, fix in _located(flight, drone):
                messages = _motion(mav, s, fix, (s.stamp - start) % 2**32)
                if before is None or (before.stamp // 1000, before.phase) != (s.stamp // 1000, s.phase):
                    messages = _health(mav, s, fix, autopilot) + messages
                if before is None or before.phase != s.phase:
                    text = f"Covey: {PHASES[s.phase]}" + f" ({CAUSES[s.cause]})" * bool(s.cause)
                    messages.append(mav.statustext_encode(mavlink.MAV_SEVERITY_INFO, text.encode()))
                for message in messages:
                    file.write(struct.pack(">Q", 1000 * s.stamp) + message.pack(mav))
                    mav.seq = (mav.seq + 1) % 256
                count, before = count + 1, s
    return count


def _whole_numbers(fix: Fix) -> tuple[int, int, int]:
    return round(fix.latitude * 1e7), round(fix.longitude * 1e7), round(fix.altitude * 1000)


def _motion(mav: mavlink.MAVLink, s: Sample, fix: Fix, since: int) -> list[mavlink.MAVLink_message]:
    velocity = s.v_north, s.v_east, s.v_down
    centimetres = (max(-32_767, min(round(100 * speed), 32_767)) for speed in velocity)
    return [
        mav.global_position_int_encode(since, *_whole_numbers(fix), round(-1000 * s.down), *centimetres, UNKNOWN),
        mav.local_position_ned_encode(since, s.north, s.east, s.down, *velocity),
    ]


def _health(mav: mavlink.MAVLink, s: Sample, fix: Fix, autopilot: int) -> list[mavlink.MAVLink_message]:
    armed = s.phase > Phase.CLEARING
    state = mavlink.MAV_STATE_ACTIVE if armed else mavlink.MAV_STATE_STANDBY
    return [
        mav.heartbeat_encode(
            mavlink.MAV_TYPE_QUADROTOR, autopilot, mavlink.MAV_MODE_FLAG_SAFETY_ARMED * armed, 0, state
        ),
        mav.sys_status_encode(0, 0, 0, 0, UNKNOWN, -1, s.battery, *[0] * 6),
        mav.gps_raw_int_encode(1000 * s.stamp, s.fix, *_whole_numbers(fix), *[UNKNOWN] * 4, 255),
    ]


WRITERS: dict[str, Callable[[Flight, Path], int]] = {"csv": write_csv, "mcap": write_mcap, "tlog": write_tlog}
