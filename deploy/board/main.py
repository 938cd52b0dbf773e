"""One request in, one line of JSON out."""

import contextlib
import grp
import json
import os
import platform
import shutil
import sys
import traceback
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deploy.board import files, system, wifi
from deploy.board.service import USER, Service
from deploy.board.store import Store, read
from deploy.board.switch import grounded, switch
from onboard.errors import CoveyError

REQUEST = "request.json"
# On a card's boot partition.
PARCEL, SECRETS, NETWORK, REPORT = "covey.pyz", "covey-secrets.json", "network-config", "covey-first-boot.txt"
Message = dict[str, Any]


class Board:
    """Each public method is a request."""

    def __init__(self, store: Store, service: Service, parcel: zipfile.ZipFile) -> None:
        self.store, self.service, self.parcel = store, service, parcel

    def survey(self) -> Message:
        store, state = self.store, self.service.state()
        return {
            "arming": state.arming,
            "status": state.status,
            "current": store.current and read(store.current),
            "previous": store.previous and read(store.previous),
            "wheels": sorted(path.name for path in store.wheels.iterdir()),
            "platform": [platform.machine(), "{}.{}".format(*sys.version_info)],
            "free_mb": shutil.disk_usage(store.root).free // 10**6,
        }

    def stage(self, release: Any, contents: dict[str, str]) -> Message:
        with self._alone():
            path = self.store.build(release, contents, self.parcel)
            self.store.prune(path)
            self.service.rehearse(path)
        return {}

    def switch(self, release: Any, on_ground: bool) -> Message:
        with self._alone():
            if not (path := self.store.path(release)).exists():
                raise CoveyError("another update has removed this one; run it again")
            switch(self.store, self.service, path, on_ground)
        return self.survey()

    def rollback(self, release: Any, on_ground: bool) -> Message:
        with self._alone():
            if (path := self.store.path(release)) != self.store.previous:
                raise CoveyError("it has been updated meanwhile; see `covey deploy status`")
            switch(self.store, self.service, path, on_ground, back=True)
        return self.survey()

    def provision(self, serial: str, network: wifi.Wifi | None, on_ground: bool) -> Message:
        with self._alone(), grounded(self.store, self.service, on_ground):
            notes = system.provision(serial)
            if network:
                wifi.join(network)
                notes.append("restart it, to join the drones' Wi-Fi")
        return {"notes": notes}

    def greet(self, logins: list[str]) -> Message:
        system.admit(logins)
        return {"host_key": system.host_key()}

    def finish(self, passwords: bool) -> Message:
        if not passwords:
            system.refuse_passwords()
        system.enable()
        return {}

    def join(self, network: wifi.Wifi, on_ground: bool) -> Message:
        with self._alone(), grounded(self.store, self.service, on_ground):
            wifi.join(network)
        return self.survey()

    def first_boot(self, serial: str, logins: list[str], release: Any) -> Message:
        """Every boot runs this until it has succeeded, so a cut only delays it."""
        with _reported(system.BOOT / REPORT), _secrets() as secrets:
            system.admit(logins)
            system.set_host_key(secrets["host_key"])
            system.refuse_passwords()
            files.run("systemctl", "enable", "--now", "--no-block", "ssh")
            files.run("rfkill", "unblock", "wifi", check=False)
            files.run("nmcli", "radio", "wifi", "on", check=False)
            if not self.store.current:
                self.provision(serial, None, on_ground=True)
                self.stage(release, secrets["contents"])
                self.switch(release, on_ground=True)
            system.enable()
            files.run("systemctl", "start", "--no-block", "covey")
            files.write(Path("/etc/cloud/cloud-init.disabled"), "")
        return {}

    def _alone(self) -> contextlib.AbstractContextManager[None]:
        return files.locked(self.store.releases, "another update is under way; wait for it")


@contextlib.contextmanager
def _secrets() -> Iterator[Message]:
    """Any computer can read the boot partition, so the secrets leave it before anything else can fail."""
    moved = system.ROOT / SECRETS
    if not moved.exists():
        files.write(moved, (system.BOOT / SECRETS).read_bytes(), 0o600)
    os.sync()  # with what cloud-init has made of the network's settings
    for name in SECRETS, NETWORK:
        files.scrub(system.BOOT / name)
    yield json.loads(moved.read_bytes())
    (system.BOOT / PARCEL).unlink()
    os.sync()
    files.scrub(moved)


@contextlib.contextmanager
def _reported(path: Path) -> Iterator[None]:
    """For a drone that never appears: its card says why, on any computer."""
    try:
        yield
    except Exception:
        path.write_text(f"Covey is not installed yet, and the next boot tries again.\n\n{traceback.format_exc()}")
        raise
    files.write(path, "Covey is installed.\n")


def answer(board: Board) -> Message:
    request = json.loads(board.parcel.read(REQUEST))
    reply: Message = getattr(board, request.pop("verb"))(**request)
    return reply


def main() -> None:
    os.umask(0o022)
    try:
        system.add_users()
        store = Store(system.ROOT, grp.getgrnam(USER).gr_gid)
        with zipfile.ZipFile(sys.argv[0]) as parcel:
            reply = answer(Board(store, Service(), parcel))
    except (CoveyError, OSError, zipfile.BadZipFile) as error:
        reply = {"error": str(error)}
    print("\n" + json.dumps(reply))  # on a line of its own, whatever a login script has printed
    sys.exit("error" in reply)
