"""A drone's answer to each order, and what it does about it."""

import math

import numpy as np

from onboard import orders
from onboard.behaviours import excitation
from onboard.behaviours.calibration import Calibration
from onboard.behaviours.flocking.member import InFlock
from onboard.behaviours.formation import InFormation
from onboard.behaviours.goto import GoTo
from onboard.behaviours.learned import Learner
from onboard.behaviours.target import Following
from onboard.behaviours.trajectory import MAX_ROWS, ROW, Trajectory
from onboard.behaviours.transitions import of_rows
from onboard.errors import CoveyError
from onboard.fleet import TICK, Fleet, Tracking
from onboard.orders import Answer, Order
from onboard.preflight import BINDING, Preflight
from onboard.supervisor import Event, Phase, Supervisor
from onboard.task import Task
from onboard.vectors import Array, to_planes
from onboard.vehicle import Vehicle

EVENTS: dict[type[orders.Verb], Event] = {
    orders.TakeOff: Event.TAKE_OFF,
    orders.Hold: Event.HOLD,
    orders.Resume: Event.RESUME,
    orders.Return: Event.RETURN,
    orders.Land: Event.LAND,
    orders.Kill: Event.KILL,
    **dict.fromkeys((orders.Go, orders.Play, orders.Calibrate, orders.Follow, orders.Behave, orders.Flock), Event.GO),
}
ENDINGS = {"hold": Event.HOLD, "land": Event.LAND, "return": Event.RETURN}
MUST_LAND = {Event.BATTERY_CRITICAL, Event.PEERS_LOST}
NEAR_START = 2.0  # m


