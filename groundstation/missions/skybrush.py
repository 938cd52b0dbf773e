"""Skybrush's CSV export: a file for each drone, with time in ms and x, y, z in metres. Colours are passed over."""

import itertools
import re
import zipfile
import zlib
from pathlib import Path, PurePath, PurePosixPath

import numpy as np

from groundstation.missions import text
from groundstation.missions.places import REACH
from groundstation.missions.route import MAX_SECONDS
from onboard.errors import CoveyError, naming
from onboard.vectors import Array

MAX_SHOW_BYTES = 100_000_000  # all files together, unpacked
MAX_ZIP_BYTES = 30_000_000
MAX_ENTRIES = 10_000  # in a folder and those below it
UNITS = {"time": ("", "ms", "msec"), "x": ("", "m"), "y": ("", "m"), "z": ("", "m")}
# A damaged archive raises all of these, and RuntimeError is also how zipfile asks for a password.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


def read(path: Path, count: int) -> dict[str, Array]:
    """The `count` trajectories of a ZIP, a folder or one CSV, by name. That of a lone CSV is empty."""
    if path.is_dir():
        return _read_folder(path, count)
    if path.suffix.lower() == ".zip":
        return _read_zip(path, count)
    _check_sizes({path.name: text.size_of(path)}, count)
    return {"": parse(text.read(path))}


def parse(content: str) -> Array:
    """Rows of t in seconds, x, y, z."""
    head, body = text.table(content)
    if len(body) < 2:
        raise CoveyError("fewer than two rows of time, x, y, z; export it again from Skybrush")
    columns, width = _columns(head), len(body[0][1])
    values = []
    for line, cells in body:
        # A decimal comma between commas would shift the columns, and shows as a row of another width.
        if len(cells) != width or width <= max(columns):
            raise CoveyError(f"line {line}: {len(cells)} columns; give time, x, y, z, and the same columns in each row")
        values.append([text.number(cells[column], line) for column in columns])
    rows: Array = np.array(values) / (1000, 1, 1, 1)
    if (wild := (np.abs(rows) > (MAX_SECONDS, REACH, REACH, REACH)).any(1)).any():
        raise CoveyError(f"line {body[wild.argmax()][0]}: out of range; give ms within a day, and m within 50 km")
    if (early := np.diff(rows[:, 0]) < 1e-4).any():
        line, cells = body[early.argmax() + 1]
        raise CoveyError(
            f"line {line}: time {cells[columns[0]]} is not after the row before; "
            "give rising times in ms, with no thousands separator"
        )
    return rows


def _columns(head: list[text.Row]) -> list[int]:
    """Where time, x, y and z are, by the header if there is one."""
    for line, cells in reversed(head):
        words = [re.findall("[a-z]+", re.sub(r"^t(?![a-z])|^time", "time ", cell.lower())) or [""] for cell in cells]
        names = [name for name, *_ in words]
        if len(UNITS.keys() & names) < 3:
            continue
        for name, units in UNITS.items():
            if names.count(name) != 1 or "".join(words[names.index(name)][1:]) not in units:
                raise CoveyError(f"line {line}: the header needs one `{name} [{units[-1]}]`; use that name and unit")
        return [names.index(name) for name in UNITS]
    return [0, 1, 2, 3]


def _wanted(name: PurePath) -> bool:
    """Finder adds a hidden twin of each file that it zips."""
    return name.suffix.lower() == ".csv" and not any(re.match(r"\.[^.]|__MACOSX$", part) for part in name.parts)


def _check_sizes(sizes: dict[str, int], count: int) -> None:
    if len(sizes) != count:
        raise CoveyError(f"{len(sizes)} CSV files for {count} drones; give one file for each drone that takes part")
    text.check_size(sum(sizes.values()), MAX_SHOW_BYTES)
    text.check_size(max(sizes.values()))


def _read_folder(folder: Path, count: int) -> dict[str, Array]:
    entries = [entry.relative_to(folder) for entry in itertools.islice(folder.rglob("*"), MAX_ENTRIES + 1)]
    if len(entries) > MAX_ENTRIES:
        raise CoveyError(f"more than {MAX_ENTRIES:,} files; name the folder that holds only the show")
    names = sorted(str(entry) for entry in entries if _wanted(entry) and (folder / entry).is_file())
    _check_sizes({name: text.size_of(folder / name) for name in names}, count)
    tracks = {}
    for name in names:
        with naming(repr(name)):
            tracks[name] = parse(text.read(folder / name))
    return tracks


def _read_zip(path: Path, count: int) -> dict[str, Array]:
    text.check_size(text.size_of(path), MAX_ZIP_BYTES)
    tracks = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.infolist() if _wanted(PurePosixPath(one.filename.replace("\\", "/")))]
            _check_sizes({member.filename: member.file_size for member in members}, count)
            for member in sorted(members, key=lambda member: member.filename):
                with naming(repr(member.filename)):
                    if member.filename in tracks:
                        raise CoveyError("it is in the archive twice; remove one")
                    # zipfile bounds what it unpacks only for these two methods, and only when given a size.
                    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise CoveyError("its compression is not supported; zip it again with Deflate")
                    with archive.open(member) as file:
                        tracks[member.filename] = parse(file.read(member.file_size + 1).decode("utf-8-sig"))
    except _ZIP_ERRORS as error:
        raise CoveyError(f"not a readable ZIP ({str(error)[:80]}); export it again, with no password") from None
    return tracks
