"""Writes that a power cut leaves whole or undone, locks, and other programs."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from onboard.errors import CoveyError

PARTIAL = ".partial"
PATIENCE = 1.0  # s for a lock; an idle agent frees its own after every tick


def partial(path: Path) -> Path:
    return path.with_name(path.name + PARTIAL)


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial(path).unlink(missing_ok=True)
    with os.fdopen(os.open(partial(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    rename(partial(path), path)


def link(path: Path, target: Path | None) -> None:
    """Point a symbolic link at `target`, or remove it."""
    partial(path).unlink(missing_ok=True)
    if target is None:
        path.unlink(missing_ok=True)
    else:
        partial(path).symlink_to(os.path.relpath(target, path.parent))
        rename(partial(path), path)


def rename(source: Path, path: Path) -> None:
    source.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove(folder: Path) -> None:
    """It loses its name first, so that half of it is never taken for the whole."""
    shutil.rmtree(folder if folder.suffix == PARTIAL else folder.rename(partial(folder)))


def scrub(path: Path) -> None:
    """Deleting a file leaves its bytes readable, so overwrite them where they lie."""
    if path.exists():
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
            file.flush()
            os.fsync(file.fileno())
        path.unlink()


@contextlib.contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    lock, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + PATIENCE
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise CoveyError(refusal)
            time.sleep(0.007)  # no multiple of the tick
        yield
    finally:
        os.close(lock)


def printable(line: str) -> str:
    return "".join(filter(str.isprintable, line))


def last_line(text: str) -> str:
    return printable(text.strip().rpartition("\n")[2])[:300]


def run(*command: str | Path, check: bool = True, package: str = "its package") -> str:
    """A program's output. Unless `check` is set, it may fail or be missing."""
    if not shutil.which(command[0]):
        if check:
            raise CoveyError(f"`{command[0]}` was not found; install {package}")
        return ""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        raise CoveyError(f"{Path(command[0]).name}: {last_line(done.stderr)}")
    return done.stdout
