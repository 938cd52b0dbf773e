"""A fleet's two key files, kept beside its fleet file. Only `mesh.key` goes on a drone."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from onboard.errors import CoveyError

MESH_FILE, OPERATOR_FILE = "mesh.key", "operator.key"
Key = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class MeshKeys(msgspec.Struct, frozen=True):
    format: Literal[1]
    mesh: Key  # seals every frame
    operator_public: Key  # checks every order

    @property
    def operator(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(self.operator_public)


class _OperatorKey(msgspec.Struct, frozen=True):
    format: Literal[1]
    operator_private: Key


@dataclass(frozen=True)
class Keys:
    """Both halves, as the station holds them."""

    shared: MeshKeys
    operator: Ed25519PrivateKey

    @classmethod
    def generate(cls) -> "Keys":
        operator = Ed25519PrivateKey.generate()
        return cls(MeshKeys(1, os.urandom(32), operator.public_key().public_bytes_raw()), operator)

    @classmethod
    def load(cls, folder: Path) -> "Keys":
        shared, private = load_mesh_keys(folder), _read(folder / OPERATOR_FILE, _OperatorKey).operator_private
        operator = Ed25519PrivateKey.from_private_bytes(private)
        if operator.public_key() != shared.operator:
            raise CoveyError(
                f"{folder / OPERATOR_FILE}: it belongs to another fleet than {MESH_FILE}; restore the pair"
            )
        return cls(shared, operator)

    def save(self, folder: Path) -> None:
        """Write both files for their owner alone to read. Existing keys are never replaced."""
        _create(folder / MESH_FILE, self.shared)
        _create(folder / OPERATOR_FILE, _OperatorKey(1, self.operator.private_bytes_raw()))


def rotate(folder: Path) -> MeshKeys:
    """Replace the mesh key, in one step. The operator's key stays, since no drone has ever held it."""
    fresh = msgspec.structs.replace(Keys.load(folder).shared, mesh=os.urandom(32))
    (partial := folder / f"new-{MESH_FILE}").unlink(missing_ok=True)
    _create(partial, fresh)
    partial.replace(folder / MESH_FILE)
    return fresh


def load_mesh_keys(folder: Path) -> MeshKeys:
    return _read(folder / MESH_FILE, MeshKeys)


def _create(path: Path, content: MeshKeys | _OperatorKey) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(msgspec.json.encode(content) + b"\n")
        file.flush()
        os.fsync(file.fileno())


_T = TypeVar("_T")


def _read(path: Path, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise CoveyError(f"{path}: {reason}; copy the file that `covey init` wrote beside the fleet file") from None
