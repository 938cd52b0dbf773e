"""Keeping the aircraft on its reference. Velocity setpoints alone hold no position, so the agent closes that loop."""

import numpy as np

from onboard.vectors import Array, capped

# With these gains the error is close to critically damped on an airframe that lags as its fleet file says.
STIFFNESS = 0.55  # m/s for each metre of error, times the airframe's lag plus twice its delay
DAMPING = 0.5
SLIP_TIME = 0.6  # s over which the slip is averaged
MAX_SLIP = 0.2  # share of the speed limit
MAX_CORRECTION = 0.3  # likewise, so that a jump in the estimate causes no lunge


class Tracker:
    def __init__(self, body: Array, delay: float) -> None:
        """The aircraft runs `delay` seconds behind its (2,) reference `body`."""
        self.body, self.delay = body, delay
        self.position, self.velocity = np.zeros((2, 2), complex)
        # An autopilot steers by its velocity estimate, which can differ from the rate of its own position for
        # seconds on end: by 0.7 m/s on simulated PX4. That difference is the slip, and the setpoint cancels it.
        self.slip = np.zeros(2, complex)

    def measure(self, position: Array, velocity: Array, elapsed: float, flying: bool) -> None:
        seen = (position - self.position) / elapsed - (velocity + self.velocity) / 2
        change = (capped(seen, self.body["speed"]) - self.slip) * min(elapsed / SLIP_TIME, 1.0)
        self.slip = capped(self.slip + change, MAX_SLIP * self.body["speed"]) * flying
        self.position, self.velocity = position, velocity

    def setpoint(self) -> tuple[Array, Array]:
        """The velocity to send, and the tracking error in each plane."""
        body, delay = self.body, self.delay
        change = (body["command"] - body["velocity"]) * (delay / np.maximum(body["lag"], delay))
        error = body["position"] - (body["velocity"] - change / 2) * delay - self.position
        too_slow = body["velocity"] - change - self.velocity - self.slip
        correction = error * STIFFNESS / np.maximum(body["lag"] + 2 * delay, 0.5) + DAMPING * too_slow - self.slip
        return body["command"] + capped(correction, MAX_CORRECTION * body["speed"]), np.abs(error)

    def anchor(self, planes: slice, moving: bool) -> None:
        """Put the reference where the aircraft is, for when something other than Covey is flying it."""
        body, velocity = self.body[planes], self.velocity[planes] * moving
        body["position"], body["velocity"] = self.position[planes] + velocity * self.delay, velocity
        body["command"] = capped(velocity, body["speed"])
