"""A CSV of positions and commands: long, with a row for each drone and time, or wide, with a number in each name."""

import csv
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import get_args

import numpy as np

from groundstation.learning.columns import Column, meaning
from groundstation.learning.tracks import Kind, Log, Signal, Track, airborne, rising
from groundstation.missions.text import Row, number
from onboard.errors import CoveyError, naming
from onboard.fleet import MAX_DRONES, Site
from onboard.site import to_site
from onboard.supervisor import ON_REFERENCE, Phase
from onboard.vectors import Array

TITLES = 50  # lines above the header, at most
SLOWEST = 5.0  # s between rows; more suggests that times are not in seconds
LARGEST = 1e8  # of any value but a time
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error, such as #REF!
PHASES = {phase.name.lower(): phase for phase in Phase}
Table = dict[tuple[str, int | None, int], Array]  # by part, drone and axis


def read(path: Path, frame: str, names: Mapping[str, str]) -> Log:
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            line, delimiter, header = _header(file, frame, names)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            rows = ((line + reader.line_num, row) for row in reader)
            table = _table(rows, header, _columns(header, frame, names))
        except csv.Error as error:
            raise CoveyError(f"{error}; name a CSV, a .tlog or a Covey recording") from None
    time = table["time", None, 0]
    time -= time.min()
    if len(steps := np.diff(np.unique(time))) and np.median(steps) > SLOWEST:
        raise CoveyError(f"time: rows are {np.median(steps):g} s apart; give its unit, as in --column time_ms=NAME")
    ids, origin = table.get(("drone", None, 0)), _origin(table)
    if ids is None:
        numbered = sorted({i for part, i, _ in table if i is not None and part in ("position", "globe")})
        found = [_track(table, i, i, np.arange(len(time)), origin) for i in numbered]
        found = found or [_track(table, 1, None, np.arange(len(time)), origin)]
    else:
        found = [_track(table, int(i), None, np.flatnonzero(ids == i), origin) for i in np.unique(ids)]
    if not (tracks := tuple(track for track in found if track)):
        raise CoveyError("no row has a position; name the log of a flight")
    return Log(path.name, tracks, _steering(table))


def _header(lines: Iterable[str], frame: str, names: Mapping[str, str]) -> tuple[int, str, list[str]]:
    """The first line that names a time, or failing that a column that the user gave."""
    wanted = {name.strip().lower() for name in names.values()}
    for line, text in enumerate(itertools.islice(lines, TITLES), 1):
        delimiter = max(",;\t", key=text.count)
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
        timed = any((column := meaning(cell, frame)) and column.part == "time" for cell in cells)
        if sum(map(bool, cells)) > 1 and (timed or wanted & {cell.lower() for cell in cells}):
            return line, delimiter, cells
    raise CoveyError("no header names a time column; call it t or time, or say which it is with --column time=NAME")


def _columns(header: list[str], frame: str, names: Mapping[str, str]) -> dict[int, Column]:
    lower, given = [name.lower() for name in header], {}
    for part, name in names.items():
        if name.strip().lower() not in lower:
            raise CoveyError(f"--column: it has no column {name!r}; choose from {', '.join(header)[:200]}")
        if not (column := meaning(part, frame)):
            raise CoveyError(f"--column: {part!r} means nothing; use a name such as time, id, x, v_north or set_v_x")
        given[lower.index(name.strip().lower())] = column
    places = {column[:3]: place for place, column in given.items()}
    columns = dict(given)
    for place, name in enumerate(header):
        if place not in given and (column := meaning(name, frame)):
            if (rival := places.setdefault(column[:3], place)) == place:
                columns[place] = column
            elif rival not in given:
                both = f"columns {header[rival]!r} and {name!r} mean the same"
                raise CoveyError(f"{both}; choose one, as in --column {name}={name}")
    parts = {(column.part, column.axis) for column in columns.values()}
    if ("time", 0) not in parts:
        raise CoveyError("no column is a time; say which it is with --column time=NAME")
    if not any(part == "position" for part, _ in parts) and not {("globe", 0), ("globe", 1)} <= parts:
        raise CoveyError("no column is a position; call them x, y, z, or say which they are with --column x=NAME")
    if len({column.drone for column in columns.values()} - {None}) > MAX_DRONES:
        raise CoveyError(f"more than the limit of {MAX_DRONES} drones; leave some out")
    return columns


