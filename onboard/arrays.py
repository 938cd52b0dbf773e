"""Learned models on disk: named plain arrays in one .npz file, with their kind and the version of their layout."""

import operator
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onboard.errors import CoveyError, naming
from onboard.vectors import Array

MAX_BYTES = 256 * 2**20  # unpacked


def save(path: Path, kind: str, version: int, arrays: Mapping[str, ArrayLike]) -> None:
    """The file is replaced whole or not at all."""
    named: dict[str, Any] = {**arrays, "kind": kind, "format": version}
    partial = path.with_name(path.name + ".partial")
    with naming(path):
        with partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **named)
        partial.replace(path)


def load(path: Path, kind: str, version: int) -> dict[str, Array]:
    """The arrays of a `kind` of model, in a format no newer than `version`. Its own is under "format"."""
    with naming(path), path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                    raise CoveyError(f"larger than {MAX_BYTES:,} bytes unpacked; give a model that Covey wrote")
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
            found, written = str(arrays.pop("kind")), operator.index(arrays["format"])
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError, MemoryError):
            raise CoveyError(f"damaged, or not a {kind} model; give a file that Covey wrote") from None
        if found != kind:
            raise CoveyError(f"kind: this is a {found!r} model; give a {kind} model")
        if written > version:
            raise CoveyError(f"format: {written} is newer than this Covey reads; upgrade Covey")
        return arrays
