"""Between the globe and the site frame. Each autopilot has its own local origin, so only global positions are used."""

import numpy as np
import pymap3d

from onboard.fleet import Site
from onboard.vectors import Array


def to_site(site: Site, latitude: float, longitude: float, altitude: float) -> Array:
    """North, east, down. Down is the difference in altitude above sea level, so level flight keeps one height."""
    north, east, _ = pymap3d.geodetic2ned(
        latitude, longitude, site.altitude, site.latitude, site.longitude, site.altitude
    )
    return np.array([north, east, site.altitude - altitude])


def to_globe(site: Site, position: Array) -> tuple[float, float, float]:
    latitude, longitude, _ = pymap3d.ned2geodetic(*position[:2], 0.0, site.latitude, site.longitude, site.altitude)
    return float(latitude), float(longitude), site.altitude - float(position[2])
