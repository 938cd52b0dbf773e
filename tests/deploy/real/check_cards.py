"""Cards: cloud-init's and netplan's verdicts, a block device, a first boot, and the ARM agent in flight."""

import contextlib
import os
import platform
import pty
import signal
import subprocess
import sys

import pytest
import yaml

from deploy import seed
from groundstation.cli import main
from tests.deploy.real.field import field, until
from tests.deploy.real.roots import packed, root
from tests.deploy.support import edit, fleet_folder, mtools, stock_image, stock_partition

# In a user namespace, binfmt_misc is private from Linux 6.7, and cannot be mounted at all before.
ARM = """
mount -t binfmt_misc none "$2/binfmt"
grep ^: /usr/lib/binfmt.d/qemu-aarch64.conf > "$2/binfmt/register"
"""
# A Pi 4's processor. qemu's default has pointer authentication, whose emulation makes every tick late.
ENTER = """
mkdir -p "$1/opt" "$1/mnt"
for folder in opt var mnt; do mount --bind "$2/$folder" "$1/$folder"; done
for folder in dev proc; do mount --rbind /$folder "$1/$folder"; done
exec chroot "$1" /usr/bin/env -i PATH=/usr/bin:/usr/sbin QEMU_CPU=cortex-a72 /bin/sh -ec "$3"
"""
UNPACK = """
import json, pathlib, sys, zipfile
sys.path.insert(0, "/mnt/covey.pyz")
from deploy.board.store import Store
parcel, store = zipfile.ZipFile(sys.path[0]), Store(pathlib.Path("/opt/covey"), 0)
contents = json.load(open("/mnt/covey-secrets.json"))["contents"]
store.commit(store.build(json.loads(parcel.read("request.json"))["release"], contents, parcel), back=False)
(store.root / "start").write_bytes(parcel.read("deploy/board/files/start"))
"""
# An emulated agent on a busy machine can stall. It then holds, as it should, and needs the order again.
FLY = """
import contextlib, time
from onboard.errors import CoveyError
swarm.take_off(4)
for _ in range(5):
    with contextlib.suppress(CoveyError):
        swarm.go_to(8, 0, 4)
        break
    time.sleep(2)
time.sleep(2)  # go_to returns while the drone is still braking onto its goal
"""


def card(path, *target, arch="aarch64"):
    wifi = "--ssid", "Feld: ü", "--country", "NO", "--passphrase-file", path.with_name("passphrase")
    return list(map(str, ["deploy", "card", path, "--id", 1, "--bundle", packed(arch), *wifi, *target]))


def inside(name, folder, script):
    """A command that runs `script` in a root, with the folders opt, var and mnt of `folder`."""
    for shared in "opt", "var", "binfmt":
        (folder / shared).mkdir(exist_ok=True)
    steps = ARM * (name == "arm64") + ENTER
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", steps, "-", root(name), folder, script]


def offline(*arguments):
    return subprocess.run(["unshare", "--net", *inside(*arguments)], capture_output=True, text=True)


@pytest.fixture
def boot(tmp_path):
    main(card(fleet_folder(tmp_path / "fleet", 1), "--boot", boot := stock_partition(tmp_path / "mnt")))
    return boot


@pytest.mark.parametrize(
    ("file", "kind", "key"),
    [("user-data", "cloud-config", "lock_passwd"), ("network-config", "network-config", "dhcp4")],
)
def test_cloud_inits_schema_passes_the_files_and_would_not_pass_a_misspelt_key(boot, file, kind, key):
    certificates = "cat /usr/share/ca-certificates/mozilla/* > /etc/ssl/certs/ca-certificates.crt"  # read on import
    check = "checker", boot.parent, f"{certificates}; cloud-init schema -t {kind} -c /mnt/{file}"
    done = offline(*check)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, f"Valid schema /mnt/{file}", "")
    edit(boot / file, key, key + "s")
    assert "Invalid" in (done := offline(*check)).stdout + done.stderr


def test_netplan_makes_of_it_a_profile_with_power_saving_off(boot):
    script = "mkdir -p /opt/etc/netplan; cp /mnt/network-config /opt/etc/netplan/50.yaml"
    done = offline("checker", boot.parent, f"{script}; /usr/libexec/netplan/generate --root-dir /opt")
    assert done.returncode == 0, done.stderr
    (profile,) = (boot.parent / "opt").rglob("netplan-wlan0-*.nmconnection")
    assert {"powersave=2", "address1=10.77.0.2/24", "key-mgmt=wpa-psk"} <= set(profile.read_text().splitlines())


