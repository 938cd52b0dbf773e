"""Latitudes and longitudes from a file, as points and zones of the site."""

import math
from collections.abc import Iterable

import pymap3d

from onboard.errors import CoveyError
from onboard.fleet import MAX_CORNERS, Site, Zone
from onboard.site import to_site

REACH = 50_000.0  # m from the site, as in the fleet file


def place(site: Site, latitude: float, longitude: float) -> tuple[float, float]:
    """North and east, to the centimetre."""
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise CoveyError(f"{latitude}, {longitude} is not on the globe; give latitude, then longitude, in degrees")
    # The far side of the globe projects close to the site, so the distance is taken in three dimensions.
    if math.hypot(*pymap3d.geodetic2ned(latitude, longitude, 0, site.latitude, site.longitude, 0)) > REACH:
        raise CoveyError(
            f"{latitude}, {longitude} is more than {REACH / 1000:g} km from the site at {site.latitude}, "
            f"{site.longitude}; draw it at your site, put latitude first, or correct [site] in the fleet file"
        )
    north, east, _ = to_site(site, latitude, longitude, site.altitude).tolist()
    return round(north, 2) + 0.0, round(east, 2) + 0.0  # adding zero turns −0.0 into 0.0


def polygon(corners: Iterable[tuple[float, float]]) -> Zone:
    """A zone with no corner given twice in a row, nor the first repeated at the end."""
    kept: list[tuple[float, float]] = []
    for corner in corners:
        if corner not in kept[-1:]:
            kept.append(corner)
        if len(kept) > MAX_CORNERS + (corner == kept[0]):
            raise CoveyError(f"more than {MAX_CORNERS:,} corners; simplify the outline")
    if len(set(kept)) < 3:
        raise CoveyError("a polygon needs three or more corners; add some")
    return Zone(polygon=tuple(kept[:-1] if kept[0] == kept[-1] else kept))
