"""`covey bench flocking`: the search, the network that mimics it, and the Vicsek model, flown from the same starts."""

import itertools
import time

import numpy as np

from groundstation.cli import say
from onboard.behaviours.flocking import network
from sim.flocking import pilots
from sim.flocking.flock import SETTLING, Flock, Pilot, fly, measures

AGENTS, STEPS, FLIGHTS = 50, 1000, 5  # on consecutive seeds
# Flights and steps at each size. The search's cost grows faster than the square of the size.
SIZES = {5: (4, 500), 10: (4, 500), 20: (4, 500), 50: (2, 500), 100: (1, 500), 200: (1, 200), 500: (1, 150)}
SHORT = 300  # steps of a flight that tests an assumption, or steering
FIRST_ORDERS, ITERATIONS = (0.8, 1.0), 4
ON_COURSE = np.radians(15)

Figures = dict[str, float]


def run(seed: int) -> dict[str, object]:
    layers = network.load()
    rules = pilots.rules(layers)
    (start,) = fly(rules["search"], AGENTS, 1, seed)  # which compiles it
    say(f"{AGENTS} agents")
    standard = {name: _flown(pilot, AGENTS, FLIGHTS, STEPS, seed) for name, pilot in rules.items()}
    result: dict[str, object] = {
        "seed": seed,
        **standard["search"],
        **{f"{name}_{key}": value for name in ("network", "vicsek") for key, value in standard[name].items()},
        "decision_us": _decision_us(layers, start),
    }
    say("steering")
    result["steering"] = {
        "search": _steering(pilots.search(), pilots.SEARCH_STEERING, seed),
        "network": _steering(pilots.network(layers), pilots.NETWORK_STEERING, seed),
    }
    say("assumptions about the others")
    result["assuming_order"] = {
        f"from_{first}": [
            round(order, 4)
            for order in itertools.islice(pilots.fixed_point(first, AGENTS, SHORT, seed), ITERATIONS + 1)
        ]
        for first in FIRST_ORDERS
    }
    result["assuming_network"] = _flown(pilots.following(pilots.search(rules["network"])), AGENTS, 2, SHORT, seed)
    sizes = {}
    for agents, (flights, steps) in SIZES.items():
        say(f"{agents} agents")
        sizes[str(agents)] = {name: _flown(pilot, agents, flights, steps, seed) for name, pilot in rules.items()}
    return result | {"sizes": sizes}


def _flown(pilot: Pilot, agents: int, flights: int, steps: int, seed: int) -> Figures:
    """Means over the flights. Time is the processor's, for one thread."""
    rows = []
    for repeat in range(flights):
        began = time.thread_time()
        flight = fly(pilot, agents, steps, seed + repeat)
        step_ms = 1e3 * (time.thread_time() - began) / steps
        rows.append(measures(flight) | {"step_ms": step_ms})
    return _means(rows)


def _means(rows: list[Figures]) -> Figures:
    return {key: round(float(np.mean([row[key] for row in rows])), 4) for key in rows[0]}


def _decision_us(layers: network.Layers, flock: Flock) -> float:
    """One agent at a time, as on a drone: from where the others are and were, through both views, to its move."""
    everyone = list(flock.offsets().astype(complex)) * 40
    began = time.thread_time()
    for offsets in everyone:
        network.predict(layers, network.senses(offsets)).argmax()
    return round(1e6 * (time.thread_time() - began) / len(everyone), 1)


def _steering(judge: pilots.Judge, weight: float, seed: int) -> Figures:
    """A settled flock is told to turn a right angle."""
    rows = []
    for repeat in range(FLIGHTS):
        settled = fly(pilots.following(judge), AGENTS, SETTLING, seed + repeat)[-1]
        course = 1j * settled.heading.mean()
        flight = fly(pilots.following(pilots.steered(judge, course, weight)), settled, SHORT - SETTLING, seed + repeat)
        errors = np.abs(np.angle([flock.heading.mean() / course for flock in flight]))
        steps = np.append(errors < ON_COURSE, True).argmax() + 1
        rows.append({"steps_to_turn": float(steps), "cohesion": flight[-1].cohesion()})
    return _means(rows)
