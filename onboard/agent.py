"""One drone's step: time and messages in, setpoint and frame out. Flight and simulation both call this."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from onboard.behaviours.routes import Roadmap
from onboard.fleet import TICK, Fleet
from onboard.keys import MeshKeys
from onboard.mesh.frames import GIVES_WAY, GROUNDED, UNBOUND, Status
from onboard.mesh.node import Node
from onboard.orders import Inbox
from onboard.safety.clearance import clearance
from onboard.safety.fence import Airspace
from onboard.safety.guard import Guard
from onboard.safety.intents import with_tracks
from onboard.safety.regions import Regions
from onboard.safety.stopping import advance
from onboard.safety.tracking import Tracker
from onboard.supervisor import Alert, Event, Phase, Supervisor
from onboard.task import Task
from onboard.vectors import LEVEL, VERTICAL, Array, to_ned, to_planes
from onboard.vehicle import Action, Directive, Mode, Vehicle

AT_REST = 0.3  # m/s
AT_HEIGHT = 0.5  # m
MAJORITY_PATIENCE = 30.0  # s of holding without a lease before it lands
NARROWING = 0.1  # m/s at which a widened margin returns to its bound
ON_GROUND = (Phase.STARTING, Phase.READY, Phase.CLEARING)
NO_TRACKS = np.zeros((0, 4))


class Output(NamedTuple):
    directive: Directive
    frame: bytes


class Agent:
    def __init__(self, fleet: Fleet, index: int, keys: MeshKeys, life: bytes, now: float) -> None:
        """`life` is 8 random bytes, and `now` is fleet time in seconds."""
        self.airframe, self.stamp = fleet.airframe(index), round(1000 * now)
        self.node = Node(fleet, index, keys.mesh, life, self.stamp)
        self.inbox, self.supervisor = Inbox(fleet.ids[index], keys.operator), Supervisor(now)
        self.regions, airspace = Regions(fleet), Airspace(fleet.fence)
        kinds, stacking = self.regions.kinds, fleet.safety.stacking is not None
        self.guard = Guard(kinds[[index]], kinds, airspace, fleet.safety.separation, stacking)
        self.guard.ticks = index  # so that neighbours replan on different ticks
        self.body, self.bound = self.guard.bodies[0], kinds["margin"][index]
        self.tracker = Tracker(self.body, self.airframe.delay)
        self.task = Task(fleet, self.node, self.supervisor, Roadmap(airspace, float(self.bound[LEVEL])))
        self.vehicle, self.alerts = Vehicle(), Alert(0)
        self._leased_at, self._elapsed, self._before = now, TICK, self.body["command"].copy()
        self.placed = self.flying = False
        self._reached: Phase | None = None  # the phase in which the autopilot last had the mode that we wanted

    def step(self, now: float, vehicle: Vehicle, inbox: Iterable[bytes], tracks: Array = NO_TRACKS) -> Output:
        """`tracks` has a row (north, east, v_north, v_east) for each aircraft that does not run Covey."""
        stamp = max(round(1000 * now), self.stamp + 1)
        self._elapsed, self.stamp, self.vehicle = (stamp - self.stamp) / 1000, stamp, vehicle
        position, velocity = to_planes((vehicle.position, vehicle.velocity))
        self.tracker.measure(position, velocity, self._elapsed, vehicle.airborne and vehicle.located and self.placed)
        news = self.node.receive(stamp, inbox)
        self._follow()
        self._before, self.alerts = self.body["command"].copy(), Alert(0)
        leased = self.node.leased(stamp)
        if leased or not self.flying:
            self._leased_at = now
        self.supervisor.handle(now, self._events(now, leased))
        for frame in news:
            if frame.node == self.node.drones:
                for order in self.inbox.fresh(stamp, frame.orders):
                    self.inbox.answer(order, self.task.obey(stamp, order, position))
        self.flying = self.supervisor.action == Action.FLY
        if self.supervisor.phase == Phase.FLYING:
            self._fly(leased, tracks)
        else:
            self.guard.brake(self._elapsed)
        if not self.flying:
            self.task.forget()
        self._raise_alerts(leased)
        return self._output()

    def brake_instead(self) -> Output:
        """Replace the last step's result, which must not have been sent, with braking."""
        self.body["command"] = self._before
        self.guard.brake(self._elapsed)
        self.alerts |= Alert.FAULT
        return self._output()

    def _follow(self) -> None:
        """Bring the reference to this instant: by its own arithmetic while we fly it, and by measurement otherwise."""
        vehicle, phase = self.vehicle, self.supervisor.phase
        # After a stall as long as its time-out, the autopilot has left the reference to stop by itself.
        if self.flying and self._elapsed > self.body["overrun"][LEVEL]:
            self.supervisor.phase, self.supervisor.since, self.flying = Phase.RECOVERING, self.stamp / 1000, False
        advance(self.body, self._elapsed)
        if vehicle.located and not self.flying:
            # Take-off and landing stay in their column, so only their height follows the aircraft.
            planes = slice(VERTICAL, None) if phase in (Phase.TAKING_OFF, Phase.LANDING) else slice(None)
            self.tracker.anchor(planes, moving=phase not in ON_GROUND)
            self.placed = True

    def _events(self, now: float, leased: bool) -> set[Event]:
        vehicle, phase = self.vehicle, self.supervisor.phase
        # A mode that we ask for counts as left only once it has been reached.
        wanted = Mode.LAND if phase == Phase.LANDING else Mode.GUIDED
        asking = phase in (Phase.TAKING_OFF, Phase.LANDING) and self._reached != phase
        if vehicle.mode == wanted and vehicle.armed:
            self._reached = phase
        elif not vehicle.armed:
            self._reached = None
        left = vehicle.mode != wanted and not (asking and (vehicle.mode == Mode.GUIDED or not vehicle.airborne))
        at_rest = vehicle.located and np.abs(self.tracker.velocity + self.tracker.slip).max() < AT_REST
        climbed = vehicle.airborne and -vehicle.position[2] > self.task.height - AT_HEIGHT
        waited = now - self.supervisor.since > self.body["overrun"][LEVEL]
        holds = {
            Event.DISARMED: not vehicle.armed,
            Event.FOUND_FLYING: vehicle.armed and vehicle.airborne,
            Event.TAKEN_OVER: vehicle.armed and left,
            Event.LOCATED: vehicle.located,
            Event.UNLOCATED: not vehicle.located,
            Event.NO_MAJORITY: now - self._leased_at > MAJORITY_PATIENCE,
            Event.CLEARED: phase == Phase.CLEARING and leased and self._column_clear(),
            Event.CLIMBED: climbed and abs(vehicle.velocity[2]) < 2 * AT_REST,
            Event.STOPPED: at_rest and np.abs(self.body["velocity"]).max() < AT_REST / 3 and not self._before.any(),
            Event.GUIDED_AT_REST: vehicle.mode == Mode.GUIDED and at_rest and waited,
        }
        return {event for event, true in holds.items() if true}

    def _column_clear(self) -> bool:
        scene = self.guard.scene(self._elapsed, self.regions.traffic(self.node, self.stamp))
        gaps, _ = clearance(scene.paired(scene.claim(self.guard.bodies["command"])), scene.others)
        return bool((gaps[:, LEVEL] >= 0).all())

    def _fly(self, leased: bool, tracks: Array) -> None:
        try:
            want = self.task.want(self.stamp, self.guard.bodies)
            traffic = self.regions.traffic(
                self.node, self.stamp, self.task.formation.mates if self.task.formation else ()
            )
            if len(tracks):
                traffic = with_tracks(traffic, tracks, self.body, self.regions.separation[LEVEL])
        except Exception as error:  # a behaviour is not trusted, not even to return
            self.guard.failure = error
            self.guard.brake(self._elapsed)
        else:
            self.guard.step(self._elapsed, want, traffic, np.array([leased]))
            if self.guard.plans["wait"][0] > 0 or (leased and not self.guard.passed[0]):
                self.alerts |= Alert.AVOIDING
        if self.guard.failure:
            self.alerts |= Alert.FAULT

    def _raise_alerts(self, leased: bool) -> None:
        node, goto, recently = self.node, self.task.goto, self.stamp - 2 * self.node.term
        raised = {
            Alert.NO_LEASE: not leased and self.supervisor.phase not in (Phase.STARTING, Phase.READY),
            Alert.PEER_UNHEARD: not leased and node.unknown().any(),
            Alert.UNREACHABLE: goto and goto.unreachable[0],
            Alert.AUTOPILOT_REFUSES: self.vehicle.refusing,
            Alert.FLEET_FILE_DIFFERS: any(when > recently for when in node.mismatched.values()),
            Alert.CLOCKS_DIFFER: any(when > recently for when in node.early.values()),
        }
        for alert, true in raised.items():
            if true:
                self.alerts |= alert

    def _output(self) -> Output:
        body, phase, plan, node = self.body, self.supervisor.phase, self.guard.plans[0], self.node
        setpoint, error = self.tracker.setpoint()
        if not self.vehicle.located:
            setpoint, error = body["command"], np.zeros(2)
        needed = error + (self.airframe.position_error, 0.0)  # noqa: RUF005 (adds arrays)
        body["margin"] = np.maximum(np.maximum(needed, self.bound), body["margin"] - NARROWING * self._elapsed)
        if (body["margin"] > self.bound).any():
            self.alerts |= Alert.WIDENED
        if phase == Phase.RETAKING:
            setpoint = np.zeros(2, complex)
        if self.placed:
            flags = GROUNDED * (phase in ON_GROUND and not self.vehicle.armed) | UNBOUND * (phase == Phase.YIELDED)
            parked = phase == Phase.FLYING and bool(plan["parked"])
            motion = to_ned(np.array([body["position"], body["velocity"], body["command"]]))
            course = plan["detour"], plan["goal"], plan["wait"], plan["cruise"]
            node.states[node.index] = (
                node.index,
                flags | GIVES_WAY * parked,
                self.stamp,
                motion,
                body["margin"],
                *course,
            )
        # A drone on the ground stays out of the vote while others fly, so that it can be switched off.
        joining = phase not in (Phase.STARTING, Phase.READY) or not any(
            frame.status and frame.status.phase > Phase.CLEARING for frame in node.recent(self.stamp).values()
        )
        directive = Directive(self.supervisor.action, to_ned(setpoint), self.task.height)
        return Output(directive, node.send(self.stamp, joining, self._status()))

    def _status(self) -> Status:
        vehicle, formation = self.vehicle, self.task.formation
        measured = np.array([vehicle.position, vehicle.velocity], "<f4").tobytes()
        shared = (0, b"")
        if formation and formation.joined and self.supervisor.phase == Phase.FLYING:
            shared = formation.id, formation.shared(self.guard.bodies)
        return Status(self.supervisor.phase, int(self.alerts), measured, vehicle.battery, self.inbox.answers, *shared)
