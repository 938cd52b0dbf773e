"""Run by the updater in a new release's fleet folder, while the old agent still runs: it opens no port and no link."""

import os
import runpy
import sys
from pathlib import Path

import onboard.runtime  # noqa: F401 (with every library that it needs)
from onboard import fleetfile, keys
from onboard.agent import Agent
from onboard.behaviours import custom
from onboard.doctor import board
from onboard.errors import CoveyError

TICKS = 40


def rehearse(path: Path, drone: int) -> None:
    """Read all that the agent reads as it starts, then fly in memory, since an agent on the ground avoids nothing."""
    fleet = fleetfile.load(path)
    Agent(fleet, index := fleet.ids.index(drone), keys.load_mesh_keys(path.parent), os.urandom(8), 0.0)
    if fleet.behaviour:
        file, kind = custom.locate(fleet.behaviour, path.parent)
        if kind not in runpy.run_path(str(file)):  # it is only imported: making one might take a camera
            raise CoveyError(f"{file} has no class {kind}")
    for agent, _ in board.swap(fleet, index, 2, TICKS):
        if agent.guard.failure:
            raise agent.guard.failure


if __name__ == "__main__":
    rehearse(Path(sys.argv[1]), int(sys.argv[2]))
