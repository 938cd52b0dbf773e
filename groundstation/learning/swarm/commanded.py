"""The graph from each drone's logged commands, for other swarms than Covey's.

A command is the controller's own output, so it shows the law with none of the vehicle's response in the way. Each is
regressed on the drone's distances from the others and on its own velocity, with any scale and sign on each axis.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from groundstation.learning.swarm import edges
from groundstation.learning.swarm.edges import Edges
from groundstation.learning.swarm.episodes import MAX_DRONES, STEP, Episode, spread
from groundstation.learning.tracks import Log
from onboard.vectors import TINY, Array

SWITCH = 20.0  # usual changes of command; when most drones' commands jump by more, the controller has changed
MAX_ROWS, MAX_PIECES = 2000, 20
EXPLAINED = 0.98  # share of the commands' variance that the law must account for
MEMORY = 0.2  # s over which a miss stays alike


class Commanded(NamedTuple):
    edges: Edges
    start: float  # s; the stretch in which the commands followed a consensus law
    end: float


def commanded(log: Log, within: Sequence[Episode] = ()) -> Commanded | None:
    """From the whole log, or only from the commands given `within` those episodes."""
    tracks = log.tracks
    if not 2 <= len(tracks) <= MAX_DRONES or any(t.formation is not None or t.kind == "position" for t in tracks):
        return None
    time = tracks[0].time
    signals = [track.setpoints.at(time)[:, :2] for track in tracks if track.setpoints]
    if len(signals) < len(tracks) or len(time) < 2:
        return None
    commands, columns = np.stack(signals, 1), []
    for track in tracks:
        velocity = np.gradient(track.position, track.time, axis=0) if track.velocity is None else track.velocity
        columns.append([np.interp(time, track.time, axis) for axis in (*track.position.T[:2], *velocity.T[:2])])
    motion = np.transpose(columns, (2, 0, 1))
    steering = np.nan_to_num(log.steering.at(time, 0.0)[:, :2]) if log.steering else np.zeros((len(time), 2))
    jumps = np.median(np.abs(np.diff(np.nan_to_num(commands), axis=0)).max(-1), axis=1)
    cuts = np.flatnonzero((jumps > SWITCH * np.median(jumps)) & ~np.diff(steering, axis=0).any(1)) + 1
    pieces = sorted(itertools.pairwise([0, *cuts, len(time)]), key=lambda ends: ends[0] - ends[1])
    allowed = np.full(len(time), not within)
    for episode in within:
        allowed |= (time >= episode.start) & (time <= episode.start + STEP * (len(episode.seen) - 1))
    for first, end in pieces[:MAX_PIECES]:
        rows = first + np.flatnonzero(allowed[first:end])
        rows = rows[spread(np.ones(len(rows)), MAX_ROWS)]
        independent = min(len(rows), allowed[first:end].mean() * (time[end - 1] - time[first]) / MEMORY)
        if found := _graph(commands[rows], motion[rows], steering[rows], independent):
            return Commanded(found, float(time[first]), float(time[end - 1]))
    return None


def _graph(commands: Array, motion: Array, steering: Array, independent: float) -> Edges | None:
    count = commands.shape[1]
    if independent < 3 * count:
        return None
    estimates, variances = np.zeros((2, count, count, 2))
    for drone, axis in itertools.product(range(count), range(2)):
        command, others = commands[:, drone, axis], np.arange(count) != drone
        size = np.where(np.isfinite(command + motion[:, drone, 2 + axis]), np.abs(command), np.inf)
        if (rows := size < size[np.isfinite(size)].max(initial=0.0)).sum() < 3 * count:  # the largest may be clipped
            return None
        apart = motion[:, others, axis] - motion[:, drone, axis, None]
        design, wanted = np.column_stack([apart, motion[:, drone, 2 + axis], steering[:, axis]])[rows], command[rows]
        design, wanted = design - design.mean(0), wanted - wanted.mean()
        slopes = np.linalg.lstsq(design, wanted)[0]
        if (miss := wanted - design @ slopes).var() >= (1 - EXPLAINED) * wanted.var():
            return None
        estimates[drone, others, axis] = slopes[: count - 1]
        variances[drone, others, axis] = edges.deviations(design, miss, independent - count - 2)[: count - 1] ** 2
    scale = estimates.sum((0, 1)) + TINY  # of each axis, with its sign
    precision = scale**2 / (variances + TINY)
    total, weighted = ((part + part.swapaxes(0, 1)).sum(-1) for part in (precision, precision * estimates / scale))
    return edges.judge((weighted / total).clip(0), total[np.triu_indices(count, 1)] ** -0.5)
