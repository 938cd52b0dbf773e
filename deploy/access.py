"""Who may log in to the drones, and who the drones are: `ssh.key` and `known_hosts`, beside the fleet file."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from deploy.board import files
from onboard.errors import CoveyError, naming

LOGIN_KEY, KNOWN_HOSTS = "ssh.key", "known_hosts"
_REVOKED = "@revoked * "


def name(drone: int) -> str:
    """Its host name, and the name under which its host key is pinned, whatever its address."""
    return f"covey-{drone}"


def key_pair() -> tuple[str, str]:
    """Private and public, as OpenSSH writes them."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, serialization.NoEncryption())
    return private.decode(), _text(key.public_key())


def public_key(path: Path) -> str:
    with naming(path):
        try:
            with path.open(encoding="utf-8-sig") as file:
                return _text(serialization.load_ssh_public_key(file.read(20_000).strip().encode()))
        except ValueError, UnsupportedAlgorithm:
            raise CoveyError("not an SSH public key; give the file that ends in .pub") from None


def logins(folder: Path, others: list[Path]) -> list[str]:
    """The public keys that a drone admits: the fleet's own, which is made on first use, and `others`."""
    admitted, path = [public_key(other) for other in others], folder / LOGIN_KEY
    if not path.exists():
        _write(path, key_pair()[0])
    with naming(path):
        try:
            return [_text(serialization.load_ssh_private_key(path.read_bytes(), None).public_key()), *admitted]
        except ValueError, TypeError:
            raise CoveyError("not the key that Covey wrote; restore it from your backup") from None


def pinned(folder: Path, drone: int) -> list[str]:
    """The host keys of a drone's cards, spares included. It has none before its first card, or once it is lost."""
    return [line.partition(" ")[2] for line in _lines(folder) if line.startswith(f"{name(drone)} ")]


def pin(folder: Path, drone: int, key: str) -> None:
    with _editing(folder) as lines:
        if any(line.startswith(_REVOKED + key) for line in lines):
            raise CoveyError("its SSH host key is that of a lost drone; give it a fresh system")
        if key not in pinned(folder, drone):
            lines.append(f"{name(drone)} {key}")


def revoke(folder: Path, drone: int) -> None:
    """Whoever has the card can pose as that drone, and would be sent the next mesh key."""
    with _editing(folder) as lines:
        for key in pinned(folder, drone):
            lines[lines.index(f"{name(drone)} {key}")] = f"{_REVOKED}{key} {name(drone)}"


def hand_over(path: Path) -> None:
    """What is written under sudo belongs to its folder's owner, who needs it later without."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid)


@contextlib.contextmanager
def _editing(folder: Path) -> Iterator[list[str]]:
    with files.locked(folder, f"{folder / KNOWN_HOSTS}: another command is changing it; try again"):
        yield (lines := _lines(folder))
        _write(folder / KNOWN_HOSTS, "\n".join([*lines, ""]))


def _lines(folder: Path) -> list[str]:
    with naming(path := folder / KNOWN_HOSTS):
        return path.read_text("utf-8-sig").splitlines() if path.exists() else []


def _write(path: Path, text: str) -> None:
    files.write(path, text, 0o600)
    hand_over(path)


def _text(key: serialization.SSHPublicKeyTypes) -> str:
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
