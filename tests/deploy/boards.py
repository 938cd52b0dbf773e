"""Drones in folders: the real installer, parcels and start script, with a stand-in for systemd, SSH and the agent."""

import io
import os
import subprocess
import zipfile
from pathlib import Path

from deploy import access, board, wheels
from deploy.board.main import Board, answer
from deploy.board.service import State
from deploy.board.store import Store, read
from deploy.bundle import Bundle
from deploy.cargo import Cargo, parcel
from deploy.rollout import Rollout
from deploy.ssh import Remote
from onboard.errors import CoveyError
from tests.deploy.support import fleet_folder

LIBRARY = {"library-1-py3-none-any.whl": wheels.archive({"library.py": b""})}


def software(version, platform=("aarch64", "3.13")):
    """Its agent reads what a real one would, and prints its version."""
    code = f"import library; open('fleet.toml'), open('mesh.key'); print({version!r})"
    wheel = wheels.archive({"onboard/__init__.py": b"", "onboard/cli.py": code.encode()})
    return Bundle.of(*platform, LIBRARY, (f"covey-{version}-py3-none-any.whl", wheel))


class Drone:
    """It is also its own service."""

    def __init__(self, root):
        self.store, self.arming, self.on, self.running = Store(root, os.getgid()), "disarmed", True, None
        self.faulty, self.unloadable, self.received, self.meanwhile = set(), set(), [], {}
        (root / "start").write_bytes((Path(board.__file__).parent / "files/start").read_bytes())

    def ask(self, verb, wheels=None, **arguments):
        if not self.on:
            raise CoveyError("No route to host")
        self.received += wheels or ()
        self.meanwhile.get(verb, lambda: None)()
        reply = answer(Board(self.store, self, zipfile.ZipFile(io.BytesIO(parcel(verb, arguments, wheels)))))
        return reply | {"platform": ["aarch64", "3.13"]}

    def boot(self):
        """The version that the start script starts, or nothing."""
        return subprocess.run(["sh", self.store.root / "start"], capture_output=True, text=True).stdout.strip()

    def state(self):
        return State(self.arming, "ready", "life") if self.running else State()

    def restart(self):
        trial = self.store.root / "trial"
        self.running = _version(trial if trial.exists() else self.store.current)

    def stop(self):
        self.running = None

    def rehearse(self, release):
        if _version(release) in self.unloadable:
            raise CoveyError("the new agent fails its rehearsal")

    def fault(self, must_hear):
        return "stopped" * (self.running in self.faulty)


class Fleet:
    """Three drones on version 1."""

    def __init__(self, folder, patch):
        self.path = fleet_folder(folder / "fleet", 3)
        self.drones = {i: Drone(folder / f"drone-{i}") for i in (1, 2, 3)}
        patch.setattr(os, "sync", lambda: None)  # it would wait for the whole machine's writes
        patch.setattr(os, "fsync", lambda descriptor: None)
        patch.setattr(Remote, "ask", lambda remote, *args, **named: self._reach(remote).ask(*args, **named))
        for drone in self.drones:
            access.pin(self.path.parent, drone, access.key_pair()[1])
        self.rollout().update([software("1")])

    def _reach(self, remote):
        remote.command()  # which refuses a drone that is not pinned
        return self.drones[remote.drone]

    def rollout(self, *ids, on_ground=False):
        return Rollout(Cargo(self.path), list(ids), on_ground)

    @property
    def running(self):
        return "".join(drone.running for drone in self.drones.values())


def _version(release):
    return read(release)["software"].partition("+")[0]
