"""Text and tables of numbers, as people and spreadsheets save them."""

import csv
import math
import re
from pathlib import Path

from onboard.errors import CoveyError

MAX_BYTES = 10_000_000
MAX_LINES = 200_000
MAX_LINE = 2000  # characters
Row = tuple[int, list[str]]  # a line's number, and its cells
_NUMERIC = re.compile(r"[-+]?([.,]?\d|(nan|inf|infinity)$)", re.IGNORECASE)
_COMMENT = re.compile(r"(^|\s)#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's error, such as #REF!
_SPACED = re.compile(r"[\d\"] +[-+\d\"]")


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise CoveyError(f"larger than the limit of {limit // 10**6} MB; shorten it, or export fewer points")


def size_of(path: Path) -> int:
    size = path.stat().st_size
    if not path.is_file():  # a pipe or a device may never end
        raise CoveyError("not an ordinary file; name a saved file")
    return size


def read(path: Path) -> str:
    check_size(size := size_of(path))
    if not size:
        raise CoveyError("the file is empty; save it again")
    return path.read_text("utf-8-sig")


def table(text: str) -> tuple[list[Row], list[Row]]:
    """The titles and headers above the first row of numbers, and the rows from there on. Comments start with #."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", MAX_LINES)
    if len(lines) > MAX_LINES:
        raise CoveyError(f"more than the limit of {MAX_LINES:,} lines; shorten it, or export fewer points")
    head: list[Row] = []
    body: list[Row] = []
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise CoveyError(f"line {number}: longer than {MAX_LINE:,} characters; put each row on its own line")
        if cells := _cells(_COMMENT.sub("", line).rstrip().lstrip(" ").replace("−", "-")):
            # A damaged first row must be refused, not passed over as a title.
            data = body or _NUMERIC.match(cells[0]) or 2 * sum(bool(_NUMERIC.match(c)) for c in cells) > len(cells)
            (body if data else head).append((number, cells))
    return head, body


def _cells(line: str) -> list[str]:
    """A comma separates cells only where nothing else does, since many locales write it for the decimal point."""
    if ";" in line:
        delimiter = ";"
    elif "," in line and "\t" not in line and not _SPACED.search(line):
        delimiter = ","
    else:
        delimiter, line = " ", re.sub(r"\s+", " ", re.sub(r"\s+(?=[\[(])", "", line.strip()))
    row = next(csv.reader([line.replace("\0", "?")], delimiter=delimiter, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def number(cell: str, line: int) -> float:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise CoveyError(f"line {line}: {cell[:30]!r} is not a finite number; correct it")
    return value
