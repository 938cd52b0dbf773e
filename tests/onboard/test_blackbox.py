import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundstation import requests
from groundstation.replay import replay
from onboard import blackbox
from onboard.agent import Agent
from onboard.errors import CoveyError
from onboard.safety import tracking
from tests.support import Flight, stock

LIFE = b"one life"


def boxed(folder, *faults):
    """A flight whose first drone keeps a black box, and is late on every 97th tick."""
    flight = Flight(stock(3), *faults)
    agent = flight.agents[0] = Agent(flight.fleet, 0, flight.keys.shared, LIFE, flight.clocks[0])
    box, step = blackbox.BlackBox(folder, agent, flight.keys.shared, LIFE, flight.clocks[0]), agent.step

    def recorded(now, *inputs):
        output, late = step(now, *inputs), len(flight.track) % 97 == 96
        output = agent.brake_instead() if late else output
        box.record(now, agent, output.directive, int(late))
        return output

    agent.step = recorded
    return flight, box


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    flight, box = boxed(tmp_path_factory.mktemp("boxes"), "loss=0.3", "silence@4+2")
    flight.airborne().play(flight.operator.move("swapping", requests.Swap())).play(flight.operator.land())
    box.close()
    return flight, box.path


def test_a_replay_makes_the_same_decisions_and_needs_no_key(recorded):
    flight, path = recorded
    result = replay(path)
    assert (result["identical"], result["ticks"]) == (True, len(flight.track))
    assert {"flying no_lease", "landing"} <= set(result["events"].values())
    assert flight.keys.shared.mesh not in path.read_bytes()


def test_control_a_changed_agent_is_noticed(recorded, monkeypatch):
    monkeypatch.setattr(tracking, "DAMPING", 0.51)
    assert "the decisions differ from" in replay(recorded[1])["failure"]


def test_format_1_still_opens():
    header, ticks = blackbox.read(Path(__file__).parents[1] / "data" / "format_1.box")
    assert (header.fleet.ids, [tick.number for tick in ticks]) == ([1, 2, 3], list(range(1, 11)))


def test_a_cut_at_any_byte_keeps_every_whole_record(recorded, tmp_path):
    data, cut, counts = recorded[1].read_bytes()[:4000], tmp_path / "cut.box", []
    for size in range(len(data)):
        cut.write_bytes(data[:size])
        try:
            counts.append(len(list(blackbox.read(cut)[1])))
        except CoveyError as error:
            assert not counts
            assert "before its first record" in str(error)
    assert counts == sorted(counts)
    assert set(counts) == set(range(counts[-1] + 1)) > {0, 1, 2}


@given(st.integers(0, 19_999), st.binary(min_size=1, max_size=8))
def test_damage_ends_the_reading_and_never_yields_a_wrong_record(recorded, tmp_path, place, junk):
    data = bytearray(recorded[1].read_bytes()[:20_000])
    data[place : place + len(junk)] = junk
    (tmp_path / "damaged.box").write_bytes(data)
    try:
        assert replay(tmp_path / "damaged.box")["identical"]
    except CoveyError as error:
        assert "damaged.box" in str(error)


def test_a_stuck_disk_never_delays_a_tick_and_the_gap_is_reported(tmp_path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(blackbox, "BACKLOG", 20)
    monkeypatch.setattr(blackbox, "_make_room", lambda folder: release.wait())
    flight, box = boxed(tmp_path)
    flight.run(3)  # it would hang here if a tick waited for the disk
    release.set()
    while not box._queue.empty():
        time.sleep(0.01)
    flight.run(0.5)
    box.close()
    assert "after tick 19" in replay(box.path)["gap"]


def test_with_a_full_disk_it_flies_on_and_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Path, "open", lambda *args, **kwargs: open("/dev/full", "wb", buffering=0))  # noqa: PTH123, SIM115
    flight, _ = boxed(tmp_path)
    flight.airborne()
    assert flight.phases == ["holding"] * 3
    assert "No space left" in caplog.text


def test_files_and_the_folder_are_capped_and_the_oldest_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(blackbox, "MAX_FILE", 10_000)
    monkeypatch.setattr(blackbox, "MAX_FOLDER", 25_000)
    for name in "2020.box", "2021.box", "notes.txt":
        (tmp_path / name).write_bytes(bytes(10_000))
    flight, box = boxed(tmp_path)
    flight.run(2)
    box.close()
    assert {path.name for path in tmp_path.iterdir()} == {"2021.box", "notes.txt", box.path.name}
    assert 8000 < box.path.stat().st_size <= 10_008
