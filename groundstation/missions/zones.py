"""Adding imported zones to a fleet file's fence."""

from typing import Any

import numpy as np
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from groundstation.missions.editing import dumps, parse, spelling
from onboard.errors import CoveyError
from onboard.fleet import Fence, Zone
from onboard.safety.fence import Airspace

KINDS = ("keep_in", "keep_out")
GRID = 64  # points along each side, when looking for ground that every keep-in zone covers


def merged(text: str, old: Fence, new: Fence, replace: bool) -> tuple[str, dict[str, str]]:
    """The fleet file with the zones of `new`, and what changed. `replace` drops old zones of the kinds in `new`."""
    try:
        document = parse(text)
    except TOMLKitError as error:
        raise CoveyError(f"the fleet file cannot be edited ({error}); write its fence as one [fence] table") from None
    fence = document.setdefault(spelling(document, "fence"), tomlkit.table())
    changes = {}
    for kind in (kind for kind in KINDS if getattr(new, kind)):
        before, wanted = getattr(old, kind), getattr(new, kind)
        zones = fence.setdefault(spelling(fence, kind), tomlkit.array())
        dropped = [i for i, zone in enumerate(before) if replace and zone not in wanted]
        added = [zone for zone in dict.fromkeys(wanted) if zone not in before]
        for zone in added:
            zones.append(_entry(zone, isinstance(zones, AoT)))
        for i in reversed(dropped):
            del zones[i]
        if added and not isinstance(zones, AoT) and not isinstance(fence, InlineTable) and "#" not in zones.as_string():
            zones.multiline(True)  # it would drop comments between the zones
        changes[kind] = f"added {len(added)}, kept {len(before) - len(dropped)}"
        if dropped:
            changes[f"{kind}_removed"] = ", ".join(_entry(before[i], False).as_string() for i in dropped)
    return dumps(document, text), changes


def check_overlap(fence: Fence) -> None:
    """A file drawn for an autopilot that allows flight in any one inclusion zone would leave Covey nowhere to fly."""
    if len(fence.keep_in) < 2:
        return
    outlines = [Airspace(Fence(keep_in=(zone,))).start for zone in fence.keep_in]
    boxes = np.array([[(c.real.min(), c.imag.min()), (c.real.max(), c.imag.max())] for c in outlines])
    north, east = np.linspace(boxes[:, 0].max(0), boxes[:, 1].min(0), GRID).T
    if not Airspace(Fence(keep_in=fence.keep_in)).allows(north[:, None] + 1j * east).any():
        raise CoveyError("the keep-in zones share no ground, and a drone must be inside all of them; draw one outline")


def _entry(zone: Zone, own_table: bool) -> Any:
    entry = tomlkit.table() if own_table else tomlkit.inline_table()
    if zone.radius is None:
        entry["polygon"] = [list(corner) for corner in zone.polygon]
    else:
        entry.update(centre=list(zone.centre), radius=zone.radius)
    return entry
