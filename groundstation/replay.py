"""Feeding a black box through the agent again, and comparing its decisions with the recorded ones."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from onboard import blackbox
from onboard.agent import Agent
from onboard.behaviours.transitions import SAMPLE
from onboard.blackbox import Tick
from onboard.errors import CoveyError
from onboard.fleet import TICK
from onboard.fleetfile import validate
from onboard.keys import MeshKeys
from onboard.mesh.frames import STATE, Sealer
from onboard.preflight import SOFTWARE
from onboard.supervisor import Alert, Phase

TOLERANCE = 1e-6  # m/s; another processor may round differently


def replay(path: Path, progress: Callable[[str], None] = lambda text: None) -> dict[str, object]:
    header, ticks = blackbox.read(path)
    validate(header.fleet)
    sizes = len(header.operator), len(header.life), len(header.samples) % SAMPLE.itemsize
    if not 0 <= header.node < len(header.fleet.drones) or sizes != (32, 8, 0):
        raise CoveyError(f"{path}: its header is inconsistent; copy the file from the drone again")
    keys = MeshKeys(1, os.urandom(32), header.operator)
    agent, seal = Agent(header.fleet, header.node, keys, header.life, header.now), Sealer(keys.mesh, bytes(8)).seal
    agent.task.learner.inherit(header.samples)
    count, events, shown, gap, failure = 0, {}, "", None, None
    for tick in ticks:
        if tick.number != count + 1:
            gap = f"the disk fell behind after tick {count}, and what follows cannot be replayed"
            break
        count, seconds = count + 1, tick.now - header.now
        output = agent.step(tick.now, tick.vehicle, map(seal, tick.frames), tick.advice)
        if tick.late:
            output = agent.brake_instead(tick.late == blackbox.MISSED)
        again = Tick.of(count, tick.now, agent, output.directive, tick.late)
        if not _same(tick, again):
            newer = f"; it was recorded by Covey {header.software}" * (header.software != SOFTWARE)
            failure = f"{path}: the decisions differ from {seconds:.2f} s{newer}"
            break
        state = " ".join([Phase(tick.phase).name.lower(), *(Alert(tick.alerts) & ~Alert.AVOIDING).names()])
        if state != shown:
            events[f"{seconds:.2f} s"] = shown = state
        if count % round(120 / TICK) == 0:
            progress(f"{seconds:.0f} s replayed")
    drone = header.fleet.ids[header.node]
    return {"drone": drone, "ticks": count, "identical": not failure, "gap": gap, "events": events, "failure": failure}


def _same(recorded: Tick, again: Tick) -> bool:
    def exact(tick: Tick) -> object:
        return tick.phase, tick.alerts, {**vars(tick.directive), "velocity": None}

    def numbers(tick: Tick) -> list[float]:
        return [*tick.directive.velocity, *np.frombuffer(tick.state, STATE)["motion"].ravel()]

    close = np.allclose(numbers(recorded), numbers(again), rtol=TOLERANCE, atol=TOLERANCE)
    return exact(recorded) == exact(again) and close
