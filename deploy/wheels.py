"""The wheels that a drone needs: `onboard`, packed from this installation, and its libraries for another machine."""

import base64
import email
import hashlib
import io
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import onboard
from deploy.board.files import last_line
from onboard.errors import CoveyError

LIBRARIES = {"cryptography", "daqp", "msgspec", "numpy", "pymap3d", "pymavlink", "pyserial", "pyzmq", "tomli"}
GLIBC = 35  # 2.35, in JetPack 6 and Ubuntu 22.04; Debian 12 has 2.36, and Raspberry Pi OS on Debian 13 has 2.41
SHIPPED = {".py", ".npz", ".typed"}  # so a key or a log left in a checkout stays there


def archive(members: Mapping[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    """With no dates in it, so the same members give the same bytes."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            file.writestr(entry, content, compression)
    return buffer.getvalue()


def requirements() -> list[Requirement]:
    return [need for need in map(Requirement, metadata.requires("covey") or ()) if need.name in LIBRARIES]


def own() -> tuple[str, bytes]:
    """The name and content of a wheel that holds `onboard` alone."""
    version, package = metadata.version("covey"), Path(onboard.__file__).parent
    paths = sorted(path for path in package.rglob("*") if path.suffix in SHIPPED)
    members = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in paths}
    needs = "".join(f"Requires-Dist: {need}\n" for need in requirements())
    about, record = f"covey-{version}.dist-info", ""
    members |= {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: covey\nVersion: {version}\nLicense: MIT\n{needs}".encode(),
        f"{about}/WHEEL": b"Wheel-Version: 1.0\nGenerator: covey\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": b"[console_scripts]\ncovey-agent = onboard.cli:main\n",
    }
    for name, content in members.items():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{name},sha256={checksum},{len(content)}\n"
    members[f"{about}/RECORD"] = f"{record}{about}/RECORD,,\n".encode()
    return f"covey-{version}-py3-none-any.whl", archive(members, zipfile.ZIP_DEFLATED)


def libraries(arch: str, python: str, offline: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
    """By file name, from pip's index or else from among the wheels `offline`.

    pip judges "only on Python 3.10" and the like by the machine that it runs on. So they are judged here for the
    drone, and pip is asked again until nothing is missing.
    """
    drone = {
        "python_version": python,
        "python_full_version": f"{python}.0",
        "platform_machine": arch,
        "platform_system": "Linux",
        "sys_platform": "linux",
        "os_name": "posix",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": "",
    }

    def applying(needs: list[Requirement]) -> set[Requirement]:
        kept = (need for need in needs if not need.marker or need.marker.evaluate(drone))
        return {Requirement(f"{canonicalize_name(need.name)}{need.specifier}") for need in kept}

    wanted = applying(requirements())
    while True:
        found = _download(wanted, arch, python, offline)
        by_name = {canonicalize_name(file.partition("-")[0]): file for file in found}
        needed, waiting = set[Requirement](), applying(requirements())
        while waiting:
            needed.add(need := waiting.pop())
            if file := by_name.get(canonicalize_name(need.name)):
                waiting |= applying(_needs(found[file])) - needed
        if not (missing := {need for need in needed if need.name not in by_name}):
            names = {need.name for need in needed}
            return {file: found[file] for name, file in sorted(by_name.items()) if name in names}
        wanted |= missing


def _needs(wheel: bytes) -> list[Requirement]:
    with zipfile.ZipFile(io.BytesIO(wheel)) as file:
        about = next(name for name in file.namelist() if name.partition("/")[2] == "METADATA")
        return [Requirement(line) for line in email.message_from_bytes(file.read(about)).get_all("Requires-Dist", ())]


def _download(
    wanted: set[Requirement], arch: str, python: str, offline: Mapping[str, bytes] | None
) -> dict[str, bytes]:
    platforms = [*(f"manylinux_2_{minor}" for minor in range(GLIBC, 16, -1)), "manylinux2014"]
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder, "--only-binary=:all:"]
        command += ["--implementation=cp", f"--python-version={python}", *(f"--platform={p}_{arch}" for p in platforms)]
        if offline:
            for name, content in offline.items():
                Path(source, name).write_bytes(content)
            command += ["--no-index", "--find-links", source]
        done = subprocess.run([*command, *sorted(map(str, wanted))], capture_output=True, text=True)
        if done.returncode:
            remedy = (
                "leave out --reuse" if offline else "it needs pip and the internet, or --reuse with an older bundle"
            )
            raise CoveyError(f"cannot get wheels for Python {python} on {arch}: {last_line(done.stderr)}; {remedy}")
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
