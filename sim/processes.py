"""Child processes that never outlive the launcher."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from onboard.errors import CoveyError

PR_SET_PDEATHSIG = 1


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Processes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[object], env: Mapping[str, str] | None = None) -> None:
        """Run `command` in a folder and a process group of its own."""
        home = self.folder / name
        home.mkdir(exist_ok=True)
        with (home / "output.log").open("ab") as log:
            self.children[name] = subprocess.Popen(
                [str(word) for word in command],
                cwd=home,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )

    def check(self) -> None:
        for name, child in self.children.items():
            if child.poll() is not None:
                lines = (self.folder / name / "output.log").read_text(errors="replace").strip().splitlines()
                raise CoveyError(f"{name} ended with status {child.returncode}: {lines[-1] if lines else 'no output'}")

    def usage(self, prefix: str) -> list[tuple[float, float]]:
        """CPU seconds so far and resident MB, of each child whose name starts so."""
        chosen = [psutil.Process(child.pid) for name, child in self.children.items() if name.startswith(prefix)]
        return [(sum(child.cpu_times()[:2]), child.memory_info().rss / 1e6) for child in chosen]

    def close(self) -> None:
        for child in self.children.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # they are simulations, with nothing to save
        for child in self.children.values():
            child.wait()