class Obedience:
    def __init__(self, fleet: Fleet, task: Task, supervisor: Supervisor, preflight: Preflight) -> None:
        self.fleet, self.task, self.supervisor, self.preflight, self.node = (
            fleet,
            task,
            supervisor,
            preflight,
            task.node,
        )
        self.beep = self.repair = False  # for this tick's directive
        self._newest: dict[object, int] = {}  # the last order obeyed, of each kind that a newer one replaces
        self._held: int | None = None
        self._mission = 0
        self._pieces: dict[int, bytes] = {}

    def obey(self, now: int, order: Order, vehicle: Vehicle, events: set[Event]) -> Answer:
        command = order.command
        kind = Event if type(command) in EVENTS and not isinstance(command, orders.Kill) else type(command)
        if now > order.expires:
            return Answer.EXPIRED
        # An order from before this life may be a recording.
        if order.id <= self._newest.get(kind, self.node.boot):
            return Answer.SUPERSEDED
        if type(command) in EVENTS:
            answer = self._change_phase(now, order, vehicle, events)
        else:
            answer = self._aside(order, vehicle)
        if answer == Answer.ACCEPTED and kind in (Event, orders.Steer, orders.Yaw):
            self._newest[kind] = order.id
        return answer

    def _change_phase(self, now: int, order: Order, vehicle: Vehicle, events: set[Event]) -> Answer:
        command, phase = order.command, self.supervisor.phase
        event = EVENTS[type(command)]
        # Only an order to this drone alone takes it from a pilot: "resume, everyone" must not.
        if phase == Phase.YIELDED and event != Event.KILL and (event != Event.RESUME or not order.alone):
            return Answer.PILOT_IN_CONTROL
        if event == Event.RESUME and self.task.homeward:
            event = Event.RETURN
        elif event == Event.HOLD and phase == Phase.TAKING_OFF and not vehicle.armed:
            event = Event.CALLED_OFF
        if (following := self.supervisor.after(event)) is None:
            return Answer.NO_POSITION if phase == Phase.STARTING else Answer.WRONG_PHASE
        if events & MUST_LAND and following in (Phase.HOLDING, Phase.FLYING, Phase.RETURNING):
            return Answer.FAILSAFE
        if (answer := self._begin(now, order, vehicle)) == Answer.ACCEPTED:
            self._held = self._held or order.id if event == Event.HOLD else None
            self.task.steer_until, self.task.place = 0, None
            if self.task.formation:
                self.task.formation.excited = None
            self.supervisor.handle(now / 1000, {event})
        return answer

    def _begin(self, now: int, order: Order, vehicle: Vehicle) -> Answer:
        task = self.task
        match order.command:
            case orders.TakeOff(height, override):
                if self.preflight.readiness(now, vehicle).failed.keys() - (set(override) - BINDING):
                    return Answer.NO_GO
                if not self._allows(vehicle.position * (1, 1, 0) - (0, 0, height)):
                    return Answer.OUTSIDE_FENCE
                task.height, task.home, task.yaw = height, complex(*vehicle.position[:2]), None
            case orders.Go() as go:
                return self._go(order, go)
            case orders.Play(mission, counts, start, ending, tracking):
                if (rows := self._loaded(order, mission, counts)) is None:
                    return Answer.NOT_LOADED
                if math.dist(rows[0, 1:], vehicle.position) > NEAR_START:
                    return Answer.NOT_AT_START
                task.play(Trajectory(rows, start, self._learner(tracking)), order.id, ENDINGS[ending])
            case orders.Calibrate(radius, start):
                flight = Calibration(self.fleet, radius, start, task.learner)
                if not flight.fits(task.roadmap.airspace):
                    return Answer.OUTSIDE_FENCE
                task.play(flight, order.id)
            case orders.Follow(offsets, tracking):
                if len(offsets) != len(order.to):
                    return Answer.BAD_FORMATION
                offset = complex(*offsets[order.to.index(self.fleet.ids[self.node.index])])
                task.play(Following(offset, task.learner.tracker.body, self._learner(tracking)), order.id)
            case orders.Behave():
                if self.fleet.script is None:
                    return Answer.NOT_LOADED
                task.forget()
                task.behaving = order.id
            case orders.Flock() as flock:
                try:
                    member = InFlock(self.fleet, self.node, task.roadmap.airspace, order, flock)
                except CoveyError:  # the network's file is missing or damaged
                    return Answer.NOT_LOADED
                task.forget()
                task.flock = member
            case orders.Resume() if task.trajectory and self._held:
                task.trajectory.start += order.id - self._held  # the same pause on every drone
        return Answer.ACCEPTED

    def _aside(self, order: Order, vehicle: Vehicle) -> Answer:
        """The orders that leave the phase as it is."""
        match order.command:
            case orders.Steer(velocity):
                if order.id > self._newest.get(Event, 0):
                    self.task.steering, self.task.steer_until = to_planes(velocity), order.expires
            case orders.Target() as target if isinstance(self.task.trajectory, Following):
                self.task.trajectory.hear(order.id, target)
            case orders.Learn(mission, counts):
                loaded = self._loaded(order, mission, counts)
                if loaded is None or not self.task.learner.study(of_rows(loaded)):
                    return Answer.NOT_LOADED
            case orders.Excite():
                formation = self.task.formation
                if not (formation and self.supervisor.phase == Phase.FLYING):
                    return Answer.WRONG_PHASE
                if len(order.to) > excitation.MAX_DRONES:
                    return Answer.BAD_FORMATION
                if order.id < self._newest.get(Event, 0):
                    return Answer.SUPERSEDED
                formation.excited = order
            case orders.Yaw(degrees):
                self.task.yaw = math.remainder(math.radians(degrees), math.tau)
            case orders.Identify():
                self.beep = True
            case orders.Repair():
                if vehicle.armed or self.supervisor.phase not in (Phase.STARTING, Phase.READY):
                    return Answer.WRONG_PHASE
                self.repair = True
            case orders.Load(mission, first, rows):
                if len(rows) % ROW.itemsize or first + len(rows) // ROW.itemsize > MAX_ROWS:
                    return Answer.NOT_LOADED
                self._pieces = (self._pieces if mission == self._mission else {}) | {first: rows}
                self._mission = mission
            case orders.Drop(drone, down) if drone in self.fleet.ids:
                self.node.drop(self.fleet.ids.index(drone), order.id, down)
        return Answer.ACCEPTED

    def _go(self, order: Order, command: orders.Go) -> Answer:
        if len(command.points) != len(order.to) or not set(order.to) <= set(self.fleet.ids):
            return Answer.BAD_FORMATION
        point = np.array(command.points[order.to.index(self.fleet.ids[self.node.index])])
        if not self._allows(point):
            return Answer.OUTSIDE_FENCE
        goto = GoTo(self.task.roadmap, to_planes([point]), TICK, command.speed)
        try:
            formation = InFormation(self.fleet, self.node.index, order, command, goto) if command.formation else None
        except CoveyError:
            return Answer.BAD_FORMATION
        self.task.forget()
        self.task.goto, self.task.formation, self.task.order = goto, formation, order.id
        return Answer.ACCEPTED

    def _loaded(self, order: Order, mission: int, counts: tuple[int, ...]) -> Array | None:
        rows = np.frombuffer(b"".join(piece for _, piece in sorted(self._pieces.items())), ROW)
        count = dict(zip(order.to, counts, strict=False)).get(self.fleet.ids[self.node.index])
        return rows if mission == self._mission and len(rows) == count and np.isfinite(rows).all() else None

    def _learner(self, tracking: Tracking | None) -> Learner | None:
        return self.task.learner if (tracking or self.fleet.tracking) == "kernel" else None

    def _allows(self, point: Array) -> bool:
        return self.task.roadmap.airspace.holds(point, self.fleet.airframe(self.node.index))
