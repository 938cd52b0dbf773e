"""Judges a simulated flight by the simulator's truth: who came too close, who left the fence, who stalled and why."""

import itertools
from collections import Counter
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from onboard.agent import Agent
from onboard.behaviours.goto import GoTo
from onboard.behaviours.routes import Roadmap
from onboard.fleet import TICK, Zone
from onboard.safety.fence import Airspace
from onboard.safety.guard import STILL
from onboard.supervisor import ON_GROUND, ON_REFERENCE, Alert, Event, Phase
from onboard.vectors import LEVEL, Array
from sim.rogues import ROGUES
from sim.world import World, apart

# Worst first. The last two are limits that docs/safety.md states, so they fail no campaign.
Kind = Literal["breach", "error", "unexplained stall", "unfinished", "outside the promise", "stall"]
TOLERATED = "outside the promise", "stall"
DEAD = -1  # the phase of an agent that is not running
NOT_OURS = Phase.YIELDED, Phase.RETAKING, Phase.KILLED
UNDER_WAY = Phase.FLYING, Phase.RETURNING
STALL = 20.0  # s without gaining on its goal
JAMMED = 5.0  # s of the same, after which a drone no longer counts as passing
NEAR = 3.0  # berths


class Finding(msgspec.Struct, frozen=True):
    kind: Kind
    time: float  # s
    what: str


