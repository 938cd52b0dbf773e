"""Which neighbours do not cooperate, judged by each drone for itself from their motion. No promise rests on it.

Suspicion only adds to the traffic: a suspect keeps its region, and is also avoided as a stranger would be, wherever it
is measured to be. Nobody acts on another's suspicion, so accusations cannot spread.
"""

import cmath
from collections import deque
from dataclasses import dataclass

import numpy as np

from onboard.fleet import TICK, Fleet
from onboard.mesh.frames import GROUNDED, OFF_PLAN, UNBOUND
from onboard.mesh.node import Node
from onboard.safety.conduct import TOLERANCE, Reason, Report, Rules, Sighting
from onboard.safety.guard import Guard, Traffic
from onboard.safety.intents import distrust, with_strangers
from onboard.safety.pursuit import Pursuit
from onboard.supervisor import ON_GROUND, ON_REFERENCE, Alert, Phase
from onboard.vectors import LEVEL, Array

LOOK = 4  # ticks between looks at one peer; a different share of the peers has its turn on each
GAP = 0.8  # s between two states, beyond which they say nothing of what happened in between
PERSISTS = 2  # looks in a row at which a peer must break a rule
FORGIVE, GRUDGES = 4.0, 4  # s of good conduct, which silence is not, times the peer's offences up to this many
LOST = 2.0  # s after which a measured position says no more than the peer's region does
CANDOUR = 1.2  # a drone judges its own course this much more strictly than its peers will
TOLD = 4  # suspects in a frame, nearest first


@dataclass
class Record:
    """What we have seen of one peer."""

    report: Report
    seen: Sighting
    distance: float = 0.0  # m
    strikes: int = 0
    good: float = 0.0  # s without breaking a rule
    offences: int = 0


