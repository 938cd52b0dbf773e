"""A fleet's folder, a stock card and a serial autopilot, for the quick tests and the slow ones."""

import contextlib
import os
import re
import struct
import subprocess
import threading
import time
import tty

import numpy as np

from groundstation.template import fleet_text
from onboard import fleetfile
from onboard.keys import Keys
from sim.airframes import STEP
from sim.autopilot.fleet import autopilots
from sim.bench.namespaces import host

PASSPHRASE = "correct horse battery"
STOCK = {
    "config.txt": b"dtparam=audio=on\ndtoverlay=vc4-kms-v3d\n\n[cm4]\notg_mode=1\n",
    "cmdline.txt": b"console=serial0,115200 console=tty1 root=PARTUUID=1234abcd-02 rootwait resize\n",
    "user-data": b"#cloud-config\n\n# hostname: example\n",
    "meta-data": b"dsmode: local\n",
    "network-config": b"# network:\n",
}
BOOT_START, BOOT_SIZE, ROOT = 1 << 20, 64 << 20, b"root file system" * 100_000


def fleet_folder(folder, count):
    """Drone i is at `host(i)`, and the station at `host(0)`."""
    folder.mkdir(parents=True, exist_ok=True)
    text = re.sub(
        r"127\.0\.0\.1:147(\d\d)", lambda port: f"{host(int(port[1]))}:14700", fleet_text(["ardupilot"] * count)
    )
    (folder / "fleet.toml").write_text(text)
    (folder / "passphrase").write_text(PASSPHRASE + "\n")
    Keys.generate().save(folder)
    return folder / "fleet.toml"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def stock_partition(folder):
    folder.mkdir()
    for name, content in STOCK.items():
        (folder / name).write_bytes(content)
    return folder


def stock_image(path):
    """Laid out like Raspberry Pi OS: an MBR, a FAT partition, and a second one that must come through untouched."""
    parts = (0x0C, BOOT_START, BOOT_SIZE), (0x83, BOOT_START + BOOT_SIZE, len(ROOT))
    table = b"".join(struct.pack("<4xB3xII", kind, start // 512, size // 512) for kind, start, size in parts)
    with path.open("wb") as file:
        file.write(bytes(446) + table.ljust(64, b"\0") + b"\x55\xaa")
        file.seek(BOOT_START + BOOT_SIZE)
        file.write(ROOT)
    mtools("mformat", path, "-F", "-T", str(BOOT_SIZE // 512), "::")
    mtools("mcopy", path, *stock_partition(path.with_suffix(".boot")).iterdir(), "::")
    return path


def mtools(tool, image, *arguments):
    return subprocess.check_output([tool, "-i", f"{image}@@{BOOT_START}", *arguments])


class Wires(threading.Thread):
    """Each drone's simulated autopilot, in real time, at the far end of a pseudo-terminal."""

    def __init__(self, path):
        super().__init__(daemon=True)
        fleet, rng = fleetfile.load(path), np.random.default_rng(0)
        self.autopilots = [autopilots(fleet, rng, time.time(), index)[0] for index in range(len(fleet.drones))]
        self.ends, self.began, self.running = [os.openpty() for _ in self.autopilots], time.monotonic(), True
        self.devices, self.cut = [os.ttyname(near) for _, near in self.ends], set()
        for far, _ in self.ends:
            tty.setraw(far)
            os.set_blocking(far, False)
        self.start()

    def run(self):
        while self.running:
            for index, (autopilot, (far, _)) in enumerate(zip(self.autopilots, self.ends, strict=True)):
                asked = b""
                with contextlib.suppress(BlockingIOError):
                    asked = os.read(far, 4096)
                with contextlib.suppress(BlockingIOError):  # nobody is reading
                    os.write(far, autopilot.step(asked) * (index not in self.cut))
            time.sleep(max(self.began + self.autopilots[0].now + STEP - time.monotonic(), 0.0))

    def close(self):
        self.running = False
        self.join()
        for end in (end for pair in self.ends for end in pair):
            os.close(end)
