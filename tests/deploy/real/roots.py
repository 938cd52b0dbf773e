"""Debian 13 systems and bundles for the slow checks. They are fetched once, and kept in $COVEY_ROOTS or build/roots."""

import functools
import io
import os
import subprocess
import zipfile
from pathlib import Path

from deploy import bundle, wheels

CACHE = Path(os.environ.get("COVEY_ROOTS", "build/roots")).resolve()
SHELL = "base-files,coreutils,dash,libstdc++6,python3,util-linux"
RECIPES = {
    # This one is booted, so it must never hold cloud-init, whose stages probe metadata addresses.
    "board": ["--variant=essential", f"--include={SHELL},systemd-sysv,dbus,openssh-server,sudo,network-manager"],
    # These are only unpacked.
    "checker": ["--variant=extract", f"--include={SHELL},cloud-init,python3-netplan,netplan-generator,systemd"],
    "arm64": ["--variant=extract", f"--include={SHELL}", "--architectures=arm64", "--skip=check/qemu"],
}


def root(name):
    if not (path := CACHE / name).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        command = "unshare", "--mount", "mmdebstrap", "--quiet", *RECIPES[name], "trixie", f"{path}.partial"
        subprocess.run(command, check=True)
        Path(f"{path}.partial").rename(path)
    return path


@functools.cache
def packed(arch):
    """A bundle of the present code, for Debian 13's Python."""
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / f"{arch}.zip"
    bundle.make(arch, "3.13", path, reuse=path if path.exists() else None)
    return path


def changed(source, path, code, padding=b""):
    """Another build, with `code` at the end of its runtime. `padding` makes every library count as new too."""
    old = bundle.load(source)
    (name, wheel), *libraries = old.wheels.items()
    with zipfile.ZipFile(io.BytesIO(wheel)) as file:
        members = {member: file.read(member) for member in file.namelist()}
    members["onboard/runtime.py"] += code.encode()
    own = name, wheels.archive(members, zipfile.ZIP_DEFLATED)
    libraries = {file: content + padding for file, content in libraries}
    bundle.Bundle.of(old.manifest.arch, old.manifest.python, libraries, own).save(path)
    return path
