"""The gate: the only way from a proposed command to the autopilot. It passes the proposal, or it brakes.

A drone leaves its stopping trajectory only for one that clears everything that each peer could have done through this
tick. Of any two drones, the one that changed course last has therefore checked against the other.
"""

from dataclasses import dataclass

import numpy as np

from onboard.safety.clearance import ahead, clearance, facing
from onboard.safety.stopping import Horizon, Tube, braking
from onboard.vectors import LEVEL, VERTICAL, Array, dot, unit

ROUNDING = 1e-9


@dataclass(frozen=True)
class Scene:
    """What n drones must stay clear of on this tick. Pair k is drone `owner[k]` and row k of `others`."""

    own: Array  # (n, 2) bodies at this instant, still under their last commands
    others: Tube  # (pairs, planes, knots); the vertical plane is there only if the fleet stacks
    owner: Array
    horizon: Horizon
    elapsed: float  # s since the last commands were given
    floor: float  # m, as heights
    ceiling: float

    def claim(self, command: Array) -> Tube:
        """The drones' own tubes if they gave `command` now."""
        bodies = self.own.copy()
        bodies["command"] = command
        return self.horizon.tube(bodies)

    def paired(self, claim: Tube) -> Tube:
        planes = self.others.start.shape[1]
        return Tube(*(part[:, :planes].take(self.owner, 0) for part in claim))


def gate(scene: Scene, proposal: Array, leased: Array) -> tuple[Array, Array]:
    """The (n, 2) commands to fly, and which of the proposals passed."""
    own, brake = scene.own, braking(scene.own, scene.elapsed)
    # Peers assume these limits of us. A NaN fails both comparisons.
    permitted = (np.abs(proposal) <= own["speed"] + ROUNDING) & (
        np.abs(proposal - own["command"]) <= own["accel"] * scene.elapsed + ROUNDING
    )
    passed = leased & permitted.all(1) & (proposal[:, VERTICAL].imag == 0)
    proposal = np.where(passed[:, None], proposal, brake)
    claim = scene.claim(proposal)
    passed &= _within_heights(scene, claim, proposal - brake)
    clear = (clearance(scene.paired(claim), scene.others)[0] >= 0).any(1)
    if not clear.all():
        clear |= _retreating(scene, proposal - brake, brake)
        passed[scene.owner[~clear.all(1)]] = False
    return np.where(passed[:, None], proposal, brake), passed


def _retreating(scene: Scene, change: Array, brake: Array) -> Array:
    """Where the change takes every point of our tube further from every point of the other's.

    That is the only motion allowed inside a margin. Keeping the worst-case clearance would not do: sliding past the
    nearest point of a peer's region can close in on another point of it, and the peer may be there.
    The change moves our tube by a positive sum of `change` and `brake`, so the other must lie behind along both.
    Alongside a fence edge, whose place is certain, it is enough that neither leads towards its line.
    """
    stopping = scene.paired(scene.claim(brake))
    planes = stopping.start.shape[1]
    change, brake = change[scene.owner, :planes, None], brake[scene.owner, :planes, None]
    unchanged = np.abs(change) <= ROUNDING
    by_change = ahead(stopping, scene.others, -unit(change)) >= 0
    by_brake = (ahead(stopping, scene.others, -unit(brake)) >= 0) | (np.abs(brake) <= ROUNDING)
    normal = facing(stopping, scene.others)
    by_edge = (normal != 0) & (dot(change, normal) <= 0) & (dot(brake, normal) <= 0)
    return np.asarray((unchanged | by_change & by_brake).all(1) | by_edge[:, LEVEL])


def _within_heights(scene: Scene, claim: Tube, change: Array) -> Array:
    start, margin = -claim.start[:, VERTICAL].real, claim.margin[:, VERTICAL]
    end = start - claim.span[:, VERTICAL].real
    # A permitted command is never slower than braking, so a change carries the tube one way: its own.
    sinks, rises = change[:, VERTICAL].real > ROUNDING, change[:, VERTICAL].real < -ROUNDING
    low = (np.minimum(start, end) - margin < scene.floor).any(1)
    high = (np.maximum(start, end) + margin > scene.ceiling).any(1)
    within: Array = ~(low & sinks | high & rises)
    return within