class Suspicion:
    def __init__(self, fleet: Fleet, node: Node, guard: Guard) -> None:
        self.node, self.guard, self.safety = node, guard, fleet.safety
        rules = {name: Rules(airframe) for name, airframe in fleet.airframes.items()}
        self._rules = [rules[drone.airframe] for drone in fleet.drones]
        self._speed, self._foresight = self._rules[node.index].speed, float(guard.foresight[0])
        self.pursuit = Pursuit(self._speed, self._foresight)
        self.suspects: dict[int, Reason] = {}  # by node
        self.pursued = False  # by an aircraft that is not of the fleet
        self._records: dict[int, Record] = {}
        self._said: deque[Report] = deque(maxlen=round(GAP / TICK) + 2)  # our own states, newest first
        self._turn, self._tracked = 0, node.boot

    @property
    def alerts(self) -> int:
        return Alert.SUSPECTS * bool(self.suspects) | Alert.PURSUED * self.pursued

    def told(self) -> bytes:
        """A node and a reason for each of the nearest suspects."""
        nearest = sorted(self.suspects, key=lambda peer: self._records[peer].distance)[:TOLD]
        return bytes(number for peer in nearest for number in (peer, self.suspects[peer]))

    def own_up(self) -> None:
        """Flag the state that we are about to send, if a peer that compared it with an earlier one would be misled."""
        index, states = self.node.index, self.node.states
        rules = self._rules[index]
        new = rules.report(states[index : index + 1].tobytes())
        if any(rules.off_plan(old, new, CANDOUR) for old in self._said or [new]):
            states["flags"][index] |= OFF_PLAN
        self._said.appendleft(new)

    def watch(self, now: int, phase: Phase) -> None:
        """Judge the peers whose turn it is."""
        self._turn, self.pursued, node = (self._turn + 1) % LOOK, False, self.node
        if phase in ON_GROUND or not self._said:
            self.suspects.clear()
            self._records.clear()
            return
        states, size = node.states.tobytes(), node.states.itemsize
        for peer in range(self._turn, node.drones, LOOK):
            if peer == node.index:
                continue
            new, record = self._rules[peer].report(states[peer * size : (peer + 1) * size]), self._records.get(peer)
            if new.flags & GROUNDED or new.time <= node.down[peer] / 1000:
                self.suspects.pop(peer, None)
                self._records.pop(peer, None)
            elif record is None:
                self._records[peer] = Record(new, Sighting(new.time, new.position, new.velocity, new.down))
            elif new.time > record.report.time:
                self._judge(peer, record, new, phase in ON_REFERENCE)

    def heeded(self, now: int, traffic: Traffic, peers: Array, tracks: Array) -> Traffic:
        """The `traffic` of those `peers`, with the whole burden of each suspect, and rows for them and the `tracks`."""
        own, doubted = self.guard.bodies[0], np.zeros(len(peers), bool)
        if self.suspects:
            reasons = np.array([self.suspects.get(peer, 0) for peer in peers.tolist()])
            distrust(traffic.plans, doubted := reasons > 0, lying=doubted & (reasons != Reason.DRIFTING))
        seen = {peer: self._records[peer].seen for peer in self.suspects}
        seen = {peer: sight for peer, sight in seen.items() if now / 1000 - sight.time < LOST and self._level(sight)}
        rows = [(s.position + s.velocity * (now / 1000 - s.time), s.velocity) for s in seen.values()]
        strangers = np.vstack([np.reshape(rows, (-1, 2)), np.ascontiguousarray(tracks, float).view(complex)]).T
        level = traffic.bodies[:, LEVEL]
        others = np.array([level["position"] + level["velocity"] * level["age"], level["velocity"]])[:, ~doubted]
        drones = np.hstack([[[own["position"][LEVEL]], [own["velocity"][LEVEL]]], others])
        chase, self._tracked = self.pursuit.watch((now - self._tracked) / 1000, strangers, drones), now
        # One that only strays from an honest course meets others by chance. Fleeing it would make them stray too.
        chase = chase * [*(self.suspects[peer] != Reason.DRIFTING for peer in seen), *[True] * len(tracks)]
        self.suspects |= {peer: Reason.PURSUING for peer, speed in zip(seen, chase, strict=False) if speed}
        self.pursued = bool(chase[len(seen) :].any())
        keep = np.array([*map(self._keep, seen), *[self.safety.traffic_separation] * len(tracks)])
        quarry = np.abs(others[0] - strangers[0, :, None]).min(1, initial=np.inf)
        return with_strangers(traffic, own, strangers, keep, chase, quarry)

    def _keep(self, peer: int) -> float:
        """Metres from a suspect, which are enough to leave our gate open as it passes."""
        rules = self._rules[peer]
        return self.safety.separation + rules.margin + rules.speed * rules.overrun

    def _level(self, seen: Sighting) -> bool:
        """Whether it is near enough to our height to matter. A suspect's own height is given twice the room."""
        stacking, ours = self.safety.stacking, self._rules[self.node.index].airframe.height_error
        return not (stacking and abs(seen.down - self._said[0].down) > 2 * (stacking + 2 * ours))

    def _judge(self, peer: int, record: Record, new: Report, on_reference: bool) -> None:
        rules, ours, old, frame = self._rules[peer], self._said[0], record.report, self.node.frames.get(peer)
        seconds, seen = new.time - old.time, None
        if frame and frame.status and frame.stamp / 1000 == new.time:
            seen = Sighting.of(new.time, frame.status.measured)
        if seen and cmath.isfinite(seen.position + seen.velocity):
            record.seen = seen
        elif self.suspects.get(peer) != Reason.DRIFTING:
            record.seen = Sighting(new.time, new.position, new.velocity, new.down)
        record.report, record.distance = new, abs(record.seen.position - ours.position)
        reason, joined = None, seconds < GAP
        if not record.distance < (rules.speed + self._speed) * self._foresight + self.guard.berth:
            pass  # out of sight, it is no concern of ours
        elif new.flags & UNBOUND:
            reason = Reason.PILOTED if abs(new.velocity) > TOLERANCE * rules.speed else None
        elif rules.drifting(new, seen) if seen else joined and rules.widening(old, new):
            reason = Reason.DRIFTING
        elif not joined:
            return
        elif rules.misleading(old, new):
            reason = Reason.MISLEADING
        elif on_reference and self._barging(rules, old, new, ours):
            reason = Reason.BARGING
        if reason is None:
            record.strikes, record.good = 0, record.good + min(seconds, GAP)
            if record.good > FORGIVE * min(record.offences, GRUDGES):
                self.suspects.pop(peer, None)
            return
        record.strikes += 1
        if record.strikes >= PERSISTS or peer in self.suspects:
            record.good, record.offences = 0.0, record.offences + (peer not in self.suspects)
            self.suspects[peer] = reason

    def _barging(self, rules: Rules, old: Report, new: Report, ours: Report) -> bool:
        stacked = abs(new.rest_down - ours.rest_down) > (self.safety.stacking or cmath.inf)
        keep = self.safety.separation + rules.margin + self._rules[self.node.index].margin
        return not stacked and rules.barging(old, new, ours, keep)
