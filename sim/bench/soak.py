"""Half an hour of twenty real agent processes, under a hostile operator and a fault every half minute."""

import asyncio
import itertools
import time

import numpy as np

from groundstation.cli import say
from groundstation.template import autopilots, fleet_text
from onboard import fleetfile
from onboard.fleet import TICK, Fleet
from onboard.safety.fence import Airspace
from onboard.vectors import LEVEL, to_planes
from sim.chance.hostile import Hostile
from sim.faults import Fault
from sim.flights import Operator
from sim.sitl import Setup, rehearse
from sim.summary import ON_THE_GROUND
from sim.trial import changed
from sim.world import nearest

DRONES, MINUTES = 20, 30.0
FAULTS = (
    *("loss=0.4@{}+25", "silence@{}+4", "partition=1,2@{}+15", "delay=0.3@{}+15"),
    *("deaf=2@{}+10", "dead-station@{}+20", "wind=4@{}+25", "dead-agent=1@{}+5"),
)
SAMPLES = 6  # of memory. Growth counts from halfway, since each behaviour takes some when it first runs.


def run(seed: int) -> dict[str, object]:
    stock = fleetfile.parse(fleet_text(autopilots("mixed", DRONES)))
    return asyncio.run(_soak(changed(stock, {"airframes.*.endurance": 10_000}), seed))


async def _soak(fleet: Fleet, seed: int) -> dict[str, object]:
    timetable = zip(range(10, round(60 * MINUTES), 30), itertools.cycle(FAULTS), strict=False)
    faults = [Fault.parse(text.format(start), fleet) for start, text in timetable]
    async with rehearse(fleet, Setup(faults=faults, seed=seed)) as rehearsal:
        service, watch = rehearsal.service, rehearsal.watch()
        operator = Operator(service.station, service.command, say)
        await service.run(None for _ in zip(operator.take_off(), watch, strict=False))
        began, memory = time.monotonic(), []
        orders = zip(Hostile(operator, np.random.default_rng(seed)).mischief(), watch, strict=False)
        for sample in range(1, SAMPLES + 1):
            end = began + 60 * MINUTES * sample / SAMPLES
            await service.run(None for _ in itertools.takewhile(lambda _: time.monotonic() < end, orders))  # noqa: B023
            memory.append({pid: rss for pid, (_, rss) in rehearsal.processes.usage("agent").items()})
            say(f"{(end - began) / 60:4.1f} min  the largest agent takes {max(memory[-1].values()):.1f} MB")
        track, hours = rehearsal.truth.track(began), (time.monotonic() - began) / 3600
    lasting, closest = memory[0].keys() & memory[-1].keys(), float(nearest(track).min())
    seconds = track[:: round(2 / TICK)]  # the track has two samples a tick
    airspace, failure = Airspace(fleet.fence), {}
    inside = all(airspace.allows(to_planes(places)[..., LEVEL]).all() for places in np.array_split(track, 1000))
    if not inside or -track[..., 2].min() > fleet.fence.ceiling:
        failure = {"failure": "a drone left the fence"}
    if closest < fleet.safety.separation:
        failure = {"failure": f"two drones came within {closest:.2f} m"}
    return {
        "drones": len(fleet.drones),
        "minutes": round(60 * hours, 1),
        "faults": len(faults),
        "drone_hours": round(hours * float((-track[..., 2] > ON_THE_GROUND).mean(0).sum()), 2),
        "flown_km": round(float(np.linalg.norm(np.diff(seconds, axis=0), axis=2).sum()) / 1000, 1),
        "separation_m": fleet.safety.separation,
        "closest_m": round(closest, 2),
        "agent_rss_mb": [round(float(np.mean([sample[pid] for pid in lasting])), 2) for sample in memory],
        "agent_growth_mb": round(max(memory[-1][pid] - memory[SAMPLES // 2 - 1][pid] for pid in lasting), 2),
    } | failure
