"""Keeping the aircraft on its reference. Velocity setpoints alone hold no position, so the agent closes that loop."""

import numpy as np

from onboard.vectors import Array, capped

# With these gains the error is close to critically damped on an airframe that lags as its fleet file says.
STIFFNESS = 0.42  # m/s for each metre of error, times the airframe's lag plus delay
DAMPING = 0.5
MAX_CORRECTION = 0.25  # share of the speed limit, so that a jump in the estimate causes no lunge


def track(body: Array, delay: float, position: Array, velocity: Array) -> tuple[Array, Array]:
    """The velocity setpoint, and the tracking error in each plane. The aircraft runs `delay` behind its reference."""
    change = (body["command"] - body["velocity"]) * (delay / np.maximum(body["lag"], delay))
    error = body["position"] - (body["velocity"] - change / 2) * delay - position
    correction = error * STIFFNESS / (body["lag"] + 2 * delay) + DAMPING * (body["velocity"] - change - velocity)
    return body["command"] + capped(correction, MAX_CORRECTION * body["speed"]), np.abs(error)


def anchor(body: Array, delay: float, position: Array, velocity: Array) -> None:
    """Put the reference where the aircraft is, for when something other than Covey is flying it."""
    body["position"], body["velocity"] = position + velocity * delay, velocity
    body["command"] = capped(velocity, body["speed"])
