"""What the drones of a mission can fly, and whether each path keeps to it."""

from collections.abc import Callable

import numpy as np

from groundstation.missions.paths import TOLERANCE, at, speeds
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.safety.stopping import body_of
from onboard.vectors import Array, to_planes

Where = Callable[[int, float], str]  # names a drone and a time of its path as the user's file does
WINDOWS = (2.0, 1.0, 0.5, 0.25)  # s
PLANES = (("horizontal", "max_speed", "max_accel"), ("vertical", "climb_speed", "climb_accel"))


def slowest(fleet: Fleet) -> tuple[Array, Array]:
    """Speed and acceleration that every drone's reference can fly, each horizontal and vertical."""
    bodies = np.array([body_of(fleet.airframe(i)) for i in range(len(fleet.drones))])
    return bodies["speed"].min(0), bodies["accel"].min(0)


def check_motion(drone: int, path: Array, speed: Array, accel: Array, where: Where) -> None:
    rates, t = speeds(path), path[:, 0]
    for plane, (name, field, _) in enumerate(PLANES):
        # The allowance is for positions that were saved to the millimetre.
        if rates[leg := rates[:, plane].argmax(), plane] > speed[plane] * 1.005:
            raise CoveyError(
                f"{where(drone, t[leg : leg + 2].mean())}: {name} speed reaches {rates[leg, plane]:.2f} m/s, and the "
                f"slowest {field} is {speed[plane]:g} m/s; slow it down"
            )
    # Straight lines have no acceleration to read off. But any curve within TOLERANCE of them that accelerates by at
    # most a has |p(t+h) − 2·p(t) + p(t−h)| ≤ a·h² + 4·TOLERANCE, and the left side peaks where a term is at a row.
    for h in WINDOWS:
        times = np.concatenate([t - h, t, t + h])
        bend = np.abs(to_planes(at(path, times + h) - 2 * at(path, times) + at(path, times - h)))
        for plane, (name, _, field) in enumerate(PLANES):
            worst = bend[:, plane].argmax()
            if bend[worst, plane] > accel[plane] * h**2 + 4 * TOLERANCE:
                raise CoveyError(
                    f"{where(drone, float(np.clip(times[worst], 0, t[-1])))}: {name} acceleration is "
                    f"{bend[worst, plane] / h**2:.2f} m/s², and the weakest {field} allows {accel[plane]:.2f} m/s²; "
                    "start, turn and stop more gently"
                )
