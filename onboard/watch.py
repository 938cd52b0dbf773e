"""Turning what a drone observes into events for the supervisor and alerts for the operator."""

import numpy as np

from onboard.fleet import TICK, Fleet
from onboard.mesh.node import Node
from onboard.safety.tracking import Tracker
from onboard.supervisor import ON_GROUND, ON_REFERENCE, Alert, Event, Phase, Supervisor
from onboard.vectors import LEVEL
from onboard.vehicle import FIX_3D, Mode, Vehicle

AT_REST = 0.3  # m/s
AT_HEIGHT = 0.5  # m
QUIET = 2.0  # s without the station before an alert
RETURNS_TO_GUIDED = 3.0  # s of setpoints within which PX4 leaves its own failsafe, unless a pilot has changed the mode
SURELY_STOPPED = 6.0  # s after the last setpoint
ARMING = 15.0  # s for which it tries, so that it cannot arm much later, beside whoever came to see why it didn't


class Watch:
    def __init__(self, fleet: Fleet, node: Node, supervisor: Supervisor, tracker: Tracker, now: float) -> None:
        self.limits, self.node, self.supervisor, self.tracker = fleet.failsafe, node, supervisor, tracker
        self.airframe = fleet.airframe(node.index)
        self.events: set[Event] = set()
        self.alerts = Alert(0)
        self.offering: float | None = None  # since when a recovering drone has been sending setpoints again
        self._leased = self._located = self._station = now
        # The starts of the phases in which the autopilot last had the mode that we wanted, and was last armed.
        self._reached = self._armed = -np.inf
        self.missed = False  # the last setpoint was too late to send
        self._battery, self._warned = 100, False

    def observe(self, now: float, elapsed: float, vehicle: Vehicle, leased: bool, height: float) -> None:
        """`height` is what a take-off climbs to."""
        phase, body, limits, tracker = self.supervisor.phase, self.tracker.body, self.limits, self.tracker
        if leased or phase not in ON_REFERENCE:
            self._leased = now
        if vehicle.located:
            self._located = now
        if station := self.node.frames.get(self.node.drones):
            self._station = max(self._station, station.stamp / 1000)
        if vehicle.battery >= 0:  # a charge that recovers as the load eases does not cancel a failsafe
            self._battery = min(self._battery, vehicle.battery) if vehicle.armed else vehicle.battery
        low = self._battery <= limits.battery_return
        first_warning = low and phase in ON_REFERENCE and not self._warned  # once, so the operator can overrule it
        self._warned = low and (self._warned or first_warning) and phase != Phase.RECOVERING
        stalled, self.missed = self.missed or elapsed > max(self.airframe.setpoint_timeout, 2 * TICK), False

        timeout = body["overrun"][LEVEL]
        at_rest = vehicle.located and np.abs(tracker.velocity + tracker.slip).max() < AT_REST
        settled = at_rest and now - self.supervisor.since > timeout
        adrift = phase == Phase.RECOVERING or (phase == Phase.LANDING and vehicle.mode == Mode.HOLD)
        if not (adrift and vehicle.linked):
            self.offering = None
        elif self.offering is None and (settled or now - self.supervisor.since > SURELY_STOPPED):
            self.offering = now
        climbed = vehicle.airborne and -vehicle.position[2] > height - AT_HEIGHT
        holds = {
            Event.DISARMED: not vehicle.armed,
            Event.FOUND_FLYING: vehicle.armed and vehicle.airborne,
            Event.TAKEN_OVER: self._taken_over(now, vehicle, stalled),
            Event.CALLED_OFF: self._called_off(now, vehicle),
            # Armed and guided, it is about to lift off on an earlier life's command.
            Event.LOCATED: vehicle.located and not (vehicle.armed and vehicle.mode == Mode.GUIDED),
            Event.POSITION_LOST: now - self._located > limits.position_loss and vehicle.mode == Mode.GUIDED,
            Event.UNLOCATED: not vehicle.located,
            Event.STALLED: stalled,
            Event.BATTERY_CRITICAL: self._battery <= limits.battery_land,
            Event.PEERS_LOST: now - self._leased > limits.peers_loss,
            Event.BATTERY_LOW: first_warning,
            Event.STATION_LOST: now - self._station > limits.station_loss,
            Event.ESTIMATE_JUMPED: tracker.jumped,
            Event.CLIMBED: climbed and vehicle.located and abs(vehicle.velocity[2]) < 2 * AT_REST,
            Event.STOPPED: at_rest and np.abs(body["velocity"]).max() < AT_REST / 3 and not body["command"].any(),
            Event.GUIDED_AT_REST: vehicle.mode == Mode.GUIDED and vehicle.airborne and settled,
        }
        self.events = {event for event, true in holds.items() if true}
        self._raise(now, vehicle, leased, low)

    def _taken_over(self, now: float, vehicle: Vehicle, stalled: bool) -> bool:
        phase = self.supervisor.phase
        wanted = Mode.LAND if phase == Phase.LANDING else Mode.GUIDED
        if vehicle.mode == wanted:
            self._reached = self.supervisor.since
        if vehicle.mode == wanted or not vehicle.armed:
            return False
        # A mode that we ask for counts as left only once it has been reached.
        asking = phase in (Phase.TAKING_OFF, Phase.LANDING) and self._reached != self.supervisor.since
        # When setpoints stop, PX4 holds by itself. That is no pilot, and it comes back when they resume.
        if vehicle.mode == Mode.HOLD and (phase == Phase.RECOVERING or (phase == Phase.LANDING and asking)):
            return self.offering is not None and now - self.offering > RETURNS_TO_GUIDED
        if vehicle.mode == Mode.HOLD and (stalled or not vehicle.located):
            return False
        return not (asking and (vehicle.mode == Mode.GUIDED or not vehicle.airborne))

    def _called_off(self, now: float, vehicle: Vehicle) -> bool:
        since = self.supervisor.since
        if vehicle.armed:
            self._armed = since
            return False
        left_mode = self._reached == since and vehicle.mode != Mode.GUIDED
        return self._armed == since or left_mode or now - since > ARMING

    def _raise(self, now: float, vehicle: Vehicle, leased: bool, low: bool) -> None:
        node, aloft = self.node, self.supervisor.phase not in ON_GROUND
        recently = 1000 * now - 2 * node.term
        raised = {
            Alert.NO_LEASE: not leased and self.supervisor.phase not in (Phase.STARTING, Phase.READY),
            Alert.PEER_UNHEARD: not leased and node.unknown().any(),
            Alert.AUTOPILOT_REFUSES: vehicle.refusal,
            Alert.FLEET_FILE_DIFFERS: any(when > recently for when in node.mismatched.values()),
            Alert.CLOCKS_DIFFER: any(when > recently for when in node.early.values()),
            Alert.NO_STATION: now - self._station > QUIET,
            Alert.NO_AUTOPILOT: not vehicle.linked,
            Alert.NO_POSITION: aloft and not vehicle.located,
            Alert.BATTERY_LOW: low,
            Alert.ESTIMATE_JUMPED: self.tracker.jump.any(),
            Alert.GPS_DEGRADED: aloft and (vehicle.fix < FIX_3D or vehicle.accuracy > self.airframe.position_error),
            Alert.TRAFFIC: len(vehicle.traffic),
        }
        self.alerts = Alert(sum(int(alert) for alert, true in raised.items() if true))
