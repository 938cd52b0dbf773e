"""From what a drone has heard to where each peer could be."""

from collections.abc import Sequence

import numpy as np

from onboard.fleet import Fleet
from onboard.mesh.frames import GROUNDED
from onboard.mesh.node import Node
from onboard.safety.guard import Traffic
from onboard.safety.intents import burdens, plans_of
from onboard.safety.stopping import body_of, resumed
from onboard.vectors import LEVEL, Array, to_planes

WIRE_ROUNDING = 0.005  # m; float32 at the 50 km limit of the site frame


class Regions:
    def __init__(self, fleet: Fleet) -> None:
        self.kinds = np.array([body_of(fleet.airframe(index)) for index in range(len(fleet.drones))])
        self.separation = np.array([fleet.safety.separation, fleet.safety.stacking or 0.0])
        self._burden = burdens(self.kinds["accel"][:, LEVEL])

    def peers(self, node: Node) -> Array:
        """The node of each row of the traffic."""
        return np.flatnonzero((node.states["stamp"] > node.down) & (node.states["node"] != node.index))

    def traffic(self, node: Node, now: int, mates: Sequence[int] = ()) -> Traffic:
        """Consensus keeps `mates` in step with us, so only the barrier and the gate look at them."""
        peers = self.peers(node)
        states, bodies = node.states.take(peers), self.kinds.take(peers, 0)
        stamp, motion = states["stamp"], to_planes(states["motion"])
        bodies["position"], bodies["velocity"], bodies["command"] = motion[:, 0], motion[:, 1], motion[:, 2]
        bodies["margin"] = states["margin"] + self.separation
        bodies["age"] = (now - stamp)[:, None] / 1000

        # A peer is free to manoeuvre through this tick, on its own clock, except while it can have had no lease.
        latest = now + node.skew
        expiry, vouched = (times[peers] for times in node.leases.quiet(now, node.roster.majority))
        again = vouched - node.skew
        paused = again > expiry
        parked = (states["flags"] & GROUNDED > 0) & ~node.on_roster[peers]  # it must rejoin before it can arm
        bodies["free"] = (~parked * (np.where(paused, expiry, latest) - stamp))[:, None] / 1000
        top = np.minimum(np.abs(motion[:, 1:]).max(1) + bodies["accel"] * bodies["free"], bodies["speed"])
        bodies["blur"] = top * (node.skew / 1000) + WIRE_ROUNDING
        if (paused := paused & ~parked).any():
            rested, free = (np.where(paused, span, 0)[:, None] / 1000 for span in (again - expiry, latest - again))
            bodies["blur"] += resumed(bodies, rested, free)
        plans = plans_of(bodies[:, LEVEL], states, self._burden[node.index, peers])
        plans["weight"][peers.searchsorted(mates)] = 0.0
        return Traffic(bodies, plans, np.zeros(len(peers), int), np.ones(len(peers), bool))
