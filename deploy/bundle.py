"""A bundle: a zip of wheels, and a manifest with the SHA-256 of each."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from deploy import wheels
from deploy.board import files
from onboard.errors import CoveyError, naming

FORMAT, MANIFEST = 1, "manifest.json"
MAX_BYTES = 200_000_000
WheelName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+!-]*\.whl\Z")]


class Manifest(msgspec.Struct, frozen=True):
    format: int
    arch: str
    python: str
    software: str  # Covey's version, and a fingerprint of its code and weights
    sha256: dict[WheelName, str]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    wheels: dict[str, bytes]  # by file name

    @classmethod
    def of(cls, arch: str, python: str, libraries: dict[str, bytes], own: tuple[str, bytes]) -> Bundle:
        contents = dict([own]) | libraries
        sha256 = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        return cls(Manifest(FORMAT, arch, python, f"{own[0].split('-')[1]}+{sha256[own[0]][:8]}", sha256), contents)

    @property
    def by_checksum(self) -> dict[str, bytes]:
        return {checksum: self.wheels[name] for name, checksum in self.manifest.sha256.items()}

    def save(self, path: Path) -> None:
        manifest = msgspec.json.format(msgspec.json.encode(self.manifest))
        files.write(path, wheels.archive({MANIFEST: manifest, **self.wheels}))


def make(arch: str, python: str, path: Path, reuse: Path | None) -> dict[str, object]:
    if path.exists() and not (zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()):
        raise CoveyError(f"{path}: it already exists, and is not a bundle; name another file")
    bundle = Bundle.of(
        arch, python, wheels.libraries(arch, python, load(reuse).wheels if reuse else None), wheels.own()
    )
    with naming(path):
        bundle.save(path)
    return {
        "bundle": str(path),
        "size_mb": round(path.stat().st_size / 1e6, 1),
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "software": bundle.manifest.software,
        "arch": arch,
        "python": python,
        "wheels": len(bundle.wheels),
    }


def load(path: Path) -> Bundle:
    remedy = "`covey deploy bundle` makes one"
    with naming(path, remedy), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                entries = archive.infolist()
                if sum(entry.file_size for entry in entries) > MAX_BYTES or any(e.compress_type for e in entries):
                    raise CoveyError(f"not a bundle, which is uncompressed and under {MAX_BYTES:,} bytes; {remedy}")
                manifest = msgspec.json.decode(archive.read(MANIFEST), type=Manifest)
                if manifest.format > FORMAT:
                    raise CoveyError(f"format: {manifest.format} is newer than this Covey reads; upgrade Covey")
                contents = {name: archive.read(name) for name in manifest.sha256}
        except zipfile.BadZipFile, KeyError, EOFError, ValueError, RuntimeError, msgspec.DecodeError:
            raise CoveyError(f"damaged, or not a bundle; {remedy}") from None
        for name, content in contents.items():
            if hashlib.sha256(content).hexdigest() != manifest.sha256[name]:
                raise CoveyError(f"{name} fails its checksum; {remedy}")
    return Bundle(manifest, contents)
