"""Landing in a fleet that stacks. A drone claims its column only while nobody else is in it, and else steps aside.

A claim on a column that is taken would put both drones inside a margin, where neither could get far.
"""

import numpy as np

from onboard.behaviours.goto import GoTo
from onboard.behaviours.routes import RING, Roadmap
from onboard.fleet import TICK
from onboard.safety.guard import stopping_point
from onboard.safety.plans import beside
from onboard.vectors import LEVEL, VERTICAL, Array

PASSING = 3.0  # s for which it lets a drone pass before it moves
LOOK = 1.0  # s between choices of a place
SPARE = 0.25  # berths that a place has beyond the margins
SPEED = 2.0  # m/s
SETTLE = 4.0  # s before a forced landing at which it stops, so that the descent begins at rest
RADII = np.arange(0.0, 8.0, 0.25)  # berths at which it looks


class Column:
    def __init__(self, roadmap: Roadmap, berth: float, index: int) -> None:
        self.roadmap, self.berth = roadmap, berth
        self._places = berth * np.outer(RADII, RING * np.exp(1j * index))  # turned, so that no two drones tie
        self.release()

    def release(self) -> None:
        self.claimed: float | None = None  # since when
        self.aside: GoTo | None = None
        self.nowhere = False
        self._look: float | None = None  # when it next chooses a place

    def seek(self, now: float, clear: bool, body: Array, others: Array, deadline: float) -> None:
        """On each tick before the descent. `others` are the peers' plans, and at `deadline` it lands regardless."""
        if settling := now > deadline - SETTLE:
            self.aside = None
        if clear and not self.aside:
            self.claimed, self._look, self.nowhere = self.claimed or now, None, False
            return
        self.claimed, self._look = None, self._look or now + PASSING
        if now >= self._look and not settling:
            here, self._look = stopping_point(body), now + LOOK
            place = self._nearest(here[LEVEL], float(body["margin"][LEVEL]), others, staying=clear)
            self.aside, self.nowhere = None, place is None and not clear
            if place not in (None, here[LEVEL]):
                self.aside = GoTo(self.roadmap, np.array([[place, here[VERTICAL]]]), TICK, SPEED)

    def _nearest(self, here: Array, margin: float, others: Array, staying: bool) -> complex | None:
        """On the nearest ring that has a place with room to spare, the place with the most."""
        rings, keep = here + self._places[0 if staying else 1 :], margin + SPARE * self.berth
        rooms = np.abs(beside(rings[..., None], others["lead"], others["span"])) - others["margin"]
        for ring, room in zip(rings, rooms.min(-1, initial=np.inf), strict=True):
            order = (-room).argsort()
            free = ring[order[room[order] >= keep]]
            if len(free := free[self.roadmap.airspace.allows(free, keep) & self.roadmap.clear(here, free, 0.0)]):
                return complex(free[0])
        return None
