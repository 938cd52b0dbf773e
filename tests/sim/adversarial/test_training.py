"""`covey train barrier`, for a few updates. One test holds them all, because compiling is most of the cost."""

import json

import numpy as np
import pytest

from groundstation.cli import main
from onboard import arrays
from onboard.safety import learned
from onboard.safety.network import Neighbours, Own, evaluate

jax = pytest.importorskip("jax")

from sim.adversarial import episodes, keeping, opponents, rollout, training  # noqa: E402
from sim.adversarial.split import Split, each  # noqa: E402


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    jax.config.update("jax_disable_most_optimizations", True)
    monkeypatch.setattr(training, "EPISODES", 2)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def train(out, *options):
    main(["train", "barrier", "--rounds", "2", "--updates", "2", "--out", str(out), *map(str, options)])


def interrupted(monkeypatch, out):
    def stop(path, curves):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(keeping, "draw", stop)
        train(out)


def test_a_run_is_seeded_resumes_exactly_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    whole, broken, other, bad = (tmp_path / f"{name}.npz" for name in ("whole", "broken", "other", "bad"))
    train(whole, "--json")
    out, err = capsys.readouterr()
    assert json.loads(out)["command"] == "covey train barrier --seed 0 --rounds 2 --updates 2"
    assert "4/4" in err
    assert whole.with_suffix(".png").read_bytes().startswith(b"\x89PNG")

    interrupted(monkeypatch, broken)
    monkeypatch.setattr(keeping, "draw", lambda path, curves: None)
    for path, options, message in [
        (whole, [], "whole.npz exists"),
        (broken, [], "add --resume"),
        (broken, ["--resume", "--seed", 1], "belongs to `covey train barrier --seed 0"),
        (other, ["--resume"], "there is no"),
        (tmp_path / "weights.pt", [], "must end in .npz"),
    ]:
        with pytest.raises(SystemExit, match=message):
            train(path, *options)
    train(broken, "--resume")
    train(other, "--seed", 1)
    assert learned.read(broken) == learned.read(whole) != learned.read(other)
    assert not list(tmp_path.glob("*.resume.npz"))

    train(bad, "--against", whole)
    assert "--against whole.npz" in str(arrays.load(bad, opponents.KIND, opponents.FORMAT)["command"])

    # Each side's gradient must lower its own loss, through the dynamics.
    course = training.Course(0, 3, 1)
    rng, start = np.random.default_rng(0), training.begin(course)
    flights, wind = episodes.draw(rng, 2, True), episodes.gusts(rng, rollout.STEPS, 2)
    assert (flights.bad & ~flights.blind).any()
    for side in False, True:
        both = [start.good.weights, start.bad.weights]
        slopes, (before, _) = training._gradients(tuple(both), flights, wind, side)
        both[side] = {name: layer - 1e-4 * np.sign(slopes[side][name]) for name, layer in both[side].items()}
        assert training._gradients(tuple(both), flights, wind, side)[1][0][side] < before[side]

    # The pool keeps the bad actors of every round.
    first = training.next_round(course, start, lambda: None)
    second = training.next_round(course, first, lambda: None)
    kept = second.pool["first"]
    assert np.array_equal(kept[:2], [first.bad.weights["first"], second.bad.weights["first"]])
    assert not np.array_equal(kept[0], kept[1])


def test_jax_and_numpy_give_the_same_answer():
    rng, weights, one = np.random.default_rng(0), learned.unpacked(learned.read(learned.SHIPPED)), np.ones(3)
    velocity, command, wanted = rng.normal(0, 2, (3, 3, 2)) @ (1, 1j)
    offset, theirs = rng.normal(0, 1, (2, 5, 3, 2)) @ (1, 1j) * np.array([8, 2])[:, None, None]
    own = Own(velocity, command, 5 * one, 2.2 * one, 0.5 * one, wanted, 0.3 * one)
    others = Neighbours(offset, theirs, np.full((5, 3), 3.2), rng.random((5, 3)), np.ones((5, 3), bool))
    push, barrier = evaluate(np, weights, own, others)
    split = each(lambda part: Split(part.real, part.imag) if part.dtype.kind == "c" else part, (own, others))
    traced, traced_barrier = jax.jit(lambda *parts: evaluate(jax.numpy, *parts))(weights, *split)
    assert np.abs(push).min() > 0.01
    assert np.allclose(traced.real + 1j * traced.imag, push, atol=1e-3)
    assert np.allclose(traced_barrier, barrier, atol=1e-3)
