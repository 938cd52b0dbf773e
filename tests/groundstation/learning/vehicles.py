"""Flights and fits that several tests share."""

import functools

from groundstation.learning.vehicle.training import train
from onboard.fleet import Airframe
from sim.worn import Condition, fly

ARDUPILOT, PX4 = Airframe(position_error=0.2), Airframe(autopilot="px4", position_error=0.2)
SOUND, WEAK, LATE = Condition(wind=2), Condition(most=0.9, wind=1), Condition(late=0.3)


@functools.cache
def track(airframe, condition, seconds=40, seed=7, pace=1.0):
    return fly(airframe, condition, seconds, seed, pace)[0]


@functools.cache
def fit(airframe, condition):
    return train(track(airframe, condition), airframe, "first.sqlite", curved=condition == SOUND)
