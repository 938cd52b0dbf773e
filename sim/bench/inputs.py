"""Fresh files for `covey bench commands`, each made when it is first asked for."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from deploy import wheels
from deploy.bundle import Bundle
from deploy.seed import PLATFORM, READ
from groundstation import export, flight
from groundstation.learning import logs
from groundstation.learning.vehicle.training import train
from groundstation.missions import zones
from groundstation.missions.route import ABOVE_HOME, RETURN, WAYPOINT
from groundstation.template import SITE, fleet_text
from onboard import blackbox, fleetfile
from onboard.agent import Output
from onboard.behaviours.shapes import slots
from onboard.fleet import Fence, Zone
from onboard.keys import Keys
from onboard.site import to_globe
from onboard.vectors import Array
from sim.bench import steered
from sim.bench.namespaces import host
from sim.bench.swarms import scatter
from sim.world import World

DRONES, CORNERS, WAYPOINTS, SECONDS = 8, 90, 30, 60.0  # the usual sizes
FLOWN, UNSTEERED = 2, 45.0  # drones in the recorded flight, and about its seconds before the steering
SHOW, SHOW_RATE, HEIGHT = 180.0, 5, 10.0  # s, Hz and m
LIBRARIES = 36_000_000  # bytes in a bundle


@dataclass
class Inputs:
    folder: Path
    seed: int
    times: int  # the usual size

    @property
    def drones(self) -> int:
        return DRONES * self.times

    @property
    def simulated(self) -> int:
        """Drones in a simulation, which costs far more for each."""
        return 2 * self.times

    @property
    def fleet(self) -> Path:
        return self._fleet(fleet_text(["ardupilot"] * self.drones))

    @property
    def usual_fleet(self) -> Path:
        return self._fleet(fleet_text(["ardupilot"] * DRONES))

    @property
    def flown_fleet(self) -> Path:
        return self._fleet(fleet_text(["ardupilot"] * FLOWN))

    @property
    def field_fleet(self) -> Path:
        """With an address of its own for each drone, as a card needs."""
        text = fleet_text(["ardupilot"] * self.drones)
        for node in range(self.drones + 1):
            text = text.replace("127.0.0.1", host(node), 1)
        return self._fleet(text)

    @property
    def fenced_fleet(self) -> Path:
        text, lake = fleet_text(["ardupilot"] * DRONES), Zone(tuple((p.real, p.imag) for p in self._lake().tolist()))
        return self._fleet(zones.merged(text, Fence(), Fence(keep_out=(lake,)), replace=False)[0])

    @cached_property
    def poly(self) -> Path:
        return self._written("lake.poly", ("{} {}".format(*_degrees(point)) for point in self._lake()))

    @cached_property
    def plan(self) -> Path:
        items = [
            {"type": "SimpleItem", "command": row[3], "frame": row[2], "params": row[4:-1]}
            for row in _items(self._route())
        ]
        return self._written(
            "route.plan", [json.dumps({"fileType": "Plan", "version": 1, "mission": {"items": items}})]
        )

    @cached_property
    def waypoints(self) -> Path:
        return self._waypoints("route", self._route())

    @cached_property
    def detour(self) -> Path:
        """To the far side of the lake, so that the way home has to be found."""
        return self._waypoints("detour", np.array([-55j, 110 - 55j, 110]))

    @cached_property
    def show(self) -> Path:
        """The fleet's circle sways about, as Skybrush would export it."""
        ring = slots(fleetfile.load(self.fleet).formation, self.drones)[:, :2] @ (1, 1j)
        time, path = np.arange(SHOW * SHOW_RATE + 1) / SHOW_RATE, self.folder / "show.zip"
        sway = np.sin(np.pi * np.outer(time / SHOW, (3, 5, 8))) ** 2 @ scatter(self._rng(), 8.0, 3)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for drone, point in enumerate(ring[:, None] + sway, 1):
                rows = np.column_stack([1000 * time, point.real, point.imag, HEIGHT + sway.real / 8])
                with archive.open(f"drone_{drone}.csv", "w") as file:
                    header = "Time [msec],x [m],y [m],z [m],Red,Green,Blue"
                    np.savetxt(file, rows, "%.0f,%.4f,%.4f,%.4f,255,255,255", header=header, comments="")
        return path

    @cached_property
    def _flight(self) -> tuple[Path, Path]:
        """Real agents steered about over a lossy radio: the recording, and the first drone's black box."""
        world = World(fleetfile.load(self.flown_fleet), self.seed)
        agent, life = world.agents[0], world.agents[0].node.life.to_bytes(8, "little")
        box, step = blackbox.BlackBox(self.folder, agent, world.keys.shared, life, float(world.clocks[0])), agent.step

        def recorded(now: float, *inputs: Any) -> Output:
            output = step(now, *inputs)
            box.record(float(now), agent, output.directive, blackbox.ON_TIME)
            return output

        agent.step = recorded  # type: ignore[method-assign, assignment]
        recording = steered.record(world, self.seed, SECONDS * self.times - UNSTEERED, self.folder)
        box.close(wait=60)
        return recording, box.path

    @property
    def recording(self) -> Path:
        return Path(shutil.copy(self._flight[0], self.fresh()))

    @property
    def box(self) -> Path:
        return self._flight[1]

    @cached_property
    def csv(self) -> Path:
        return self._exported("csv")

    @cached_property
    def tlog(self) -> Path:
        return self._exported("tlog") / "drone-1.tlog"

    @cached_property
    def models(self) -> Path:
        log, folder = logs.read(self._flight[0]), self.fresh()
        model = train(log.tracks[0], log.airframes[1]).model
        for drone in range(1, self.drones + 1):
            model._replace(drone=drone).save(folder)
        return folder

    @cached_property
    def bundle(self) -> Path:
        """Random bytes stand for the libraries, which a card only copies."""
        libraries, path = {"libraries-1-py3-none-any.whl": self._rng().bytes(LIBRARIES)}, self.folder / "bundle.zip"
        Bundle.of(*PLATFORM, libraries, wheels.own()).save(path)
        return path

    @property
    def boot(self) -> Path:
        folder = self.fresh()
        for name in READ:
            (folder / name).touch()
        return folder

    @cached_property
    def passphrase(self) -> Path:
        return self._written("passphrase", [self._rng().bytes(8).hex()])

    def fresh(self) -> Path:
        """A new folder, for an input that a command may change."""
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _rng(self) -> np.random.Generator:
        """The same each time, so that no input depends on which were made before it."""
        return np.random.default_rng([self.seed, self.times])

    def _fleet(self, text: str) -> Path:
        Keys.generate().save(folder := self.fresh())
        (path := folder / "fleet.toml").write_text(text, "utf-8")
        return path

    def _written(self, name: str, lines: Iterable[str]) -> Path:
        (path := self.folder / name).write_text("\n".join(lines) + "\n", "utf-8")
        return path

    def _lake(self) -> Array:
        """A shore with bays, north of the homes."""
        angle, waves = np.linspace(0, 2 * np.pi, CORNERS * self.times, endpoint=False), np.arange(2, 12)
        radius = 22 + (np.exp(1j * np.outer(angle, waves)) @ (scatter(self._rng(), 3.0, len(waves)) / waves)).real
        return np.asarray(np.round(60 + radius * np.exp(1j * angle), 2))

    def _route(self) -> Array:
        return scatter(self._rng(), 60.0, WAYPOINTS * self.times)

    def _waypoints(self, name: str, route: Array) -> Path:
        home = [0, 1, 0, WAYPOINT, 0, 0, 0, 0, *_degrees(0j), SITE.altitude, 1]
        rows = ("\t".join(map(str, row)) for row in (home, *_items(route)))
        return self._written(f"{name}.waypoints", ["QGC WPL 110", *rows])

    def _exported(self, kind: str) -> Path:
        with flight.opened(self._flight[0]) as recorded:
            export.WRITERS[kind](recorded, path := self.folder / f"flight.{kind}")
        return path


def _degrees(point: complex) -> tuple[float, float]:
    return to_globe(SITE, np.array([point.real, point.imag, 0.0]))[:2]


def _items(route: Array) -> list[list[float]]:
    """Mission Planner's rows for a route that ends by returning."""
    steps = [*((WAYPOINT, *_degrees(point), HEIGHT) for point in route), (RETURN, 0, 0, 0)]
    return [[i, 0, ABOVE_HOME[0], command, 0, 0, 0, 0, *place, 1] for i, (command, *place) in enumerate(steps, 1)]
