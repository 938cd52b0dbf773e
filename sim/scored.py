"""A scripted flight in real processes, scored by the simulators' truth."""

import time
from collections.abc import Callable

import psutil

from groundstation.cli import say
from onboard.errors import CoveyError
from sim.flights import Operator, Steps
from sim.sitl import Rehearsal
from sim.summary import ON_THE_GROUND, summary


async def fly(rehearsal: Rehearsal, flight: Callable[[Operator], Steps]) -> dict[str, object]:
    marks: dict[str, tuple[float, dict[int, tuple[float, float]]]] = {}
    launched = time.monotonic() - (time.time() - psutil.Process().create_time())

    def mark(stage: str) -> None:
        marks[stage] = time.monotonic(), rehearsal.processes.usage("agent")
        say(f"{time.monotonic() - launched:6.1f} s  {stage}")

    operator, failure = Operator(rehearsal.service.station, rehearsal.service.command, mark), None
    try:
        await rehearsal.service.run(None for _ in zip(flight(operator), rehearsal.watch(), strict=False))
    except CoveyError as error:
        if "Forming up" not in marks:  # there is no flight to score
            raise
        failure = str(error)
    began, now = marks["Taking off"][0], time.monotonic()
    track = rehearsal.truth.track(began)
    risen = (track[0, :, 2] - track[..., 2]).max(1) > ON_THE_GROUND
    (start, before), (end, after) = marks["Forming up"], marks[next(reversed(marks))]
    cpu = max(after[pid][0] - before[pid][0] for pid in after.keys() & before.keys()) / max(end - start, 1e-3)
    return summary(operator, track, failure) | {
        "agent_rss_mb": round(max(rss for _, usage in marks.values() for _, rss in usage.values()), 1),
        "agent_cpu_percent": round(100 * cpu, 1),
        "first_airborne_s": round(began - launched + (now - began) * float(risen.argmax()) / len(track), 1),
    }
