"""Changing a fleet file, and leaving the rest of it as the user wrote it: comments, letter case and line endings."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tomlkit


def read(path: Path) -> str:
    return path.read_text("utf-8-sig", newline="")


def parse(text: str) -> tomlkit.TOMLDocument:
    """tomlkit ends the lines that it adds with a bare line feed, so all are made alike until `dumps`."""
    return tomlkit.parse(text.replace("\r\n", "\n"))


def dumps(document: tomlkit.TOMLDocument, original: str) -> str:
    return tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in original else "\n")


def save(path: Path, text: str) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one whole."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(path, draft)
        draft.replace(path)


def spelling(table: Any, name: str) -> str:
    """The key as the file writes it, since letter case does not matter in a fleet file."""
    return next((key for key in table if key.lower() == name), name)
