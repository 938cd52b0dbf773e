"""Keeping the aircraft on its reference, and widening its margin when it is not.

Velocity setpoints alone hold no position, so the agent closes that loop.
"""

import numpy as np

from onboard.fleet import TICK, Airframe
from onboard.vectors import LEVEL, Array, capped, to_planes
from onboard.vehicle import FIX_3D, Vehicle

# With these gains the error is close to critically damped on an airframe that lags as its fleet file says.
STIFFNESS = 0.55  # m/s for each metre of error, times the airframe's lag plus twice its delay
QUICKEST = 0.5  # s; a quicker airframe gets no stiffer a loop, which would only chase noise
DAMPING = 0.5
SLIP_TIME = 0.6  # s over which the slip is averaged
MAX_SLIP = 0.2  # share of the speed limit
MAX_CORRECTION = 0.3  # likewise
JUMP = 1.0  # m in one tick that the velocity does not explain
NARROWING = 0.1  # m/s at which a widened margin returns to its bound
EASING, HASTENING, SLOWEST = 0.6, 0.01, 0.4  # of the pace: 1/s while off its bound, 1/s otherwise, and its least
BLIND_DRIFT, MAX_BLIND = 1.0, 10.0  # m/s at which it grows without a position or a fix, and m by which at most


class Tracker:
    def __init__(self, body: Array, airframe: Airframe) -> None:
        """The aircraft runs its airframe's delay behind its (2,) reference `body`. A simulation may give (n, 2)."""
        self.body, self.airframe, self.bound = body, airframe, body["margin"].copy()
        self.position, self.velocity = np.zeros((2, 2), complex)
        self.placed = self.located = False  # whether it ever had a position, and has one now
        self._measured = 0.0
        self.pace = 1.0  # share of its top speed for flying to a point; it eases off if the aircraft cannot keep up
        # An autopilot steers by its velocity estimate, which can differ from the rate of its own position for
        # seconds on end: by 0.7 m/s on simulated PX4. That difference is the slip, and the setpoint cancels it.
        self.slip = np.zeros(2, complex)
        # After a jump in the estimate, either side of it may be the true one. So the aircraft stays where it is, in
        # the old coordinates, and its margin covers both until it lands or the estimate jumps back.
        self.jump, self.jumped = np.zeros(2, complex), False

    def measure(self, now: float, vehicle: Vehicle, bound: bool) -> None:
        """`bound` says that the aircraft is meant to be on its reference."""
        elapsed, self._measured, self.jumped = now - self._measured, now, False
        position, velocity = to_planes((vehicle.position, vehicle.velocity))
        if not vehicle.armed:
            self.jump = np.zeros(2, complex)
        position = position - self.jump
        if self.located and vehicle.located and vehicle.airborne and elapsed < 4 * TICK:
            surprise = position - self.position - (velocity + self.velocity) * (elapsed / 2)
            if (jumps := (np.abs(surprise) > JUMP) & bound).any():
                total = self.jump + surprise * jumps
                position, surprise = position - surprise * jumps, surprise * ~jumps
                self.jump, self.jumped = total * (np.abs(total) > JUMP / 2), True
            change = (capped(surprise / elapsed, self.body["speed"]) - self.slip) * (elapsed / SLIP_TIME)
            self.slip = capped(self.slip + change, MAX_SLIP * self.body["speed"])
        else:
            self.slip = np.zeros(2, complex)
        self.position, self.velocity, self.located = position, velocity, vehicle.located

    def anchor(self, planes: slice, moving: bool) -> None:
        """Put the reference where the aircraft is."""
        body, velocity = self.body[planes], self.velocity[planes] * moving
        body["position"], body["velocity"] = self.position[planes] + velocity * self.airframe.delay, velocity
        body["command"], self.placed = capped(velocity, body["speed"]), True

    def setpoint(self) -> Array:
        body, (error, too_slow) = self.body, self._errors()
        stiffness = STIFFNESS / np.maximum(body["lag"] + 2 * self.airframe.delay, QUICKEST)
        correction = capped(stiffness * error + DAMPING * too_slow - self.slip, MAX_CORRECTION * body["speed"])
        setpoint: Array = body["command"] + correction * self.located
        return setpoint

    def widen(self, vehicle: Vehicle, elapsed: float) -> None:
        """Weak brakes and wind show as tracking error, so the margin is always at least what is measured."""
        margin, stated = self.body["margin"], self.airframe.position_error
        if not self.located or vehicle.fix < FIX_3D:
            needed = (
                np.minimum(margin + BLIND_DRIFT * TICK, np.maximum(self.bound + MAX_BLIND, margin)) * vehicle.airborne
            )
        else:
            needed = np.abs(self._errors()[0])
            strained = (needed[..., LEVEL] > self.airframe.tracking_error).any()
            self.pace = min(max(self.pace + elapsed * (-EASING if strained else HASTENING), SLOWEST), 1.0)
            needed[..., LEVEL] += stated
            needed = np.maximum(needed, self.bound) + np.abs(self.jump)
            needed[..., LEVEL] += min(max(vehicle.accuracy - stated, 0.0), MAX_BLIND) * vehicle.airborne
        kept = (margin - NARROWING * elapsed) * vehicle.armed
        self.body["margin"] = np.maximum(np.maximum(needed, self.bound), kept)

    @property
    def widened(self) -> bool:
        return bool((self.body["margin"] > self.bound).any())

    def _errors(self) -> tuple[Array, Array]:
        """Of position and velocity, against the reference as it was one delay ago."""
        body, delay = self.body, self.airframe.delay
        change = (body["command"] - body["velocity"]) * (delay / np.maximum(body["lag"], delay))
        behind = body["position"] - (body["velocity"] - change / 2) * delay - self.position
        return behind, body["velocity"] - change - self.velocity - self.slip
