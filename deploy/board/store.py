"""The releases on one drone. A folder gets its name only once it is whole and on the disk.

wheels/SHA-256/     one wheel, unpacked and compiled; releases share these
releases/NAME/      release.json, the scripts `python` and `agent`, fleet/, and the link `previous`
current, trial      links to releases; replacing `current` is the whole of a commit
"""

import base64
import compileall
import hashlib
import io
import json
import os
import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any, TypedDict

from deploy.board import files
from onboard.errors import CoveyError

FORMAT = 1
FLEET_FILE, BLACK_BOXES = "fleet.toml", "/var/lib/covey/black-boxes"
# Never imported in flight. The other MAVLink dialects alone would take minutes to compile on a small board.
UNUSED = re.compile(
    r"/tests/|\.data/|/f2py/|/pymavlink/tools/|/pymavlink/dialects/(?!v20/ardupilotmega\.py|(v20/)?__init__\.py)"
)


class Release(TypedDict):
    format: int
    drone: int
    wheels: list[str]  # their SHA-256
    # Fingerprints, which are the same on every drone of a fleet that is in step.
    software: str
    files: str
    key: str


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Store:
    def __init__(self, root: Path, group: int) -> None:
        """Only root and `group` can read the fleet's files."""
        self.root, self.group = root, group
        self.wheels, self.releases = root / "wheels", root / "releases"
        for folder in self.wheels, self.releases:
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def current(self) -> Path | None:
        return _target(self.root / "current")

    @property
    def previous(self) -> Path | None:
        return _target(self.root / "current/previous")

    def path(self, release: Release) -> Path:
        return self.releases / digest(release)[:16]

    def build(self, release: Release, contents: dict[str, str], parcel: zipfile.ZipFile) -> Path:
        """Put a release beside the running one. `contents` are its fleet's files, in Base64."""
        self._discard_partial()
        try:
            missing = [self.wheels / name for name in release["wheels"] if not (self.wheels / name).exists()]
            for folder in missing:
                _unpack(parcel, folder)
            if not (path := self.path(release)).exists():
                self._assemble(release, contents, files.partial(path))
                missing.append(path)
            os.sync()
            for folder in missing:
                files.rename(files.partial(folder), folder)
        finally:
            self._discard_partial()  # a full card gets its space back
        return path

    def commit(self, path: Path, back: bool) -> None:
        """There is one step back, and never to a replaced key."""
        old = self.current
        if old != path:
            if old and not back:
                files.link(path / "previous", old if read(old)["key"] == read(path)["key"] else None)
            files.link(self.root / "current", path)
        if back:
            files.link(path / "previous", None)

    def prune(self, *also: Path) -> None:
        self._discard_partial()
        kept = {path for path in (self.current, self.previous, *also) if path}
        for path in set(self.releases.iterdir()) - kept:
            files.remove(path)
        used = {self.wheels / name for release in kept for name in read(release)["wheels"]}
        for path in set(self.wheels.iterdir()) - used:
            files.remove(path)

    def _discard_partial(self) -> None:
        for path in [*self.wheels.glob("*" + files.PARTIAL), *self.releases.glob("*" + files.PARTIAL)]:
            files.remove(path)

    def _assemble(self, release: Release, contents: dict[str, str], folder: Path) -> None:
        (fleet := folder / "fleet").mkdir(parents=True)
        fleet.chmod(0o750)
        shutil.chown(fleet, group=self.group)
        for name, content in contents.items():
            (fleet / name).parent.mkdir(parents=True, exist_ok=True)
            (fleet / name).write_bytes(base64.b64decode(content))
        libraries = shlex.quote(":".join(str(self.wheels / name) for name in release["wheels"]))
        place = f"{FLEET_FILE} --id {release['drone']:d} --black-box {BLACK_BOXES}"
        scripts = {
            "python": f'cd "${{0%/*}}/fleet" && PYTHONPATH={libraries} exec {shlex.quote(sys.executable)} -sB "$@"',
            "agent": f'exec "${{0%/*}}/python" -m onboard.cli "$@" {place}',
        }
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        (folder / "release.json").write_text(json.dumps(release))


def read(path: Path) -> Release:
    release: Release = json.loads((path / "release.json").read_bytes())
    if release["format"] > FORMAT:
        raise CoveyError("a newer Covey installed this drone; upgrade Covey on the laptop")
    return release


def _target(link: Path) -> Path | None:
    return link.resolve() if link.exists() else None


def _unpack(parcel: zipfile.ZipFile, folder: Path) -> None:
    if folder.name not in parcel.namelist():
        raise CoveyError("another update has removed software that this one needs; run it again")
    if hashlib.sha256(wheel := parcel.read(folder.name)).hexdigest() != folder.name:
        raise CoveyError("a wheel fails its checksum; make the bundle again")
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        archive.extractall(files.partial(folder))
    # The agent cannot write here, and without byte-code it starts slowly and takes 20 MB more.
    compileall.compile_dir(files.partial(folder), ddir=folder, rx=UNUSED, quiet=2)
