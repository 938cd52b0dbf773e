import contextlib
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, WhiteKernel

from groundstation.learning.tracks import Signal
from groundstation.learning.vehicle import model as stored
from groundstation.learning.vehicle.bounds import propose
from groundstation.learning.vehicle.drift import check
from groundstation.learning.vehicle.training import train
from groundstation.learning.vehicle.windows import cut, every
from onboard.errors import CoveyError
from sim.worn import Condition
from tests.groundstation.learning.vehicles import ARDUPILOT, LATE, PX4, SOUND, WEAK, fit, track


def test_it_predicts_unseen_flight_and_knows_how_well():
    found = fit(ARDUPILOT, SOUND)
    score = found.trace.score()
    assert score.model < score.constant_velocity / 8 and 0.85 <= score.coverage_95 <= 1
    assert len(found.curve) == 3 and found.curve[0][1].model < found.curve[0][1].plain_gp


def test_it_finds_a_delay_and_a_weak_brake():
    sound, late, weak = (fit(*case).model.planes[0] for case in ((ARDUPILOT, SOUND), (ARDUPILOT, LATE), (PX4, WEAK)))
    assert sum(late.response[1:3]) - sum(sound.response[1:3]) == pytest.approx(LATE.late, abs=0.08)
    assert np.isnan([sound.evidence.thrust, sound.evidence.braking]).all()
    assert np.nanmin([weak.evidence.thrust, weak.evidence.braking]) == pytest.approx(WEAK.most, abs=0.25)


def test_positions_alone_will_do_with_commands_in_unknown_units():
    flown = track(ARDUPILOT, SOUND)
    sticks = Signal(flown.time, flown.setpoints.value * (20, -20, 50))
    found = train(flown._replace(velocity=None, setpoints=sticks, kind="command", position=flown.position + 500))
    assert np.sign(found.model.scale).tolist() == [1, -1, 1] and not found.model.watchable
    assert found.trace.score().model < found.trace.score().constant_velocity / 3
    assert propose(found.model, ARDUPILOT).airframe == ARDUPILOT


def test_too_short_a_flight_is_refused():
    with pytest.raises(CoveyError, match="too little unbroken flight"):
        train(track(ARDUPILOT, SOUND, 6))


def test_the_stations_process_agrees_with_scikit_learn():
    inputs, later, targets = np.split(np.random.default_rng(0).normal(size=(30, 7)), [3, 6], 1)
    ours = stored.Process(inputs, targets[:, 0], np.ones(4), np.array([0.2, 0.7, 1.5, 0.1])).predict(later)
    kernel = 0.2 * DotProduct(0, "fixed") + 0.7 * RBF(1.5) + WhiteKernel(0.1)
    basis, theirs = stored.whitening(inputs), GaussianProcessRegressor(kernel, optimizer=None)
    mean, deviation = theirs.fit(inputs @ basis, targets).predict(later @ basis, True)
    np.testing.assert_allclose((inputs @ basis).T @ (inputs @ basis) / 30, np.eye(3), atol=0.01)
    np.testing.assert_allclose(ours, [mean, deviation**2], atol=1e-7)


def test_the_station_does_not_load_scikit_learn():
    program = "import sys, groundstation.commands.station; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_stored_model_predicts_the_same_and_belongs_to_its_drone(tmp_path):
    model, flown = fit(ARDUPILOT, SOUND).model, track(ARDUPILOT, SOUND)
    model.save(tmp_path)
    again, windows = stored.load_all(tmp_path)[1], cut(flown, every(flown, 5))[0]
    assert (again.airframe, again.source) == (ARDUPILOT, "first.sqlite")
    np.testing.assert_equal(*(m.planes[0].predict(windows, False, True) for m in (model, again)))
    with pytest.raises(CoveyError, match="model of drone 1"):
        stored.load(stored.file_of(tmp_path, 1).rename(stored.file_of(tmp_path, 2)))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from([np.nan, np.inf, -1.0, "text", [], [[1.0]], None]))
def test_a_damaged_model_is_usable_or_refused(tmp_path_factory, data, value):
    folder, file = tmp_path_factory.getbasetemp(), io.BytesIO()
    fit(ARDUPILOT, SOUND).model.save(folder)
    arrays = dict(np.load(path := stored.file_of(folder, 1)))
    old = arrays.pop(name := data.draw(st.sampled_from(sorted(arrays))))
    if value is not None:
        arrays[name] = np.full(old.shape, value) if isinstance(value, float) else np.array(value)
    np.savez(file, **arrays)
    path.write_bytes(file.getvalue())
    with contextlib.suppress(CoveyError):
        model = stored.load(path)
        assert all(np.isfinite(verdict.proposed) for verdict in propose(model, ARDUPILOT).verdicts)


@pytest.mark.parametrize("change", [Condition(most=1.5), LATE, Condition(slow=0.4)])
def test_a_changed_drone_is_flagged_after_it_changes(change):
    finding = check(fit(ARDUPILOT, SOUND).model, track(ARDUPILOT, change._replace(onset=12), 35, seed=3))
    assert finding.verdict == "changed" and finding.since > 12


def test_wind_and_loss_are_no_change_and_hovering_is_no_evidence():
    model = fit(ARDUPILOT, SOUND).model
    assert check(model, track(ARDUPILOT, Condition(wind=6, loss=0.3), 60, seed=3)).verdict == "unchanged"
    assert check(model, track(ARDUPILOT, LATE, 15, pace=0.0)).verdict == "not enough evidence"
    assert check(model, track(ARDUPILOT, SOUND), PX4).verdict == "not enough evidence"
