"""Other ways to avoid collisions, each standing in for the agent on the same airframe and radio.

They broadcast position and velocity, extrapolate what they hear, and stop while a neighbour is silent. Their settings
come from a random search on these cases, for early arrival with few near misses.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from types import ModuleType

import daqp
import numpy as np

from onboard.agent import Output
from onboard.errors import CoveyError
from onboard.vectors import Array, capped, dot, unit
from onboard.vehicle import Action, Directive, Vehicle
from sim.bench.crossings import AIRFRAME, HEIGHT

REPORT = np.dtype([("drone", int), ("stamp", float), ("position", complex), ("velocity", complex)])
RANGE = 25.0  # m within which a drone is a neighbour
SILENT = 1.0  # s


@dataclass(frozen=True)
class Tuning:
    distance: float  # m that it aims to keep between centres
    horizon: float  # s; ORCA's time horizon, or the inverse of the barrier's gain
    lead: float  # s by which states are moved on, to make up for the airframe's lag
    boost: float  # share of the velocity error that is added to the setpoint, likewise
    veer: float  # radians to the right, which breaks symmetry


class Straight:
    """Flies to its goal through everything: the floor on arrival time, and the proof that a case bites."""

    def __init__(self, index: int, starts: Array, goal: Array) -> None:
        self.index, self.goal, self.reports = index, complex(*goal[:2]), np.zeros(len(starts), REPORT)
        self.reports["drone"], self.reports["position"] = np.arange(len(starts)), starts[:, :2] @ (1, 1j)

    def step(self, now: float, vehicle: Vehicle, inbox: Iterable[bytes]) -> Output:
        heard = np.sort(np.frombuffer(b"".join(inbox), REPORT), order="stamp")
        heard = heard[heard["stamp"] > self.reports["stamp"][heard["drone"]]]
        self.reports[heard["drone"]] = heard
        self.reports[self.index] = self.index, now, complex(*vehicle.position[:2]), complex(*vehicle.velocity[:2])
        offset = self.goal - self.reports["position"][self.index]
        # It plans on half its braking, which leaves room for the airframe's lag.
        wanted = capped(offset, min(AIRFRAME.max_speed, np.sqrt(AIRFRAME.max_accel * abs(offset))))
        command = complex(self.steer(now, wanted))
        directive = Directive(Action.FLY, np.array([command.real, command.imag, 0.0]), HEIGHT)
        return Output(directive, self.reports[self.index].tobytes())

    def steer(self, now: float, wanted: Array) -> Array:
        return wanted


class Avoiding(Straight):
    tuning: Tuning

    def steer(self, now: float, wanted: Array) -> Array:
        tuning, age, velocity = self.tuning, now - self.reports["stamp"], self.reports["velocity"]
        position = self.reports["position"] + velocity * (np.minimum(age, SILENT) + tuning.lead)
        offset, own = position - position[self.index], velocity[self.index]
        near = (np.abs(offset) < RANGE) & (self.reports["drone"] != self.index)
        command = 0j
        if (age[near] <= SILENT).all():
            command = self.avoid(complex(wanted * np.exp(1j * tuning.veer)), own, offset[near], velocity[near])
        return capped(command + tuning.boost * (command - own), AIRFRAME.max_speed)

    def avoid(self, wanted: complex, own: complex, offsets: Array, velocities: Array) -> complex:
        raise NotImplementedError


class Orca(Avoiding):
    """Optimal reciprocal collision avoidance, by the RVO2 library."""

    tuning = Tuning(distance=3.22, horizon=1.61, lead=0.17, boost=0.5, veer=0.12)
    NEIGHBOURS = 16
    RECOVERY = 0.5  # s in which it tries to undo an overlap

    def avoid(self, wanted: complex, own: complex, offsets: Array, velocities: Array) -> complex:
        world, horizon = rvo().RVOSimulator(), self.tuning.horizon
        world.set_time_step(self.RECOVERY)
        shape = RANGE, 0, horizon, horizon, self.tuning.distance / 2, AIRFRAME.max_speed
        for at, velocity in zip([0j, *offsets.tolist()], [own, *velocities.tolist()], strict=True):
            world.add_agent((at.real, at.imag), *shape, (velocity.real, velocity.imag))
        world.set_agent_max_neighbors(0, self.NEIGHBOURS)  # only our own answer is needed
        world.set_agent_pref_velocity(0, (wanted.real, wanted.imag))
        world.do_step()
        return complex(*world.get_agent_velocity(0).to_tuple())


class DistanceBarrier(Avoiding):
    """The textbook barrier on h = |offset| − distance, of which each drone may use half: ḣ ≥ −h / horizon."""

    tuning = Tuning(distance=3.45, horizon=1.05, lead=0.2, boost=0.3, veer=0.14)

    def avoid(self, wanted: complex, own: complex, offsets: Array, velocities: Array) -> complex:
        towards, room = unit(offsets), (np.abs(offsets) - self.tuning.distance) / (2 * self.tuning.horizon)
        if (dot(towards, np.array(wanted)) <= room).all():
            return wanted
        rows = np.column_stack([towards.real, towards.imag])
        command, _, status, _ = daqp.solve(np.eye(2), -np.array([wanted.real, wanted.imag]), rows, room)
        return complex(*command) if status > 0 else 0j  # hemmed in, it has no solution and stops


def rvo() -> ModuleType:
    try:
        import pyrvo
    except ImportError:
        raise CoveyError("ORCA needs pyrvo; in Covey's checkout, run pip install '.[bench]'") from None
    module: ModuleType = pyrvo
    return module
