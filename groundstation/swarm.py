"""Driving a swarm from Python, through a running station. A script is the same for `covey sitl` and for flight.

from groundstation.swarm import Swarm

swarm = Swarm("fleet.toml")
swarm.take_off()
swarm.form("v")
swarm.land()
"""

import contextlib
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np

from groundstation.client import Client, RefusedError, Row
from groundstation.requests import PIECE
from onboard.behaviours.transitions import to_rows
from onboard.errors import CoveyError
from onboard.fleet import Fleet, Tracking
from onboard.orders import Level
from onboard.vectors import Array
lazy from groundstation.learning.lessons import lessons
lazy from groundstation.missions import prepare
lazy from groundstation.missions.endurance import endurance_left

log = logging.getLogger(__name__)

POLL = 0.1  # s
SILENT = 10.0  # s after which a wait gives up on a drone
TELL = 5.0  # s after which a take-off says what it is waiting for
UPLOADS = 4  # pieces in the air at once
FALLBACKS = {"uncalibrated", "outside_samples"}  # alerts


def address_file(fleet: Path) -> Path:
    """Where a running station leaves its address and token, for its owner alone to read."""
    return fleet.with_name(fleet.name + ".station")


class Swarm(Client):
    """Each method waits until the drones have done it, and raises CoveyError if any refuses or cannot.

    `to` lists drone ids; by default it is every drone that the command can apply to.
    """

    def __init__(self, fleet: str | Path = "fleet.toml", *, url: str | None = None, patience: float = 180.0) -> None:
        """Finds the station that is running on the fleet file, or takes the address that a station printed."""
        try:
            address = url or address_file(Path(fleet)).read_text("utf-8")
        except FileNotFoundError:
            raise CoveyError(f"{fleet}: no station is running on it; start `covey station` or `covey sitl`") from None
        super().__init__(address)
        self.patience, self.fleet = patience, msgspec.convert(self.get("fleet"), Fleet)

    @property
    def drones(self) -> dict[int, Row]:
        """Each drone's phase, position, velocity, battery, alerts and age, by id."""
        return {row["id"]: row for row in self.get("state")["drones"]}

    def take_off(self, height: float | None = None, to: Sequence[int] = (), override: Sequence[str] = ()) -> None:
        """Waits first for the preflight checks to pass, apart from those in `override`."""
        to, deadline = to or self.fleet.ids, time.monotonic() + self.patience
        telling = time.monotonic() + TELL
        while problems := [
            f"drone {row['id']} {problem['check']}: {problem['reason']}"
            for row in self.get("preflight")["drones"]
            for problem in row["problems"]
            if row["id"] in to and problem["check"] not in override
        ]:
            if time.monotonic() > deadline:
                raise CoveyError(f"no-go, {problems[0]}; `covey check` shows the fix")
            if time.monotonic() > telling:
                telling += 2 * TELL
                log.warning("waiting to take off: %s", problems[0])
            time.sleep(POLL)
        reply = self.send("takeoff", to, height=height, override=override)
        self._wait(reply, lambda row: row["phase"] == "holding", ("clearing", "taking_off"))

    def form(
        self, shape: str | None = None, spacing: float | None = None, heading: float = 0, to: Sequence[int] = ()
    ) -> None:
        self._move(self.send("form", to, shape=shape, spacing=spacing, heading=heading))

    def go_to(self, north: float, east: float, height: float, speed: float = 1000, to: Sequence[int] = ()) -> None:
        self._move(self.send("goto", to, point=(north, east, -height), speed=speed))

    def turn(self, degrees: float, to: Sequence[int] = ()) -> None:
        self._move(self.send("turn", to, degrees=degrees))

    def steer(self, north: float, east: float, up: float = 0, *, seconds: float) -> None:
        """Give the accessible drones of a formation a velocity in m/s, or a flock its course."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.send("steer", velocity=(north, east, -up))
            time.sleep(POLL)
        self.send("steer", velocity=(0, 0, 0))

    def hold(self, to: Sequence[int] = ()) -> None:
        self.send("hold", to or self._airborne())

    def resume(self, to: Sequence[int] = ()) -> None:
        self.send("resume", to or self._among("holding", "flying"))

    def behave(self, to: Sequence[int] = ()) -> None:
        """Start the behaviour that the fleet file names. It runs until the next command."""
        self.send("behave", to or self._among("holding", "flying"))

    def flock(
        self, heading: float = 0, spacing: float | None = None, speed: float | None = None, to: Sequence[int] = ()
    ) -> None:
        """Set off as a flock, which flies until the next command. `steer` turns it."""
        self.send("flock", to, heading=heading, spacing=spacing, speed=speed)

    def land(self, to: Sequence[int] = ()) -> None:
        self._landed(self.send("land", to or self._airborne()))

    def return_home(self, to: Sequence[int] = ()) -> None:
        self._landed(self.send("return", to or self._among("holding", "flying", "returning")))

    def fly(
        self,
        path: str | Path,
        origin: tuple[float, float] = (0, 0),
        heading: float = 0,
        to: Sequence[int] = (),
        tracking: Tracking | None = None,
    ) -> Row:
        """Check a route or a show, upload it, go to its start, and fly it. Returns its summary."""
        self.fleet.must_have(to)
        chosen = to or self._among("holding", "flying")
        rows = {i: row for i, row in self.drones.items() if i in chosen}
        if not rows or any(row["phase"] not in ("holding", "flying") for row in rows.values()):
            raise CoveyError("a mission starts in the air; take off first, from the page or by `Swarm().take_off()`")
        positions = {i: np.array(row["position"]) for i, row in rows.items()}
        endurance = min(endurance_left(self.fleet, i, row["battery"]) for i, row in rows.items())
        mission = prepare(Path(path), self.fleet, positions, origin=origin, heading=heading, endurance=endurance)
        for note in mission.notes:
            log.warning("%s: %s", path, note)
        log.info("Uploading")
        paths, loaded = mission.paths, self._upload(mission.paths)
        log.info("Going to the start")
        self._move(self.send("place", points={i: path[0, 1:] for i, path in paths.items()}))
        try:
            reply = self.send("play", **loaded, ending=mission.ending, tracking=tracking)
        except RefusedError:
            self.hold(list(paths))  # the others must not fly it without that drone
            raise
        seconds = max(path[-1, 0] for path in paths.values())
        log.info("Flying for %.0f s, and then: %s", seconds, mission.ending)
        phases = "flying", "holding", "returning", "stopping", "landing"
        end = "holding" if mission.ending == "hold" else "ready"
        self._wait(reply, lambda row: row["phase"] == end, phases, seconds)
        return mission.summary()

    def calibrate(self, radius: float = 12, to: Sequence[int] = ()) -> list[int]:
        """Fly to and fro within `radius` metres for half a minute, to learn kernel tracking. Returns who did."""
        reply = self.send("calibrate", to or self._among("holding", "flying"), radius=radius)
        self._wait(reply, lambda row: (row["phase"], row["cause"]) == ("holding", "hold"), ("flying",))
        drones = list(map(int, reply["answers"]))
        if failed := [i for i, row in self.drones.items() if i in drones and "uncalibrated" in row["alerts"]]:
            raise CoveyError(f"calibrate: drone {failed[0]} could not move freely enough to learn; give it more room")
        return drones

    def learn(
        self, log: str | Path, to: Sequence[int] = (), frame: str = "enu", columns: dict[str, str] | None = None
    ) -> dict[int, int]:
        """Learn kernel tracking from a log instead, even on the ground. Returns each drone's number of samples."""
        samples = lessons(Path(log), self.fleet, to or self.fleet.ids, frame, columns)
        self.send("learn", **self._upload({i: to_rows(some) for i, some in samples.items()}))
        return {i: len(some) for i, some in samples.items()}

    def follow(self, offset: Level = (0, 0), to: Sequence[int] = (), tracking: Tracking | None = None) -> None:
        """Keep the drones' mean `offset` metres north and east of the point that `target` reports."""
        self.send("follow", to, offset=offset, tracking=tracking)

    def target(self, north: float, east: float, velocity: Level | None = None) -> None:
        """Report where the target is now. The drones brake 2 s after the last report."""
        self.send("target", point=(north, east), velocity=velocity)

    def excite(self) -> None:
        """Each drone of the formation circles its slot for 20 s or more, which shows a fit who listens to whom."""
        self.send("excite", self._among("flying"))
        while self.get("forecast")["exciting"]:
            time.sleep(POLL)

    def fit(self) -> Row:
        """Learn the swarm's dynamics from the flight so far, and forecast by them. Returns the fit's summary."""
        summary: Row = self.get("model", {}, self.patience)["summary"]
        return summary

    def forecast(self) -> Row:
        """Where the drones and their mean will be over the next 5 s, if the stick stays as it is."""
        reply = self.get("forecast")
        if reply["lacking"]:
            raise CoveyError(f"forecast: {reply['lacking']}")
        forecast: Row = reply["forecast"]
        return forecast

    def assist(self, north: float, east: float, within: float = 0.5) -> None:
        """Steer through the learned model, until the accessible drones' mean is there and forecast to stay."""
        deadline = time.monotonic() + self.patience
        try:
            while self._operate("assist", {"point": (north, east)})["distance"] > within:
                if time.monotonic() > deadline:
                    raise CoveyError("assist did not finish: the way may be blocked; try `go_to`, which finds a route")
                time.sleep(POLL)
        finally:
            with contextlib.suppress(CoveyError):  # steering lapses anyway
                self.send("steer", velocity=(0, 0, 0))

    def _upload(self, paths: dict[int, Array]) -> Row:
        """Returns the fields that name these rows in an order."""
        number = secrets.randbits(48) + 1
        pieces = [
            (i, first, path[first : first + PIECE]) for i, path in paths.items() for first in range(0, len(path), PIECE)
        ]
        with ThreadPoolExecutor(UPLOADS) as pool:
            list(pool.map(lambda p: self.send("load", p[:1], mission=number, first=p[1], rows=p[2]), pieces))
        return {"mission": number, "counts": {i: len(path) for i, path in paths.items()}}

    def _among(self, *phases: str) -> list[int]:
        return [i for i, row in self.drones.items() if row["phase"] in phases and row["age"] < SILENT]

    def _airborne(self) -> list[int]:
        return self._among("clearing", "taking_off", "holding", "flying", "returning", "stopping", "recovering")

    def _move(self, reply: Row) -> None:
        self._wait(reply, lambda row: row["group"] == reply["id"], ("flying",))

    def _landed(self, reply: Row) -> None:
        self._wait(reply, lambda row: row["phase"] in ("ready", "starting"), ("returning", "stopping", "landing"))

    def _wait(self, reply: Row, done: Callable[[Row], bool], meanwhile: Sequence[str], seconds: float = 0) -> None:
        deadline, waiting = time.monotonic() + seconds + self.patience, set(map(int, reply["answers"]))
        told = set()
        while waiting:
            rows = self.drones
            if unheard := [i for i in waiting if rows[i]["phase"] == "unheard"]:  # the station has started afresh
                raise CoveyError(f"{reply['command']} did not finish: drone {min(unheard)} is unheard")
            waiting = {i for i in waiting if not done(rows[i])}
            for row in map(rows.__getitem__, sorted(waiting)):
                if reply["command"] == "play" and row["id"] not in told and (alerts := FALLBACKS & set(row["alerts"])):
                    told.add(row["id"])
                    log.warning("drone %d has fallen back to ordinary tracking: %s", row["id"], min(alerts))
                stuck = "unreachable" in row["alerts"] and row["phase"] == "flying"
                if row["phase"] not in meanwhile or stuck or row["age"] > SILENT or time.monotonic() > deadline:
                    why = ", ".join(
                        filter(None, [row["phase"], row["cause"], *row["alerts"], "silent" * (row["age"] > SILENT)])
                    )
                    raise CoveyError(f"{reply['command']} did not finish: drone {row['id']} is {why}")
            time.sleep(POLL * bool(waiting))
