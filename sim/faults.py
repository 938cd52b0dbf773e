"""Faults on a timetable, the same for `covey sim` and `covey sitl`. Time zero is when the first drone has taken off."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.errors import CoveyError
from onboard.fleet import Fleet
from sim.radio import Conditions, Radio
from sim.rogues import ROGUES

AMOUNTS = {"loss": 0.99, "delay": 10.0, "wind": 20.0}  # the most of each: a share, s and m/s
DRONES = ("partition", "deaf", "mute", "gps-jump", "dead-agent", "takeover", *ROGUES)  # these name drones
KINDS = (*AMOUNTS, *DRONES, "silence", "dead-station")
RADIO = ("loss", "delay", "partition", "deaf", "mute", "silence")
JUMP = 5.0  # m north
METRES_PER_DEGREE = 111_200
PILOT = 255  # MAVLink system id
PILOTS_MODE = {"ardupilot": (17, 0), "px4": (4, 3)}  # Brake, and Hold: modes that need no sticks
_NUMBER = r"\d{1,6}(?:\.\d{1,6})?"
_FAULT = re.compile(rf"([a-z-]+)(?:=({_NUMBER}(?:,{_NUMBER})*))?(?:@({_NUMBER})(?:\+({_NUMBER}))?)?", re.ASCII)


@dataclass(frozen=True)
class Fault:
    kind: str
    values: tuple[float, ...]
    start: float
    end: float

    @classmethod
    def parse(cls, text: str, fleet: Fleet) -> Fault:
        """KIND[=VALUE][@START[+SECONDS]], such as loss=0.3, silence@20+3 or dead-agent=2@10+5."""
        match = _FAULT.fullmatch(text.lower().replace(" ", ""))
        if not match or match[1] not in KINDS:
            raise CoveyError(
                f"--fault {text!r}: write KIND[=VALUE][@START[+SECONDS]], with KIND one of {', '.join(KINDS)}"
            )
        kind, values, start = match[1], tuple(map(float, match[2].split(","))) if match[2] else (), float(match[3] or 0)
        if kind in AMOUNTS and not (len(values) == 1 and values[0] <= AMOUNTS[kind]):
            raise CoveyError(f"--fault {text}: give one amount up to {AMOUNTS[kind]:g}, such as {kind}=0.3")
        if kind in DRONES and not (values and set(values) <= set(fleet.ids)):
            raise CoveyError(f"--fault {text}: name drones of the fleet, such as {kind}={fleet.ids[0]}")
        if values and kind not in (*AMOUNTS, *DRONES):
            raise CoveyError(f"--fault {text}: {kind} takes no value; write {kind}@10+3")
        return cls(kind, values, start, start + float(match[4] or math.inf))


class Target(Protocol):
    """A running fleet that faults can be done to."""

    fleet: Fleet
    radio: Radio

    def run_agent(self, index: int, running: bool) -> None: ...
    def corrupt(self, index: int, fault: str | None) -> None: ...
    def run_station(self, running: bool) -> None: ...
    def tell_autopilot(self, index: int, data: bytes) -> None: ...


class Injector:
    def __init__(self, faults: Sequence[Fault], target: Target) -> None:
        self.faults, self.target, self.zero = faults, target, math.inf
        self._active: set[Fault] = set()
        self._usual, self._mav = target.radio.conditions, mavlink.MAVLink(io.BytesIO(), PILOT)

    def step(self, now: float, begun: bool) -> None:
        if begun:
            self.zero = min(self.zero, now)
        active = {fault for fault in self.faults if fault.start <= now - self.zero < fault.end}
        for fault in self.faults:
            if (fault in active) != (fault in self._active):
                self._switch(fault, fault in active)
        if active != self._active:
            self.target.radio.conditions, self._active = self._conditions(active), active
            self._corrupt()

    def _corrupt(self) -> None:
        """Of several faults that make one drone a rogue, the one that began last holds."""
        rogues = sorted((fault for fault in self.faults if fault.kind in ROGUES), key=lambda fault: fault.start)
        for index, drone in enumerate(self.target.fleet.ids):
            if own := [fault for fault in rogues if drone in fault.values]:
                self.target.corrupt(index, next((fault.kind for fault in own[::-1] if fault in self._active), None))

    def _conditions(self, active: set[Fault]) -> Conditions:
        ids, usual = [*self.target.fleet.ids, 0], self._usual
        cut = np.full((len(ids), len(ids)), any(fault.kind == "silence" for fault in active))
        for fault in active:
            named = np.isin(ids, fault.values)  # the cut is by [sender, receiver]
            cut |= {"partition": named[:, None] != named, "deaf": named, "mute": named[:, None]}.get(fault.kind, False)
        loss, delay = (max([f.values[0] for f in active if f.kind == kind], default=0.0) for kind in ("loss", "delay"))
        return Conditions(
            (usual.delay[0] + delay, usual.delay[1] + delay), max(usual.loss, loss), usual.burst, lambda now: cut
        )

    def _switch(self, fault: Fault, on: bool) -> None:
        target, ids = self.target, self.target.fleet.ids
        if fault.kind == "dead-station":
            target.run_station(not on)
        for index, drone in enumerate(ids):
            named = fault.kind in DRONES and drone in fault.values
            if fault.kind == "wind":
                self._set(index, "SIM_WIND_SPD", fault.values[0] * on)
            elif fault.kind == "gps-jump" and named:
                for name in "SIM_GPS1_GLTCH_X", "SIM_GPS_GLITCH_X":  # ArduPilot's name from 4.7, and before
                    self._set(index, name, JUMP / METRES_PER_DEGREE * on)
            elif fault.kind == "dead-agent" and named:
                target.run_agent(index, not on)
            elif fault.kind == "takeover" and named and on:
                mode = 1, *PILOTS_MODE[target.fleet.airframe(index).autopilot], 0, 0, 0, 0
                message = self._mav.command_long_encode(drone, 1, mavlink.MAV_CMD_DO_SET_MODE, 0, *mode)
                target.tell_autopilot(index, message.pack(self._mav))

    def _set(self, index: int, name: str, value: float) -> None:
        message = self._mav.param_set_encode(
            self.target.fleet.ids[index], 1, name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32
        )
        self.target.tell_autopilot(index, message.pack(self._mav))
