import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from groundstation.learning.vehicle.approval import edited
from groundstation.learning.vehicle.bounds import propose
from groundstation.learning.vehicle.training import train
from groundstation.template import fleet_text
from onboard import fleetfile
from onboard.errors import CoveyError
from onboard.fleet import Airframe
from sim.worn import fly, ram
from tests.groundstation.learning.vehicles import ARDUPILOT, LATE, PX4, SOUND, WEAK, fit, track

BARE = """format = 1
site = { latitude = 47, longitude = 8, altitude = 0 }
drones = [{ id = 1, address = "10.0.0.1:1" }, { id = 2, address = "10.0.0.2:1" }]  # two
"""
INLINE = BARE + "airframes = { default = { max_speed = 4 } }\nformation.shape = 'line'\n"
DOTTED = BARE + "[airframes]\ndefault.max_speed = 4  # slow\n"


def test_the_gate_keeps_the_promise_with_proposed_bounds_and_breaks_it_with_false_ones():
    proposed = propose(fit(PX4, WEAK).model, PX4, [PX4]).airframe
    assert min(ram(PX4, PX4, WEAK, seed=1)) < 0 < min(ram(PX4, proposed, WEAK, seed=1))


@pytest.mark.parametrize(("stated", "condition"), [(PX4, WEAK), (ARDUPILOT, LATE)])
def test_a_drone_keeps_to_its_reference_only_under_the_proposed_bounds(stated, condition):
    proposed = propose(fit(stated, condition).model, stated).airframe
    before, after = (fly(bounds, condition, 30, seed=2)[1] / bounds.tracking_error for bounds in (stated, proposed))
    assert after < 1 < before


def test_a_sound_drone_keeps_its_bounds_and_a_gentle_flight_vouches_for_none():
    flights = track(ARDUPILOT, SOUND, seed=3), track(ARDUPILOT, SOUND, 25, pace=0.2)
    brisk, gentle = (propose(train(flight, ARDUPILOT).model, ARDUPILOT) for flight in flights)
    assert brisk.airframe == gentle.airframe == ARDUPILOT
    for proposal, verdict in (brisk, "holds"), (gentle, "not enough evidence"):
        verdicts = {v.bound: v.verdict for v in proposal.verdicts}
        assert {verdicts[bound] for bound in ("max_speed", "max_accel", "tracking_error")} == {verdict}
        assert verdicts["position_error"] == "not enough evidence"


def test_a_later_drone_keeps_room_for_running_behind_its_peers():
    alone, together = (propose(fit(ARDUPILOT, LATE).model, ARDUPILOT, peers).airframe for peers in ([], [ARDUPILOT]))
    assert together.tracking_error > (together.delay - ARDUPILOT.delay) * together.max_speed > alone.tracking_error


rates, errors = st.floats(0.02, 12), st.floats(0, 3)
airframes = st.builds(
    Airframe, st.sampled_from(["ardupilot", "px4"]), *[rates] * 6, st.floats(0, 1), tracking_error=errors
)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(airframes, st.sampled_from([(PX4, WEAK), (ARDUPILOT, LATE)]))
def test_a_proposal_never_loosens_a_bound(stated, case):
    proposed = propose(fit(*case).model._replace(airframe=None), stated, [ARDUPILOT]).airframe
    for name in Airframe.__struct_fields__[1:]:
        before, after = getattr(stated, name), getattr(proposed, name)
        assert 0 < after <= before if name.startswith(("max", "climb")) else after >= before


@pytest.mark.parametrize(
    "text", [fleet_text(["px4"] * 2), fleet_text(["px4"] * 2).upper().replace("\n", "\r\n"), BARE, INLINE, DOTTED]
)
@pytest.mark.parametrize("drones", [(2,), (1, 2)])
def test_an_edit_changes_those_drones_alone_and_keeps_comments(text, drones):
    before = fleetfile.parse(text)
    new = replace(before.airframe(0), max_accel=1.2, tracking_error=3.0)
    after = fleetfile.parse(changed := edited(text, dict.fromkeys(drones, new)))
    assert [after.airframe(i) for i in range(2)] == [new if i in drones else before.airframe(0) for i in (1, 2)]
    assert len(after.airframes) == 3 - len(drones) and after.formation.spacing > before.formation.spacing
    assert [line.partition("#")[2] for line in changed.split("\n") if "#" in line] == [
        line.partition("#")[2] for line in text.split("\n") if "#" in line
    ]
    assert changed.count("\r\n") in (0, changed.count("\n")) and ("\r" in changed) == ("\r" in text)
    assert edited(changed, dict.fromkeys(drones, new)) == changed


def test_bounds_that_the_rest_of_the_file_cannot_take_are_refused():
    with pytest.raises(CoveyError, match=r"formation\.height"):
        edited(BARE, {1: Airframe(height_error=9.0)})
