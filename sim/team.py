"""Many drones through the onboard avoidance and gate at once. Sensing of neighbours stands in for the radio."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from onboard.behaviours.goto import GoTo
from onboard.behaviours.routes import Roadmap
from onboard.errors import CoveyError
from onboard.fleet import Airframe, Fence
from onboard.safety.fence import Airspace
from onboard.safety.guard import Guard, Traffic, Want, reach
from onboard.safety.plans import EVEN, note_motion
from onboard.safety.stopping import advance, body_of
from onboard.vectors import LEVEL, Array, to_ned


class Team:
    def __init__(
        self, airframes: Sequence[Airframe], separation: float, fence: Fence, goals: Array, sensing: float, tick: float
    ) -> None:
        """The drones are divided among the airframes as `np.array_split` would."""
        kinds, airspace = np.array([body_of(airframe, tick) for airframe in airframes]), Airspace(fence)
        fastest = kinds.copy()
        fastest["velocity"] = fastest["command"] = kinds["speed"]
        if sensing < (needed := separation + 2 * float(reach(fastest, tick)[:, LEVEL].max())):
            raise CoveyError(f"drones must sense each other at {needed:.3g} m to stop in time, not at {sensing:g} m")
        self.separation, self.sensing, self.tick = separation, sensing, tick
        bodies = kinds.repeat([len(part) for part in np.array_split(goals, len(kinds))], 0)
        self.guard = Guard(bodies, kinds, airspace, separation, stacking=False)
        self._roadmap = Roadmap(airspace, float(kinds["margin"][:, LEVEL].max()))
        self.go(goals)

    def go(self, goals: Array) -> None:
        self.goto = GoTo(self._roadmap, goals, self.tick)

    def step(self, behaviour: Callable[[Array], Want] | None = None, in_step: bool = False) -> None:
        """Sense, fly one tick on the present commands, then choose the next ones: by default, for the goals.

        `in_step` says that the behaviour keeps them apart, so that only the barrier and the gate look at neighbours.
        """
        bodies = self.guard.bodies
        pairs = KDTree(to_ned(bodies["position"])[:, :2]).query_pairs(self.sensing, output_type="ndarray")
        pairs = np.vstack([pairs, pairs[:, ::-1]])
        owner, other = pairs[np.lexsort(pairs.T[::-1])].T
        sensed = bodies.copy()
        sensed["age"] = sensed["free"] = self.tick
        sensed["margin"] += self.separation
        advance(bodies, self.tick)
        # Neighbours share where they are heading, but no detour: that would pass on news from beyond sensing.
        plans = self.guard.plans.copy()
        note_motion(plans, sensed[:, LEVEL])
        plans["wait"], plans["doubt"], plans["weight"] = 0.0, self.tick, self.guard.ticks > 0 and not in_step
        plans["burden"] = EVEN
        traffic = Traffic(sensed.take(other, 0), np.asarray(plans.take(other)), owner, np.ones(len(owner), bool))
        self.guard.step(self.tick, (behaviour or self.goto.want)(bodies), traffic, np.ones(len(bodies), bool))
        if self.guard.failure:
            raise self.guard.failure
