"""The ground station under load: 250 drones in real time with the page open, and an hour's flight at full speed."""

import contextlib
import multiprocessing
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import zmq

from groundstation import flight
from groundstation.desk import Desk
from groundstation.recording import Recording
from groundstation.station import Station
from groundstation.template import FIRST_PORT, fleet_text
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from onboard.mesh.transport import endpoint
from sim.bench.chorus import Chorus
from sim.sitl import free_ports

DRONES, RATE, WARM_UP, MEASURED = 250, 10, 8.0, 30.0  # Hz and s
LONG_DRONES, LONG = 20, 3600.0  # s, at the agents' own 20 Hz
SLICES = 10  # of each period, over which the drones' frames are spread
COVEY = [sys.executable, "-m", "groundstation.cli"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
# A frame that the page never saw counts as having arrived with the one that replaced it.
WATCH = """async ([seconds, period]) => {
  const { drawn } = await import("/page/main.js"), { history } = drawn, add = history.add.bind(history);
  const seen = new Map(), delays = [], before = drawn.count, began = performance.now();
  history.add = (state) => {
    const now = Date.now();
    for (const { id, stamp } of state.drones) {
      for (let sent = stamp; sent > (seen.get(id) ?? Infinity) + period / 2; sent -= period) delays.push(now - sent);
      seen.set(id, stamp);
    }
    add(state);
  };
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  return [delays, (1000 * (drawn.count - before)) / (performance.now() - began)];
}"""


def run(seed: int) -> dict[str, Any]:
    if not (chromium := shutil.which("chromium")):
        raise CoveyError("this benchmark watches the page in a browser; put `chromium` on the PATH")
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory(prefix="covey-") as folder, ProcessPoolExecutor(1, spawn) as pool:
        return _crowd(Path(folder), pool, chromium, seed) | _long_flight(Path(folder), pool, seed)


def _crowd(folder: Path, pool: ProcessPoolExecutor, chromium: str, seed: int) -> dict[str, Any]:
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise CoveyError("this benchmark drives a browser; run `pip install playwright`") from None
    file = fleet_file(folder, DRONES)
    with serving(folder, "station") as (station, url), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.set_viewport_size({"width": 1366, "height": 768})
        page.goto(url)
        sending = pool.submit(broadcast, file, seed, WARM_UP + MEASURED)
        page.get_by_text(f"{DRONES} of {DRONES}").wait_for()
        page.wait_for_timeout(1000 * WARM_UP / 2)
        began, used = time.monotonic(), sum(station.cpu_times()[:2])
        delays, frames = page.evaluate(WATCH, [MEASURED, 1000 / RATE])
        cpu = (sum(station.cpu_times()[:2]) - used) / (time.monotonic() - began)
        memory, sent = station.memory_info().rss, sending.result()
    with flight.opened(flight.latest(folder / "flights")) as recorded:
        stored = recorded.db.execute("SELECT count(*) FROM samples").fetchone()[0]
    return {
        "drones": DRONES,
        "rate_hz": RATE,
        "sent": sent,
        "dropped": sent - stored,
        "cpu_percent": round(100 * cpu, 1),
        "rss_mb": round(memory / 1e6),
        "latency_p50_ms": round(float(np.percentile(delays, 50))),
        "latency_p99_ms": round(float(np.percentile(delays, 99))),
        "page_fps": round(frames, 1),
    }


def fleet_file(folder: Path, count: int) -> Path:
    """Write a stock fleet on free ports, and its keys."""
    text, file = fleet_text(["ardupilot"] * count), folder / "fleet.toml"
    for index, port in enumerate(free_ports(count + 1)):
        text = text.replace(f':{FIRST_PORT + index}"', f':{port}"')
    file.write_text(text, "utf-8")
    Keys.generate().save(folder)
    return file


@contextlib.contextmanager
def serving(folder: Path, *words: str) -> Iterator[tuple[psutil.Process, str]]:
    """Run in `folder` a command that serves the page. Yields it, and the address that it prints."""
    command = [*COVEY, *words, "--headless", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert child.stderr
            said = child.stderr.readline().strip()
            if not (url := said.partition(": ")[2]).startswith("http://"):
                raise CoveyError(f"`covey {words[0]}` did not start: {said}")
            yield psutil.Process(child.pid), url
        finally:
            child.terminate()
            child.wait()


def broadcast(file: Path, seed: int, seconds: float) -> int:
    """Be every drone's radio, by ZeroMQ and by UDP, in both directions. Returns how many frames were sent."""
    fleet, context = fleetfile.load(file), zmq.Context()
    chorus, station = Chorus(fleet, Keys.load(file.parent), seed), endpoint(fleet.station)
    context.setsockopt(zmq.CONFLATE, 1)
    radios = []
    for drone in fleet.drones:
        udp, out, back = socket.socket(type=socket.SOCK_DGRAM), context.socket(zmq.PUB), context.socket(zmq.SUB)
        udp.bind(endpoint(drone.address))
        out.bind(f"tcp://{drone.address}")
        back.subscribe(b"")
        back.connect(f"tcp://{fleet.station}")
        radios.append((udp, out, back))
    began, sent = time.monotonic(), 0
    for step in range(round(seconds * RATE * SLICES)):
        time.sleep(max(began + step / RATE / SLICES - time.monotonic(), 0))
        nodes = range(step % SLICES, len(radios), SLICES)
        for node, frame in zip(nodes, chorus.frames(round(1000 * time.time()), nodes), strict=True):
            radios[node][0].sendto(frame, station)
            radios[node][1].send(frame)
        sent += len(nodes)
    time.sleep(1.0)  # for the last frames to arrive
    context.destroy(linger=0)
    return sent


def _long_flight(folder: Path, pool: ProcessPoolExecutor, seed: int) -> dict[str, Any]:
    fleet = fleetfile.parse(fleet_text(["ardupilot"] * LONG_DRONES))
    path, early, late = pool.submit(_record, folder / "long", fleet, seed).result()
    began = time.monotonic()
    subprocess.run([*COVEY, "report", str(path)], check=True, stdout=subprocess.DEVNULL)
    return {
        "report_s": round(time.monotonic() - began, 1),
        "recording_mb": round(path.stat().st_size / 1e6),
        "rss_after_10_min_mb": round(early / 1e6, 1),
        "rss_after_60_min_mb": round(late / 1e6, 1),
    }


def _record(folder: Path, fleet: Fleet, seed: int) -> tuple[Path, int, int]:
    """Everything that a station does on a tick, without the waiting. Returns the recording and two memory sizes."""
    keys, memory = Keys.generate(), []
    desk, chorus = Desk(Station(fleet, keys), Recording(folder, fleet)), Chorus(fleet, keys, seed)
    start = round(1000 * time.time())
    for tick in range(1, round(LONG / TICK) + 1):
        desk.station.step(tick * TICK, chorus.frames(start + round(1000 * tick * TICK), range(LONG_DRONES)))
        desk.stepped()
        desk.encoded()
        if tick % round(10 / TICK) == 0:
            desk.recording.flush()  # a disk need not keep up with this speed
        if tick % round(600 / TICK) == 0:
            memory.append(psutil.Process().memory_info().rss)
    desk.recording.close()
    return desk.recording.path, memory[0], memory[-1]
