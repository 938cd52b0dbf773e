"""Other aircraft, as the autopilot reports them in ADSB_VEHICLE."""

import cmath
import math
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.fleet import Site
from onboard.site import to_site
from onboard.vectors import Array

LIFE = 5.0  # s
RANGE = 2000.0  # m
BAND = 100.0  # m above or below; transponders report pressure altitude, which can be out by most of that
MAX_TRACKS = 32
MOVING = mavlink.ADSB_FLAGS_VALID_HEADING | mavlink.ADSB_FLAGS_VALID_VELOCITY


class Traffic:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._tracks: dict[int, tuple[float, Array, complex]] = {}

    def take(self, now: float, report: Any, own: Array) -> None:
        if not report.flags & mavlink.ADSB_FLAGS_VALID_COORDS or abs(report.lat) > 90e7:
            return
        position = to_site(self.site, report.lat / 1e7, report.lon / 1e7, report.altitude / 1000)
        level = abs(position[2] - own[2]) < BAND or not report.flags & mavlink.ADSB_FLAGS_VALID_ALTITUDE
        self._tracks.pop(report.ICAO_address, None)
        if level and math.dist(position[:2], own[:2]) < RANGE and len(self._tracks) < MAX_TRACKS:
            velocity = cmath.rect(report.hor_velocity / 100, math.radians(report.heading / 100))
            self._tracks[report.ICAO_address] = (
                now - report.tslc,
                position,
                velocity * (report.flags & MOVING == MOVING),
            )

    def rows(self, now: float) -> Array:
        self._tracks = {key: track for key, track in self._tracks.items() if now - track[0] < LIFE}
        rows = [
            (position[0] + v.real * (now - seen), position[1] + v.imag * (now - seen), v.real, v.imag)
            for seen, position, v in self._tracks.values()
        ]
        return np.array(rows).reshape(-1, 4)
