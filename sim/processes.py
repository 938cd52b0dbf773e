"""Child processes that never outlive the launcher."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from onboard.errors import CoveyError
from onboard.orphans import die_with_parent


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
                preexec_fn=die_with_parent,
            )

    def kill(self, name: str) -> None:
        if child := self.children.pop(name, None):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()

    def check(self) -> None:
        for name, child in self.children.items():
            if child.poll() is not None:
                lines = (self.folder / name / "output.log").read_text(errors="replace").strip().splitlines()
                raise CoveyError(f"{name} ended with status {child.returncode}: {lines[-1] if lines else 'no output'}")

    def usage(self, prefix: str) -> dict[int, tuple[float, float]]:
        """CPU seconds so far and resident MB, of each child whose name starts so, by process id."""
        chosen = [psutil.Process(child.pid) for name, child in self.children.items() if name.startswith(prefix)]
        return {child.pid: (sum(child.cpu_times()[:2]), child.memory_info().rss / 1e6) for child in chosen}

    def close(self) -> None:
        for name in list(self.children):
            self.kill(name)  # they are simulations, and a black box survives being cut
