"""The fleet file's choice of avoidance: the look-ahead, the network, or both. The filter and the gate follow each."""

import numpy as np

from onboard.fleet import Fleet
from onboard.safety import learned
from onboard.safety.fence import Airspace
from onboard.safety.guard import STILL, Guard, Traffic, Want
from onboard.safety.network import Weights
from onboard.safety.plans import beside
from onboard.vectors import LEVEL, Array, capped

CALM, URGENT = 0.3, 0.15  # of the barrier h: the network begins to take over from the look-ahead, and has done so
NOTICEABLE = 0.1  # share of its speed by which the network must bend a drone's course for that to count as a detour


class LearnedGuard(Guard):
    weights: Weights
    delay = 0.0  # s, usual, from a neighbour's state to the first effect of a command

    def steer(self, elapsed: float, want: Want, traffic: Traffic, leased: Array) -> Array:
        wanted, plans = super().steer(elapsed, want, traffic, leased), self.plans
        level, chosen = self.bodies[:, LEVEL], np.ones(len(wanted), bool)
        if self.detours:  # the look-ahead has planned round peers, and only what won't give way can surprise it
            unyielding = (traffic.plans["burden"] == 1) & ~self._settling(traffic.plans, traffic.owner)
            chosen = np.bincount(traffic.owner, unyielding, len(wanted)) > 0
            if not chosen.any():
                return wanted
        others, owner = self._in_sight(want, traffic, chosen)
        # The network keeps a wider berth than the gate, and would hold a drone off a goal beside a still neighbour.
        way = (plans["goal"] - plans["lead"])[owner] / 2
        room = np.abs(beside(others["lead"], plans["lead"][owner] + way, way)) - np.abs(others["span"])
        aside = (room > plans["margin"][owner] + others["margin"]) & self._settling(others, owner)
        once = distinct(others) & ~aside
        planned = capped(wanted[:, LEVEL], level["speed"])
        push, barrier = learned.advice(self.weights, level, planned, others[once], owner[once], elapsed + self.delay)
        if self.detours:
            push *= np.clip((CALM - barrier) / (CALM - URGENT), 0.0, 1.0)
        wanted[:, LEVEL] = capped(planned + push, np.maximum(plans["cruise"], np.abs(planned)))
        if not self.detours:  # a detour of one tick tells peers and the operator that it is avoiding
            bent = (np.abs(push) > NOTICEABLE * level["speed"]) & (plans["wait"] < elapsed)
            plans["detour"][bent], plans["wait"][bent] = wanted[bent, LEVEL], elapsed / 2
        return wanted

    def _settling(self, others: Array, owner: Array) -> Array:
        """Which of the others are within a berth of where they mean to stay, and either give way or are at rest."""
        slow = np.abs(others["command"]) < STILL * self.bodies["speed"][owner, LEVEL]
        there = (np.abs(others["goal"] - others["lead"]) < self.berth) & (others["chase"] == 0)
        return np.asarray(there & (slow | (others["burden"] < 1)))


def distinct(plans: Array) -> Array:
    """Which plans are an aircraft's first. A pursuer has a second, for flying straight on."""
    return np.asarray((plans["quarry"] > -np.inf) | (plans["chase"] == 0))


def guard_for(fleet: Fleet, index: int, kinds: Array, airspace: Airspace) -> Guard:
    """The guard of one drone of the fleet."""
    safety, settings = fleet.safety, fleet.avoidance
    arguments = kinds[[index]], kinds, airspace, safety.separation, safety.stacking is not None
    if settings.method == "analytic":
        return Guard(*arguments)
    guard = LearnedGuard(*arguments)
    guard.weights = learned.unpacked(settings.packed or learned.read(learned.SHIPPED))
    guard.detours, guard.delay = settings.method == "both", safety.link_delay + fleet.airframe(index).delay
    return guard
