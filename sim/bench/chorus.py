"""The sealed frames of a large formation that flies in circles, without the cost of its agents."""

from collections.abc import Sequence

import numpy as np

from onboard.fleet import Fleet
from onboard.keys import Keys
from onboard.mesh.frames import SETPOINT, STATE, Frame, Sealer, Status, Vote, mask
from onboard.supervisor import Phase

RADIUS, TURN, HEIGHT = 30.0, 0.1, 10.0  # m, rad/s and m
JITTER = 0.05  # m
AGE = 60  # ms, of every peer's state


class Chorus:
    def __init__(self, fleet: Fleet, keys: Keys, seed: int) -> None:
        count, self._rng, self._digest = len(fleet.drones), np.random.default_rng(seed), fleet.digest()
        self._homes = np.array([(*drone.home, -HEIGHT) for drone in fleet.drones])
        self._seal = Sealer(keys.shared.mesh, self._rng.bytes(8)).seal
        self._vote = Vote(0, mask((1 << count + (count % 2 == 0)) - 1), True)
        self._seen, self._wants = np.full(count, AGE, "<i4").tobytes(), bytes((count + 7) // 8)
        self._boot = 0

    def frames(self, stamp: int, nodes: Sequence[int]) -> list[bytes]:
        self._boot = self._boot or stamp
        angle, states = TURN * (stamp - self._boot) / 1000, np.zeros(len(nodes), STATE)
        shift = RADIUS * np.array([np.sin(angle), 1 - np.cos(angle), 0])
        velocity = RADIUS * TURN * np.array([np.cos(angle), np.sin(angle), 0])
        states["node"], states["stamp"], states["margin"] = nodes, stamp, (1.7, 1.0)
        states["motion"][:, 0], states["motion"][:, 1:] = self._homes[list(nodes)] + shift, velocity
        measured = (states["motion"][:, :2] + self._rng.normal(0, JITTER, (len(nodes), 2, 3))).astype("<f4")
        consensus, sealed = np.array([shift, 0 * shift, velocity], "<f4").tobytes(), []
        setpoint = SETPOINT.pack(*velocity)
        for i, node in enumerate(nodes):
            status = Status(Phase.FLYING, 0, 0, measured[i].tobytes(), 80, 3, [], self._boot, consensus, None, setpoint)
            head = self._digest, node, stamp, stamp - self._boot, node, self._vote, True
            sealed.append(self._seal(Frame(*head, self._seen, self._wants, states[i : i + 1].tobytes(), status)))
        return sealed
