"""Look-ahead: choose a detour early, so that the barrier seldom has to brake. No promise rests on it.

Each drone forecasts a few dozen plans of its own beside the plans that its peers have shared, and takes the one with
the least cost: the time to arrive, plus a price on conflicts. Separation is decided where drones would stop, so
conflicts are measured between stopping points. Each round keeps the best plan so far and tries new ones, so the fleet
improves its joint plan as it flies. Everyone prefers to turn right, which breaks symmetry.

Lengths are in *berths*, the distance that the gate keeps between two drones at rest, and costs are in seconds.
"""

import numpy as np

from onboard.safety import evasion
from onboard.safety.plans import EVEN, STEPS, arrival, beside, forecast
from onboard.vectors import TINY, Array, along, capped, dot, unit

STOPS, CROSSINGS = 1.15, 1.4  # the foresight is this many times to stop, and to cross a berth
LONGEST = 0.8  # share of the foresight that a detour may last

BUFFER = 0.16  # berths that a plan keeps to spare
DOUBT = 2.0  # times the usual growth of a peer's region, which is far larger after a lost frame
SMEAR = 0.3  # share of its overrun by which a stopping place reaches ahead and behind
CONFLICT = 3.4  # cost of a second spent d berths too close, over d·(GRAZE + d)
GRAZE = 0.7
FADE = 5.0  # that cost falls by e^FADE over the foresight, since later rounds can mend later conflicts

LEFT = 0.2  # cost of the time spent flying to the left
LOYALTY = 0.012  # share of the foresight that a new plan must save, lest two drones dodge in step
PARKED = 0.06  # what a parked drone's time is worth
GIVES_WAY = 0.2  # what a conflict with a parked drone is worth to one that is not

NUDGES, FRESH, ROUNDS = 18, 28, 61  # changes to the present plan and new plans in a round; rounds until they repeat
ARCS = 24  # of the new plans, those that give way to evasive ones when a pursuer is in sight
NUDGE = 0.5  # the largest change, as a share of the cruising speed and of the foresight
_SOON = np.exp(-FADE * (np.arange(STEPS) + 0.5) / STEPS)


def _spread(count: int) -> Array:
    """(3, ROUNDS, count) numbers that fill the unit cube evenly: multiples of irrational numbers, modulo one."""
    multiples: Array = np.sqrt([2, 3, 5])[:, None] * np.arange(1, ROUNDS * count + 1) % 1
    return multiples.reshape(3, ROUNDS, count)


_NUDGES, _FRESH, _ARCS = _spread(NUDGES), _spread(FRESH), _spread(ARCS)


def foresight(level: Array, berth: float) -> Array:
    """Seconds to look ahead."""
    stopping = level["speed"] / level["accel"] + level["lag"] + level["overrun"]
    seconds: Array = STOPS * stopping + CROSSINGS * berth / level["speed"]
    return seconds


def replan(own: Array, others: Array, owner: Array, seconds: Array, berth: float, rounds: Array) -> Array:
    """Each of n plans, with its best detour. Drone `owner[k]` must clear `others[k]`, and `owner` ascends."""
    heading = np.where(own["goal"] == own["lead"], 1, unit(own["goal"] - own["lead"]))[:, None]
    tried = _candidates(own, heading, seconds[:, None], rounds % ROUNDS)
    if (chasing := others["chase"] > 0).any():
        pursuers, (hunted, prey) = others[chasing], np.unique(owner[chasing], return_inverse=True)
        tried[hunted, -ARCS:] = evasion.arcs(
            own[hunted], seconds[hunted], _ARCS[:, rounds[hunted] % ROUNDS], pursuers, prey
        )
        others, owner = others[~chasing], owner[~chasing]
    step, count = seconds / STEPS, tried.size
    plans = np.concatenate([tried.ravel(), others])
    lead, command = forecast(plans, np.concatenate([step.repeat(tried.shape[1]), step[owner]]))
    speed, (accel, overrun) = np.abs(command), np.array([plans["accel"], plans["overrun"]], "f4")
    halt = lead + command * (speed / (2 * accel))
    places = np.array([halt + command * (overrun / 2), command])

    def mine(values: Array) -> Array:
        return values[..., :count].reshape(*values.shape[:-1], *tried.shape)

    conflict = _conflict(own, tried["wait"] / step[:, None], mine(places), others, places[..., count:], owner, berth)
    cost, cruise = arrival(own, mine(halt), mine(speed), step[:, None], berth), own["cruise"].astype("f4")[:, None]
    if chasing.any():
        flown = mine(np.array([lead, command]))[:, :, hunted]
        cost[hunted], danger = evasion.chased(tried[hunted], flown, step[hunted], pursuers, prey, berth)
        conflict[hunted] = conflict[hunted] * np.where(danger[:, :1] > 0, evasion.CROWDED, 1.0) + danger
    cost *= np.where(own["parked"], PARKED, 1.0)[:, None]
    cost += CONFLICT * step[:, None] * conflict
    cost += (
        LEFT
        * np.maximum(dot(tried["detour"], -1j * heading), 0.0)
        * np.minimum(tried["wait"], seconds[:, None])
        / cruise
    )
    cost[:, 1] -= LOYALTY * seconds
    best: Array = tried[np.arange(len(own)), np.where(conflict[:, 0] > 0, cost.argmin(1), 0)]
    return best


