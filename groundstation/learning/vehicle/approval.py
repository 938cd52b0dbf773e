"""Writing approved bounds into a fleet file."""

import math
from collections.abc import Mapping
from typing import Any

import tomlkit
from msgspec.structs import asdict, replace
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from groundstation.missions.editing import dumps, parse, spelling
from onboard import fleetfile
from onboard.behaviours.shapes import slots
from onboard.errors import CoveyError
from onboard.fleet import Airframe, Fleet
from onboard.safety.spacing import tightest_pair


def edited(text: str, bounds: Mapping[int, Airframe]) -> str:
    """The fleet file in which those drones have those bounds, and its formation the room for them."""
    fleet = fleetfile.parse(text)
    wanted = [bounds.get(drone, airframe) for drone, airframe in fleet.flown.items()]
    if wanted == [*fleet.flown.values()]:
        return text
    try:
        document = parse(text)
        _place(document, fleet, wanted)
        if spacing := _spacing(fleet, wanted):
            _set(_table(document, "formation"), "spacing", spacing)
        after = dumps(document, text)
    except TOMLKitError, ValueError:
        after = text
    if [*fleetfile.parse(after).flown.values()] != wanted:
        raise CoveyError("airframes: this layout cannot be edited; write each as its own [airframes.NAME] table")
    return after


def _place(document: Any, fleet: Fleet, wanted: list[Airframe]) -> None:
    """An airframe changes in place if all its drones agree. Otherwise each that differs gets a copy of its own."""
    tables, taken = _table(document, "airframes"), set(fleet.airframes)
    for name, old in fleet.airframes.items():
        shared = _table(tables, name)  # the default one is implied only while the file has no other
        users = [index for index, drone in enumerate(fleet.drones) if drone.airframe == name]
        if len({wanted[index] for index in users}) == 1:
            _differences(shared, old, wanted[users[0]])
            continue
        for index in (index for index in users if wanted[index] != old):
            own = f"{name}-{fleet.ids[index]}"
            while own in taken:
                own += "b"
            taken.add(own)
            copy = _table(tables, own)
            copy.update(shared.unwrap())
            _differences(copy, old, wanted[index])
            if not isinstance(copy, InlineTable):
                copy.add(tomlkit.nl())
            _set(document[spelling(document, "drones")][index], "airframe", own)


def _differences(table: Any, old: Airframe, new: Airframe) -> None:
    for field, value in asdict(new).items():
        if value != getattr(old, field):
            _set(table, field, value)


def _table(parent: Any, name: str) -> Any:
    return parent.setdefault(spelling(parent, name), tomlkit.inline_table() if isinstance(parent, InlineTable) else {})


def _set(table: Any, field: str, value: object) -> None:
    table[spelling(table, field)] = value


def _spacing(fleet: Fleet, wanted: list[Airframe]) -> float | None:
    """Wider margins and longer stops can need a wider formation. Custom offsets are the user's to change."""
    drones = tuple(replace(drone, airframe=str(wanted.index(wanted[i]))) for i, drone in enumerate(fleet.drones))
    changed = replace(fleet, drones=drones, airframes={str(i): airframe for i, airframe in enumerate(wanted)})
    if fleet.formation.shape == "custom" or not (pair := tightest_pair(changed, slots(fleet.formation, len(drones)))):
        return None
    return math.ceil(2 * fleet.formation.spacing * pair[3] / pair[2]) / 2
