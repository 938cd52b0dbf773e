"""Thousands of drones on the onboard behaviours, avoidance, gate and tracker, over the fitted airframes.

There is no radio, lease or MAVLink: each drone senses its neighbours one tick late. The drones start in a hover on a
grid, and every move is within a block of 16, so a flight lasts about as long whatever their number.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from groundstation.template import fleet_text
from onboard import fleetfile
from onboard.airborne import hovering
from onboard.behaviours.consensus import consensus
from onboard.behaviours.formation import LEAD
from onboard.behaviours.goto import ARRIVED
from onboard.behaviours.graph import Graph
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fence
from onboard.safety.guard import Want, stopping_point
from onboard.safety.stopping import lead_point
from onboard.safety.tracking import Tracker
from onboard.vectors import LEVEL, Array, to_ned, to_planes
from sim.airframes import STEP, ArduCopter, Px4Copter, Wander
from sim.flights import PATIENCE, Steps
from sim.team import Team

MOST = 16_384
BLOCK = 4  # drones along the side of a block
ROOMY = 2  # times the stock formation's spacing, which leaves no room to pass between two drones
SENSING = 35.0  # m
GUSTS = 3.0  # m/s at most
KEPT = 5  # ticks between the positions kept for the plot


class Multitude:
    def __init__(self, count: int, autopilots: list[str], seed: int) -> None:
        """The drones are divided evenly among `autopilots`."""
        self.fleet, self._rng = fleetfile.parse(fleet_text(autopilots)), np.random.default_rng(seed)
        airframes, self.spacing = list(self.fleet.airframes.values()), ROOMY * self.fleet.formation.spacing
        north, east = np.divmod(self._rng.permutation(count), BLOCK * math.ceil(math.sqrt(count) / BLOCK))
        self.slots = to_planes(np.column_stack([north, east, 0 * east]) * self.spacing)
        self.slots[:, 1] = -self.fleet.formation.height
        self._blocks = np.unique(north // BLOCK * count + east // BLOCK, return_inverse=True)[1]
        self._accessible = (north + east) % 2 == 0
        self.team = Team(airframes, self.fleet.safety.separation, Fence(), self._shuffled(), SENSING, TICK)
        self.bodies = self.team.guard.bodies
        self.bodies["position"] = self.team.goto.goals
        self._flights = []
        for airframe, bodies in zip(airframes, np.array_split(self.bodies, len(airframes)), strict=True):
            error = Wander(self._rng, len(bodies), np.array([airframe.position_error, airframe.height_error / 2]), 0.2)
            at, px4 = bodies["position"] - error.at(0.0), airframe.autopilot == "px4"
            craft = Px4Copter(at) if px4 else ArduCopter(at, [airframe] * len(bodies))
            gusts = Wander(self._rng, len(bodies), np.array([GUSTS, 0.0]), 0.5)
            self._flights.append((craft, Tracker(bodies, airframe), error, gusts))
        self.gaps: list[float] = []  # the closest pair on each tick, by the simulator's truth
        self.track: list[Array] = []
        self.errors: list[float] = []  # of each settled formation

    @property
    def now(self) -> float:
        return len(self.gaps) * TICK

    def step(self, behaviour: Callable[[Array], Want], in_step: bool = False) -> None:
        self.team.step(behaviour, in_step)
        for craft, tracker, error, gusts in self._flights:
            vehicle = hovering(to_ned(craft.position + error.at(self.now)), to_ned(craft.velocity))
            tracker.measure(self.now, vehicle, bound=True)
            tracker.widen(vehicle, TICK)
            setpoint, craft.wind = tracker.setpoint(), gusts.at(self.now)
            for _ in range(round(TICK / STEP)):
                craft.step(setpoint)
        truth = to_ned(np.concatenate([flight[0].position for flight in self._flights]))
        if len(self.gaps) % KEPT == 0:
            self.track.append(truth.astype("f4"))
        self.gaps.append(float(KDTree(truth[:, :2]).query(truth[:, :2], [2])[0].min()))

    def form_up(self) -> Steps:
        yield from self._move(self.slots)

    def swap(self) -> Steps:
        """Each block turns itself inside out, through its middle."""
        here = self.team.goto.goals
        low, high = (np.full((self._blocks.max() + 1, 3), start) for start in (np.inf, -np.inf))
        np.minimum.at(low, self._blocks, to_ned(here))
        np.maximum.at(high, self._blocks, to_ned(here))
        yield from self._move(to_planes(low + high)[self._blocks] - here)

    def steer(self, velocity: tuple[float, float, float], seconds: float, settling: float) -> Steps:
        """Steer every second drone. The rest follow by consensus with the four beside them."""
        slots, law, tree = self.team.goto.goals, self.fleet.consensus.law, KDTree(to_ned(self.team.goto.goals))
        edges = csr_array(tree.sparse_distance_matrix(tree, 1.01 * self.spacing)) > 0
        # No eigenvalue of a grid's Laplacian exceeds 8, which is the largest of this star's.
        lag = float(self.bodies["lag"][:, LEVEL].max())
        gain = Graph.named("star", 8).default_gain(law, lag=lag / 2, delay=self.fleet.safety.link_delay, step=TICK)
        weights, state = gain * edges, np.zeros((len(slots), 2, 2), complex)
        steering = to_planes(velocity) * self._accessible[:, None]

        def want(bodies: Array) -> Want:
            state[:, 0] = lead_point(bodies) - slots
            wanted, rate = consensus(law, weights, state, state, steering, bodies["speed"])
            state[:, 1] += rate * TICK
            return Want(wanted, stopping_point(bodies[:, LEVEL]) + wanted[:, LEVEL] * LEAD)

        for tick in range(round((seconds + settling) / TICK)):
            steering *= tick < seconds / TICK
            self.step(want, in_step=True)
            yield
        offsets = np.concatenate([flight[1].position for flight in self._flights]) - slots
        self.errors.append(float(np.linalg.norm(offsets - offsets.mean(0), axis=1).max()))
        self.team.go(slots + offsets.mean(0))

    def _shuffled(self) -> Array:
        """The slots, dealt out at random within each block."""
        dealt = np.empty_like(self.slots)
        dealt[self._blocks.argsort()] = self.slots[np.lexsort((self._rng.random(len(dealt)), self._blocks))]
        return dealt

    def _move(self, goals: Array) -> Steps:
        self.team.go(goals)
        arrived = np.zeros(len(goals), bool)
        for _ in range(round(PATIENCE / TICK)):
            self.step(self.team.goto.want)
            yield
            if (arrived := self.team.goto.left < ARRIVED).all():
                return
        raise CoveyError(f"{(~arrived).sum()} drones had not arrived after {PATIENCE:g} s")


def tour(swarm: Multitude) -> Iterator[tuple[str, Steps]]:
    yield "forming up", swarm.form_up()
    yield "steering", swarm.steer((2.0, 1.0, -0.2), 7.0, 12.0)
    yield "swapping sides", swarm.swap()


def swap(swarm: Multitude) -> Iterator[tuple[str, Steps]]:
    yield "swapping sides", swarm.swap()


FLIGHTS = {"tour": tour, "swap": swap}
