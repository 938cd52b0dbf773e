import json

from groundstation.cli import main
from onboard.kernel.model import Form
from sim import eights, unicycle
from sim.bench import kernel, trackers
from tests.onboard.kernel.test_tracking import samples


def test_the_kernel_bench_scores_every_tracker(monkeypatch, capsys):
    for name, value in {"RUNS": 1, "BUDGET": 3, "WINDS": 1, "AIRFRAMES": kernel.AIRFRAMES[:1]}.items():
        monkeypatch.setattr(kernel, name, value)
    monkeypatch.setattr(kernel, "calibrated", lambda *_: samples())
    monkeypatch.setattr(trackers, "ROWS", eights.eight(1.2, 7))
    monkeypatch.setitem(unicycle.PUBLISHED, Form.PLAIN, (200, 3.0, 1e-7))
    main(["bench", "kernel", "--seed", "3", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["rms_published"] < 0.175 < result["rms_one_step_invariant"]
    assert (result["rms_over_oracle"] < 1.05, result["step_ms"] > 0, result["drone_gain"] > 2) == (True,) * 3
    scores = result["drone"]["ardupilot"]
    assert scores["feed_forward"]["median_m"] < scores["proportional"]["median_m"]
    assert scores["proportional"]["gain"] > 1  # tuning has moved it
