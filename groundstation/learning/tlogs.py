"""A MAVLink telemetry log: each message follows the time at which it was logged, in 8 bytes of microseconds."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from scipy.ndimage import median_filter

from groundstation.learning.tracks import Kind, Log, Signal, Track, airborne, expiring, rising
from onboard.autopilot.flavours import FLAVOURS
from onboard.errors import CoveyError
from onboard.fleet import Site
from onboard.site import to_site
from onboard.vectors import Array

LASTS = 1.0  # s for which a velocity setpoint is taken to hold
# Of a setpoint's type_mask, in which a set bit means "ignore". With feed-forward it is another kind of input.
POSITION, VELOCITY, ACCELERATION = 0b111, 0b111_000, 0b111_000_000
GUIDED = {flavour.autopilot: flavour.custom_mode(flavour.guided) for flavour in FLAVOURS.values()}
WANTED = {
    mavlink.MAVLINK_MSG_ID_HEARTBEAT,
    mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED,
    mavlink.MAVLINK_MSG_ID_SET_POSITION_TARGET_GLOBAL_INT,
}
_RECORD = re.compile(rb"\x00[\x00-\x0f].{6}(?:\xfe.{5}|\xfd.{9})", re.DOTALL)  # a time before 2112, and a header


def read(path: Path) -> Log:
    tables = _tables(path.read_bytes())
    ids = sorted({system for system, kind in tables if kind in ("local", "global")})
    # Each autopilot has its own local origin, so several drones share only the globe.
    shared = len(ids) > 1 and all((i, "global") in tables for i in ids)
    counts = collections.Counter({key: len(table) for key, table in tables.items()})
    chosen = {i: "global" if shared or counts[i, "global"] > counts[i, "local"] else "local" for i in ids}
    motions = {i: table[np.isfinite(table).all(1)] for i in ids for table in [tables[i, chosen[i]]]}
    if not (motions := {i: motion for i, motion in motions.items() if len(motion)}):
        raise CoveyError("it holds no GLOBAL_POSITION_INT or LOCAL_POSITION_NED; name the .tlog of a flight")
    fixes = [motion for i, motion in motions.items() if chosen[i] == "global"]
    for motion in fixes:  # early altitudes above the sea can be far out, and those above home are not
        motion[:, 4] = motion[:, 8] + np.median(motion[:, 4] - motion[:, 8])
    first = fixes[0][0] if fixes else np.zeros(9)
    origin = Site(first[2], first[3], first[4] - first[8])  # the ground under the first fix
    start, tracks = min(motion[:, 0].min() for motion in motions.values()), []
    for i, motion in motions.items():
        if chosen[i] == "global":
            motion[:, 2:5] = to_site(origin, *motion[:, 2:5].T).T
        sent = tables.get((i, "sent"), tables.get((0, "sent")))
        tracks.append(_track(i, start, motion, tables.get((i, "modes")), *_setpoints(sent, start, chosen[i])))
    return Log(path.name, tuple(tracks))


def _tables(data: bytes) -> dict[tuple[int, str], Array]:
    """By system and kind. Each row starts with the log's time, in s, and goes on:

    local, global   ms since boot; position, or latitude, longitude and altitude; velocity; height above home
    modes           whether it is armed, and whether it heeds setpoints
    sent            a velocity and a position; NaN for one that was not asked for
    """
    rows: dict[tuple[int, str], list[tuple[float, ...]]] = collections.defaultdict(list)
    for time, m in _messages(data):
        kind, system = m.get_type(), m.get_srcSystem()
        if kind == "HEARTBEAT":
            if m.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
                told = m.base_mode & mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED and m.autopilot in GUIDED
                heeds = not told or m.custom_mode == GUIDED[m.autopilot]
                rows[system, "modes"].append((time, bool(m.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED), heeds))
        elif kind == "LOCAL_POSITION_NED":
            rows[system, "local"].append((time, m.time_boot_ms, m.x, m.y, m.z, m.vx, m.vy, m.vz, -m.z))
        elif kind == "GLOBAL_POSITION_INT":
            if m.lat or m.lon:  # both are zero until the first fix
                place, speeds = (m.lat / 1e7, m.lon / 1e7, m.alt / 1000), (m.vx / 100, m.vy / 100, m.vz / 100)
                rows[system, "global"].append((time, m.time_boot_ms, *place, *speeds, m.relative_alt / 1000))
        else:
            local = kind == "SET_POSITION_TARGET_LOCAL_NED"
            known = not local or m.coordinate_frame == mavlink.MAV_FRAME_LOCAL_NED
            used = ~m.type_mask & (POSITION | VELOCITY | ACCELERATION) * known
            velocity = (m.vx, m.vy, m.vz) if used == VELOCITY else (np.nan,) * 3
            target = (m.x, m.y, m.z) if used == POSITION and local else (np.nan,) * 3
            rows[m.target_system, "sent"].append((time, *velocity, *target))
    return {key: np.array(values, float) for key, values in rows.items()}


def _messages(data: bytes) -> Iterator[tuple[float, Any]]:
    """Damaged messages are passed over, as a radio's are."""
    decoder, at = mavlink.MAVLink(None), 0
    while record := _RECORD.search(data, at):
        head, at = record[0][8:], record.start() + 1
        old = head[0] == mavlink.PROTOCOL_MARKER_V1
        signature = 0 if old else mavlink.MAVLINK_SIGNATURE_BLOCK_LEN * (head[2] & mavlink.MAVLINK_IFLAG_SIGNED)
        end = record.end() + head[1] + 2 + signature
        if int.from_bytes(head[5:] if old else head[7:], "little") in WANTED:
            try:
                message = decoder.decode(bytearray(data[record.start() + 8 : end]))
            except mavlink.MAVError:
                continue
            yield int.from_bytes(record[0][:8], "big") / 1e6, message
            at = end
        elif _RECORD.match(data, end):
            at = end


def _setpoints(sent: Array | None, start: float, frame: str) -> tuple[Signal | None, Kind]:
    if sent is not None:
        sent = sent[rising(sent[:, 0])]
        time, velocity, target = sent[:, 0] - start, sent[:, 1:4], sent[:, 4:]
        if np.isfinite(velocity).any():
            return expiring(time, velocity, time + LASTS, np.nan), "velocity"
        if np.isfinite(target).any() and frame == "local":
            return Signal(time, target), "position"
    return None, "velocity"


def _track(drone: int, start: float, motion: Array, modes: Array | None, setpoints: Signal | None, kind: Kind) -> Track:
    # A radio delivers in bursts, so intervals come from the autopilot's clock, and only the offset from the log's.
    boot = motion[:, 1] / 1000
    time = boot + median_filter(motion[:, 0] - start - boot, 51, mode="mirror")
    order = rising(time)
    time, motion = time[order], motion[order]
    flying = airborne(motion[:, 8])
    if modes is not None:  # an autopilot in another mode ignores its setpoints, which is no fault of the aircraft
        flying &= np.interp(time, modes[:, 0] - start, modes[:, 1] * (modes[:, 2] if setpoints else 1)) == 1
    return Track(drone, time, motion[:, 2:5], flying, motion[:, 5:8], setpoints, kind)
