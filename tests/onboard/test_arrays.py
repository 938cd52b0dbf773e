import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onboard import arrays
from onboard.errors import CoveyError


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrays") / "model.npz"
    arrays.save(path, "swarm", 2, {"weights": np.eye(3)})
    return path


def test_a_model_opens_in_its_own_release_and_later_ones(model):
    for version in (2, 3):
        loaded = arrays.load(model, "swarm", version)
        assert (loaded["weights"] == np.eye(3)).all() and loaded["format"] == 2


@pytest.mark.parametrize(("kind", "version", "fix"), [("swarm", 1, "upgrade"), ("kernel", 2, "give a kernel model")])
def test_a_newer_or_other_model_is_refused(model, kind, version, fix):
    with pytest.raises(CoveyError, match=f"model.npz: .*{fix}"):
        arrays.load(model, kind, version)


@pytest.mark.parametrize("version", [np.inf, 1.5, "1"])
def test_a_format_that_is_no_whole_number_is_refused(tmp_path, version):
    np.savez(tmp_path / "m.npz", kind="swarm", format=version)
    with pytest.raises(CoveyError, match="damaged"):
        arrays.load(tmp_path / "m.npz", "swarm", 1)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "m.npz", kind="swarm", format=1, weights=np.array([{}], object))
    with pytest.raises(CoveyError, match="not a swarm model"):
        arrays.load(tmp_path / "m.npz", "swarm", 1)


@given(st.data())
def test_damage_gives_a_clear_error_or_the_same_numbers(model, data):
    content, damaged = bytearray(model.read_bytes()), model.with_name("damaged.npz")
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    damaged.write_bytes(content[: data.draw(st.just(len(content)) | st.integers(0, len(content)))])
    try:
        assert (arrays.load(damaged, "swarm", 2)["weights"] == np.eye(3)).all()
    except CoveyError as error:
        assert "damaged.npz" in str(error)
