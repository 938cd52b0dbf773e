import ast
import contextlib
import io
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import onboard
from deploy import bundle, wheels
from onboard.errors import CoveyError
from tests.deploy.boards import software


def wheel(name, *needs, tag="py3-none-any"):
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n" + "".join(f"Requires-Dist: {n}\n" for n in needs)
    members = {"METADATA": about.encode(), "WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n".encode(), "RECORD": b""}
    return {f"{name}-1-{tag}.whl": wheels.archive({f"{name}-1.dist-info/{k}": v for k, v in members.items()})}


def test_the_wheel_holds_all_of_onboard_with_its_weights_and_nothing_else():
    package, (_, content) = Path(onboard.__file__).parent, wheels.own()
    there = {path for path in package.rglob("*.*") if "__pycache__" not in path.parts}
    packed = {name for name in zipfile.ZipFile(io.BytesIO(content)).namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(package.parent).as_posix() for path in there}
    assert wheels.own()[1] == content


def test_the_libraries_are_all_that_onboard_imports():
    nodes = [
        node for path in Path(onboard.__file__).parent.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    foreign = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"onboard"}
    owners = metadata.packages_distributions()
    assert {owners[name][0].lower() for name in foreign} == wheels.LIBRARIES - {"tomli"}


def test_libraries_are_chosen_for_the_drones_python_and_processor_not_the_laptops(monkeypatch):
    arm, x86 = (wheel("core", tag=f"cp310-cp310-manylinux_2_28_{arch}") for arch in ("aarch64", "x86_64"))
    top = wheel("top", "core", "old; python_version < '3.11'", "new; python_version >= '3.11'")
    monkeypatch.setattr(wheels, "requirements", lambda: [wheels.Requirement("top")])
    found = wheels.libraries("aarch64", "3.10", arm | x86 | top | wheel("old") | wheel("new"))
    assert found == arm | top | wheel("old")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    software("1").save(path := tmp_path_factory.mktemp("bundle") / "bundle.zip")
    return path


@given(st.data())
def test_a_damaged_bundle_is_refused_or_unharmed(saved, data):
    content = bytearray(saved.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    (damaged := saved.with_name("damaged.zip")).write_bytes(content[: data.draw(st.sampled_from([place, None]))])
    with contextlib.suppress(CoveyError):
        assert bundle.load(damaged) == bundle.load(saved) == software("1")


def test_a_replaced_wheel_fails_its_checksum(tmp_path):
    (made := software("1")).wheels.update(dict.fromkeys(made.wheels, b"other"))
    made.save(tmp_path / "bundle.zip")
    with pytest.raises(CoveyError, match="fails its checksum"):
        bundle.load(tmp_path / "bundle.zip")


def test_only_a_bundle_is_overwritten(tmp_path):
    (path := tmp_path / "notes.zip").write_text("mine")
    with pytest.raises(CoveyError, match="already exists"):
        bundle.make("aarch64", "3.13", path, None)
    assert path.read_text() == "mine"
