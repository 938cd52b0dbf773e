"""One drone's disk, as a cut would leave it after every system call of an update."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

from deploy.board import files, service
from deploy.board.service import Service, State
from onboard.errors import CoveyError
from tests.deploy.boards import software

CHANGES = {"replace", "rename", "symlink", "unlink", "mkdir", "rmdir", "chmod", "open", "close", "__exit__"}


def cuts(drone, work, folder):
    """Do `work`, and then put back in turn each state that the disk went through."""
    root, seen, ask = drone.store.root, {}, drone.ask

    def look(frame, event, called):
        if event == "c_return" and called.__name__ in CHANGES:
            state = frozenset((path, path.lstat()[:2], path.lstat().st_size) for path in root.rglob("*"))
            if state not in seen:
                seen[state] = shutil.copytree(root, folder / f"cut-{len(seen)}", symlinks=True)

    def watched(*arguments, **named):
        sys.setprofile(look)
        try:
            return ask(*arguments, **named)
        finally:
            sys.setprofile(None)

    drone.ask = watched
    work()
    drone.ask = ask
    for copy in seen.values():
        shutil.rmtree(root)
        yield copy.rename(root)


def test_every_cut_of_an_update_leaves_a_version_that_starts_and_can_be_updated(fleet, tmp_path):
    drone, started = fleet.drones[1], ""
    fleet.rollout(1).update([software("2")])  # so that this one also removes a release
    for _ in cuts(drone, lambda: fleet.rollout(1).update([software("3")]), tmp_path):
        started += drone.boot() or "-"
        assert fleet.rollout(1).update([software("3")])["failure"] is None
        assert fleet.rollout(1).rollback()["failure"] is None
        assert drone.running == "2"
    assert (len(started) > 30, set(started), "".join(sorted(started))) == (True, {"2", "3"}, started)


def test_control_with_links_replaced_in_two_steps_some_cut_leaves_nothing(fleet, tmp_path, monkeypatch):
    def link(path, target):
        path.unlink(missing_ok=True)
        if target:
            path.symlink_to(target)

    drone = fleet.drones[1]
    fleet.rollout(1).update([software("2")])
    monkeypatch.setattr(files, "link", link)
    assert not all(drone.boot() for _ in cuts(drone, fleet.rollout(1).rollback, tmp_path))


def test_every_cut_of_a_rollback_leaves_a_version_that_starts(fleet, tmp_path):
    drone = fleet.drones[1]
    fleet.rollout(1).update([software("2")])
    assert {drone.boot() for _ in cuts(drone, fleet.rollout(1).rollback, tmp_path)} == {"1", "2"}


def test_a_release_on_trial_starts_only_while_the_updater_lives(fleet):
    drone, started = fleet.drones[1], []
    drone.fault = lambda must_hear: started.append(drone.boot()) or sys.exit()
    with pytest.raises(SystemExit):
        fleet.rollout(1).update([software("2")])
    assert [*started, drone.boot()] == ["2", "1"]


def test_a_full_disk_keeps_the_old_version_and_gets_its_space_back(fleet, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    drone = fleet.drones[1]
    before = set(drone.store.root.rglob("*"))
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        fleet.rollout(1).update([software("2")])
    assert (set(drone.store.root.rglob("*")), drone.boot()) == (before, "1")


def test_a_wheel_damaged_on_the_way_is_not_installed(fleet):
    bundle = software("2")
    bundle.wheels["covey-2-py3-none-any.whl"] += b"!"
    with pytest.raises(CoveyError, match="fails its checksum"):
        fleet.rollout().update([bundle])
    assert fleet.running == "111"


WELL, DEAF = State("disarmed", "ready", "a"), State("unknown", "no_autopilot", "a")


@pytest.mark.parametrize(
    ("states", "must_hear", "fault"),
    [
        ([DEAF] * 20 + [WELL], True, ""),
        ([DEAF], False, ""),
        ([DEAF], True, "cannot hear"),
        ([State()], False, "stopped"),
        ([WELL] * 10 + [WELL._replace(life="b")], True, "stopped"),
    ],
)
def test_healthy_means_it_keeps_ticking_and_hears_what_the_old_one_heard(monkeypatch, states, must_hear, fault):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(service, "time", clock := Clock())
    monkeypatch.setattr(Service, "state", lambda _: states[min(round(clock.now / service.POLL), len(states) - 1)])
    monkeypatch.setattr(Service, "complaint", lambda _: "")
    found = Service().fault(must_hear)
    assert found.startswith(fault) if fault else not found
