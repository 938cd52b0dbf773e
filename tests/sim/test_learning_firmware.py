"""Learning the swarm on real firmware; see test_firmware.py."""

from tests.sim.test_firmware import firmware, flown  # noqa: F401
from tests.sim.test_worn_firmware import fitted


def test_the_swarm_is_learned_in_flight_and_steered_through_its_model(tmp_path, firmware):  # noqa: F811
    flight = flown("tests.sim.learning_flight", *firmware, tmp_path)
    swarm = fitted(tmp_path, "--only", "swarm")["swarm"]
    print(swarm)
    wander = 0.5 * (firmware[0] == "px4")  # the goal is set by the estimate, and the miss is measured by truth
    assert flight["overshoot_m"] < 1 and flight["off_goal_m"] < 0.5 + wander
    assert swarm["law"] == "pi"
    assert [edge[:2] for edge in swarm["graph"]["edges"]] == [[1, 2], [1, 4], [2, 3], [3, 4]]
    ours, *others = (figures["drone_m"]["3"] for figures in swarm["held_out"].values())
    assert 2 * ours < min(others)
