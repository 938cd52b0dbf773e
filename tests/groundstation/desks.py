"""A simulated world behind the real recording and web server, and one recorded flight that several tests read."""

import asyncio
import contextlib
import functools
import json
import shutil
import sqlite3
import tempfile
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

from groundstation import requests, web
from groundstation.desk import Desk
from groundstation.recording import Recording
from onboard.blackbox import BlackBox
from onboard.fleet import TICK
from onboard.vehicle import Action, Directive
from tests.support import Flight, stock

OPERATOR = "<script>=1+1'; DROP TABLE orders"


class Recorded(Flight):
    """A flight with the station's desk, and on request each drone's black box."""

    def __init__(self, folder, fleet, *faults, boxes=False):
        super().__init__(fleet, *faults)
        self.desk = Desk(self.station, Recording(folder, fleet))
        self.operator.command = lambda request: self.desk.command(request, OPERATOR)
        self.boxes = {
            index: BlackBox(
                folder / "boxes", agent, self.keys.shared, agent.node.life.to_bytes(8, "little"), agent.stamp / 1000
            )
            for index, agent in self.agents.items()
            if boxes
        }

    def step(self):
        super().step()
        if self._station_on:
            self.desk.stepped()
        for index, box in self.boxes.items():
            if agent := self.agents.get(index):
                box.record(agent.stamp / 1000, agent, Directive(Action.NOTHING, agent.vehicle.velocity), 0)

    def close(self):
        for box in self.boxes.values():
            box.close(wait=30)
        self.desk.recording.close()


@functools.cache
def _flown():
    folder, fleet = tempfile.TemporaryDirectory(), stock(3, failsafe={"station_loss": 4.0})
    world = Recorded(Path(folder.name), fleet, boxes=True)
    world.airborne().play(world.operator.move("forming", requests.Form()))
    world.play(world.operator.steer((1.5, 1.0, 0.0), 3.0)).play(world.operator.settle(2.0))
    world.run_station(False)
    world.run(6.0)
    world.run_station(True)
    world.play(world.operator.wait(1.0)).play(world.operator.land()).run(1.0)
    world.close()
    return folder, world


def flown(folder):
    """A copy of a flight in which the station is off for 6 s, and the drones turn for home: the recording, the
    black boxes and the world."""
    source, world = _flown()
    shutil.copytree(source.name, folder, dirs_exist_ok=True)
    return folder / world.desk.recording.path.name, sorted(folder.glob("boxes/*.box")), world


class Served:
    """Steps a world in a thread, at up to `speed` times real time, and serves it."""

    def __init__(self, world, speed=4.0):
        self.world, self.speed, self.port, self.token = world, speed, 0, None
        self.start()

    def start(self):
        self._ready, self._stop = threading.Event(), False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))
        self._thread.start()
        assert self._ready.wait(30)

    def stop(self):
        self._stop = True
        self._thread.join()

    async def _run(self):
        desk = self.world.desk
        desk.changed, self._loop = asyncio.Event(), asyncio.get_running_loop()
        with web.listen(self.port) as listener:
            self.port = listener.getsockname()[1]
            async with web.serve(listener, desk.recording.path, desk, self.token) as (self.url, self.viewer_url):
                self.origin, _, self.token = self.url.partition("/#")
                self._ready.set()
                while not self._stop:
                    began = time.monotonic()
                    self.world.step()
                    await asyncio.sleep(max(began + TICK / self.speed - time.monotonic(), 0.002))

    def do(self, action):
        """Run `action` between two steps."""

        async def call():
            return action()

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(30)

    def call(self, path, body=None, token=None, **headers):
        """The status and the JSON of one request."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Authorization"] = f"Bearer {self.token if token is None else token}"
        request = urllib.request.Request(f"{self.origin}/api/{path}", data, headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, json.load(response) if "json" in response.headers["Content-Type"] else None

    def orders(self, name):
        """The recorded commands of that name, oldest first, as (to, command)."""
        self.do(self.world.desk.recording.flush)
        with contextlib.closing(sqlite3.connect(self.world.desk.recording.path)) as db:
            rows = db.execute("SELECT body FROM orders WHERE name = ? ORDER BY stamp", (name,)).fetchall()
        return [json.loads(body)[2:4] for (body,) in rows]


@contextlib.contextmanager
def served(world, speed=4.0):
    server = Served(world, speed)
    try:
        yield server
    finally:
        server.stop()
        world.close()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
