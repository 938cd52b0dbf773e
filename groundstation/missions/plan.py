"""QGroundControl's .plan: a route and a fence, in JSON."""

from typing import Annotated, Any, Literal

import msgspec

from groundstation.missions.places import place, polygon
from groundstation.missions.route import Item
from onboard.errors import CoveyError, naming
from onboard.fleet import Fence, Length, Site, Zone

LatLon = Annotated[list[float], msgspec.Meta(min_length=2, max_length=3)]
Objects = list[dict[str, Any]]


class _Part(msgspec.Struct, rename="camel"):
    """Fields that do not change the flight, such as display settings, are passed over."""


class _Simple(_Part):
    command: int
    frame: int
    params: list[float | None]
    coordinate: list[float | None] = []  # older files keep the last three parameters here
    auto_continue: bool = True
    do_jump_id: int | None = None  # the number that QGroundControl shows


class _Transects(_Part):
    items: Objects = msgspec.field(default_factory=list, name="Items")
    follow_terrain: bool = msgspec.field(default=False, name="FollowTerrain")


class _Complex(_Part):
    complex_item_type: str
    transects: _Transects = msgspec.field(default_factory=_Transects, name="TransectStyleComplexItem")


class _Polygon(_Part):
    inclusion: bool
    polygon: list[LatLon]


class _Disc(_Part):
    center: LatLon
    radius: Length


class _Circle(_Part):
    inclusion: bool
    circle: _Disc
    home_centered: bool = False


class _Fence(_Part):
    version: Literal[1, 2]
    polygon: list[LatLon] = []  # version 1
    polygons: list[_Polygon] = []
    circles: list[_Circle] = []


class _Mission(_Part):
    items: Objects


class _Rally(_Part):
    points: list[Any] = []


class Plan(_Part):
    file_type: Literal["Plan"]
    version: Literal[1]
    mission: _Mission
    geo_fence: _Fence | None = None
    rally_points: _Rally | None = None


def parse(text: str) -> Plan:
    try:
        return _convert(msgspec.json.decode(text), Plan)
    except (msgspec.DecodeError, RecursionError) as error:
        raise CoveyError(f"not valid JSON ({error}); save it again from QGroundControl") from None


def items(plan: Plan) -> list[Item]:
    """The route, with each survey or corridor scan replaced by the items stored in it."""
    if plan.rally_points and plan.rally_points.points:
        raise CoveyError("rally points are not supported; remove them")
    found: list[Item] = []
    for entry in plan.mission.items:
        if entry.get("type") != "ComplexItem":
            found.append(_item(entry, len(found) + 1, ""))
            continue
        with naming(f"item {len(found) + 1}"):
            pattern = _convert(entry, _Complex)
            name = repr(pattern.complex_item_type[:40])
            if pattern.transects.follow_terrain:
                raise CoveyError(f"{name} follows terrain, which is not supported; use relative altitudes")
            if not pattern.transects.items:
                raise CoveyError(f"{name} stores no waypoints, so it is not supported; replace it with waypoints")
        for stored in pattern.transects.items:
            found.append(_item(stored, len(found) + 1, f" (in {name})"))
    return found


def fence(plan: Plan, site: Site) -> Fence:
    """The plan's zones. It has no floor or ceiling."""
    source = plan.geo_fence or _Fence(2)
    zones: dict[bool, list[Zone]] = {True: [], False: []}
    outlines = [_Polygon(True, source.polygon)] if source.polygon else []
    for i, outline in enumerate(outlines + source.polygons, 1):
        with naming(f"fence polygon {i}"):
            zones[outline.inclusion].append(polygon(place(site, *corner[:2]) for corner in outline.polygon))
    for i, ring in enumerate(source.circles, 1):
        with naming(f"fence circle {i}"):
            if ring.home_centered:
                raise CoveyError("a home-centred circle is not supported, as each drone has its own; use a fixed one")
            zones[ring.inclusion].append(Zone(centre=place(site, *ring.circle.center[:2]), radius=ring.circle.radius))
    return Fence(keep_in=tuple(zones[True]), keep_out=tuple(zones[False]))


def _item(entry: dict[str, Any], count: int, within: str) -> Item:
    with naming(f"item {count}{within}"):
        simple = _convert(entry, _Simple)
    name, params = f"item {simple.do_jump_id or count}{within}", (*simple.params, *simple.coordinate)
    if len(params) != 7:
        raise CoveyError(f"{name}: {len(params)} parameters, not 7; save it again from QGroundControl")
    if not simple.auto_continue:
        raise CoveyError(f"{name}: pausing with autoContinue off is not supported; give it a hold time instead")
    return Item(name, simple.command, simple.frame, params)


def _convert[T](value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise CoveyError(f"not a plan that Covey reads ({error}); save it again from QGroundControl") from None