def _table(rows: Iterator[Row], header: list[str], columns: dict[int, Column]) -> Table:
    blocks: dict[int, list[Array]] = {place: [] for place in columns}
    labels: dict[str, int] = {}
    width = max(columns) + 1
    rows = (row for row in rows if "".join(row[1]).strip() and not _COMMENT.match(row[1][0]))
    while batch := list(itertools.islice(rows, 5000)):
        lines = [line for line, _ in batch]
        for line, row in batch:
            if len(row) > len(header) and any(row[len(header) :]):
                raise CoveyError(f"line {line}: it has more cells than the header; correct it")
        cells = list(zip(*(row[:width] + [""] * (width - len(row)) for _, row in batch), strict=True))
        for place, column in columns.items():
            if column.part == "drone":
                values = np.array([labels.setdefault(_label(cell), len(labels)) for cell in cells[place]])
            elif column.part == "phase":
                values = np.array([PHASES.get(cell.strip().lower(), -1) for cell in cells[place]])
            else:
                values = column.scale * _numbers(cells[place], lines, header[place], column.part == "time")
            if column.part == "drone" and "" in labels:
                raise CoveyError(f"line {lines[(values == labels['']).argmax()]}: {header[place]} is empty; fill it in")
            blocks[place].append(values)
        if len(labels) > MAX_DRONES:
            raise CoveyError(f"more than the limit of {MAX_DRONES} drones; check the column of ids")
    if not all(blocks.values()):
        raise CoveyError("it has no rows under its header; name the log of a flight")
    table: Table = {(c.part, c.drone, c.axis): np.concatenate(blocks[place]) for place, c in columns.items()}
    if labels:
        table["drone", None, 0] = _ids(list(labels))[table["drone", None, 0]]
    return {key: values for key, values in table.items() if not np.isnan(values).all()}


def _numbers(cells: tuple[str, ...], lines: list[int], name: str, time: bool) -> Array:
    """NaN for an empty cell, which only a time may not be."""
    try:
        values = np.array(cells, float)
    except ValueError:
        pairs = zip(cells, lines, strict=True)
        with naming(f"column {name}"):
            values = np.array(
                [np.nan if c.strip().lower() in MISSING else number(c.replace("−", "-"), n) for c, n in pairs]
            )
    if (bad := ~np.isfinite(values) if time else np.abs(values) > LARGEST).any():
        raise CoveyError(f"line {lines[bad.argmax()]}: {name} is empty or out of range; correct it")
    return values


@functools.lru_cache(1024)
def _label(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold().strip().rstrip(".")


def _ids(labels: list[str]) -> Array:
    """The number in each label, as in cf3, if all have their own. Otherwise they count from 1, alphabetically."""
    numbers = [int(found[0]) for label in labels if (found := re.search(r"\d{1,9}", label))]
    return np.array(numbers) if len(set(numbers)) == len(labels) else np.argsort(np.argsort(labels)) + 1


def _vectors(table: Table, part: str, drone: int | None, rows: Array) -> Array | None:
    """An axis that the file lacks is zero."""
    axes = [table.get((part, drone, axis)) for axis in range(3)]
    if all(axis is None for axis in axes):
        return None
    return np.column_stack([np.zeros(len(rows)) if axis is None else axis[rows] for axis in axes])


def _origin(table: Table) -> Site:
    """For a file of latitudes and longitudes: its first fix."""
    for drone in dict.fromkeys(i for part, i, _ in table if part == "globe"):
        places = _vectors(table, "globe", drone, np.arange(len(table["time", None, 0])))
        if places is not None and len(fixes := places[_fixed(places)]):
            return Site(fixes[0, 0], fixes[0, 1], 0.0)
    return Site(0.0, 0.0, 0.0)


def _fixed(places: Array) -> Array:
    return np.asarray((np.abs(places[:, :2]) <= (90, 180)).all(1) & places[:, :2].any(1))


def _track(table: Table, drone: int, key: int | None, rows: Array, origin: Site) -> Track | None:
    rows = rows[table["time", None, 0][rows].argsort(kind="stable")]
    time, position = table["time", None, 0][rows], _vectors(table, "position", key, rows)
    if (places := _vectors(table, "globe", key, rows)) is not None:
        if not any(("position", key, axis) in table for axis in (0, 1)):
            fixed = _fixed(places)
            position = np.where(fixed, to_site(origin, *places.T * fixed), np.nan).T
            if ("position", key, 2) in table:
                position[:, 2] = table["position", key, 2][rows]
        elif position is not None and ("position", key, 2) not in table:
            position[:, 2] = -places[:, 2]
    if position is None or not len(kept := np.flatnonzero(np.isfinite(position).all(1))):
        return None
    if len(once := rising(time[kept])) < 0.6 * len(kept):
        raise CoveyError("time: most times appear twice; name the drones' column with --column id=NAME")
    kept = kept[once]
    velocity, phase = _vectors(table, "velocity", key, rows[kept]), table.get(("phase", None, 0))
    if velocity is not None and not np.isfinite(velocity).all():
        velocity = None
    phase = phase[rows[kept]] if phase is not None and (phase >= 0).all() else None  # only Covey's own names
    flying = airborne(position[kept, 2]) if phase is None else np.isin(phase, ON_REFERENCE)
    track = Track(drone, time[kept], position[kept], flying, velocity)
    for kind in get_args(Kind):
        if (sent := _vectors(table, f"set_{kind}", key, rows)) is not None and np.isfinite(sent).any():
            return track._replace(setpoints=Signal(time, sent), kind=kind)
    return track


def _steering(table: Table) -> Signal | None:
    """A long table may give it only to the accessible drones, so each time takes its largest. Empty cells hold."""
    time = table["time", None, 0]
    if (steering := _vectors(table, "steering", None, np.arange(len(time)))) is None:
        return None
    rows = np.flatnonzero(np.isfinite(steering).all(1))
    rows = rows[np.linalg.norm(steering[rows], axis=1).argsort()[::-1]]
    rows = rows[rising(time[rows])]
    return Signal(time[rows], steering[rows])