def _candidates(own: Array, heading: Array, seconds: Array, rounds: Array) -> Array:
    """For each drone: the direct plan, its present one, changes to that, and new ones."""
    tried = own[:, None].repeat(2 + NUDGES + FRESH, 1)
    cruise, active = own["cruise"][:, None], own["wait"][:, None] > 0
    direct = capped(heading * np.sqrt(2 * own["accel"] * np.abs(own["goal"] - own["lead"]))[:, None], cruise)
    detour, wait = np.where(active, own["detour"][:, None], direct), np.where(active, own["wait"][:, None], seconds / 3)
    size, bearing, stretch = _NUDGES[:, rounds]
    nudged = capped(detour + NUDGE * cruise * size**2 * heading * np.exp(2j * np.pi * bearing), cruise)
    # Half of the changes to a plan at full speed stay at full speed.
    nudged[:, ::2] = np.where(np.abs(detour) > 0.9 * cruise, unit(nudged[:, ::2]) * cruise, nudged[:, ::2])
    wait = np.clip(wait + NUDGE * seconds * size * (stretch - 0.5), 0.0, LONGEST * seconds)
    # Most new plans are brief, fast and nearly direct. A parked drone has no direction to prefer.
    pace, turn, length = _FRESH[:, rounds]
    turn = 2 * turn - 1
    turn = np.where(own["parked"][:, None], turn, 0.3 * turn + 0.7 * turn**5)
    fresh = heading * cruise * np.minimum(2 * pace, 1.0) * np.exp(1j * np.pi * turn)
    tried["detour"][:, 2:] = np.hstack([nudged, fresh])
    tried["wait"][:, 2:] = np.hstack([wait, LONGEST * seconds * (0.05 + 0.95 * length**1.5)])
    tried["wait"][:, 0] = tried["curl"][:, 2:] = 0.0
    return tried


def _conflict(own: Array, steps: Array, mine: Array, others: Array, theirs: Array, owner: Array, berth: float) -> Array:
    """For each drone and candidate, how deeply and how soon it comes too close. Its detour lasts for `steps`.

    `mine` and `theirs` hold stopping points and commands, as (2, knots, drones, candidates) and (2, knots, pairs).
    """
    size, weight = _stakes(own.take(owner), others, np.abs(theirs[1, 1:]), berth)
    span = others["span"]
    my_smear, their_smear = ((SMEAR * plans["overrun"]).astype("f4") for plans in (own, others))

    # Only a few pairs of a peer and a step come near any candidate.
    centre = (mine[0, 1:] + mine[0, :-1]).mean(2) / 2
    radius = np.maximum(np.abs(mine[0, 1:] - centre[..., None]), np.abs(mine[0, :-1] - centre[..., None])).max(2)
    far = size + radius[:, owner] + np.abs(span) + np.abs(np.diff(theirs[0], axis=0)) / 2
    far += my_smear[owner] * own["cruise"][owner] + their_smear * np.abs(theirs[1, 1:])
    pair, k = np.nonzero((np.abs((theirs[0, 1:] + theirs[0, :-1]) / 2 - centre[:, owner]) < far).T)
    drone, total = owner[pair], np.zeros(steps.shape)
    if not len(pair):
        return total
    ends = np.array([k, k + 1])
    offset = theirs[0][ends, pair][..., None] - mine[0][ends, drone]
    if len(long := np.flatnonzero(span[pair])):
        offset[:, long] = beside(offset[:, long], np.zeros(1, "c8"), span[pair[long], None].astype("c8"))
    nearest = offset[0] + along(-offset[0], offset[1] - offset[0])
    distance = np.abs(nearest)
    smear = np.abs(dot(nearest, mine[1][k + 1, drone])) * my_smear[drone, None]
    smear += np.abs(dot(nearest, (theirs[1][k + 1, pair] * their_smear[pair])[:, None]))
    depth = np.maximum(size[k, pair].astype("f4")[:, None] - distance + smear / (distance + TINY), 0) / berth
    if len(walls := np.flatnonzero(others["fence"][pair])):  # after the detour, the route keeps clear of the fence
        depth[walls] *= k[walls, None] < steps[drone[walls]]
    cost = depth * (GRAZE + depth) * (weight[pair] * _SOON[k]).astype("f4")[:, None]
    starts = np.flatnonzero(np.diff(drone, prepend=-1))
    total[drone[starts]] = np.add.reduceat(cost, starts)
    return total


def _stakes(own: Array, others: Array, speed: Array, berth: float) -> tuple[Array, Array]:
    """For each pair: the distance to keep at each of the other's speeds, and the weight of falling short of it."""
    least = own["margin"] + others["margin"]
    growth = others["doubt"] * (others["accel"] * others["overrun"] + speed / 2)
    size = least + BUFFER * berth * ~others["fence"] + DOUBT * growth
    apart = np.abs(beside(own["goal"], others["goal"], others["span"]))
    # Goals may lie closer together than the buffer likes, and drones must still settle on them. If there is room for
    # only one, the first to arrive keeps its place.
    contested = apart < least
    ours = others["burden"] / EVEN  # 1 between equals
    moves = GIVES_WAY + (1 - GIVES_WAY) * np.clip(2 * (ours - 1), 0.0, 1.0)
    yields = np.where(own["parked"], ~contested, np.where(others["parked"] & ~contested, moves, 1.0))
    # The more sluggish drone plans for only a part of the distance, which leaves the rest to the other.
    size = np.where(contested, size, np.minimum(size, apart) * np.minimum(ours, 1.0) ** 2)
    return size, others["weight"] * yields
