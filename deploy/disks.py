"""Which disks may be erased: a whole, removable one, with nothing on it in use."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deploy.board import files
from onboard.errors import CoveyError

LARGEST = 300e9  # bytes; more is someone's backup drive, not a drone's card
BLOCKS = Path("/sys/block")
MEDIA = "/media/", "/run/media/", "/mnt"  # where cards get mounted


def describe(device: Path) -> dict[str, Any]:
    """The disk as lsblk sees it, with its partitions and whatever is built on them."""
    columns = "NAME,TYPE,SIZE,MODEL,RM,TRAN,RO,FSTYPE,MOUNTPOINTS"
    listed = files.run("lsblk", "--json", "--bytes", "--paths", "--output", columns, "--", device, package="util-linux")
    disk = dict(json.loads(listed)["blockdevices"][0])
    # HOTPLUG is no guide: by version, lsblk sets it for soldered eMMC and for SATA, or clears it for an SD slot.
    kind = BLOCKS / Path(disk["name"]).name / "device/type"
    in_slot = kind.exists() and kind.read_text().strip() == "SD"
    return disk | {"card": in_slot or (disk["rm"] and disk["tran"] == "usb") or disk["type"] == "loop"}


def check(disk: dict[str, Any], size: int) -> None:
    parts = list(_tree(disk))
    mounts = [mount for part in parts for mount in part["mountpoints"] if mount]
    if disk["type"] not in ("disk", "loop"):
        raise CoveyError("it is not a whole disk; name the card itself, like /dev/sdb or /dev/mmcblk0")
    if system := [mount for mount in mounts if not mount.startswith(MEDIA)]:
        raise CoveyError(f"it is a system disk, which holds {system[0]}; `lsblk` shows which is the card")
    pooled = any(part["fstype"] in ("LVM2_member", "crypto_LUKS", "linux_raid_member", "zfs_member") for part in parts)
    if pooled or not disk["card"] or disk["size"] > LARGEST:
        raise CoveyError("it looks like a system disk or a drive, not a card; `lsblk` shows which is the card")
    if mounts:
        raise CoveyError(f"it is mounted; if it is the card, run: umount {shlex.join(mounts)}")
    if disk["ro"]:
        raise CoveyError("it is read-only; slide the card's lock")
    if disk["size"] < size:
        raise CoveyError(f"it holds {disk['size'] / 1e9:.1f} GB, and the image is {size / 1e9:.1f}; use a larger card")


def confirm(disk: dict[str, Any]) -> None:
    if not sys.stdin.isatty():
        raise CoveyError("there is no terminal to ask on; add --yes to erase it")
    what = f"{disk['name']} ({disk['model'] or 'no model'}, {disk['size'] / 1e9:.1f} GB)"
    print(f"This erases everything on {what}. Type yes to go on: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() != "yes":
        raise CoveyError("nothing was written")


def _tree(disk: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield disk
    for child in disk.get("children", ()):
        yield from _tree(child)
