"""Judges a simulated flight by the simulator's truth: who came too close, who left the fence, who stalled and why."""

import itertools
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from onboard.agent import Agent
from onboard.behaviours.routes import Roadmap
from onboard.fleet import TICK, Zone
from onboard.safety.fence import Airspace
from onboard.supervisor import ON_GROUND, ON_REFERENCE, Alert, Phase
from onboard.vectors import LEVEL, Array
from sim.rogues import ROGUES
from sim.world import World, apart

# Worst first. The last two are limits that docs/safety.md states, so they fail no campaign.
Kind = Literal["breach", "error", "unexplained stall", "unfinished", "outside the promise", "stall"]
TOLERATED = "outside the promise", "stall"
DEAD = -1  # the phase of an agent that is not running
NOT_OURS = Phase.YIELDED, Phase.RETAKING, Phase.KILLED
STALL = 20.0  # s without gaining on its goal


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
        self._unleased = np.full(len(self.fleet.ids), -np.inf)  # when each drone last was
        self._in_doubt = self._unleased.copy()  # when it last had a silent peer

    def watch(self) -> None:
        """Call this after each of the world's steps."""
        world, agents = self.world, self.world.agents
        self._phases.append([agents[i].supervisor.phase if i in agents else DEAD for i in range(len(self.fleet.ids))])
        self.drone_seconds += TICK * sum(autopilot.airborne for autopilot in world.autopilots)
        for index, agent in agents.items():
            if agent.alerts & Alert.NO_LEASE:
                self._unleased[index] = world.now
            if agent.alerts & Alert.PEER_UNHEARD:
                self._in_doubt[index] = world.now
            if error := agent.guard.failure:
                self.note("error", f"drone {self.fleet.ids[index]} braked on {error!r}", (index, type(error)))
            goto = agent.task.goto
            if goto and goto.stalled[0] >= STALL and goto not in self._found:
                why = self._why_stalled(index, agent)
                what = f"drone {self.fleet.ids[index]} stalled {goto.left[0]:.0f} m short: {why or 'no cause found'}"
                self.note("stall" if why else "unexplained stall", what, goto)

    def note(self, kind: Kind, what: str, key: object = None) -> None:
        self._found.setdefault(key or what, Finding(kind, round(self.world.now, 2), what))

    def findings(self) -> list[Finding]:
        track, phases = np.array(self.world.track[: len(self._phases)]), np.array(self._phases)
        found = [*self._found.values()]
        if len(track):
            found += self._too_close(track, phases) + self._outside(track, phases)
        return sorted(found, key=lambda finding: finding.time)

    def _too_close(self, track: Array, phases: Array) -> list[Finding]:
        safety, ids, found = self.fleet.safety, self.fleet.ids, []
        # A fleet that stacks gives up the promise for some landings.
        free = self._released(phases, *(Phase.LANDING, *ON_GROUND) * (safety.stacking is not None))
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

    def _released(self, phases: Array, *also: Phase) -> Array:
        """When the promise does not hold for each drone: something else flies it, or it has gone wrong."""
        free, injector = np.isin(phases, (*NOT_OURS, *also)), self.world.injector
        seconds = TICK * np.arange(1, len(phases) + 1)[:, None] - injector.zero
        for fault in injector.faults:
            if fault.kind in ("gps-jump", *ROGUES):
                free |= (seconds >= fault.start) & np.isin(self.fleet.ids, fault.values)
        return free

    def _why_stalled(self, index: int, agent: Agent) -> str | None:
        goto, world, berth = agent.task.goto, self.world, agent.guard.berth
        assert goto
        places = world.track[-1][:, 0] + 1j * world.track[-1][:, 1]
        others = [i for i in range(len(places)) if i != index]
        if np.isinf(goto.beyond[0]):
            return "no route leads there"
        if world.now - self._unleased[index] < STALL:
            return "it lost its lease"
        if (np.abs(places[others] - goto.goals[0, LEVEL]) < 1.5 * berth).any():
            return "another drone is at its goal"
        if world.now - self._in_doubt[index] < STALL:
            return "a silent peer's region is in the way"
        fixed = places[[i for i in others if self._phases[-1][i] not in (Phase.FLYING, Phase.RETURNING)]].tolist()
        margin, fence = agent.task.roadmap.margin, self.fleet.fence
        zones = (Zone(centre=(place.real, place.imag), radius=berth - margin) for place in fixed)
        roadmap = Roadmap(Airspace(replace(fence, keep_out=(*fence.keep_out, *zones))), margin)
        goal = goto.goals[0, LEVEL]
        if fixed and np.isinf(roadmap.next_turn(places[index], goal, roadmap.distances(goal))[1]):
            return "drones that cannot give way close every route"
        return None


def _breach(ticks: Array, free: Array, what: str) -> Finding:
    """What began outside the promise stays outside it until it ends."""
    beginnings = ticks[np.diff(ticks, prepend=-2) > 1]
    promised = beginnings[~free[beginnings]]
    first = int((promised if len(promised) else beginnings)[0])
    return Finding("breach" if len(promised) else "outside the promise", round(TICK * (first + 1), 2), what)
