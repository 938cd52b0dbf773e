"""Any log that Covey learns from, as one kind of record. docs/vehicle-models.md gives the formats."""

import itertools
import operator
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from groundstation import flight, recording
from groundstation.learning import tables, tlogs
from groundstation.learning.tracks import Log, Signal, Track, expiring, rising
from groundstation.missions.text import check_size, size_of
from groundstation.samples import Sample, Sampler
from onboard import blackbox
from onboard.errors import CoveyError, naming
from onboard.fleet import Fleet
from onboard.orders import Order, Steer
from onboard.supervisor import ON_REFERENCE, Alert, Phase

MAX_BYTES = 200_000_000  # of a CSV or a tlog
_COLUMNS = [name for name in Sample._fields if name not in ("deaf", "suspects")]


def read(path: Path, frame: str = "enu", names: Mapping[str, str] | None = None) -> Log:
    """`frame` and `names` are for a CSV: what x, y and z mean, and the column that plays each named part."""
    path = flight.latest(path)
    if path.suffix.lower() == recording.SUFFIX:
        with flight.opened(path) as recorded:
            return of_flight(recorded)
    if path.suffix.lower() == blackbox.SUFFIX:
        header, ticks = blackbox.read(path)
        sampler = Sampler(header.fleet)
        return of_samples(path.name, header.fleet, (sampler.of_tick(header.node, tick) for tick in ticks), ())
    with naming(path):
        check_size(size_of(path), MAX_BYTES)
        return tlogs.read(path) if path.suffix.lower() == ".tlog" else tables.read(path, frame, names or {})


def of_flight(recorded: flight.Flight) -> Log:
    orders = [given.order for given in recorded.orders(skip=["load"])]
    return of_samples(recorded.path.name, recorded.fleet, recorded.samples(), orders)


def of_samples(name: str, fleet: Fleet, samples: Iterable[Sample], orders: Iterable[Order]) -> Log:
    """From a recording, or from what a running station has heard."""
    numbers, stream = operator.attrgetter(*_COLUMNS), iter(samples)
    blocks = [np.empty((0, len(_COLUMNS)))]
    while batch := [numbers(sample) for sample in itertools.islice(stream, 10_000)]:
        blocks.append(np.array(batch, float))
    table = np.concatenate(blocks)

    def columns(*names: str) -> list[int]:
        return [_COLUMNS.index(name) for name in names]

    drone, stamp, phase, formation, alerts = table[:, columns("drone", "stamp", "phase", "formation", "alerts")].T
    motion = table[:, columns("north", "east", "down", "v_north", "v_east", "v_down")]
    sent = table[:, columns("set_north", "set_east", "set_down")]
    phase, formation, alerts = np.nan_to_num([phase, formation, alerts]).astype(np.int64)
    located = (phase != Phase.STARTING) & (alerts & int(Alert.NO_POSITION) == 0) & np.isfinite(motion).all(1)
    if not located.any():
        raise CoveyError(f"{name}: no drone ever had a position; name another log")
    start, tracks = stamp[located].min(), []
    for i in sorted(fleet.ids):
        if len(rows := np.flatnonzero(located & (drone == i))):
            rows = rows[rising(stamp[rows])]
            time, flying = (stamp[rows] - start) / 1000, np.isin(phase[rows], ON_REFERENCE)
            setpoints = Signal(time, sent[rows]) if np.isfinite(sent[rows]).any() else None
            facts = formation[rows], alerts[rows], table[rows, _COLUMNS.index("margin")]
            tracks.append(Track(i, time, motion[rows, :3], flying, motion[rows, 3:], setpoints, "velocity", *facts))
    given = sorted(orders, key=lambda order: order.id)
    steers = [(o.id, o.expires, *o.command.velocity) for o in given if isinstance(o.command, Steer)]
    steered = np.array(steers, float).reshape(-1, 5)
    began, ends = (steered[:, :2].T - start) / 1000
    return Log(
        name + " (a rehearsal)" * fleet.rehearsal,
        tuple(tracks),
        expiring(began, steered[:, 2:], ends, 0.0) if steers else None,
        tuple((float(o.id - start) / 1000, o) for o in given if not isinstance(o.command, Steer)),
        tuple(fleet.consensus.accessible or fleet.ids),
        fleet.flown,
    )
