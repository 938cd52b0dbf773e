"""Reading a fleet file. Every error names the file, the field and the fix."""

import difflib
import ipaddress
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np

from onboard.behaviours.consensus import network
from onboard.behaviours.flocking.scale import chosen
from onboard.behaviours.shapes import slots
from onboard.errors import CoveyError, naming
from onboard.fleet import FORMAT, MAX_CORNERS, Fleet, Section
from onboard.safety import learned
from onboard.safety.fence import Airspace
from onboard.safety.spacing import tightest_pair

MAX_FILE_BYTES = 1_000_000
FIELDS = {name: kind for section in Section.__subclasses__() for name, kind in section.__annotations__.items()}


def load(path: Path) -> Fleet:
    with naming(path, "`covey init` writes a fleet file"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CoveyError(f"larger than {MAX_FILE_BYTES:,} bytes, so it is not a fleet file")
        return learned.with_weights(parse(path.read_text("utf-8-sig")), path.parent)


def parse(text: str) -> Fleet:
    try:
        table = _folded(msgspec.toml.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise CoveyError(f"not valid TOML: {error}") from None
    if table.get("format") != FORMAT:
        raise CoveyError(
            f"format: this Covey reads `format = {FORMAT}`; add that line, or upgrade Covey for a newer file"
        )
    validate(fleet := convert(table))
    return fleet


def convert(table: dict[str, Any]) -> Fleet:
    try:
        return msgspec.convert(table, Fleet)
    except msgspec.ValidationError as error:
        raise CoveyError(_explained(str(error))) from None


def _folded(value: Any, key: str = "") -> Any:
    """Letter case matters only in paths and class names."""
    if isinstance(value, dict):
        if twice := [name for name, count in Counter(map(str.lower, value)).items() if count > 1]:
            raise CoveyError(f"{twice[0]}: given twice in different letter case; remove one")
        return {name.lower(): _folded(item, name.lower()) for name, item in value.items()}
    if isinstance(value, list):
        return [_folded(item, key) for item in value]
    if isinstance(value, str) and key not in ("behaviour", "weights", "packed"):
        kind, colon, rest = value.partition(":")
        return kind.lower() + colon + rest if key == "link" else value.lower()
    return value


def _explained(message: str) -> str:
    problem, _, place = message.partition(" - at `$.")
    place, fix = place.rstrip("`"), "docs/fleet-file.md lists the fields and their limits"
    if unknown := re.search(r"unknown field `(.*)`", problem):
        fix = next((f"did you mean `{name}`?" for name in difflib.get_close_matches(unknown[1], FIELDS)), fix)
        if unknown[1] in FIELDS:
            top = unknown[1] in Fleet.__struct_fields__
            fix = "move it above the first [table]" if top else "move it to its own table; see docs/fleet-file.md"
    elif "enum value" in problem:
        fix = f"choose from {', '.join(get_args(FIELDS[place.rpartition('.')[2]]))}"
    elif "regex" in problem:
        problem = "Expected another form"
        fix = 'write it like "192.168.4.11:14700"'
        if place == "behaviour":
            fix = 'write it like "orbit.py:Orbit", or "flocking"'
        elif place.endswith("weights"):
            fix = 'write it like "barrier.npz"'
        elif place.endswith("link"):
            fix = 'write it like "serial:/dev/serial0:921600", "udp:127.0.0.1:14540" or "tcp:127.0.0.1:5760"'
    return f"{place or 'top level'}: {problem[0].lower()}{problem[1:]}; {fix}"


def validate(fleet: Fleet) -> None:
    """Everything that one field cannot show."""
    _check_names(fleet)
    _check_fence(fleet)
    offsets = slots(fleet.formation, len(fleet.drones))
    if pair := tightest_pair(fleet, offsets):
        field = "offsets" if fleet.formation.shape == "custom" else "spacing"
        raise CoveyError(
            f"formation.{field}: slots {pair[0] + 1} and {pair[1] + 1} are {pair[2]:.1f} m apart; use at least "
            f"{math.ceil(10 * pair[3]) / 10} m, or lower max_speed (`covey check` shows what sets this)"
        )
    network(fleet, fleet.ids, offsets)
    chosen(fleet)


def _check_names(fleet: Fleet) -> None:
    for field, values in ("id", fleet.ids), ("address", fleet.addresses):
        if twice := [value for value, count in Counter[object](values).items() if count > 1]:
            raise CoveyError(f"drones.{field}: {twice[0]} is used twice; give each drone its own")
    for address in filter(None, (*fleet.addresses, fleet.broadcast)):
        host, port = address.split(":")
        try:
            ipaddress.IPv4Address(host)
        except ValueError as error:
            raise CoveyError(f"address: {error}; correct it") from None
        if not 0 < int(port) < 65536:
            raise CoveyError(f"address: {address} has no valid port; use 1 to 65535")
    for i, drone in enumerate(fleet.drones):
        if drone.airframe not in fleet.airframes:
            raise CoveyError(f"drones[{i}].airframe: there is no [airframes.{drone.airframe}]; add it, or name another")
        if not drone.link.startswith("serial") and not 0 < int(drone.link.rpartition(":")[2]) < 65536:
            raise CoveyError(f"drones[{i}].link: {drone.link} has no valid port; use 1 to 65535")
    settings = fleet.consensus
    for field, named in ("accessible", settings.accessible), ("edges", [i for edge in settings.edges for i in edge]):
        if strangers := sorted(set(named) - set(fleet.ids)):
            raise CoveyError(f"consensus.{field}: there is no drone {strangers[0]}; use ids from [[drones]]")
    if loops := [a for a, b in settings.edges if a == b]:
        raise CoveyError(f"consensus.edges: [{loops[0]}, {loops[0]}] joins a drone to itself; remove it")
    if not fleet.failsafe.battery_land <= fleet.failsafe.battery_return <= fleet.failsafe.battery_take_off:
        raise CoveyError("failsafe.battery_return: it must lie between battery_land and battery_take_off; change one")
    if fleet.safety.lease < (least := 3 * fleet.safety.link_delay):
        raise CoveyError(f"safety.lease: it would run out before its echo came back; use at least {least:g} s")


def _check_fence(fleet: Fleet) -> None:
    fence = fleet.fence
    for kind, zones in ("keep_in", fence.keep_in), ("keep_out", fence.keep_out):
        for i, zone in enumerate(zones):
            if len(set(zone.polygon)) < 3 if zone.radius is None else zone.polygon:
                raise CoveyError(
                    f"fence.{kind}[{i}]: give a `polygon` of three or more corners, or a `centre` and `radius`"
                )
    if len(Airspace(fence).edges) > MAX_CORNERS:
        raise CoveyError(f"fence: more than {MAX_CORNERS} edges in all; simplify the outlines")
    keep = max(airframe.height_error for airframe in fleet.flown.values())
    heights = fleet.formation.height - np.append(slots(fleet.formation, len(fleet.drones))[:, 2], 0.0)
    if heights.min() < fence.floor + keep or heights.max() > fence.ceiling - keep:
        raise CoveyError(
            f"formation.height: every slot must be between {fence.floor + keep:g} and {fence.ceiling - keep:g} m, "
            "which is fence.floor and fence.ceiling less height_error; change one of them"
        )
