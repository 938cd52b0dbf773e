"""Mission Planner's .poly: a latitude and a longitude on each line."""

from groundstation.missions.places import place, polygon
from groundstation.missions.text import Row, number, table
from onboard.errors import CoveyError, naming
from onboard.fleet import Site, Zone


def parse(text: str, site: Site) -> Zone:
    return polygon(_corner(row, site) for row in table(text)[1])


def _corner(row: Row, site: Site) -> tuple[float, float]:
    line, cells = row
    if len(cells) != 2:
        raise CoveyError(f"line {line}: {len(cells)} columns; give a latitude and a longitude")
    latitude, longitude = (number(cell, line) for cell in cells)
    with naming(f"line {line}"):
        return place(site, latitude, longitude)
