"""Mission Planner's .waypoints: the header `QGC WPL 110`, then twelve columns for each item."""

import re

from groundstation.missions.route import WAYPOINT, Item
from groundstation.missions.text import number, table
from onboard.errors import CoveyError

COLUMNS = 12  # index, current, frame, command, seven parameters, continue


def parse(text: str) -> list[Item]:
    head, body = table(text)
    if not any(re.fullmatch(r"qgc\W*wpl\W*110", " ".join(cells).lower()) for _, cells in head):
        raise CoveyError("no `QGC WPL 110` above the items; save it again from Mission Planner")
    items = []
    for line, cells in body:
        if len(cells) != COLUMNS:
            raise CoveyError(f"line {line}: {len(cells)} columns; an item has {COLUMNS}")
        index, _, frame, command, *params, _ = (number(cell, line) for cell in cells)
        if not (index.is_integer() and frame.is_integer() and command.is_integer()):
            raise CoveyError(f"line {line}: the index, frame and command must be whole numbers; correct them")
        if not (line == body[0][0] and index == 0 and command in (0, WAYPOINT)):  # home, which is not flown to
            items.append(Item(f"item {index:g}", int(command), int(frame), tuple(params)))
    return items