class Referee:
    def __init__(self, world: World) -> None:
        self.world, self.fleet = world, world.fleet
        self.drone_seconds = 0.0  # in the air
        self._found: dict[object, Finding] = {}  # the first of each
        self._phases: list[list[int]] = []
        self._forced: list[list[bool]] = []
        self._hindered: dict[GoTo, Counter[str]] = {}  # ticks of its present stall, by what held it up

    def watch(self) -> None:
        """Call this after each of the world's steps."""
        world, agents = self.world, self.world.agents
        self._phases.append([agents[i].supervisor.phase if i in agents else DEAD for i in range(len(self.fleet.ids))])
        self._forced.append([self._in_forced_landing(index) for index in range(len(self.fleet.ids))])
        self.drone_seconds += TICK * sum(autopilot.airborne for autopilot in world.autopilots)
        for index, agent in agents.items():
            if error := agent.guard.failure:
                self.note("error", f"drone {self.fleet.ids[index]} braked on {error!r}", (index, type(error)))
            if (adviser := world.advisers.get(index)) and adviser.complaint:
                self.note("error", f"the behaviour failed: {adviser.complaint}", "behaviour")
            if agent.task.goto and agent.supervisor.phase in UNDER_WAY:
                self._watch_progress(index, agent, agent.task.goto)

    def note(self, kind: Kind, what: str, key: object = None) -> None:
        self._found.setdefault(key or what, Finding(kind, round(self.world.now, 2), what))

    def findings(self) -> list[Finding]:
        track, phases = np.array(self.world.track[: len(self._phases)]), np.array(self._phases)
        found = [*self._found.values()]
        if len(track):
            found += self._too_close(track, phases) + self._outside(track, phases)
        return sorted(found, key=lambda finding: finding.time)

    def _in_forced_landing(self, index: int) -> bool:
        """From the start of a landing that could not wait for its column, until the next take-off."""
        before, phase = [Phase.READY, *(phases[index] for phases in self._phases[-2:])][-2:]
        if phase == Phase.LANDING != before:
            agent = self.world.agents[index]
            waited = agent.supervisor.cause == Event.STOPPED and Event.PEERS_LOST not in agent.watch.events
            return not (waited or before == Phase.TAKING_OFF)
        return phase in (Phase.LANDING, DEAD, *ON_GROUND) and bool(self._forced) and self._forced[-1][index]

    def _too_close(self, track: Array, phases: Array) -> list[Finding]:
        safety, ids, found = self.fleet.safety, self.fleet.ids, []
        free = self._released(phases) | np.array(self._forced) & (safety.stacking is not None)
        for a, b in itertools.combinations(range(len(ids)), 2):
            distance = apart(track[:, a], track[:, b], safety.stacking)
            if len(ticks := np.flatnonzero(distance < safety.separation)):
                what = f"drones {ids[a]} and {ids[b]} came within {distance.min():.2f} m of each other"
                found.append(_breach(ticks, free[:, a] | free[:, b], what))
        return found

    def _outside(self, track: Array, phases: Array) -> list[Finding]:
        fence, found, free = self.fleet.fence, [], self._released(phases)
        for index, drone in enumerate(self.fleet.ids):
            north, east, down = track[:, index].T
            inside = Airspace(fence).allows(north + 1j * east) & (-down <= fence.ceiling)
            inside &= (-down >= fence.floor) | ~np.isin(phases[:, index], ON_REFERENCE)
            was_flying = np.isin(phases[:-1, index], ON_REFERENCE) | (-down[:-1] >= fence.floor)
            if len(ticks := np.flatnonzero(inside[:-1] & was_flying & ~inside[1:]) + 1):
                found.append(_breach(ticks, free[:, index], f"drone {drone} left the fence"))
        return found

    def _released(self, phases: Array) -> Array:
        """When the promise does not hold for each drone: something else flies it, or it has gone wrong."""
        free, injector = np.isin(phases, NOT_OURS), self.world.injector
        seconds = TICK * np.arange(1, len(phases) + 1)[:, None] - injector.zero
        for fault in injector.faults:
            if fault.kind in ("gps-jump", *ROGUES):
                free |= (seconds >= fault.start) & np.isin(self.fleet.ids, fault.values)
        return free

    def _watch_progress(self, index: int, agent: Agent, goto: GoTo) -> None:
        """The radio and traffic excuse only the time that they took. A stall that outlasts that needs another cause."""
        if not goto.stalled[0]:
            self._hindered.pop(goto, None)
            return
        if goto.excused:
            return
        hindered = self._hindered.setdefault(goto, Counter())
        if agent.alerts & Alert.NO_LEASE:
            hindered["it had no lease"] += 1
        elif _silent_peer_near(agent, goto):
            hindered["a peer was silent"] += 1
        elif agent.alerts & Alert.AVOIDING and any(self._passing(agent, other) for other in self.world.agents.values()):
            hindered["it gave way to passing drones"] += 1
        if goto.stalled[0] < STALL or goto in self._found:
            return
        what = f"drone {self.fleet.ids[index]} stalled {goto.left[0]:.0f} m short"
        if goto.stalled[0] - TICK * hindered.total() < STALL:
            self.note("stall", f"{what}: {max(hindered, key=hindered.__getitem__)}", (goto, "hindered"))
        else:
            why = self._why_stalled(index, agent, goto)
            self.note("stall" if why else "unexplained stall", f"{what}: {why or 'no cause found'}", goto)

    def _passing(self, agent: Agent, other: Agent) -> bool:
        """Whether the other is near and getting somewhere, so that two which block each other excuse neither."""
        ours, theirs, goto = agent.body[LEVEL], other.body[LEVEL], other.task.goto
        if other is agent or abs(theirs["velocity"]) < STILL * theirs["speed"] or (goto and goto.stalled[0] > JAMMED):
            return False
        return bool(abs(theirs["position"] - ours["position"]) < NEAR * agent.guard.berth)

    def _why_stalled(self, index: int, agent: Agent, goto: GoTo) -> str | None:
        world, berth = self.world, agent.guard.berth
        places = world.track[-1][:, 0] + 1j * world.track[-1][:, 1]
        others = [i for i in range(len(places)) if i != index]
        if np.isinf(goto.beyond[0]):
            return "no route leads there"
        if (np.abs(places[others] - goto.goals[0, LEVEL]) < 1.5 * berth).any():
            return "another drone is at its goal"
        fixed = places[[i for i in others if self._phases[-1][i] not in UNDER_WAY]].tolist()
        margin, fence = agent.task.roadmap.margin, self.fleet.fence
        zones = (Zone(centre=(place.real, place.imag), radius=berth - margin) for place in fixed)
        roadmap = Roadmap(Airspace(replace(fence, keep_out=(*fence.keep_out, *zones))), margin)
        goal = goto.goals[0, LEVEL]
        if fixed and np.isinf(roadmap.next_turn(places[index], goal, roadmap.distances(goal))[1]):
            return "drones that cannot give way close every route"
        return None


def _silent_peer_near(agent: Agent, goto: GoTo) -> bool:
    """Whether the region of one comes near the drone, or its goal."""
    node = agent.node
    if not (silent := node.states["stamp"][agent.regions.peers(node)] < agent.stamp - node.term).any():
        return False
    regions = agent.regions.traffic(node, agent.stamp).plans[silent]
    ends = np.array([[agent.body["position"][LEVEL]], [goto.goals[0, LEVEL]]])
    room = np.abs(regions["lead"] - ends) - regions["margin"] - np.abs(regions["span"])
    return bool(room.min() < NEAR * agent.guard.berth)


def _breach(ticks: Array, free: Array, what: str) -> Finding:
    """What began outside the promise stays outside it until it ends."""
    beginnings = ticks[np.diff(ticks, prepend=-2) > 1]
    promised = beginnings[~free[beginnings]]
    first = int((promised if len(promised) else beginnings)[0])
    return Finding("breach" if len(promised) else "outside the promise", round(TICK * (first + 1), 2), what)
