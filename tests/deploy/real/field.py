"""A laptop and some companions, each in a network namespace. A companion boots Debian 13, with systemd and sshd."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

from deploy import access
from sim.bench import namespaces
from tests.deploy.real.roots import root
from tests.deploy.support import Wires, fleet_folder

USER, PASSWORD, DIALOUT = "pilot", "a password", 20
CONNECT = "import signal; from groundstation.swarm import Swarm; signal.alarm(120); swarm = Swarm()"
# The overlay is mounted in a namespace of its own, so it goes when the companion does.
BOOT = """
mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" "$2/root"
echo $$ > "$3/cgroup.procs"
mount --bind "${3%/*}" /sys/fs/cgroup
disk=$2/root; shift 3
export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network  # its own namespace's settings, and no others
exec systemd-nspawn --quiet --boot --directory "$disk" --register=no --keep-unit --console=passive \
    --link-journal=no --resolv-conf=off --timezone=off "$@" systemd.firstboot=no
"""


def until(condition, patience=120, pause=0.1):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


class Companion:
    def __init__(self, folder, namespace, serial):
        self.folder, self.namespace, self.serial, self.process = folder, namespace, serial, None
        groups = subprocess.check_output(["findmnt", "-nf", "-t", "cgroup2", "-o", "TARGET"], text=True).strip()
        self.group, self.disk = Path(groups, namespace), folder / "upper"
        for name in "upper/etc/ssh", "upper/etc/systemd/system", "work", "root":
            (folder / name).mkdir(parents=True)
        (self.disk / "etc/systemd/system/NetworkManager.service").symlink_to("/dev/null")
        private, public = access.key_pair()
        (self.disk / "etc/ssh/ssh_host_ed25519_key").touch(0o600)
        (self.disk / "etc/ssh/ssh_host_ed25519_key").write_text(private)
        (self.disk / "etc/ssh/ssh_host_ed25519_key.pub").write_text(public)
        os.chown(serial, 0, DIALOUT)
        Path(serial).chmod(0o660)

    def power_on(self):
        self.group.mkdir()
        options = [f"--machine={self.namespace}", f"--network-namespace-path=/run/netns/{self.namespace}"]
        options += [f"--bind={self.serial}:/dev/serial0"]
        command = "unshare", "--mount", "sh", "-ec", BOOT, "-", root("board"), self.folder, self.group, *options
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self.init = until(self._init)
        until(lambda: self.run("systemctl is-system-running", check=False) in ("running", "degraded"))

    def _init(self):
        assert self.process.poll() is None, "it did not boot"
        with contextlib.suppress(psutil.Error):
            return next(
                (child for child in psutil.Process(self.process.pid).children() if child.name() == "systemd"), None
            )

    def power_off(self):
        """Every process dies at once. What it had written survives, since the kernel is ours."""
        if self.process:
            (self.group / "cgroup.kill").write_text("1")
            self.process.wait()
            until(lambda: "populated 0" in (self.group / "cgroup.events").read_text())
            for folder, _, _ in os.walk(self.group, topdown=False):
                Path(folder).rmdir()
            self.process = None

    def run(self, script, check=True):
        command = "nsenter", "--all", "--root", "--wd", f"--target={self.init.pid}", "/bin/sh", "-ec", script
        done = subprocess.run(
            command, capture_output=True, text=True, env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin"}
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def unit(self, name):
        return self.run(f"systemctl show covey --value --property={name}")

    def started(self):
        """The release that the agent runs from, if it is running."""
        return self.run("realpath -e /proc/$(systemctl show covey -P MainPID)/cwd/..", check=False).rstrip("/")

    def add_user(self, login):
        self.run(f"useradd -m -G sudo {USER}; echo '{USER}:{PASSWORD}' | chpasswd; mkdir ~{USER}/.ssh")
        self.run(f"echo {login} > ~{USER}/.ssh/authorized_keys; echo '{USER} ALL=NOPASSWD:ALL' > /etc/sudoers.d/user")


class Field:
    def __init__(self, folder, network, path, wires):
        self.network, self.path, self.folder, self.wires = network, path, path.parent, wires
        places = enumerate(zip(network.nodes[1:], wires.devices, strict=True), 1)
        self.drones = {i: Companion(folder / f"drone-{i}", *place) for i, place in places}
        # An `ssh` with settings of its own, so that nobody's real keys or known hosts are touched.
        (own := folder / "ssh").mkdir()
        self.login, self.known = access.logins(own, [])[0], own / "known"
        (own / "config").write_text(f"IdentityAgent none\nUserKnownHostsFile {self.known}\n")
        script = f'case "$*" in *IdentityFile*) ;; *) set -- -i {own / access.LOGIN_KEY} "$@";; esac'
        (own / "ssh").write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("ssh")} -F {own / "config"} "$@"\n')
        (own / "ssh").chmod(0o755)
        self.environment = os.environ | {"PATH": f"{own}:{os.environ['PATH']}", "PYTHONPATH": str(Path.cwd())}
        subprocess.run(["ip", "-n", network.nodes[0], "link", "set", "lo", "up"], check=True)

    def boot(self):
        """As existing systems, which the operator has logged in to before."""
        for i, drone in self.drones.items():
            drone.power_on()
            drone.add_user(self.login)
            with self.known.open("a") as known:
                print(namespaces.host(i), (drone.disk / "etc/ssh/ssh_host_ed25519_key.pub").read_text(), file=known)

    def start(self, *arguments, **options):
        command = "ip", "netns", "exec", self.network.nodes[0], sys.executable, *map(str, arguments)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, start_new_session=True, **pipes, **options
        )

    def deploy(self, *arguments, typed=""):
        """The JSON result, with whatever it complained of under `failure`."""
        process = self.start("-m", "groundstation.cli", "deploy", *arguments, "--json")
        out, errors = process.communicate(typed)
        assert "Traceback" not in errors, errors
        return json.loads(out or "{}") | {"failure": errors.strip() if process.returncode else None}

    def succeed(self, *arguments, **options):
        result = self.deploy(*arguments, **options)
        assert result["failure"] is None, result
        return result

    def column(self, name):
        return [row[name] for row in self.deploy("status")["drones"]]

    def settle(self):
        until(lambda: all(drone.unit("StatusText").startswith("disarmed") for drone in self.drones.values()))

    def script(self, code):
        """Run some lines with `swarm` connected to the station."""
        process = self.start("-c", f"{CONNECT}\n{code}")
        out, errors = process.communicate()
        assert not process.returncode, errors
        return out

    @contextlib.contextmanager
    def station(self):
        with self.start("-m", "groundstation.cli", "station", "--headless", "--port=0") as process:
            try:
                assert process.stderr.readline().startswith("Station")
                yield
            finally:
                process.terminate()


@contextlib.contextmanager
def field(folder, count):
    path = fleet_folder(folder / "fleet", count)
    with namespaces.network(count + 1) as network, contextlib.closing(Wires(path)) as wires:
        made = Field(folder, network, path, wires)
        try:
            yield made
        finally:
            for drone in made.drones.values():
                drone.power_off()
