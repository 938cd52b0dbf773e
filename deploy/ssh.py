"""Requests to a drone's installer, through the system's `ssh`."""

import json
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from deploy import access
from deploy.board.files import last_line, printable
from deploy.board.main import Message
from deploy.board.system import ADMIN
from deploy.cargo import parcel
from onboard.errors import CoveyError

PATIENCE = 900  # s for one request; a small board compiles for minutes
UNREACHED = 255  # ssh's own exit status
# The parcel stays in memory, so a cut leaves nothing of it, and one that was cut short is no zip and does not run.
_RECEIVE = (
    "import os, runpy, shutil, sys; file = open(os.memfd_create('covey'), 'wb'); "
    "shutil.copyfileobj(sys.stdin.buffer, file); file.flush(); "
    "runpy.run_path(f'/proc/self/fd/{file.fileno()}', run_name='__main__')"
)
_PYTHON = "python3", "-IB", "-c", _RECEIVE
_ALWAYS = "ConnectTimeout=5", "ServerAliveInterval=5", "ServerAliveCountMax=6", "ForwardAgent=no", "ControlPath=none"
_REMEDIES = {
    "Host key verification failed": "that is not the drone that was set up; check its address, or give it a new card",
    "Permission denied": f"use the {access.LOGIN_KEY} that its card was made with",
}


@dataclass(frozen=True)
class Remote:
    folder: Path  # the fleet's
    drone: int
    host: str

    def command(self) -> list[str]:
        """To be run in `folder`. It trusts the pinned host key alone, and offers the fleet's key alone."""
        if not access.pinned(self.folder, self.drone):
            raise CoveyError("it has no card yet, or was lost; see `covey deploy card` and `covey deploy install`")
        own = "BatchMode=yes", "IdentitiesOnly=yes", f"IdentityFile={access.LOGIN_KEY}"
        return _ssh(ADMIN, self.host, *own, *self._pinning())

    def ask(self, verb: str, wheels: Mapping[str, bytes] | None = None, **arguments: object) -> Message:
        command = [*self.command(), shlex.join(["sudo", "-n", *_PYTHON])]
        return self._exchange(command, parcel(verb, arguments, wheels), _REMEDIES)

    def run(self, command: str) -> tuple[str, str | None]:
        """What a command prints, and its last complaint if it fails."""
        done = self._call([*self.command(), command], b"")
        if done.returncode == UNREACHED:
            raise _failure(done, _REMEDIES)
        lines = done.stdout.decode(errors="replace").splitlines()
        failure = last_line(done.stderr.decode(errors="replace")) or f"`{command}` failed"
        return "\n".join(map(printable, lines)), failure if done.returncode else None

    def greet(self, user: str, password: str | None, logins: list[str]) -> None:
        """Log in with the operator's own account, admit the fleet's key, and pin the host's.

        Unless that is pinned already, `ssh` checks it as it always does: by what the operator knows, or by asking.
        """
        known = access.pinned(self.folder, self.drone)
        sudo = () if user == "root" else ("sudo", "-n") if password is None else ("sudo", "-k", "-S", "-p", "")
        checking = self._pinning() if known else ["StrictHostKeyChecking=ask"]
        command = self.command() if user == ADMIN else _ssh(user, self.host, *checking)
        # A zip may start with anything, so it does no harm if sudo wants no password after all.
        data = b"" if password is None else f"{password}\n".encode()
        remedies = {
            "Host key verification failed": "check its fingerprint with `ssh` first, or give --host-key",
            "Permission denied": "give --user an account that you can log in to",
            "password": "give --sudo-password, and type the right one",
        }
        reply = self._exchange(
            [*command, shlex.join([*sudo, *_PYTHON])], data + parcel("greet", {"logins": logins}), remedies
        )
        if not known:
            access.pin(self.folder, self.drone, " ".join(reply["host_key"].split()[:2]))

    def _pinning(self) -> list[str]:
        return [
            "StrictHostKeyChecking=yes",
            f"HostKeyAlias={access.name(self.drone)}",
            f"UserKnownHostsFile={access.KNOWN_HOSTS}",
            "GlobalKnownHostsFile=/dev/null",
            "CheckHostIP=no",
            "UpdateHostKeys=no",
        ]

    def _exchange(self, command: list[str], data: bytes, remedies: Mapping[str, str]) -> Message:
        done = self._call(command, data)
        try:
            reply: Message = json.loads(done.stdout.strip().rpartition(b"\n")[2])
        except ValueError:
            raise _failure(done, remedies) from None
        if "error" in reply:
            raise CoveyError(last_line(reply["error"]))
        return reply

    def _call(self, command: list[str], data: bytes) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(command, input=data, capture_output=True, cwd=self.folder, timeout=PATIENCE)
        except FileNotFoundError:
            raise CoveyError("`ssh` was not found; install OpenSSH's client") from None
        except subprocess.TimeoutExpired:
            raise CoveyError(f"no answer in {PATIENCE} s; see `covey deploy status`") from None


def _failure(done: subprocess.CompletedProcess[bytes], remedies: Mapping[str, str]) -> CoveyError:
    reason = last_line(done.stderr.decode(errors="replace")).rstrip(".") or "the connection was lost"
    usual = "check that it is on, and on this network"
    if done.returncode != UNREACHED:
        usual = "run this again; a drone needs systemd, sudo, and Python 3.10 or later"
    return CoveyError(f"{reason}; {next((fix for sign, fix in remedies.items() if sign in reason), usual)}")


def _ssh(user: str, host: str, *options: str) -> list[str]:
    return ["ssh", *(f"-o{option}" for option in (*_ALWAYS, "LogLevel=ERROR", *options)), "-l", user, "--", host]
