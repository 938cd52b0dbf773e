"""What goes from the fleet's folder to each drone, and the parcel that carries it."""

import base64
import ipaddress
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

import onboard
from deploy import board, wheels
from deploy.board import store
from deploy.board.main import REQUEST
from deploy.board.store import FLEET_FILE, Release, digest
from onboard import fleetfile, keys
from onboard.errors import CoveyError, naming
from onboard.fleet import Drone

EXTRAS = "extras"  # a folder beside the fleet file, for whatever a behaviour needs
MAX_BYTES = 50_000_000
_PRIVATE = re.compile(rb'"operator_private"\s*:|-----BEGIN [A-Z ]*PRIVATE KEY')


class Cargo:
    def __init__(self, path: Path) -> None:
        self.path, self.folder, self.fleet = path, path.parent, fleetfile.load(path)
        named = {name: self._inside(name) for name in _named(msgspec.to_builtins(self.fleet))}
        for extra in (self.folder / EXTRAS).rglob("*"):
            if extra.is_file() and "__pycache__" not in extra.parts:
                named[extra.relative_to(self.folder).as_posix()] = extra
        named[FLEET_FILE] = path
        if sum(file.stat().st_size for file in named.values()) > MAX_BYTES:
            raise CoveyError(f"{path}: with its files and {EXTRAS}/ it is over {MAX_BYTES:,} bytes; remove some")
        self._files = {name: _encoded(file) for name, file in named.items()}
        self._fingerprint = digest(self._files)[:8]  # once, since it is asked for each drone
        self.keys = keys.load_mesh_keys(self.folder)

    @property
    def contents(self) -> dict[str, str]:
        """In Base64, by name."""
        return {**self._files, keys.MESH_FILE: base64.b64encode(msgspec.json.encode(self.keys)).decode()}

    @property
    def fingerprints(self) -> dict[str, str]:
        return {"files": self._fingerprint, "key": digest(self.contents[keys.MESH_FILE])[:8]}

    def release(self, drone: int, software: str, checksums: list[str]) -> Release:
        marks = self.fingerprints
        return Release(
            format=store.FORMAT,
            drone=drone,
            wheels=checksums,
            software=software,
            files=marks["files"],
            key=marks["key"],
        )

    def drones(self, ids: list[int] | None) -> list[Drone]:
        """Those named, or else all."""
        if strangers := sorted(set(ids or ()) - set(self.fleet.ids)):
            raise CoveyError(f"{self.path}: there is no drone {strangers[0]}; choose from {self.fleet.ids}")
        named = {f"drones[{i}].address": drone.address for i, drone in enumerate(self.fleet.drones)}
        hosts = [host(address) for address in self.fleet.addresses]
        for field, address in (named | {"station": self.fleet.station}).items():
            place = ipaddress.IPv4Address(host(address))
            if place.is_loopback or place.is_unspecified or hosts.count(host(address)) > 1:
                raise CoveyError(
                    f"{self.path}: {field}: {address} is for simulation; give each drone and the station an address of "
                    'its own on the drones\' network, like "192.168.4.11:14700"'
                )
        return [drone for drone in self.fleet.drones if not ids or drone.id in ids]

    def _inside(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (self.folder / name).is_file():
            raise CoveyError(f"{self.path}: {name} is not a file in this folder; put it there, and use a relative name")
        return self.folder / name


def host(address: str) -> str:
    return address.partition(":")[0]


def serial(drone: Drone) -> str:
    """The autopilot's device, or nothing if the link is a network's."""
    kind, _, rest = drone.link.partition(":")
    return rest.rpartition(":")[0] if kind == "serial" else ""


def parcel(verb: str, arguments: Mapping[str, object], checksummed: Mapping[str, bytes] | None = None) -> bytes:
    """A zip that Python runs: the installer, one request, and the wheels that it needs."""
    package = Path(board.__file__).parent
    paths = *package.glob("*.py"), *package.glob("files/*")
    return wheels.archive(
        {
            "__main__.py": b"from deploy.board.main import main\n\nmain()\n",
            "deploy/__init__.py": b"",
            "onboard/__init__.py": b"",
            "onboard/errors.py": Path(onboard.__file__).with_name("errors.py").read_bytes(),
            **{f"deploy/board/{path.relative_to(package).as_posix()}": path.read_bytes() for path in paths},
            REQUEST: json.dumps({"verb": verb, **arguments}).encode(),
            **(checksummed or {}),
        }
    )


def _named(value: Any) -> Iterator[str]:
    """The behaviour and every model that the fleet file names, in whichever field."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named(item)
    elif isinstance(value, str) and (found := re.fullmatch(r"(.+\.py):\w+|(.+\.npz)", value)):
        yield found[1] or found[2]


def _encoded(path: Path) -> str:
    with naming(path):
        if _PRIVATE.search(content := path.read_bytes()):
            raise CoveyError("it holds a private key, which must not go on a drone; move it away")
    return base64.b64encode(content).decode()
