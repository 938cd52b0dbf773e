"""Copters that sense each other exactly, for tests of avoidance and routes. Points are north + i·east."""

import numpy as np

from onboard.fleet import TICK, Airframe, Fence, Zone
from onboard.safety import guard
from onboard.vectors import LEVEL, VERTICAL, capped
from sim.team import Team

AIRFRAME = Airframe(position_error=0.2, tracking_error=0.4)
SEPARATION, MARGIN = 2.0, 0.6
OPEN_SKY = Fence()


def box(south, north, west, east):
    return Zone(polygon=((south, west), (north, west), (north, east), (south, east)))


def team_of(starts, goals, fence=OPEN_SKY):
    team = Team([AIRFRAME], SEPARATION, fence, np.array([(goal, -10) for goal in goals], complex), 60.0, TICK)
    team.guard.bodies["position"][:, LEVEL], team.guard.bodies["position"][:, VERTICAL] = starts, -10
    return team


def fly(team, seconds):
    """The (times, drones) track until all are at their goals together, and which are there at the end."""
    track, position = [], team.guard.bodies["position"][:, LEVEL]
    for _ in range(round(seconds / TICK)):
        team.step()
        track.append(position.copy())
        if (arrived := np.abs(position - team.goto.goals[:, LEVEL]) < 0.2).all():
            break
    return np.array(track), arrived


def closest(track):
    a, b = np.triu_indices(track.shape[1], 1)
    return np.abs(track[:, a] - track[:, b]).min()


def unplanned(self, elapsed, want, traffic):
    """Stands in for the look-ahead, so that a drone flies straight at what it wants."""
    return want.velocity.astype(complex)


def unprotected(monkeypatch):
    def step(self, elapsed, want, traffic, leased):
        self.bodies["command"] += capped(want.velocity - self.bodies["command"], self.bodies["accel"] * elapsed)

    monkeypatch.setattr(guard.Guard, "step", step)
