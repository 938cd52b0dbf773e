"""One drone at one instant. The live page, the recording, replay, reports and exports all use this one record."""

import struct
from typing import NamedTuple

import numpy as np

from onboard.blackbox import Tick
from onboard.fleet import Fleet
from onboard.mesh.frames import SETPOINT, STATE, Frame, bits
from onboard.safety.stopping import body_of
from onboard.vectors import LEVEL, VERTICAL
from onboard.vehicle import Action

RADIO, OWN_BOX, PEERS_BOX = range(3)
SOURCES = "radio", "own_box", "peers_box"
UNHEARD = 1000  # ms without news of a peer, by any route, that counts as not hearing it
MEASURED, _POINT = struct.Struct("<6f"), struct.Struct("<3f")
_MOTION = struct.Struct(f"<{STATE.fields['motion'][1]}x10f")  # type: ignore[index]  # and the level margin
_Stop = tuple[float | None, float | None, float | None]


class Sample(NamedTuple):
    drone: int
    stamp: int  # ms of fleet time
    source: int
    phase: int
    cause: int  # 0 if none is known
    alerts: int
    battery: int
    fix: int
    formation: int
    north: float
    east: float
    down: float
    v_north: float
    v_east: float
    v_down: float
    stop_north: float | None = None  # where it would come to rest if its agent died now
    stop_east: float | None = None
    margin: float | None = None  # m kept clear around that path
    slot_north: float | None = None  # as ordered; the formation as a whole may since have been steered away
    slot_east: float | None = None
    slot_down: float | None = None
    deaf: bytes = b""  # the ids of the drones that it does not hear
    set_north: float | None = None  # the velocity setpoint that its autopilot was sent, if any
    set_east: float | None = None
    set_down: float | None = None
    suspects: bytes = b""  # the id of each drone that it finds not to cooperate, and then the reason


class Sampler:
    def __init__(self, fleet: Fleet) -> None:
        self.ids, self._digest = fleet.ids, fleet.digest()
        bodies = {name: body_of(airframe) for name, airframe in fleet.airframes.items()}
        self._braking = [
            (
                *bodies[drone.airframe][["lag", "accel", "overrun"]][LEVEL].item(),
                bodies[drone.airframe]["lag"][VERTICAL],
            )
            for drone in fleet.drones
        ]

    def fits(self, frame: Frame) -> bool:
        """Whether it is the frame of a drone of this fleet."""
        ours = frame.digest == self._digest and frame.node < len(self.ids)
        return ours and frame.status is not None and len(frame.seen) == 4 * len(self.ids)

    def of_frame(self, frame: Frame, source: int = RADIO) -> Sample:
        status, node = frame.status, frame.node
        assert status
        stop: _Stop = None, None, None
        slot: _Stop = None, None, None
        if len(frame.states) >= STATE.itemsize and frame.states[0] == node:  # until it is placed, it only relays
            lead, stop = self._stopping(node, frame.states)
            if len(status.consensus) >= _POINT.size:  # the consensus variable is the lead point less the slot
                north, east, down = _POINT.unpack_from(status.consensus)
                slot = lead[0] - north, lead[1] - east, lead[2] - down
        facts = int(status.phase), status.cause, status.alerts, status.battery, status.fix, status.formation
        motion = MEASURED.unpack(status.measured)
        sent = SETPOINT.unpack(status.setpoint) if len(status.setpoint) == SETPOINT.size else (None, None, None)
        known = *facts, *motion, *stop, *slot, self._deaf(frame), *sent, self._suspects(status.suspects)
        return Sample._make((self.ids[node], frame.stamp, source, *known))

    def of_tick(self, node: int, tick: Tick) -> Sample:
        """A black box keeps neither the cause of a phase, the formation nor the suspects."""
        vehicle = tick.vehicle
        facts = tick.phase, 0, tick.alerts, vehicle.battery, vehicle.fix, 0
        motion = *vehicle.position.tolist(), *vehicle.velocity.tolist()
        stop = self._stopping(node, tick.state)[1] if vehicle.located else (None, None, None)
        sent = tick.directive.velocity.tolist() if tick.directive.action == Action.FLY else (None, None, None)
        known = *facts, *motion, *stop, None, None, None, b"", *sent, b""
        return Sample._make((self.ids[node], round(1000 * tick.now), OWN_BOX, *known))

    def _stopping(self, node: int, state: bytes) -> tuple[tuple[float, float, float], _Stop]:
        """The lead point and the far end of the stopping path, as in onboard/safety/stopping.py."""
        north, east, down, v_north, v_east, v_down, w_north, w_east, _, margin = _MOTION.unpack_from(state)
        lag, accel, overrun, climb_lag = self._braking[node]
        lead = north + lag * v_north, east + lag * v_east, down + float(climb_lag) * v_down
        seconds = abs(complex(w_north, w_east)) / (2 * accel) + overrun
        return lead, (lead[0] + w_north * seconds, lead[1] + w_east * seconds, margin)

    def _suspects(self, told: bytes) -> bytes:
        pairs = zip(told[::2], told[1::2], strict=False)
        return told and bytes(n for node, why in pairs if node < len(self.ids) for n in (self.ids[node], why))

    def _deaf(self, frame: Frame) -> bytes:
        silent = (np.frombuffer(frame.seen, "<i4") > UNHEARD).nonzero()[0].tolist()
        if wants := bits(frame.wants):
            silent = sorted({*silent, *(i for i in range(len(self.ids)) if wants >> i & 1)})
        return bytes(self.ids[i] for i in silent if i != frame.node)
