"""What the laptop decides for a whole fleet."""

import pytest

from deploy import access, cli
from deploy.cargo import Cargo
from onboard.errors import CoveyError
from onboard.keys import Keys, load_mesh_keys
from onboard.safety import learned
from tests.deploy.boards import software
from tests.deploy.support import edit


def outcomes(result):
    return [row["outcome"] for row in result["drones"]]


def key_on(drone):
    return load_mesh_keys(drone.store.current / "fleet")


def test_an_update_sends_only_what_is_new_and_a_second_one_does_nothing(fleet):
    drone = fleet.drones[1]
    drone.received.clear()
    assert outcomes(fleet.rollout().update([software("2")])) == ["updated"] * 3
    assert (fleet.running, drone.boot(), len(drone.received)) == ("222", "2", 1)
    assert outcomes(fleet.rollout().update([software("2")])) == ["unchanged"] * 3
    assert fleet.rollout().status()["failure"] is None


def test_the_fleet_file_and_what_it_needs_go_without_a_bundle(fleet):
    folder = fleet.path.parent
    edit(fleet.path, "# behaviour", "behaviour")
    (folder / "extras").mkdir()
    for name in "orbit.py", "extras/table.csv", "notes.txt":
        (folder / name).write_text("")
    assert "files that differ" in fleet.rollout().status()["failure"]
    fleet.rollout().update([])
    there = fleet.drones[2].store.current / "fleet"
    assert {path.name for path in there.rglob("*.*")} == {"fleet.toml", "mesh.key", "orbit.py", "table.csv"}
    assert (there.stat().st_mode & 0o777, fleet.running) == (0o750, "111")


def test_weights_that_the_fleet_file_names_go_with_it(fleet):
    fleet.path.with_name("mine.npz").write_bytes(learned.SHIPPED.read_bytes())
    edit(fleet.path, "[site]", 'behaviour = "flocking"\n[avoidance]\nmethod = "learned"\nweights = "mine.npz"\n[site]')
    assert set(Cargo(fleet.path).contents) == {"fleet.toml", "mesh.key", "mine.npz"}


@pytest.mark.parametrize("name", ["operator.key", "ssh.key"])
def test_a_private_key_among_the_extras_is_refused(fleet, name):
    access.logins(folder := fleet.path.parent, [])
    (folder / "extras").mkdir()
    (folder / "extras/copy").write_bytes((folder / name).read_bytes())
    with pytest.raises(CoveyError, match="copy: it holds a private key"):
        Cargo(fleet.path)


@pytest.mark.parametrize(
    "change",
    [lambda r: r.update([software("3")]), lambda r: r.rollback(), lambda r: r.rotate([])],
    ids=["update", "rollback", "rotate"],
)
def test_nothing_changes_while_any_drone_is_armed_even_one_not_chosen(fleet, change):
    fleet.rollout().update([software("2")])
    before = load_mesh_keys(fleet.path.parent), fleet.drones[1].store.current
    fleet.drones[3].arming = "armed"
    with pytest.raises(CoveyError, match="drone 3: it is armed"):
        change(fleet.rollout(1, on_ground=True))
    assert (load_mesh_keys(fleet.path.parent), fleet.drones[1].store.current) == before
    fleet.drones[3].arming = "disarmed"
    change(fleet.rollout(1))
    assert fleet.drones[1].store.current != before[1]


def test_a_drone_that_arms_during_the_upload_stops_every_switch(fleet):
    fleet.drones[1].meanwhile["stage"] = lambda: setattr(fleet.drones[2], "arming", "armed")
    with pytest.raises(CoveyError, match="drone 2: it is armed"):
        fleet.rollout().update([software("2")])
    assert fleet.running == "111"


def test_a_drone_that_arms_at_the_last_moment_refuses_by_itself(fleet):
    fleet.drones[2].meanwhile["switch"] = lambda: setattr(fleet.drones[2], "arming", "armed")
    assert "drone 2: it is armed" in fleet.rollout().update([software("2")])["failure"]
    assert fleet.running == "212"


def test_an_unheard_autopilot_could_be_armed(fleet):
    fleet.drones[2].arming = "unknown"
    with pytest.raises(CoveyError, match=r"drone 2: .*--on-ground"):
        fleet.rollout().update([software("2")])
    fleet.rollout(on_ground=True).update([software("2")])
    assert fleet.running == "222"


def test_none_switches_unless_all_are_reached_and_can_load_it(fleet):
    fleet.drones[3].on = False
    with pytest.raises(CoveyError, match=r"drone 3: No route.*--id"):
        fleet.rollout().update([software("2")])
    fleet.drones[2].unloadable.add("2")
    with pytest.raises(CoveyError, match=r"drone 2: .*no drone was switched"):
        fleet.rollout(1, 2).update([software("2")])
    assert fleet.running == "111"
    assert fleet.rollout(1).update([software("2")])["failure"] is None


def test_an_unhealthy_drone_goes_back_and_a_rollback_brings_the_others_to_it(fleet):
    fleet.rollout().update([software("2")])
    fleet.drones[2].faulty.add("3")
    result = fleet.rollout().update([software("3")])
    assert result["failure"] == "drone 2: rolled back: the new agent stopped"
    assert (fleet.running, fleet.drones[2].boot()) == ("323", "2")
    assert "different software" in cli.render(result)
    assert outcomes(fleet.rollout().rollback()) == ["rolled back", "unchanged", "rolled back"]
    assert fleet.running == "222"
    with pytest.raises(CoveyError, match="no release to go back to"):
        fleet.rollout(1).rollback()


def test_the_wrong_bundle_names_the_right_one(fleet):
    with pytest.raises(CoveyError, match=r"--arch aarch64 --python 3\.13"):
        fleet.rollout().update([software("2", ("x86_64", "3.13"))])


def test_a_lost_drone_never_gets_the_new_key_and_the_old_one_never_comes_back(fleet):
    folder = fleet.path.parent
    access.pin(folder, 3, access.key_pair()[1])  # a spare card
    old, (host_key, _) = Keys.load(folder), access.pinned(folder, 3)
    fleet.drones[2].on = False
    assert "update --id 2" in fleet.rollout().rotate([3])["failure"]
    new = Keys.load(folder).shared
    assert (new.mesh != old.shared.mesh, new.operator_public) == (True, old.shared.operator_public)
    assert [key_on(drone) for drone in fleet.drones.values()] == [new, old.shared, old.shared]
    fleet.drones[2].on = True
    fleet.rollout(2).update([])
    assert key_on(fleet.drones[2]) == new
    assert [len(list(fleet.drones[i].store.releases.iterdir())) for i in (1, 2)] == [1, 1]
    with pytest.raises(CoveyError, match="was lost"):
        fleet.rollout(3).update([])
    with pytest.raises(CoveyError, match="that of a lost drone"):
        access.pin(folder, 3, host_key)


def test_a_mistyped_lost_drone_changes_nothing(fleet):
    old = load_mesh_keys(fleet.path.parent)
    with pytest.raises(CoveyError, match="no drone 33"):
        fleet.rollout().rotate([1, 33])
    assert (load_mesh_keys(fleet.path.parent), fleet.rollout().status()["failure"]) == (old, None)
