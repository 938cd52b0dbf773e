"""Everything outside the releases: users, SSH, the unit, the UART and the kernel's settings. Safe to repeat."""

import os
import pwd
import shutil
from importlib import resources
from pathlib import Path

from deploy.board import files, pi
from deploy.board.service import UNIT, USER

ROOT, BOOT = Path("/opt/covey"), Path("/boot/firmware")
ADMIN, SUDO = "covey-admin", "ALL=(ALL) NOPASSWD:ALL"
HOST_KEY, SSHD = Path("/etc/ssh/covey_host_key"), Path("/etc/ssh/sshd_config.d")
PROGRAMS = {
    "covey.service": (Path("/etc/systemd/system"), 0o644),
    "start": (ROOT, 0o755),
    "covey-doctor": (Path("/usr/local/bin"), 0o755),
}
SETTINGS = {
    "/etc/systemd/journald@covey.conf": "[Journal]\nStorage=persistent\nSystemMaxUse=50M\nRuntimeMaxUse=10M\n",
    "/etc/NetworkManager/conf.d/zz-covey.conf": "# Power saving delays frames.\n[connection]\nwifi.powersave=2\n",
    "/etc/sysctl.d/60-covey.conf": (
        "# Room for the datagrams that onboard/mesh/transport.py looks through in a tick.\n"
        "net.core.rmem_max = 4194304\n"
        "# The agent must start, and restart in the air, while Wi-Fi is down and its address is gone.\n"
        "net.ipv4.ip_nonlocal_bind = 1\n"
    ),
}


def add_users() -> None:
    known = {user.pw_name for user in pwd.getpwall()}
    if USER not in known:
        home = "--home-dir", "/var/lib/covey", "--no-create-home"
        files.run("useradd", "--system", "--user-group", *home, "--groups=dialout", "--shell=/usr/sbin/nologin", USER)
    if ADMIN not in known:
        files.run("useradd", "--create-home", "--shell=/bin/bash", "--password=*", ADMIN)  # no password matches *


def admit(keys: list[str]) -> None:
    """Let the holders of these SSH keys, and no others, administer the drone."""
    admin = pwd.getpwnam(ADMIN)
    logins = Path(admin.pw_dir, ".ssh/authorized_keys")
    files.write(logins, "".join(f"{key}\n" for key in keys))
    for path in logins.parent, logins:
        shutil.chown(path, admin.pw_uid, admin.pw_gid)
    files.write(Path("/etc/sudoers.d/covey"), f"{ADMIN} {SUDO}\n", 0o440)


def provision(serial: str) -> list[str]:
    """`serial` is the autopilot's device, if it is on one. Gives what is left for the operator to do."""
    for name, (folder, mode) in PROGRAMS.items():
        files.write(folder / name, (resources.files("deploy.board") / "files" / name).read_bytes(), mode)
    for name, text in SETTINGS.items():
        files.write(Path(name), text)
    files.run("systemctl", "daemon-reload")
    files.run("systemctl", "restart", "systemd-sysctl")
    files.run("nmcli", "general", "reload", "conf", check=False)
    return _free_uart(serial) if serial else []


def enable() -> None:
    files.run("systemctl", "enable", UNIT)
    os.sync()


def set_host_key(private: str) -> None:
    """Under a name of its own, since Raspberry Pi OS replaces the usual ones at its first boot."""
    files.write(HOST_KEY, private, 0o600)
    files.write(SSHD / "00-covey-host-key.conf", f"HostKey {HOST_KEY}\n")


def host_key() -> str:
    path = HOST_KEY if HOST_KEY.exists() else Path("/etc/ssh/ssh_host_ed25519_key")
    return " ".join(files.run("ssh-keygen", "-y", "-f", path).split()[:2])


def refuse_passwords() -> None:
    files.write(SSHD / "00-covey.conf", "PasswordAuthentication no\nKbdInteractiveAuthentication no\n")
    files.run("systemctl", "try-reload-or-restart", "ssh")


def _free_uart(device: str) -> list[str]:
    name, notes = Path(device).resolve().name, []
    files.run("systemctl", "mask", "--now", f"serial-getty@{name}.service", "nvgetty.service", check=False)
    if (BOOT / "config.txt").exists() and (BOOT / "cmdline.txt").exists():
        for path, edit in (BOOT / "config.txt", pi.config), (BOOT / "cmdline.txt", pi.cmdline):
            if (edited := edit(text := path.read_text())) != text:
                files.write(path, edited)
                notes = ["restart it, to give the UART to the autopilot"]
    elif name in (line.split()[0] for line in Path("/proc/consoles").read_text().splitlines()):
        notes = [f"{device} is the kernel's console; wire the autopilot to another UART"]
    return notes
