"""A stock image on its way to a card. Only the part up to the end of the boot partition is ever held on the laptop."""

import contextlib
import hashlib
import lzma
import os
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from deploy.board import files
from deploy.board.main import PARCEL
from deploy.seed import READ, SIGNS, Seed
from onboard.errors import CoveyError, naming

SECTOR, CHUNK = 512, 1 << 20  # bytes
MAX_BOOT = 2 << 30
FAT = 0x06, 0x0B, 0x0C, 0x0E  # partition types
_PARTITION = struct.Struct("<4xB3xII")  # type, first sector, sectors
_EMPTY = bytes(CHUNK)


def layout(mbr: bytes) -> tuple[int, int, int]:
    """Where the boot partition starts and ends, and where the last partition ends, in bytes."""
    if mbr[510:] == b"\x55\xaa":
        rows = list(_PARTITION.iter_unpack(mbr[446:510]))
        kind, first, count = rows[0]
        if kind in FAT and first and count and SECTOR * (first + count) <= MAX_BOOT:
            return SECTOR * first, SECTOR * (first + count), SECTOR * max(row[1] + row[2] for row in rows)
    raise CoveyError("not a Raspberry Pi OS image; give the .img or .img.xz that you downloaded")


class Image:
    def __init__(self, path: Path, source: IO[bytes], work: Path, seed: Seed) -> None:
        self._path, self._source, self._head = path, source, work / "head.img"
        with naming(path):
            start, self._end, self.size = layout(mbr := self._read(SECTOR))
            with self._head.open("wb") as head, _bar("Unpacking", self._end) as bar:
                head.write(mbr)
                for chunk in self._chunks(self._end - SECTOR):
                    _put(head, chunk, sparse=True)
                    bar.update(len(chunk))
                head.truncate()
            _plant(seed, f"{self._head}@@{start}", work)

    def write(self, target: IO[bytes], sparse: bool) -> None:
        """Then read it all back from the medium, not from the kernel's cache."""
        written, found = hashlib.sha256(), hashlib.sha256()
        with _bar("Writing", self.size) as bar:
            for count, chunk in enumerate(self._seeded(), 1):
                written.update(chunk)
                _put(target, chunk, sparse)
                if count % 32 == 0 and not sparse:  # so that the bar shows the card's progress
                    os.fsync(target.fileno())
                bar.update(len(chunk))
            if sparse:
                target.truncate()
            target.flush()
            os.fsync(target.fileno())
        if hasattr(os, "posix_fadvise"):  # Linux, the only system on which devices are written
            os.posix_fadvise(target.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        target.seek(0)
        with _bar("Verifying", self.size) as bar:
            for done in range(0, self.size, CHUNK):
                found.update(chunk := target.read(min(CHUNK, self.size - done)))
                bar.update(len(chunk))
        if found.digest() != written.digest():
            raise CoveyError("what was read back is not what was written; use another card")

    def _seeded(self) -> Iterator[bytes]:
        with self._head.open("rb") as head:
            yield from iter(lambda: head.read(CHUNK), b"")
        with naming(self._path):
            yield from self._chunks(self.size - self._end)
            while self._read(CHUNK):  # xz checks a block at its end
                pass

    def _chunks(self, size: int) -> Iterator[bytes]:
        for done in range(0, size, CHUNK):
            if len(chunk := self._read(wanted := min(CHUNK, size - done))) < wanted:
                raise CoveyError("it is cut short; download it again")
            yield chunk

    def _read(self, size: int) -> bytes:
        try:
            return self._source.read(size)
        except lzma.LZMAError, EOFError:
            raise CoveyError("it is damaged or cut short; download it again") from None


@contextlib.contextmanager
def seeded(path: Path, seed: Seed) -> Iterator[Image]:
    opened = lzma.open(path) if path.suffix.lower() == ".xz" else path.open("rb")  # noqa: SIM115
    with opened as source, tempfile.TemporaryDirectory(prefix="covey-") as work:
        yield Image(path, source, Path(work), seed)


def _plant(seed: Seed, partition: str, work: Path) -> None:
    """mtools edits the partition without mounting it, so this needs no root."""
    present = {line.removeprefix("::/").lower() for line in _mtools("mdir", partition, "-ab", "::").splitlines()}
    stock = {name: b"" for name in SIGNS if name in present}
    for name in present.intersection(READ):
        _mtools("mcopy", partition, f"::{name}", work / name)
        stock[name] = (work / name).read_bytes()
    if PARCEL in present:  # replacing its files would leave another drone's secrets in the free space
        raise CoveyError("it is already a drone's; start from the stock image")
    for name, content in seed.files(stock).items():
        (work / name).write_bytes(content)
        _mtools("mcopy", partition, "-o", work / name, f"::{name}")


def _mtools(tool: str, partition: str, *arguments: str | Path) -> str:
    return files.run(tool, "-i", partition, *arguments, package="mtools")


def _put(file: IO[bytes], chunk: bytes, sparse: bool) -> None:
    if sparse and chunk == _EMPTY:
        file.seek(CHUNK, os.SEEK_CUR)
    else:
        file.write(chunk)


def _bar(title: str, size: int) -> tqdm[Any]:
    return tqdm(desc=title, total=size, unit="B", unit_scale=True, leave=False, disable=None)
