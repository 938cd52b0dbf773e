"""A behaviour of your own. Copy it beside the fleet file, and put `behaviour = "orbit.py:Orbit"` at the top of that."""

import math

RADIUS, SPEED, HEIGHT = 15.0, 2.0, 6.0  # m, m/s, m


class Orbit:
    """Circle the site. It need not think about the other drones or the fence: the gate does."""

    def step(self, view):
        north, east, down = view.position
        bearing, outward = math.atan2(east, north), 0.5 * (RADIUS - math.hypot(north, east))
        return (
            outward * math.cos(bearing) - SPEED * math.sin(bearing),
            outward * math.sin(bearing) + SPEED * math.cos(bearing),
            -HEIGHT - down,
        )
