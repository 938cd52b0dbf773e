"""Checking a mission file that arrived through the API, against where the drones now are."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from groundstation.missions.endurance import endurance_left
from groundstation.station import Station, measured
from groundstation.worker import Worker
from onboard.errors import CoveyError
from onboard.fleet import Fleet, Metres
from onboard.orders import Bearing
from onboard.supervisor import Phase
from onboard.vectors import Array
lazy from groundstation.missions import prepare

MAX_FILE_BYTES = 20_000_000


class Upload(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(pattern=r"^[^/\\\x00]{1,100}\.[A-Za-z]{1,9}\Z")]  # its suffix gives the format
    to: Annotated[str, msgspec.Meta(pattern=r"^([0-9]{1,3}(,[0-9]{1,3})*)?\Z")] = ""  # ids; by default, all that fly
    north: Metres = 0.0  # these three place a show
    east: Metres = 0.0
    heading: Bearing = 0.0


async def plan(worker: Worker, station: Station, upload: Upload, data: bytes) -> dict[str, Any]:
    able = {i: status for i, status in station.statuses().items() if status.phase in (Phase.HOLDING, Phase.FLYING)}
    ids = [int(text) for text in upload.to.split(",") if text] or list(able)
    if not ids or set(ids) - able.keys():
        raise CoveyError("a mission starts in the air; take off first")
    positions = {i: measured(able[i])[0] for i in ids}
    endurance = min(endurance_left(station.fleet, i, able[i].battery) for i in ids)
    return await worker.run(_prepare, station.fleet, upload, data, positions, endurance)


def _prepare(
    fleet: Fleet, upload: Upload, data: bytes, positions: dict[int, Array], endurance: float
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path, origin = Path(folder, "mission" + Path(upload.name).suffix), (upload.north, upload.east)
        path.write_bytes(data)
        try:
            mission = prepare(path, fleet, positions, origin=origin, heading=upload.heading, endurance=endurance)
        except CoveyError as error:
            raise CoveyError(str(error).replace(str(path), upload.name)) from None
    return {"summary": mission.summary(), "paths": {i: np.round(rows, 3).tolist() for i, rows in mission.paths.items()}}
