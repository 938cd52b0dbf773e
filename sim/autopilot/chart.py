"""Site positions to the globe at a simulator's pace: exact at the corners of small tiles, and linear within them."""

import functools

import numpy as np

from onboard.fleet import Site
from onboard.site import to_globe
from onboard.vectors import Array

TILE = 20.0  # m; the error is about TILE² · tan(latitude) / the Earth's radius, under a millimetre


def charted(site: Site, position: Array) -> tuple[int, int, int]:
    """As MAVLink has them: latitude and longitude in 1e-7 degrees, and altitude in mm."""
    north, east, down = position.tolist()
    (row, up), (column, across) = divmod(north / TILE, 1), divmod(east / TILE, 1)
    corner, northward, eastward = _tile(site, row, column)
    place = 1e7 * (corner + up * northward + across * eastward)
    half = 1_800_000_000  # of the way round
    return round(place.real), (round(place.imag) + half) % (2 * half) - half, round(1000 * (site.altitude - down))


@functools.lru_cache(4096)
def _tile(site: Site, row: float, column: float) -> tuple[complex, complex, complex]:
    """Latitude + i·longitude at its corner, and their change along each side."""
    places = np.array([to_globe(site, TILE * np.array([row + i, column + j, 0])) for i, j in ((0, 0), (1, 0), (0, 1))])
    corner, north, east = (places[:, 0] + 1j * np.unwrap(places[:, 1], period=360)).tolist()
    return corner, north - corner, east - corner
