"""What an installed agent tells systemd and the updater. Started by hand, it has neither, and this does nothing."""

import contextlib
import fcntl
import os
import socket
from pathlib import Path

from onboard.errors import CoveyError

MAX_STATUS = 300  # characters


class Notifier:
    """The sd_notify protocol. Only the control loop feeds the watchdog, so a loop that hangs is restarted."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._said, self._due = "", 0.0
        self._period = int(os.environ.get("WATCHDOG_USEC", 4e6)) / 4e6  # s; four times for each time-out

    def ticked(self, now: float, status: str) -> None:
        if self._address and (status != self._said or now >= self._due):
            # It can quote the autopilot, and systemd drops a message that is long or holds a NUL, feed and all.
            line = "".join(filter(str.isprintable, status[:MAX_STATUS]))
            with contextlib.suppress(OSError):  # systemd is busy, so try again on the next tick
                self._socket.sendto(f"READY=1\nWATCHDOG=1\nSTATUS={line}".encode(), self._address)
                self._said, self._due = status, now + self._period

    def close(self) -> None:
        self._socket.close()


class Interlock:
    """A lock on the installation's folder, which a flight and an update cannot both hold.

    The agent takes it before a tick could accept a take-off, and keeps it until it is idle again. The kernel frees it
    when either side dies.
    """

    def __init__(self) -> None:
        release = os.environ.get("COVEY_RELEASE")
        self._release = Path(release) if release else None
        self._lock = os.open(self._release.parents[1], os.O_RDONLY) if self._release else -1

    def take(self, idle: bool) -> bool:
        """False during an update."""
        if self._release:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            # Otherwise it could take off, and a restart in the air would bring back other software and keys.
            if idle and (self._release.parents[1] / "current").resolve() != self._release:
                raise CoveyError("the update that started this release did not finish; going back to the installed one")
        return True

    def release(self) -> None:
        if self._release:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._release:
            os.close(self._lock)
