import numpy as np
import pytest

from groundstation import requests
from groundstation.missions.paths import at
from tests.groundstation.missions.samples import EXAMPLES, FLEET, fly
from tests.support import Flight


@pytest.mark.parametrize("name", ["square.plan", "triangle.waypoints", "carousel"])
def test_simulated_drones_keep_to_a_checked_mission(name):
    flight = Flight(FLEET).airborne()
    flight.play(flight.operator.move("forming up", requests.Form()))
    paths = fly(EXAMPLES / name, positions=dict(zip(FLEET.ids, flight.truth, strict=True))).paths
    for drone, path in paths.items():
        for first in range(0, len(path), requests.PIECE):
            rows = tuple(map(tuple, path[first : first + requests.PIECE].tolist()))
            assert flight.ask(requests.Load(1, first, rows, to=(drone,))) == {drone: "accepted"}
    starts = {drone: tuple(path[0, 1:].tolist()) for drone, path in paths.items()}
    flight.play(flight.operator.move("going to the start", requests.Place(starts)))
    flight.ask(requests.Play(1, {drone: len(path) for drone, path in paths.items()}))
    agent, errors = flight.agents[0], []
    start = agent.task.trajectory.start
    while (t := (agent.stamp - start) / 1000) < paths[1][-1, 0]:
        errors.append(np.linalg.norm([at(path, t) for path in paths.values()] - flight.truth, axis=1).max())
        flight.step()
    airframe = FLEET.airframe(0)
    assert max(errors) < airframe.position_error + airframe.tracking_error
