"""One node of the mesh, a drone or the station: what it has heard, and what it says next. No I/O and no clock."""

import math
from collections.abc import Iterable

import numpy as np

from onboard.fleet import Fleet
from onboard.mesh.frames import (
    GROUNDED,
    LONG_AGO,
    NEVER,
    STATE,
    USUAL_BYTES,
    Frame,
    Sealer,
    Status,
    bits,
)
from onboard.mesh.leases import Leases
from onboard.mesh.roster import Roster
from onboard.vectors import Array

BEHIND = 120  # ms by which a state may trail its drone's newest known stamp before a relay is asked for
MAX_AGE = 5000  # ms; an older frame is a recording, or has sat in a queue too long to be of use
SMALLEST_ROSTER = 2  # drones; one more step down would leave a drone depending on the station alone


class Node:
    def __init__(self, fleet: Fleet, index: int, key: bytes, life: bytes, boot: int) -> None:
        self.index, self.boot, self.drones = index, boot, len(fleet.drones)
        self.term = round(1000 * fleet.safety.lease)
        self.skew = math.ceil(2000 * fleet.safety.clock_error) + 1  # ms between two clocks, rounding included
        self.sealer, self.digest = Sealer(key, life), fleet.digest()
        self.roster = Roster(index, (1 << self.drones + (self.drones % 2 == 0)) - 1)  # the station breaks ties
        self.leases = Leases(index, self.drones, boot, self.term)
        self.frames: dict[int, Frame] = {}  # the newest from each node
        self.states = np.zeros(self.drones, STATE)  # the newest of each drone, direct or relayed
        self.states["node"], self.states["stamp"] = np.arange(self.drones), NEVER
        self.dropped: dict[int, int] = {}  # drones that the operator took off the roster, and when
        self.down = np.full(self.drones, NEVER)  # when the operator confirmed each to be on the ground
        self.mismatched: dict[int, int] = {}  # nodes with another fleet file, and when each was last heard
        self.early: dict[int, int] = {}  # likewise, nodes whose clocks are too far ahead of ours
        self.doubled: dict[int, int] = {}  # likewise, nodes that two agents claim to be
        self.opened: list[Frame] = []  # every genuine frame of the last tick
        self.life = int.from_bytes(life[:4], "little")
        self._note_roster()
        self._joined, self._ballot = NEVER, (0, boot)

    def receive(self, now: int, inbox: Iterable[bytes]) -> list[Frame]:
        """Take in whatever arrived, in any order. Returns the frames that were news."""
        news = self._newest(now, inbox)
        epoch, member = self.roster.vote.epoch, self.index in self.roster
        for frame in news:
            if frame.vote != self.roster.vote:
                self.roster.hear(frame.vote)
        stamps = np.array([frame.stamp for frame in news], int)
        ages = np.frombuffer(b"".join(frame.seen for frame in news), "<i4").reshape(-1, self.drones)
        seen = np.where(ages == LONG_AGO, NEVER, stamps[:, None] - ages)
        if news:
            self.leases.hear(seen)
            self._store(np.frombuffer(b"".join(frame.states for frame in news), STATE))
        self.dropped = {node: since for node, since in self.dropped.items() if not self._landed_after(node, since)}
        self._vote(now)
        if self.roster.vote.epoch != epoch:
            self.leases.new_roster()
            self._note_roster()
            if not member:
                self._joined = now
        epoch = self.roster.vote.epoch
        if counted := [i for i, frame in enumerate(news) if frame.vote.epoch == epoch and frame.node in self._members]:
            nodes, uptimes = np.array([(news[i].node, news[i].uptime) for i in counted]).T
            self.leases.count(nodes, stamps[counted], stamps[counted] - uptimes + self.skew, seen[counted])
        if self.index in self._members:
            self.leases.renew(now, self.roster.majority)
        return news

    def unknown(self) -> Array:
        """Which drones could be flying without our having any state of them."""
        possible = (self.on_roster & (self.down == NEVER)) | (self.leases.seen > self.down)
        missing: Array = possible & (self.states["stamp"] <= self.down) & (self.states["node"] != self.index)
        return missing

    def leased(self, now: int) -> bool:
        """Whether this drone may change course. A newcomer first outwaits the leases of any unaware of it."""
        settled = self.index in self._members and now > self._joined + self.term + self.skew
        return settled and now <= self.leases.until and not self.unknown().any()

    def send(self, now: int, joining: bool = True, status: Status | None = None, orders: Iterable[bytes] = ()) -> bytes:
        """This tick's frame. A drone first writes its own row of `states`."""
        seen, own = self.leases.seen, b""
        if self.index < self.drones and self.states["stamp"][self.index] > NEVER:
            seen[self.index], own = self.states["stamp"][self.index], self.states[self.index].tobytes()
        # A drone that is confirmed down goes unmentioned, so that a new life does not inherit it as an obstacle.
        seen = np.where(seen > self.down, seen, NEVER)
        ages = np.minimum(now - seen, LONG_AGO).astype("<i4").tobytes()
        wants = np.packbits(self.states["stamp"] < seen - BEHIND, bitorder="little").tobytes()
        frame = Frame(
            self.digest,
            self.index,
            now,
            now - self.boot,
            self.life,
            self.roster.vote,
            joining,
            ages,
            wants,
            own,
            status,
            [*orders],
        )
        if relays := self._relays(now):
            room = max((USUAL_BYTES - 1 - self.sealer.size(frame)) // STATE.itemsize, 1)
            frame.states += self.states.take(relays[:room]).tobytes()
        return self.sealer.seal(frame)

    def recent(self, now: int) -> dict[int, Frame]:
        return {node: frame for node, frame in self.frames.items() if frame.stamp > now - self.term}

    def drop(self, drone: int, when: int, down: bool) -> None:
        self.dropped[drone] = when
        if down:
            self.down[drone] = when

    def _newest(self, now: int, inbox: Iterable[bytes]) -> list[Frame]:
        self.opened, news = [frame for frame in map(self.sealer.open, inbox) if frame], {}
        for frame in self.opened:
            last = self.frames.get(frame.node)
            if frame.stamp < now - MAX_AGE:
                continue
            if frame.node == self.index:  # a broadcast comes back to its sender
                if frame.life != self.life and frame.stamp > self.boot + self.skew:
                    self.doubled[frame.node] = now
            elif frame.digest != self.digest:
                self.mismatched[frame.node] = now
            elif frame.stamp > now + self.skew:
                self.early[frame.node] = now
            elif self._fits(frame):
                if last and last.life != frame.life and self._overlap(last, frame):
                    self.doubled[frame.node] = now
                if last is None or frame.stamp > last.stamp:
                    self.frames[frame.node] = news[frame.node] = frame
        return list(news.values())

    def _overlap(self, one: Frame, other: Frame) -> bool:
        """Whether each of two lives spoke after the other began, which a restart cannot explain."""
        return min(one.stamp, other.stamp) > max(one.stamp - one.uptime, other.stamp - other.uptime) + self.skew

    def _fits(self, frame: Frame) -> bool:
        sized = len(frame.seen) == 4 * self.drones and len(frame.states) % STATE.itemsize == 0
        return sized and max(frame.node, frame.vote.change, bits(frame.vote.members).bit_length() - 1) <= self.drones

    def _store(self, states: Array) -> None:
        states = states.take(states["stamp"].argsort())  # of several copies, the newest is written last
        node = np.minimum(states["node"], self.drones - 1)
        newer = np.flatnonzero((states["stamp"] > self.states["stamp"][node]) & (states["node"] == node))
        self.states.put(node[newer], states.take(newer))

    def _relays(self, now: int) -> list[int]:
        """The drones whose states others lack and we have, starting at a different one on each node and tick."""
        wanted = 0
        for frame in self.recent(now).values():
            wanted |= bits(frame.wants)
        if not (wanted := wanted & ~(1 << self.index)):
            return []
        stamps = self.states["stamp"]
        current = np.flatnonzero((stamps >= self.leases.seen - BEHIND) & (stamps > self.down)).tolist()
        nodes = [node for node in current if wanted >> node & 1]
        first = (2 * self.index + now // 25) % max(len(nodes), 1)
        return nodes[first:] + nodes[:first]

    def _vote(self, now: int) -> None:
        roster, recent = self.roster, self.recent(now)
        if not roster.vote.voting:  # votes lapse after a lease, so by then none from an earlier life can be counted
            roster.recover(
                {node for node, frame in recent.items() if frame.stamp > self.boot + self.term + 2 * self.skew}
            )
        wish = self._wish(recent) if self.index in self._members and roster.vote.voting else None
        if roster.vote.promised != self._ballot[0]:
            self._ballot = roster.vote.promised, now
        # The lowest voter in earshot proposes, and gives a rival's ballot two leases to finish.
        if wish is not None and not 0 < roster.leading == roster.vote.promised:
            voters = [node for node, frame in recent.items() if frame.vote.voting and node in self._members]
            patient = roster.vote.promised and now < self._ballot[1] + 2 * self.term
            if self.index <= min(voters, default=self.index) and not patient:
                roster.propose()
        if roster.vote.promised:
            roster.count({node: frame.vote for node, frame in recent.items()}, wish)

    def _wish(self, recent: dict[int, Frame]) -> int | None:
        """The next node to add or remove, if any."""
        drones, station = len(self._members - {self.drones}), self.drones
        if (drones % 2 == 0) != (station in self._members):
            return station
        leaving = list(self.dropped)
        for node, frame in recent.items():
            if node != station and frame.joining != (node in self._members) and self.states["flags"][node] & GROUNDED:
                if frame.joining:
                    return node
                leaving.append(node)
        return next((node for node in leaving if node in self._members and drones > SMALLEST_ROSTER), None)

    def _landed_after(self, node: int, since: int) -> bool:
        return bool(self.states["stamp"][node] > since and self.states["flags"][node] & GROUNDED)

    def _note_roster(self) -> None:
        self._members = {node for node in range(self.drones + 1) if node in self.roster}
        self.on_roster = np.array([node in self._members for node in range(self.drones)])
