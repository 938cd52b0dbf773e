"""Vehicle models on simulated drones that are, and are not, what their fleet file says."""

from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from groundstation.learning.vehicle.bounds import propose
from groundstation.learning.vehicle.drift import CHANGED, check
from groundstation.learning.vehicle.training import Score, train
from onboard.fleet import Airframe
from onboard.vectors import LEVEL
from sim.airframes import ArduCopter, Px4Copter
from sim.worn import Condition, fly, ram

AIRFRAMES = Airframe(position_error=0.2), Airframe(autopilot="px4", position_error=0.2)  # RTK leaves no slack
DRAG = {"ardupilot": ArduCopter.DRAG[LEVEL], "px4": Px4Copter.DRAG[LEVEL]}
WEAR = "", "weak", "weak", "late", "slow", "weak late slow"
LEARNED, CHECKED, WATCHED, ONSET = 60.0, 90.0, 150.0, 15.0  # s
CHANGES = {
    "thrust_1.5": Condition(most=1.5),
    "thrust_2.5": Condition(most=2.5),
    "delay_0.1": Condition(late=0.1),
    "delay_0.2": Condition(late=0.2),
    "lag_0.3": Condition(slow=0.3),
}


class Trial(NamedTuple):
    worn: bool
    tightened: bool
    score: Score
    strayed: tuple[float, ...]  # share of tracking_error, under the stated bounds and then the proposed ones
    room: tuple[float, ...]  # m, likewise


def trial(stated: Airframe, condition: Condition, seed: int) -> Trial:
    """Learn from one flight, and try the proposal on others."""
    track, before = fly(stated, condition, LEARNED, seed)
    fit = train(track, stated)
    proposed = propose(fit.model, stated, [stated]).airframe
    strayed = before / stated.tracking_error, fly(proposed, condition, CHECKED, seed + 1)[1] / proposed.tracking_error
    rooms = {bounds: min(ram(stated, bounds, condition, seed + 2)) for bounds in {stated, proposed}}
    worn = condition != Condition(wind=condition.wind)
    return Trial(worn, proposed != stated, fit.trace.score(), strayed, (rooms[stated], rooms[proposed]))


def _condition(rng: np.random.Generator, airframe: Airframe, wear: str) -> Condition:
    wind, spare, late, slow = rng.uniform((0, 0.6, 0.15, 0.2), (5, 1.6, 0.45, 0.6)).tolist()
    most = DRAG[airframe.autopilot] * wind + spare  # it can at least hover
    return Condition(most if "weak" in wear else None, late * ("late" in wear), slow * ("slow" in wear), wind=wind)


def _bounds(rng: np.random.Generator) -> dict[str, Any]:
    cases = [(airframe, _condition(rng, airframe, wear)) for airframe in AIRFRAMES for wear in WEAR * 2]
    trials = [trial(*case, int(rng.integers(2**32))) for case in tqdm(cases, "Bounds", leave=False, disable=None)]
    strayed, room = np.array([t.strayed for t in trials]).T, np.array([t.room for t in trials]).T
    scores = np.median([t.score for t in trials], 0).round(3).tolist()
    return {
        "drones": len(trials),
        "sound": sum(not t.worn for t in trials),
        "sound_tightened": sum(t.tightened and not t.worn for t in trials),
        "median_held_out": dict(zip(Score._fields, scores, strict=True)),
    } | {
        name: {
            "beyond_tracking_error": int((strayed[i] > 1).sum()),
            "most_of_tracking_error": round(float(strayed[i].max()), 2),
            "breaches": int((room[i] < 0).sum()),
            "least_room_m": round(float(room[i].min()), 2),
        }
        for i, name in enumerate(("stated", "proposed"))
    }


def _flag(rng: np.random.Generator) -> dict[str, Any]:
    """Each model meets other days: more or less wind, another pace, another radio."""
    false, waits = list[bool](), {name: list[float]() for name in CHANGES}
    for airframe in tqdm(AIRFRAMES * 3, "Flag", leave=False, disable=None):
        seeds = iter(rng.integers(2**32, size=16).tolist())
        model = train(fly(airframe, Condition(wind=rng.uniform(0, 4)), LEARNED, next(seeds))[0], airframe).model
        for wind, loss, pace in rng.uniform((0, 0, 0.3), (8, 0.3, 1), (4, 3)):
            track, _ = fly(airframe, Condition(wind=wind, loss=loss), WATCHED, next(seeds), pace)
            false.append(check(model, track).verdict == CHANGED)
        for name, change in CHANGES.items():
            track, _ = fly(airframe, change._replace(onset=ONSET, wind=rng.uniform(0, 4)), ONSET + 45, next(seeds))
            if (since := check(model, track).since) is not None and since >= ONSET:
                waits[name].append(since - ONSET)
    return {
        "sound_flights": len(false),
        "sound_minutes": len(false) * WATCHED / 60,
        "false_alarms": sum(false),
        "flights_per_change": 3 * len(AIRFRAMES),
    } | {
        name: {"flagged": len(found), "median_s": round(float(np.median(found)), 1) if found else None}
        for name, found in waits.items()
    }


def run(seed: int) -> dict[str, object]:
    first, second = np.random.default_rng(seed).spawn(2)
    return {"bounds": _bounds(first), "flag": _flag(second)}
