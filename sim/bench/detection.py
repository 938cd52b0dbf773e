"""How soon drones notice a neighbour that stops cooperating, and how often they accuse one that has not.

Real agents on unequal airframes fly from goal to goal, in wind and gusts, with estimator errors at their stated
bounds and a lossy radio. The simulator's truth says who misbehaves, and from when.
"""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from groundstation.cli import say
from onboard.airborne import fleet_of
from onboard.fleet import TICK, Airframe, Fence, Safety
from onboard.safety.clearance import clearance
from onboard.vectors import LEVEL, Array, to_planes
from sim.bench.crossings import Case, layout
from sim.radio import Conditions
from sim.rogues import AIRCRAFT, ROGUES, corrupt
from sim.sky import Sky

DRONES, REPEATS = 8, 4  # in a flight; flights of each fault, and of none
AIRFRAMES = (
    Airframe(),
    Airframe(max_speed=4, max_accel=1.5, max_jerk=3, delay=0.15),
    Airframe(max_speed=7, max_accel=3.5, max_jerk=8),
)
ERRORS = (0.2, 0.45), (0.5, 0.7)  # m of position and of tracking: good GPS in light gusts, and the defaults
WIND, RISING = 8.0, 8.0  # m/s at most, and s in which it gets up
LOSS, DELAY = 0.3, (0.05, 0.2)  # at most; s
BEGINS, LASTS, SECONDS = (4.0, 8.0), 6.0, 28.0  # s: the fault's start and length, and the flight's
WITHIN, NEAR = 2.0, 30.0  # s allowed, to each drone that is within this many m when the misconduct begins
RESTS = 3.0  # s at a goal, on average, before the next


@dataclass
class Outcome:
    delays: list[float] = field(default_factory=list)  # s from the misconduct to each neighbour's suspicion, or inf
    since_fault: list[float] = field(default_factory=list)  # the same, from when the fault was switched on
    pairs: int = 0  # of an observer and a peer, both sound
    accused: int = 0  # of those, the pairs with a suspicion at any time
    suspected: int = 0  # observers that ever suspected the faulty drone
    forgave: int = 0  # and no longer did at the end
    too_close: int = 0  # sound drones that came within the separation of a sound one
    touched: int = 0  # and of the faulty one


def fly(fault: str | None, seed: int | tuple[int, ...], drones: int = DRONES, seconds: float = SECONDS) -> Outcome:
    """Drone 0 has the fault for a while."""
    rng = np.random.default_rng(seed)
    sky, wind, begins = _sky(drones, rng), WIND * rng.random() * np.exp(2j * np.pi * rng.random()), rng.uniform(*BEGINS)
    first, onset = np.full((drones, drones), np.inf), np.full(drones, np.inf)  # by observer
    began = np.zeros(drones, bool)
    while sky.now < seconds:
        active = bool(fault) and begins <= sky.now < begins + LASTS
        corrupt(sky.agents[0], fault if active else None)
        sky.craft.wind[LEVEL] = wind * min(sky.now / RISING, 1.0)
        sky.step()
        if active and sky.now < begins + LASTS - WITHIN and (new := _wronged(sky, str(fault)) & ~began).any():
            began |= new
            onset[new & (np.abs(_places(sky.truth) - _places(sky.truth)[0]) < NEAR)] = sky.now
        for index, agent in sky.agents.items():
            for peer in agent.suspicion.suspects:
                first[index, peer] = min(first[index, peer], sky.now)
            if agent.task.goto and agent.task.goto.left[0] < 1 and rng.random() < TICK / RESTS:
                agent.task.go(to_planes(layout(Case(1, False, Conditions()), rng)[1, 0]))
    sound, watching = slice(int(bool(fault)), None), np.flatnonzero(np.isfinite(onset[1:])) + 1
    places = _places(np.array(sky.track))
    close = (
        np.abs(places[:, :, None] - places[:, None]).min(0) + np.diag([np.inf] * drones) < sky.fleet.safety.separation
    )
    suspicious = np.flatnonzero(np.isfinite(first[:, 0]) & bool(fault)).tolist()
    return Outcome(
        delays=np.maximum(first[watching, 0] - onset[watching], 0.0).tolist(),
        since_fault=(first[watching, 0] - begins).tolist(),
        pairs=first[sound, sound].size - len(first[sound]),
        accused=int(np.isfinite(first[sound, sound]).sum() + (first[:, 0] < begins).sum() * bool(fault)),
        suspected=len(suspicious),
        forgave=sum(0 not in sky.agents[index].suspicion.suspects for index in suspicious),
        too_close=int(close[sound, sound].any(1).sum()),
        touched=int(close[0].sum()) * bool(fault),
    )


