"""The radio benchmark: ten agents and a station on their real transports, with packets dropped beneath them.

Every node has its own network namespace, and all share one process and so one clock. The autopilots are stand-ins that
hover. The kernel chooses which packets to drop, so the seed sets only when nodes tick and orders are given.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from groundstation import requests
from groundstation.cli import say
from groundstation.station import Station
from groundstation.template import FIRST_PORT, fleet_text
from groundstation.tickets import ORDER_LIFE
from onboard import fleetfile
from onboard.agent import Agent
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from onboard.mesh.frames import NEVER
from onboard.mesh.transport import Transport
from onboard.supervisor import Phase
from onboard.vehicle import Mode, Vehicle
from sim.bench.airtime import load
from sim.bench.namespaces import Network, host, on_air

DRONES = 10
AGE_LOSS, AGE_SECONDS = 20, 15.0  # percent, s
OUTAGE, OUTAGES = 4.0, 3  # s, and how many
LAND_LOSS, LAND_SECONDS = 40, 20.0  # percent, and s in which new trials are started
LOADS = ("unicast", 4), ("unicast", 8), ("broadcast", 8), ("broadcast", 16), ("broadcast", 32)
PATIENCE = 15.0  # s for the mesh to form or recover


def fleet_of(count: int) -> Fleet:
    """A stock fleet at the addresses of a `network(count + 1)`."""
    fleet = fleetfile.parse(fleet_text(["ardupilot"] * count))
    drones = tuple(replace(drone, address=f"{host(i)}:{FIRST_PORT}") for i, drone in enumerate(fleet.drones))
    return replace(fleet, drones=drones, station=f"{host(count)}:{FIRST_PORT}")


class Swarm:
    def __init__(self, fleet: Fleet, radio: Network, meshes: list[Transport], rng: np.random.Generator) -> None:
        self.fleet, self.radio, self.meshes, self.rng, self.keys = fleet, radio, meshes, rng, Keys.generate()
        self.station = Station(fleet, self.keys)
        self.vehicles = [
            Vehicle(
                np.array([*drone.home, -6.0]), located=True, armed=True, airborne=True, mode=Mode.GUIDED, linked=True
            )
            for drone in fleet.drones
        ]
        self.ages: list[int] = []  # ms, of each peer's newest frame on each drone's tick
        self._due = time.monotonic() + rng.uniform(0, TICK, len(meshes))
        self.restart()

    def restart(self) -> None:
        """New agents, which find themselves in the air. Their transports carry on."""
        self.agents = [
            Agent(self.fleet, i, self.keys.shared, os.urandom(8), time.monotonic()) for i in range(len(self.vehicles))
        ]

    def run(self, seconds: float, done: Callable[[], bool] = lambda: False) -> bool:
        """Tick each node when it is due, until `done` or for `seconds`. Returns whether it was done."""
        end = time.monotonic() + seconds
        while not (finished := done()) and time.monotonic() < end:
            node = int(self._due.argmin())
            time.sleep(max(self._due[node] - time.monotonic(), 0.0))
            self._tick(node)
            self._due[node] += TICK * max(1, np.ceil((time.monotonic() - self._due[node]) / TICK))
        return finished

    def stamps(self, node: int) -> list[int]:
        """Of the newest frame from each peer. States that others relay are left out, since they would hide losses."""
        frames = self.agents[node].node.frames
        return [frames[peer].stamp if peer in frames else NEVER for peer in range(len(self.agents)) if peer != node]

    def refresh(self, since: float) -> bool:
        """Run until every drone has a frame that every peer made after `since`."""
        stale = list(range(len(self.agents)))

        def fresh() -> bool:
            stale[:] = [node for node in stale if min(self.stamps(node)) < 1000 * since]
            return not stale

        return self.run(PATIENCE, fresh)

    def all_in(self, *phases: Phase) -> bool:
        return all(agent.supervisor.phase in phases for agent in self.agents)

    def _tick(self, node: int) -> None:
        inbox, now = self.meshes[node].receive(), time.monotonic()
        if node == len(self.agents):
            frame = self.station.step(now, inbox)
        else:
            frame = self.agents[node].step(now, self.vehicles[node], inbox).frame
            self.ages += [round(1000 * now) - stamp for stamp in self.stamps(node)]
        if frame:
            self.meshes[node].send(frame)


@contextlib.contextmanager
def connected(count: int, beacon: bool, seed: int) -> Iterator[Swarm]:
    fleet = fleet_of(count)
    with on_air(fleet, beacon) as (radio, meshes):
        swarm = Swarm(fleet, radio, meshes, np.random.default_rng(seed))
        if not (
            swarm.refresh(time.monotonic()) and swarm.run(PATIENCE, lambda: len(swarm.station.statuses()) == count)
        ):
            raise CoveyError("the mesh did not form, even with no loss; check that veth and bridge devices work here")
        yield swarm


def age_p99(swarm: Swarm, seconds: float) -> float:
    swarm.radio.lose(AGE_LOSS)
    swarm.ages.clear()
    swarm.run(seconds)
    return float(np.percentile(swarm.ages, 99))


def recovery(swarm: Swarm, outage: float) -> float:
    """Seconds from the end of an outage until every link is fresh, or PATIENCE. It includes changing the rule."""
    swarm.radio.lose(0)
    swarm.refresh(time.monotonic())
    swarm.run(swarm.rng.uniform(0.5, 1.5))
    swarm.radio.lose(100)
    swarm.run(outage)
    start = time.monotonic()
    swarm.radio.lose(0)
    swarm.refresh(time.monotonic())
    return time.monotonic() - start


def landing(swarm: Swarm) -> float | None:
    """Seconds from the operator's request until the last drone acts on it, unless the order expires first."""
    swarm.restart()
    if not swarm.run(PATIENCE, lambda: swarm.all_in(Phase.HOLDING)):
        raise CoveyError("the agents did not reach a hold; run it on a less busy machine")
    swarm.run(swarm.rng.uniform(0, 4 * TICK))
    start = time.monotonic()
    swarm.station.command(requests.Land())
    acted = swarm.run(ORDER_LIFE / 1000, lambda: swarm.all_in(Phase.STOPPING, Phase.LANDING))
    return time.monotonic() - start if acted else None


