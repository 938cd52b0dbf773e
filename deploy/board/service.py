"""The agent as systemd sees it. onboard/installed.py is the other end."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from deploy.board import files
from deploy.board.store import FLEET_FILE, read
from onboard.errors import CoveyError

USER = UNIT = "covey"
STEADY = 3.0  # s for which a new agent must run; longer than its watchdog takes to fire
HEARING = 10.0  # s for it to hear the autopilot
POLL = 0.25  # s


class State(NamedTuple):
    arming: str = "unknown"  # or armed, or disarmed
    status: str = "not running"
    life: str = ""  # differs for each start; empty unless the control loop is running


class Service:
    def state(self) -> State:
        shown = files.run("systemctl", "show", UNIT, "--property=SubState,StatusText,InvocationID")
        values = {name: value for name, _, value in (line.partition("=") for line in shown.split("\n"))}
        if values["SubState"] != "running":
            return State()
        arming, _, status = values["StatusText"].partition(": ")
        return State(arming, status, values["InvocationID"])

    def restart(self) -> None:
        """Returns once the control loop has ticked, or the agent has failed."""
        files.run("systemctl", "restart", UNIT, check=False)

    def stop(self) -> None:
        files.run("systemctl", "stop", UNIT)

    def complaint(self) -> str:
        command = "journalctl", f"--namespace={UNIT}", "--lines=1", "--output=cat", "--quiet", f"--identifier={UNIT}"
        return files.last_line(files.run(*command, check=False))

    def rehearse(self, release: Path) -> None:
        """Find most faults while the old agent still runs."""
        drop = ("setpriv", "--reuid", USER, "--regid", USER, "--init-groups") if os.geteuid() == 0 else ()
        rehearsal = release / "python", "-m", "onboard.doctor.rehearsal", FLEET_FILE, str(read(release)["drone"])
        try:
            files.run(*drop, "timeout", "--verbose", "60", *rehearsal)
        except CoveyError as error:
            raise CoveyError(f"the new agent fails its rehearsal: {str(error).partition(': ')[2]}") from None

    def fault(self, must_hear: bool) -> str:
        """Watch an agent that has just been started, and say what is wrong with it, if anything."""
        began, life = time.monotonic(), self.state().life
        while (state := self.state()).life == life != "":
            watched = time.monotonic() - began
            if watched >= STEADY and not (must_hear and state.arming == "unknown"):
                return ""
            if watched >= HEARING:
                return "cannot hear the autopilot, as the old one could"
            time.sleep(POLL)
        return f"stopped, after saying: {self.complaint() or 'nothing'}"
