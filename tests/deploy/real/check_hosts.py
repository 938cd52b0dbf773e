"""Install, update and roll back, through real sshd, sudo and systemd, on two companions with serial autopilots."""

import os
import platform
import re
import signal
import subprocess

import pytest

from onboard.keys import load_mesh_keys
from tests.deploy.real.field import PASSWORD, USER, field, until
from tests.deploy.real.roots import changed, packed
from tests.deploy.support import edit

AFTER_A_SECOND = """
_tick, _began = Runtime.tick, time.monotonic()
Runtime.tick = lambda self: _tick(self) if time.monotonic() < _began + 1 else {}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with field(tmp_path_factory.mktemp("field"), 2) as made:
        made.boot()
        made.drones[2].run("rm /etc/sudoers.d/user")
        install = "install", "--user", USER, "--bundle", packed(platform.machine())
        assert "--sudo-password" in made.deploy(*install)["failure"]
        made.succeed(*install, "--sudo-password", typed=PASSWORD + "\n")
        yield made


@pytest.fixture
def site(installed):
    installed.settle()
    return installed


@pytest.fixture
def build(tmp_path):
    return lambda code="": changed(packed(platform.machine()), tmp_path / "new.zip", f"# {tmp_path.name}\n{code}")


def test_it_runs_unprivileged_and_compiled_with_no_password_and_no_operator_key(site):
    assert site.succeed("status")["warnings"] == []
    drone = site.drones[1]
    status = drone.run(f"cat /proc/{drone.unit('MainPID')}/status")
    assert re.search(rf"Uid:\t{drone.run('id -u covey')}\t.*CapBnd:\t0+\n.*NoNewPrivs:\t1.*Seccomp:\t2", status, re.S)
    assert "passwordauthentication no" in drone.run("sshd -T")
    assert drone.run("ls /opt/covey/current/fleet").split() == ["fleet.toml", "mesh.key"]
    assert "denied" in drone.run(f"runuser -u {USER} cat /opt/covey/current/fleet/mesh.key 2>&1", check=False)
    loading = drone.run("/opt/covey/current/python -v -c 'import onboard.runtime, onboard.fleetfile' 2>&1")
    assert not re.findall(r"code object from /opt/\S+\.py\n", loading)
    assert "drone 1: starting" in site.succeed("log", "--id", 1)["text"]
    assert "max 50M" in drone.run("journalctl --namespace=covey --identifier=systemd-journald")


def test_systemd_analyze_passes_the_unit_and_would_not_pass_a_misspelt_one(site):
    drone, verify = site.drones[1], "systemd-analyze verify --man=no --recursive-errors=no"
    assert drone.run(f"{verify} /etc/systemd/system/covey.service 2>&1") == ""
    drone.run("sed s/WatchdogSec/WatchdogSecs/ /etc/systemd/system/covey.service > /tmp/bad.service")
    assert drone.run(f"{verify} /tmp/bad.service || echo refused") == "refused"
    print(drone.run("systemd-analyze security --threshold=25 covey").splitlines()[-1])


@pytest.mark.parametrize("sent", ["STOP", "KILL"])
def test_an_agent_that_hangs_or_dies_is_restarted(site, sent):
    drone = site.drones[1]
    life = drone.unit("InvocationID")
    drone.run(f"kill -{sent} {drone.unit('MainPID')}")
    until(lambda: drone.unit("InvocationID") != life and drone.unit("SubState") == "running")


def test_update_and_rollback(site, build):
    before = site.column("software")
    site.succeed("update", "--bundle", build())
    assert site.column("previous") == before != site.column("software")
    site.succeed("rollback")
    assert site.column("software") == before


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import absent", "rehearsal: ModuleNotFoundError"),
        ("from onboard.safety import guard; guard.gate = None", "rehearsal: TypeError"),
        (AFTER_A_SECOND.format("1 / 0"), "rolled back: the new agent stopped, after saying: ZeroDivisionError"),
        (AFTER_A_SECOND.format("time.sleep(100)"), "rolled back: the new agent stopped"),
        ("Link.read = lambda self: b''", "rolled back: the new agent cannot hear the autopilot"),
    ],
    ids=["unloadable", "cannot-fly", "crashes", "hangs", "deaf"],
)
def test_an_unhealthy_agent_is_rolled_back(site, build, code, words):
    before = site.column("software")
    assert words in site.deploy("update", "--id", 1, "--bundle", build(code))["failure"]
    site.settle()
    assert site.drones[1].started() == site.drones[1].run("realpath /opt/covey/current")
    assert site.column("software") == before


@pytest.mark.parametrize("cut", ["power", "laptop", "installer"])
@pytest.mark.parametrize("sign", ["wheels/*.partial", "trial"])
def test_an_interrupted_update_leaves_an_agent_running_and_can_be_repeated(site, build, cut, sign):
    drone, new = site.drones[1], build()
    old = drone.started()
    with site.start("-m", "groundstation.cli", "deploy", "update", "--id", 1, "--bundle", new) as update:
        until(lambda: any((drone.disk / "opt/covey").glob(sign)), pause=0.002)
        if sign == "trial":
            until(lambda: drone.started() not in ("", old))
        if cut == "power":
            drone.power_off()
            drone.power_on()
        elif cut == "installer":
            for process in drone.init.children(recursive=True):
                if process.name() == "python3" and process.uids().real == 0:
                    process.kill()
        os.killpg(update.pid, signal.SIGKILL)
    until(lambda: drone.run("flock -n /opt/covey/releases echo free", check=False))
    until(lambda: drone.started() == drone.run("realpath /opt/covey/current"))
    assert (drone.started() == old) == ((cut, sign) != ("laptop", "trial"))  # a drone finishes a switch by itself
    site.settle()
    site.succeed("update", "--id", 1, "--bundle", new)
    assert drone.started() != old


def test_a_full_disk_changes_nothing(site, build):
    drone, before = site.drones[1], site.column("software")
    drone.run("cd /opt/covey; mkdir /tmp/small; mount -t tmpfs -o size=300M none /tmp/small; cp -a wheels/. /tmp/small")
    drone.run("mount --bind /tmp/small /opt/covey/wheels; cat /dev/zero > /tmp/small/full", check=False)
    failure = site.deploy("update", "--id", 1, "--bundle", build())["failure"]
    drone.run("umount --lazy /opt/covey/wheels /tmp/small")
    assert ("No space left" in failure, site.column("software")) == (True, before)


def test_the_doctor_stops_the_agent_and_starts_it_again(site):
    drone = site.drones[1]
    life = drone.unit("InvocationID")
    findings = {row["check"]: row for row in site.deploy("doctor", "--id", 1)["findings"]}
    assert (findings["peers"]["seen"], "agent" in findings, "port" in findings) == ("drone 2: heard", False, False)
    site.settle()
    assert drone.unit("InvocationID") != life


def test_an_agent_starts_while_its_address_is_gone_and_the_doctor_says_so(site):
    drone, ip = site.drones[2], ["ip", "-n", site.drones[2].namespace, "address"]
    subprocess.run([*ip, "del", "10.77.0.3/24", "dev", "radio"], check=True)
    try:
        drone.run("systemctl restart covey")
        assert "does not have 10.77.0.3" in drone.run("covey-doctor", check=False)
        until(lambda: drone.unit("SubState") == "running")
    finally:
        subprocess.run([*ip, "add", "10.77.0.3/24", "dev", "radio"], check=True)


def test_in_flight_nothing_may_change_and_afterwards_the_black_boxes_come_back(site, build):
    edit(site.path, "height = 6.0", "height = 4.0")
    site.succeed("update")
    with site.station():
        site.script("swarm.take_off()")
        lives = [drone.unit("InvocationID") for drone in site.drones.values()]
        for action in ["update", "--on-ground", "--bundle", build()], ["rollback"], ["rotate", "--lost"]:
            assert "it is armed" in site.deploy(*action)["failure"]
        assert "armed" in site.deploy("doctor", "--id", 1)["failure"]
        assert [drone.unit("InvocationID") for drone in site.drones.values()] == lives
        site.script("swarm.land()")
        until(lambda: len({path.name.split("_")[2] for path in site.folder.glob("flights/**/*.box")}) == 2)


def test_networkmanager_takes_the_wifi_profile(site):
    drone, wifi = site.drones[1], ["wifi", "--id", 1, "--country", "CH", "--passphrase-file", "passphrase", "--ssid"]
    assert "NetworkManager is not running" in site.deploy(*wifi, "old")["failure"]
    drone.run("printf '[keyfile]\\nunmanaged-devices=*\\n' > /etc/NetworkManager/conf.d/test.conf")
    drone.run("systemctl unmask NetworkManager; systemctl start NetworkManager")
    for name in "old", "Feld; #1 ü":
        site.succeed(*wifi, name)
    (profile,) = [name for name in drone.run("nmcli -g NAME connection").split() if name.startswith("covey")]
    fields = "802-11-wireless.ssid,802-11-wireless.powersave,ipv4.addresses"
    shown = drone.run(f"LANG=C.UTF-8 nmcli -g {fields} connection show {profile}").splitlines()
    assert shown == ["Feld; #1 ü", "disable", "10.77.0.2/24"]


def test_after_a_rotation_the_lost_drone_is_neither_trusted_nor_heard(site):
    """Last, since it loses a drone."""
    old = load_mesh_keys(site.folder)
    site.succeed("rotate", "--lost", 2)
    keys = [load_mesh_keys(drone.disk / "opt/covey/current/fleet") for drone in site.drones.values()]
    assert keys == [load_mesh_keys(site.folder), old] != [old, old]
    assert "no frame of it opens" in site.drones[1].run("covey-doctor", check=False)
    assert "lost" in site.deploy("update", "--id", 2)["failure"]
    install = "install", "--id", 2, "--user", USER, "--sudo-password", "--bundle", packed(platform.machine())
    assert "lost" in site.deploy(*install, typed=PASSWORD + "\n")["failure"]