def run(seed: int) -> dict[str, object]:
    flights: dict[str | None, list[Outcome]] = {}
    for number, fault in enumerate((*ROGUES, None)):
        say(f"detection: {fault or 'no fault'}")
        flights[fault] = [fly(fault, (seed, number, repeat)) for repeat in range(REPEATS)]
    every = [outcome for outcomes in flights.values() for outcome in outcomes]
    return {
        "detection_recall": _recall([delay for outcome in every for delay in outcome.delays]),
        "false_alarm_rate": round(sum(o.accused for o in every) / sum(o.pairs for o in every), 4),
        "detection": {
            "flights": len(every),
            "sound_pairs": sum(outcome.pairs for outcome in every),
            "false_alarms": sum(outcome.accused for outcome in every),
            "too_close_to_peer": sum(outcome.too_close for outcome in every),
            **{fault: _score(flights[fault]) for fault in ROGUES},
        },
    }


def _score(outcomes: list[Outcome]) -> dict[str, object]:
    delays = [delay for outcome in outcomes for delay in outcome.delays]
    noticed = [delay for delay in delays if delay < np.inf]
    return {
        "observers": len(delays),
        "recall": _recall(delays),
        "recall_from_fault": _recall([delay for outcome in outcomes for delay in outcome.since_fault]),
        "median_s": round(float(np.median(noticed)), 2) if noticed else None,
        **{name: sum(getattr(outcome, name) for outcome in outcomes) for name in ("suspected", "forgave", "touched")},
    }


def _recall(delays: list[float]) -> float | None:
    return round(float(np.mean(np.array(delays) <= WITHIN)), 3) if delays else None


def _sky(drones: int, rng: np.random.Generator) -> Sky:
    position, tracking = ERRORS[rng.integers(len(ERRORS))]
    kinds = [AIRFRAMES[i] for i in rng.integers(len(AIRFRAMES), size=drones)]
    airframes = [replace(kind, position_error=position, tracking_error=tracking) for kind in kinds]
    radio = Conditions(DELAY, LOSS * rng.random(), burst=3.0)
    starts, goals = layout(Case(drones, False, radio), rng)
    return Sky(fleet_of(airframes, Safety(), Fence()), starts, goals, radio, int(rng.integers(2**32)))


def _places(points: Array) -> Array:
    return to_planes(points)[..., LEVEL]


def _wronged(sky: Sky, fault: str) -> Array:
    """The drones towards which drone 0 now misbehaves. Until then, it does nothing that a sound drone may not do."""
    rogue, airframe, count = sky.agents[0], sky.fleet.airframe(0), len(sky.agents)
    if fault in AIRCRAFT:  # once it is outside its stated bound
        meant = rogue.body["position"][LEVEL] - airframe.delay * rogue.body["velocity"][LEVEL]
        return np.full(count, abs(_places(rogue.vehicle.position) - meant) > airframe.tracking_error)
    if fault == "barge":  # once its stopping path is inside a drone's margin
        bodies = np.array([agent.body for agent in sky.agents.values()])
        bodies["margin"][0] += sky.fleet.safety.separation
        tubes = rogue.guard.horizon.tube(bodies[:, :1])
        gap, _ = clearance(tubes.take(np.zeros(count, int)), tubes)
        return np.asarray(gap.min((1, 2)) < -2 * rogue.guard.horizon.sag[LEVEL])
    return np.ones(count, bool)