def test_a_device_is_written_only_after_a_yes_and_never_while_in_use(tmp_path):
    path, stock, medium = fleet_folder(tmp_path / "fleet", 1), stock_image(tmp_path / "stock.img"), tmp_path / "card"
    subprocess.run(["xz", "-0", stock], check=True)
    subprocess.run(["mkfs.ext4", "-q", medium, "128M"], check=True)
    device = subprocess.check_output(["losetup", "--find", "--show", medium], text=True).strip()
    command = [sys.executable, "-m", "groundstation.cli", *card(path, "--image", f"{stock}.xz", "--device", device)]

    def answering(text):
        far, near = pty.openpty()
        with open(far, "wb", 0) as keyboard, open(near) as terminal:  # noqa: PTH123
            keyboard.write(text)
            return subprocess.run(command, stdin=terminal, capture_output=True, text=True)

    try:
        mounted = "unshare", "--mount", "sh", "-ec", f'mount -o ro {device} /srv; exec "$@" --yes', "-", *command
        before = medium.read_bytes()
        assert "system disk" in subprocess.run(mounted, capture_output=True, text=True).stderr
        assert "nothing was written" in answering(b"no\n").stderr
        assert medium.read_bytes() == before
        assert answering(b"yes\n").returncode == 0
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)
    assert b"hostname: covey-1" in mtools("mtype", medium, "::user-data")


def test_a_first_boot_survives_a_cut_and_leaves_no_secret_on_the_boot_partition(tmp_path, monkeypatch):
    """The test stands in for cloud-init, by running the card's `bootcmd` on each boot."""
    monkeypatch.setattr(seed, "PLATFORM", (platform.machine(), "3.13"))
    with field(tmp_path, 1) as site:
        drone = site.drones[1]
        (drone.disk / "boot").mkdir()
        main(card(site.path, "--boot", boot := stock_partition(drone.disk / "boot/firmware"), arch=platform.machine()))
        (command,) = yaml.safe_load((boot / "user-data").read_text())["bootcmd"]
        with (boot / "covey-secrets.json").open("rb") as secrets, (boot / "network-config").open("rb") as network:
            drone.power_on()
            drone.run("systemctl disable --now ssh")  # as on a stock card
            drone.run(command)
            until(lambda: any(drone.disk.glob("opt/covey/wheels/*.partial")))
            drone.power_off()
            assert set(secrets.read() + network.read()) == {0}
        drone.power_on()
        drone.run(command)
        assert until(lambda: "".join(path.read_text() for path in boot.glob("covey-*.txt"))) == "Covey is installed.\n"
        assert not (boot / "covey.pyz").exists()
        drone.power_off()
        drone.power_on()
        site.settle()
        assert site.succeed("status")["drones"][0]["arming"] == "disarmed"
        site.succeed("install", "--user", "covey-admin", "--bundle", packed(platform.machine()))


def test_the_arm_bundle_installs_with_no_network_and_flies_over_a_serial_port(tmp_path):
    with field(tmp_path, 1) as site:
        edit(site.path, "/dev/serial0", site.wires.devices[0])
        main(card(site.path, "--boot", boot := stock_partition(tmp_path / "mnt")))
        (boot / "unpack.py").write_text(UNPACK)
        done = offline("arm64", tmp_path, "python3 -IB /mnt/unpack.py; uname -m")
        assert done.stdout == "aarch64\n", done.stderr
        assert any(tmp_path.glob("opt/covey/wheels/*/onboard/**/*.npz"))
        start = inside("arm64", tmp_path, "exec sh /opt/covey/start")
        command = "ip", "netns", "exec", site.drones[1].namespace, *start
        with subprocess.Popen(command, start_new_session=True) as agent, contextlib.ExitStack() as stack:
            stack.callback(os.killpg, agent.pid, signal.SIGKILL)
            autopilot = site.wires.autopilots[0]
            with site.station():
                site.script(FLY)
                assert autopilot.truth == pytest.approx([8, 0, -4], abs=1)
                site.script("swarm.land()")
            assert not autopilot.armed
