"""Telling a pursuer from a passer-by. A pursuer keeps turning to aim at the nearest drone, and a passer-by does not."""

import numpy as np

from onboard.vectors import TINY, Array, unit

TRACK = np.dtype(
    [
        ("position", complex),
        ("velocity", complex),
        ("intent", float),  # roughly the radians that it has turned towards a drone, up to 1
        ("chase", float),  # m/s, the fastest that it has flown as a pursuer, or zero
    ]
)
CONVINCED = 0.5  # the intent that makes a pursuer; it stays one until none is left
FORGET = 6.0  # s in which all intent is lost, while it is not aimed at a drone
AIMED = 0.5  # radians
SLOW = 0.5  # share of our speed, below which its changes of velocity count for no more
RANGE = 2.0  # foresights of closing head-on
JUMP = 1.0  # s of flight by which a new report can move a track


class Pursuit:
    def __init__(self, speed: float, foresight: float) -> None:
        """The speed and the foresight are our own."""
        self.speed, self.foresight, self.tracks = speed, foresight, np.zeros(0, TRACK)

    def watch(self, elapsed: float, strangers: Array, drones: Array) -> Array:
        """The speed at which each stranger pursues, or zero. Both arrays are (2, n): positions and velocities."""
        position, velocity = strangers
        tracks = self._matched(elapsed, position, velocity)
        prey = drones[:, np.abs(drones[0] - position[:, None]).argmin(1)]
        offset, speed = prey[0] - position, np.maximum(np.abs(velocity), np.abs(tracks["velocity"]))
        # It may aim at its prey, or anywhere up to a full lead. Turning out of that angle counts against.
        aims = unit(np.array([offset, offset + prey[1] * np.abs(offset) / self.speed])) * speed
        before, after = np.abs(aims - tracks["velocity"]), np.abs(aims - velocity)
        near = np.abs(offset) < RANGE * self.foresight * (speed + self.speed)
        turned = (before - after).max(0) / np.maximum(speed, SLOW * self.speed)
        aimed = near & (after.min(0) + TINY < AIMED * speed) & (speed > SLOW * SLOW * self.speed)
        intent = np.clip(tracks["intent"] + turned * near - elapsed / FORGET * ~aimed, 0.0, 1.0)
        pursuing = intent > np.where(tracks["chase"] > 0, 0.0, CONVINCED)
        tracks["chase"], tracks["intent"] = np.maximum(tracks["chase"], speed) * pursuing, intent
        tracks["position"], tracks["velocity"], self.tracks = position, velocity, tracks
        return tracks["chase"]

    def _matched(self, elapsed: float, position: Array, velocity: Array) -> Array:
        """The old track of each stranger, or a new one. Reports come without names, and in any order."""
        tracks, old = np.zeros(len(position), TRACK), self.tracks
        tracks["velocity"] = velocity
        if len(old):
            apart = np.abs(old["position"] + old["velocity"] * elapsed - position[:, None])
            apart += JUMP / 2 * np.abs(old["velocity"] - velocity[:, None])
            known = apart.min(1) < JUMP * (np.abs(velocity) + self.speed)
            tracks[known] = old[apart.argmin(1)[known]]
        return tracks