def _measure(name: str, beacon: bool, seed: int) -> dict[str, float]:
    with connected(DRONES, beacon, seed) as swarm:
        say(f"{name}: age of state at {AGE_LOSS}% loss")
        age = age_p99(swarm, AGE_SECONDS)
        say(f"{name}: recovery from {OUTAGES} outages of {OUTAGE:g} s")
        recoveries = [recovery(swarm, OUTAGE) for _ in range(OUTAGES)]
        say(f"{name}: landing {DRONES} drones at {LAND_LOSS}% loss")
        swarm.radio.lose(LAND_LOSS)
        trials, end = [], time.monotonic() + LAND_SECONDS
        while time.monotonic() < end:
            trials.append(landing(swarm))
    return {
        "age_p99_ms": round(age),
        "recovery_s": round(max(recoveries), 3),
        "land_s": round(max(seconds or ORDER_LIFE / 1000 for seconds in trials), 3),  # a lower bound if any expired
        "land_trials": len(trials),
        "land_expired": trials.count(None),
    }


def run(seed: int) -> dict[str, object]:
    loads = {}
    for kind, count in LOADS:
        say(f"Radio load of {count} drones by {kind}")
        loads[f"{kind}_{count}"] = load(fleet_of(count), kind == "broadcast", seed)
    both, alone = _measure("ZeroMQ and beacon", True, seed), _measure("ZeroMQ alone", False, seed)
    figures = {name: value for key in both for name, value in ((key, both[key]), (f"zeromq_{key}", alone[key]))}
    return {**figures, "load": loads}
