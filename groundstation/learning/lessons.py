"""Samples for kernel tracking, from a log.

A log holds setpoints, and the samples need the gate's commands. So the position loop is run backwards: on each tick the
command is the one that would have given the logged setpoint. That serves even for a flight that Covey did not fly.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from groundstation.learning import logs
from groundstation.learning.tracks import Track
from onboard.airborne import hovering
from onboard.behaviours import transitions
from onboard.behaviours.transitions import COMMAND, LONGEST_TICK, MOST, POSITION, RAMP, Reading
from onboard.errors import CoveyError
from onboard.fleet import TICK, Airframe, Fleet
from onboard.kernel.model import Form
from onboard.safety.stopping import advance, body_of
from onboard.safety.tracking import Tracker
from onboard.vectors import LEVEL, Array, to_planes

USED = 120.0  # s of the log, where its setpoints are liveliest
BRIDGED = 0.5  # s; across a longer gap the reference starts afresh
LEEWAY = 1.3  # times the reference's limits; a transition beyond that could not happen under the gate


def lessons(
    path: Path, fleet: Fleet, ids: Sequence[int], frame: str = "enu", names: dict[str, str] | None = None
) -> dict[int, Array]:
    """For each drone, from its own track. A log of one aircraft serves them all."""
    fleet.must_have(ids)
    log, found = logs.read(path, frame, names), {}
    for drone in ids:
        track = next((track for track in log.tracks if track.id == drone or len(log.tracks) == 1), None)
        if track is None:
            raise CoveyError(f"{path}: drone {drone} is not in it; name another log, or leave that drone out")
        if track.velocity is None or track.setpoints is None or track.kind != "velocity":
            raise CoveyError(f"{path}: drone {track.id} has no velocities and velocity setpoints; name a log with both")
        motion = np.column_stack([track.position, track.velocity, track.setpoints.at(track.time)])
        found[drone] = _spread(_samples(track, motion, fleet.airframe(fleet.ids.index(drone))))
        if lack := transitions.lack(found[drone]):
            raise CoveyError(f"{path}: drone {track.id} {lack}; name another log, or fly `covey calibrate`")
    return found


def _samples(track: Track, motion: Array, airframe: Airframe) -> Array:
    usable = track.flying & np.isfinite(motion).all(1)
    time, motion, readings = track.time[usable], motion[usable], []
    if len(time):
        changed = np.hypot(*np.diff(motion[:, 6:8], axis=0, prepend=motion[:1, 6:8]).T).cumsum()
        ends = time.searchsorted(time + USED) - 1
        first = int((changed[ends] - changed).argmax())
        rows = np.arange(first, ends[first] + 1)
        for stretch in np.split(rows, np.flatnonzero(np.diff(time[rows]) > BRIDGED) + 1):
            readings += _readings(time[stretch], motion[stretch], airframe)
    samples, limits = transitions.transitions(readings), body_of(airframe)[LEVEL]
    samples[..., POSITION] -= samples[:, :1, POSITION]
    flyable = np.abs(samples[..., [COMMAND, RAMP]]) <= LEEWAY * np.array([limits["speed"], limits["accel"]])
    return samples.compress(flyable.all((1, 2)), 0)


def _readings(time: Array, motion: Array, airframe: Airframe) -> list[Reading]:
    tracker, ticks, readings = Tracker(body_of(airframe), airframe), np.arange(time[0], time[-1], TICK), []
    filled = np.column_stack([np.interp(ticks, time, column) for column in motion.T]).reshape(-1, 3, 3)
    gaps = np.diff(time)[np.minimum(time.searchsorted(ticks, "right"), len(time) - 1) - 1]
    for now, gap, (position, velocity, setpoint) in zip(ticks, gaps, filled, strict=True):
        advance(tracker.body, TICK)
        tracker.measure(now, hovering(position, velocity), bound=True)
        if not tracker.placed:
            tracker.anchor(slice(None), moving=True)
        elif gap <= LONGEST_TICK:
            readings.append(transitions.reading(tracker, now))
        for _ in range(2):  # the correction depends a little on the command
            tracker.body["command"] += to_planes(setpoint) - tracker.setpoint()
    return readings


def _spread(samples: Array) -> Array:
    """At most MOST of them, each the furthest from those already taken. A long hover then counts for little."""
    if len(samples) <= MOST:
        return samples
    inputs, _ = Form.HOLONOMIC.samples(*transitions.parts(samples))
    taken, nearest = [0], np.full(len(inputs), np.inf)
    while len(taken) < MOST:
        nearest = np.minimum(nearest, ((inputs - inputs[taken[-1]]) ** 2).sum(1))
        taken.append(int(nearest.argmax()))
    return samples[taken]
