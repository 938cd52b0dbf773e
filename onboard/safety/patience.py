"""Breaking a jam that no detour solves, such as two drones meeting in a gap with room for one.

A drone that gets nowhere stands down for a while: it wants nothing but to keep its distance from the others. The waits
differ, so one drone resumes first and the others back out ahead of it. A drone whose goal is taken keeps its distance
in the same way, until the goal is free.
"""

import numpy as np

from onboard.safety.plans import beside
from onboard.vectors import Array, capped, unit

PATIENCE = 2.5  # foresights spent within one berth before it stands down
SHORTEST, LONGEST = 0.5, 6.0  # foresights for which it then waits
ELBOW_ROOM = 0.8  # berths that it tries to keep to spare meanwhile; it flees at full speed from half of that
_SCRAMBLE = 1000 * complex(np.sqrt(2), np.sqrt(3))  # turns a place into a lot, which mirror images do not share


class Patience:
    def __init__(self, foresight: Array, berth: float) -> None:
        self.foresight, self.berth = foresight, berth
        self.place, self.destination = np.zeros((2, len(foresight)), complex)
        self.queueing = np.zeros(len(foresight), bool)
        self.held, self.waiting = np.zeros((2, len(foresight)))  # foresights spent at that place, and left to wait

    def watch(self, elapsed: float, position: Array, destination: Array | None, effort: Array, still: Array) -> None:
        """`effort` is the share of its top speed at which each drone is trying, and is free, to fly."""
        if destination is None:  # whoever steers it expects an answer at once
            self.held[:] = self.waiting[:] = 0.0
            return
        share, same = elapsed / self.foresight, destination == self.destination
        # The wait does not run while it is being moved aside, or it would turn back in the gap.
        self.waiting, self.destination = np.maximum(self.waiting - share * still, 0.0) * same, destination.copy()
        content = (np.abs(position - self.place) > self.berth) | (np.abs(destination - position) < self.berth)
        content |= (self.waiting > 0) | ~same
        self.place, self.held = np.where(content, position, self.place), (self.held + share * effort) * ~content
        if (jammed := self.held > PATIENCE).any():
            lot = (position[jammed] * _SCRAMBLE).real / self.berth % 1
            self.waiting[jammed] = SHORTEST + (LONGEST - SHORTEST) * lot

    def queue(self, plans: Array, stops: Array, due: Array, others: Array, owner: Array) -> None:
        """Note which of the drones that are due have come within a berth of something that stays on their goal."""
        least, stays = plans["margin"][owner] + others["margin"], others["parked"] | (others["cruise"] == 0)
        goal, stop = np.abs(beside(np.array([plans["goal"], stops])[:, owner], others["goal"], others["span"]))
        self.queueing[due] = False
        self.queueing[owner[stays & (goal < least) & (stop < least + self.berth) & ~plans["parked"][owner]]] = True
        self.queueing[owner[others["chase"] > 0]] = False  # it must be free to flee

    def making_room(self, plans: Array, others: Array, owner: Array) -> Array:
        """The velocity at which each drone would back away from its neighbours. The barrier slides it along walls."""
        away = beside(plans["lead"][owner], others["lead"], others["span"])
        spare = (np.abs(away) - plans["margin"][owner] - others["margin"]) / (ELBOW_ROOM * self.berth)
        push = np.zeros(len(plans), complex)
        np.add.at(push, owner, unit(away) * 2 * np.maximum(1 - spare, 0.0))
        velocity: Array = capped(push, 1.0) * plans["cruise"]
        return velocity
