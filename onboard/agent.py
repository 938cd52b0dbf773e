"""One drone's step: time and messages in, setpoint and frame out. Flight, simulation and replay all call this."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from onboard.behaviours.custom import Advice, View
from onboard.behaviours.learned import Learner
from onboard.behaviours.routes import roadmap_for
from onboard.column import Column
from onboard.fleet import TICK, Fleet
from onboard.keys import MeshKeys
from onboard.mesh.frames import GIVES_WAY, GROUNDED, SETPOINT, UNBOUND, Frame, Readiness, Status
from onboard.mesh.node import Node
from onboard.obey import MUST_LAND, Obedience
from onboard.orders import Inbox
from onboard.preflight import Preflight
from onboard.safety.clearance import clearance
from onboard.safety.methods import guard_for
from onboard.safety.regions import Regions
from onboard.safety.stopping import advance
from onboard.safety.suspicion import Suspicion
from onboard.safety.tracking import Tracker
from onboard.supervisor import ACTIONS, ON_GROUND, ON_REFERENCE, Alert, Event, Phase, Supervisor
from onboard.task import Task
from onboard.vectors import LEVEL, VERTICAL, to_ned
from onboard.vehicle import Action, Directive, Mode, Vehicle
from onboard.watch import Watch

READINESS_PERIOD = 500  # ms
IN_COLUMN = (*ON_GROUND, Phase.TAKING_OFF, Phase.LANDING)
COLUMN = 1e4  # m of vertical margin, so that no height clears a drone that may climb or descend outside the gate


class Output(NamedTuple):
    directive: Directive
    frame: bytes


class Agent:
    def __init__(self, fleet: Fleet, index: int, keys: MeshKeys, life: bytes, now: float) -> None:
        """`life` is 8 random bytes, and `now` is fleet time in seconds."""
        self.fleet, self.stamp, self.vehicle, self.alerts = fleet, round(1000 * now), Vehicle(), Alert(0)
        self.node = Node(fleet, index, keys.mesh, life, self.stamp)
        self.inbox, self.supervisor = Inbox(fleet.ids[index], keys.operator), Supervisor(now)
        self.regions = Regions(fleet)
        kinds, self._stacking = self.regions.kinds, fleet.safety.stacking is not None
        roadmap = roadmap_for(fleet.fence, float(kinds["margin"][index, LEVEL]))
        self.guard = guard_for(fleet, index, kinds, roadmap.airspace)
        self.guard.ticks = index  # so that neighbours replan on different ticks
        self.body = self.guard.bodies[0]
        self.tracker = Tracker(self.body, fleet.airframe(index))
        self.suspicion = Suspicion(fleet, self.node, self.guard)
        self.watch = Watch(fleet, self.node, self.supervisor, self.tracker, now)
        self.task = Task(self.node, roadmap, Learner(self.tracker))
        self.column = Column(roadmap, self.guard.berth, index)
        self.preflight = Preflight(fleet, self.node, roadmap.airspace)
        self.obedience = Obedience(fleet, self.task, self.supervisor, self.preflight)
        self._elapsed, self._before = TICK, self.body["command"].copy()
        self._readiness: Readiness | None = None  # set only on the ticks that send it
        self._checked, self._no_go = self.stamp - READINESS_PERIOD, False

    def step(self, now: float, vehicle: Vehicle, inbox: Iterable[bytes], advice: Advice | None = None) -> Output:
        stamp, supervisor = max(round(1000 * now), self.stamp + 1), self.supervisor
        self._elapsed, self.stamp, self.vehicle = (stamp - self.stamp) / 1000, stamp, vehicle
        news, self.task.advice = self.node.receive(stamp, inbox), advice
        advance(self.body, min(self._elapsed, self.body["overrun"][LEVEL]))  # no setpoint lasts longer
        self._follow()
        before, leased = supervisor.phase, self.node.leased(stamp)
        self.watch.observe(now, self._elapsed, vehicle, leased, self.task.height)
        events = self.watch.events | self.task.events()
        if before == Phase.CLEARING and leased and self._column_clear():
            events.add(Event.CLEARED)
        if before == Phase.STOPPING and self._stacking:
            self._await_column(now, leased, events)
        if Event.STALLED in events and vehicle.located:  # the autopilot has left the reference, to stop by itself
            self.tracker.anchor(slice(None), moving=True)
        supervisor.handle(now, events)
        self._listen(news, events)
        if supervisor.phase != Phase.STOPPING:
            self.column.release()
        if supervisor.phase not in ON_REFERENCE:
            self.task.forget()
        elif supervisor.phase == Phase.RETURNING != before:
            self.task.go_home(self.body)
        self._before, self.alerts = self.body["command"].copy(), self.watch.alerts
        self._fly(leased)
        self.alerts |= self.suspicion.alerts
        self.alerts |= self.task.learner.tick()
        self.tracker.widen(vehicle, self._elapsed)
        self._check_readiness()
        return self._output()

    def brake_instead(self, missed: bool = False) -> Output:
        """Replace the last step's result, which must not have been sent, with braking.

        `missed` says that the autopilot has timed out meanwhile. A setpoint would set it off again, so none is given.
        """
        self.watch.missed = missed
        self.body["command"] = self._before
        self.guard.brake(self._elapsed)
        self.alerts |= Alert.OVERRUN
        return self._output()

    def view(self) -> View | None:
        """What the user's behaviour should answer next, if it is running."""
        if self.task.behaving is None or self.supervisor.phase != Phase.FLYING:
            return None
        states, ids = self.node.states, self.fleet.ids
        aloft = [i for i in self.node.recent(self.stamp) if i < len(ids) and not states["flags"][i] & GROUNDED]
        peers = {ids[i]: tuple(states["motion"][i, 0].tolist()) for i in aloft}
        position, velocity = (tuple(vector.tolist()) for vector in (self.vehicle.position, self.vehicle.velocity))
        return View(self.stamp, self.inbox.drone, (self.stamp - self.task.behaving) / 1000, position, velocity, peers)

    def _follow(self) -> None:
        """While something else flies the aircraft, the reference follows it."""
        phase = self.supervisor.phase
        in_column = phase in (Phase.TAKING_OFF, Phase.LANDING)  # these keep their place, and change only height
        self.tracker.measure(self.stamp / 1000, self.vehicle, bound=in_column or phase in ON_REFERENCE)
        if self.vehicle.located and phase not in ON_REFERENCE:
            self.tracker.anchor(slice(VERTICAL if in_column else LEVEL, None), moving=phase not in ON_GROUND)

    def _listen(self, news: list[Frame], events: set[Event]) -> None:
        self.obedience.beep = self.obedience.repair = False
        for frame in news:
            if frame.node == self.node.drones:
                for order in self.inbox.fresh(self.stamp, frame.orders):
                    self.inbox.answer(order, self.obedience.obey(self.stamp, order, self.vehicle, events))
            elif frame.status and frame.status.readiness:
                self.preflight.hear(frame.node, frame.status.readiness)

    def _column_clear(self) -> bool:
        scene = self.guard.scene(self._elapsed, self.regions.traffic(self.node, self.stamp))
        gaps, _ = clearance(scene.paired(scene.claim(self.guard.bodies["command"])), scene.others)
        return bool((gaps[:, LEVEL] >= 0).all())

    def _await_column(self, now: float, leased: bool, events: set[Event]) -> None:
        """A drone that is leased one lease after its claim has been heard since by a majority, and may descend."""
        column, plans = self.column, self.regions.traffic(self.node, self.stamp).plans
        column.seek(now, self._column_clear(), self.body, plans, self.supervisor.deadline)
        forced = events & MUST_LAND
        if column.claimed is None or now - column.claimed <= self.fleet.safety.lease or not (leased or forced):
            events.discard(Event.STOPPED)
        if column.claimed is None and not forced:
            self.supervisor.prolong(now)

    def _fly(self, leased: bool) -> None:
        """Choose the reference's next command: through the guard if there is anywhere to go, and braking otherwise."""
        phase, tracks, guard, task = self.supervisor.phase, self.vehicle.traffic, self.guard, self.task
        want = guard.failure = None
        try:
            self.suspicion.watch(self.stamp, phase)
            wary = len(tracks) or self.suspicion.suspects
            if phase in (Phase.FLYING, Phase.RETURNING):
                want = task.want(self.stamp, guard.bodies)
                self.alerts |= Alert.BEHAVIOUR_SILENT * (want is None)
            elif phase == Phase.HOLDING:
                want = task.stay(guard.bodies, bool(wary or (self.node.states["flags"] & UNBOUND).any()))
            elif self.column.aside:
                want = self.column.aside.want(guard.bodies)
            if want is not None:
                frames = self.node.recent(self.stamp).items()
                group = task.group if task.formation or task.trajectory else 0  # these keep in step by themselves
                mates = [i for i, frame in frames if frame.status and frame.status.formation == group] if group else []
                traffic = self.regions.traffic(self.node, self.stamp, mates)
                if task.goto and leased and phase in (Phase.FLYING, Phase.RETURNING):
                    task.goto.look_round(self.stamp, self.body[LEVEL], traffic.plans, guard.berth)
                if wary:
                    traffic = self.suspicion.heeded(self.stamp, traffic, self.regions.peers(self.node), tracks)
        except Exception as error:  # a behaviour is not trusted, not even to return
            want, guard.failure = None, error
        if want is None:
            guard.brake(self._elapsed)
        else:
            guard.step(self._elapsed, want, traffic, np.array([leased]))
            self.alerts |= Alert.AVOIDING * bool(guard.plans["wait"][0] > 0 or (leased and not guard.passed[0]))
            self.alerts |= Alert.UNREACHABLE * bool(task.goto and task.goto.unreachable[0])
        self.alerts |= Alert.AVOIDING * bool(self.column.aside) | Alert.UNREACHABLE * self.column.nowhere
        self.alerts |= Alert.FAULT * (guard.failure is not None)

    def _check_readiness(self) -> None:
        waiting, self._readiness = self.supervisor.phase in (Phase.STARTING, Phase.READY), None
        if waiting and self.stamp - self._checked >= READINESS_PERIOD:
            self._checked, self._readiness = self.stamp, self.preflight.readiness(self.stamp, self.vehicle)
            self._no_go = bool(self._readiness.failed)
        self.alerts |= Alert.NO_GO * (waiting and self._no_go) | Alert.WIDENED * self.tracker.widened

    def _output(self) -> Output:
        phase, node, task, obedience = self.supervisor.phase, self.node, self.task, self.obedience
        action, setpoint = ACTIONS.get(phase, Action.NOTHING), self.tracker.setpoint()
        if self.watch.missed:
            action = Action.NOTHING
        elif phase == Phase.RETAKING:
            setpoint = 0 * setpoint
        elif phase == Phase.RECOVERING or (phase == Phase.LANDING and self.vehicle.mode == Mode.HOLD):
            action, setpoint = Action.NOTHING if self.watch.offering is None else Action.FLY, 0 * setpoint
        if self.tracker.placed:
            self._publish()
        # A drone on the ground stays out of the vote while others fly, so that it can be switched off.
        joining = phase not in (Phase.STARTING, Phase.READY) or not any(
            frame.status and frame.status.phase > Phase.CLEARING for frame in node.recent(self.stamp).values()
        )
        directive = Directive(action, to_ned(setpoint), task.height, task.yaw, obedience.beep, obedience.repair)
        return Output(directive, node.send(self.stamp, joining, self._status(directive)))

    def _publish(self) -> None:
        body, phase, plan, index = self.body, self.supervisor.phase, self.guard.plans[0], self.node.index
        parked = phase == Phase.FLYING and bool(plan["parked"])
        grounded, unbound = phase in ON_GROUND and not self.vehicle.armed, phase in (Phase.YIELDED, Phase.RETAKING)
        flags = GROUNDED * grounded | UNBOUND * unbound | GIVES_WAY * parked
        motion = to_ned(np.array([body["position"], body["velocity"], body["command"]]))
        claims = self._stacking and (phase in IN_COLUMN or self.column.claimed is not None)
        margin = body["margin"] + (0, COLUMN * claims)
        course = plan["detour"], plan["goal"], plan["wait"], plan["cruise"]
        self.node.states[index] = index, flags, self.stamp, motion, margin, *course
        self.suspicion.own_up()

    def _status(self, directive: Directive) -> Status:
        vehicle, task, supervisor = self.vehicle, self.task, self.supervisor
        group = task.group * (supervisor.phase == Phase.FLYING)
        return Status(
            phase=supervisor.phase,
            cause=supervisor.cause.value if supervisor.cause else 0,
            alerts=int(self.alerts),
            measured=np.array([vehicle.position, vehicle.velocity], "<f4").tobytes(),
            battery=vehicle.battery,
            fix=vehicle.fix,
            answers=self.inbox.answers,
            formation=group,
            consensus=task.formation.shared(self.guard.bodies) if group and task.formation else b"",
            readiness=self._readiness,
            setpoint=SETPOINT.pack(*directive.velocity.tolist()) if directive.action == Action.FLY else b"",
            suspects=self.suspicion.told(),
        )
