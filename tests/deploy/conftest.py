import shutil

import pytest

from tests.deploy.boards import Fleet


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    if not shutil.which("flock"):
        pytest.skip("the installer needs util-linux")
    return Fleet(tmp_path, monkeypatch)
