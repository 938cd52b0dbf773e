"""Leases: who may still be moving. All times are stamps, in milliseconds.

Every frame carries `seen`, the newest stamp of each drone that its sender knows to exist, from any source. A drone may
change course until one lease after a stamp of its own that a majority has echoed. Turned round, the same echoes bound
a silent drone: any majority shares a node with the one that granted its lease, so it cannot hold a newer one.
"""

import numpy as np

from onboard.mesh.frames import NEVER
from onboard.vectors import Array


class Leases:
    def __init__(self, node: int, drones: int, boot: int, term: int) -> None:
        self.node, self.term = node, term
        self.seen = np.full(drones, NEVER)
        self.until = NEVER  # this drone may change course until then
        self._vouched = np.full(drones, NEVER)
        # For each node, from its newest frame under the present roster: when it spoke, and what it had seen of us.
        self._spoke, self._echo = np.full(drones + 1, NEVER), np.full(drones + 1, NEVER)
        self._boot = np.full(drones + 1, boot)

    def hear(self, seen: Array) -> None:
        np.maximum(self.seen, seen.max(0), out=self.seen)

    def count(self, nodes: Array, stamps: Array, boots: Array, seen: Array) -> None:
        """Take the newest frames of `nodes`, which are on our roster and under it. They must be `hear`d too."""
        self._spoke[nodes], self._boot[nodes] = stamps, boots
        if self.node < len(self.seen):
            self._echo[nodes] = seen[:, self.node]

    def new_roster(self) -> None:
        self._spoke[:] = self._echo[:] = NEVER

    def renew(self, now: int, majority: int) -> None:
        """For a member of the roster, which is part of its own majority."""
        self._spoke[self.node] = self._echo[self.node] = now
        self.until = max(self.until, int(np.sort(self._echo)[-majority]) + self.term)

    def quiet(self, now: int, majority: int) -> tuple[Array, Array]:
        """For each drone, a span in which it cannot have changed course. It is empty if the end comes first."""
        expiry = self.seen + self.term
        silent = np.flatnonzero(expiry < now)
        if len(silent):
            # A node that started after a drone's newest stamp may have echoed a newer one, and forgotten.
            able = (self._boot <= self.seen[silent, None]) & (np.arange(len(self._boot)) != silent[:, None])
            spoke = np.sort(np.where(able, self._spoke, NEVER))[:, -majority]
            self._vouched[silent] = np.maximum(self._vouched[silent], spoke)
        return expiry, self._vouched
