"""A broadcast radio with delay, reordering, bursts of loss and outages."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onboard.vectors import Array


@dataclass(frozen=True)
class Conditions:
    delay: tuple[float, float] = (0.005, 0.03)  # s, uniform
    loss: float = 0.0
    burst: float = 1.0  # frames lost in a row, on average
    cut: Callable[[float], Array | bool] = lambda now: False  # which [sender, receiver] links are down at that time


class Radio:
    def __init__(self, nodes: int, conditions: Conditions, rng: np.random.Generator) -> None:
        self.conditions, self._rng, self._down = conditions, rng, np.zeros((nodes, nodes), bool)
        self._queues: list[list[tuple[float, int, bytes]]] = [[] for _ in range(nodes)]
        self._order = itertools.count()

    def send(self, now: float, sender: int, frame: bytes) -> None:
        # Each link is a two-state Markov chain whose time in the bad state is the loss rate.
        air, (draw, lateness) = self.conditions, self._rng.random((2, len(self._down)))
        recover = min(1 / air.burst, 1 - air.loss) if air.burst > 1 else 1 - air.loss
        fail = recover * air.loss / max(1 - air.loss, 1e-9)
        self._down[sender] = np.where(self._down[sender], draw >= recover, draw < fail)
        lost = self._down[sender] | np.broadcast_to(air.cut(now), self._down.shape)[sender]
        due = (now + air.delay[0] + lateness * (air.delay[1] - air.delay[0])).tolist()
        for receiver in np.flatnonzero(~lost).tolist():
            if receiver != sender:
                heapq.heappush(self._queues[receiver], (due[receiver], next(self._order), frame))

    def receive(self, now: float, node: int) -> list[bytes]:
        queue, frames = self._queues[node], []
        while queue and queue[0][0] <= now + 1e-9:
            frames.append(heapq.heappop(queue)[2])
        return frames
