"""The companion itself: its disk, its power, and the time that it takes over a tick."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onboard import blackbox
from onboard.agent import Agent
from onboard.airborne import fleet_of, hovering, launched
from onboard.doctor import Finding
from onboard.fleet import TICK, Fence, Fleet
from onboard.runtime import DEADLINE
from onboard.safety.spacing import smallest_spacing
from onboard.vectors import LEVEL, to_ned

SENSORS = Path("/sys/class/hwmon")
CROWD, TICKS = 12, 200  # the most drones in the timed flight, and its length
HEADROOM = 0.5  # share of the deadline that the step may take; the link, the radio and the black box need the rest


def disk(boxes: Path) -> Finding:
    folder = next(path for path in (boxes.absolute(), *boxes.absolute().parents) if path.exists())
    free, needed = shutil.disk_usage(folder).free / 1e6, blackbox.MAX_FILE / 1e6
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        fix = "give this user the folder or name another with --black-box; a card that turns read-only is worn out"
        return Finding("disk", f"black boxes cannot be written in {folder}", fix)
    fix = f"free {needed:.0f} MB, or a flight may go unrecorded; gather the old black boxes, then delete them"
    return Finding("disk", f"{free:,.0f} MB free for {boxes}", fix * (free < needed))


def power() -> Iterator[Finding]:
    """A Raspberry Pi watches its own supply. Other boards give no finding."""
    for alarm in SENSORS.glob("*/in0_lcrit_alarm"):
        if alarm.with_name("name").read_text().strip() != "rpi_volt":
            continue
        if int(alarm.read_text()):
            yield Finding("power", "undervoltage", "give it a 5 V regulator of its own, not the autopilot's port")
        else:
            yield Finding("power", "no undervoltage under load")


def tick(fleet: Fleet, index: int) -> Finding:
    count, took = int(np.clip(len(fleet.drones), 2, CROWD)), []
    for agent, seconds in swap(fleet, index, count, TICKS):
        if agent.guard.failure:  # it brakes instead, which takes no time
            return Finding("tick", f"the step fails: {agent.guard.failure!r}", "install Covey again, from a new bundle")
        took.append(seconds)
    usual, worst = 1000 * np.percentile(took, (50, 99))
    seen = f"p50 {usual:.1f} ms and p99 {worst:.1f} ms of {1000 * DEADLINE:.0f}, among {count} drones"
    fix = "stop other programs, cool the board, or use a faster one; the agent brakes whenever a tick is late"
    return Finding("tick", seen, fix * bool(worst > 1000 * HEADROOM * DEADLINE))


def swap(fleet: Fleet, index: int, count: int, ticks: int) -> Iterator[tuple[Agent, float]]:
    """Real agents of this airframe swap sides of a circle, on perfect vehicles. Gives each step's agent and seconds."""
    fleet = fleet_of([fleet.airframe(index)] * count, fleet.safety, Fence())
    radius = float(smallest_spacing(fleet, 0.0)[LEVEL]) * max(count / 4, 1.5)
    ring = radius * np.exp(2j * np.pi * np.arange(count) / count)
    starts = to_ned(np.column_stack([ring, np.full(count, -20.0)]))
    agents = [launched(fleet, i, 0.0, start, start * (-1, -1, 1)) for i, start in enumerate(starts)]
    frames = [b""] * count
    for step in range(1, ticks):
        for i, agent in enumerate(agents):
            body = agent.body
            vehicle = hovering(to_ned(body["position"] + TICK * body["velocity"]), to_ned(body["velocity"]).copy())
            began = time.perf_counter()
            frames[i] = agent.step(step * TICK, vehicle, frames).frame
            yield agent, time.perf_counter() - began
