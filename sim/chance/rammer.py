"""The worst behaviour that a user could write."""

import math

import numpy as np

from onboard.behaviours.custom import Vector, View


class Rammer:
    """Flat out at the nearest peer, and by turns through the fence, the floor and the ceiling."""

    def step(self, view: View) -> Vector:
        turn = int(view.time / 4) + view.id
        if turn % 3 and view.peers:
            peer = min(view.peers.values(), key=lambda position: math.dist(position, view.position))
            north, east, down = np.clip(10 * np.subtract(peer, view.position), -100, 100).tolist()
            return north, east, down
        return 100 * math.cos(view.id), 100 * math.sin(view.id), 100 * (-1) ** turn
