"""The preflight table of live aircraft: from the running station, or else from one started for the purpose."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from groundstation.client import RefusedError
from groundstation.swarm import POLL, Swarm
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import Keys
lazy from groundstation import service

LISTEN, SETTLE, WRITE = 1.5, 6.0, 8.0  # s: for any drone to be heard, for all to report, and for writes to read back
Table = dict[str, Any]


def inspect(path: Path, fleet: Fleet, write: bool) -> Table:
    try:
        swarm = Swarm(path)
    except CoveyError:
        return asyncio.run(_with_own_station(path, fleet, write))
    return _inspect(swarm, write)


async def _with_own_station(path: Path, fleet: Fleet, write: bool) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        async with service.serve(fleet, Keys.load(path.parent), Path(folder), port=0) as running:
            asking = asyncio.ensure_future(asyncio.to_thread(lambda: _inspect(Swarm(url=running.url), write)))
            await running.run(None for _ in iter(asking.done, True))
            return asking.result()


def _inspect(swarm: Swarm, write: bool) -> Table:
    def until(done: Callable[[Table], object], seconds: float) -> Table:
        deadline = time.monotonic() + seconds
        while not done(table := swarm.get("preflight")) and time.monotonic() < deadline:
            time.sleep(POLL)
        return dict(table)

    def reported(table: Table) -> bool:
        reasons = [item["reason"] for row in table["drones"] for item in row["problems"]]
        return not any("cannot hear" in reason or reason == "not read yet" for reason in reasons)

    table = until(lambda table: table["heard"], LISTEN)
    table = until(reported, SETTLE) if table["heard"] else table
    before = {row["id"]: row["parameters"] for row in table["drones"] if row["parameters"] and write}
    if before:
        with contextlib.suppress(RefusedError):  # what was not written stays in the table
            swarm.send("repair", before)
        table = until(lambda table: not any(row["parameters"] for row in table["drones"]), WRITE)
    written = [
        (row["id"], name, pair["wanted"])
        for row in table["drones"]
        for name, pair in before.get(row["id"], {}).items()
        if name not in row["parameters"] and reported({"drones": [row]})
    ]
    return table | {"written": written, "rehearsal": swarm.fleet.rehearsal}
