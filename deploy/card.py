"""Putting a seed on a mounted boot partition, in a new image file, or on a card."""

import os
from pathlib import Path

from deploy import access, disks, image
from deploy.board import files
from deploy.board.main import NETWORK, SECRETS
from deploy.seed import READ, SIGNS, Seed
from onboard.errors import CoveyError, naming


def to_partition(seed: Seed, folder: Path) -> None:
    with naming(folder):
        stock = {name: b"" for name in SIGNS if (folder / name).exists()}
        stock |= {name: (folder / name).read_bytes() for name in READ if (folder / name).exists()}
        contents = seed.files(stock)
        for name in SECRETS, NETWORK:  # of the drone that this card was last meant for
            files.scrub(folder / name)
        for name, content in contents.items():
            files.write(folder / name, content, 0o600)


def to_file(seed: Seed, source: Path, path: Path) -> None:
    if os.path.lexists(path) or path.resolve().is_relative_to("/dev"):
        raise CoveyError(f"{path}: --out makes a new file; name another, or use --device for a card")
    with image.seeded(source, seed) as seeded, naming(path):
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+b") as target:
            try:
                seeded.write(target, sparse=True)
            except BaseException:
                path.unlink()
                raise
        access.hand_over(path)


def to_device(seed: Seed, source: Path, device: Path, ask: bool) -> None:
    with naming(device):
        disks.check(disks.describe(device), 0)  # before the wait for the image
    with image.seeded(source, seed) as seeded, naming(device, "writing a card needs sudo, and a sound card"):
        disks.check(disk := disks.describe(device), seeded.size)
        # The kernel grants O_EXCL on a disk only while nothing on it is mounted, and then lets nothing be.
        with os.fdopen(os.open(device, os.O_RDWR | os.O_EXCL), "r+b") as target:
            if ask:
                disks.confirm(disk)
            seeded.write(target, sparse=False)
