"""The files that turn a stock boot partition into one drone's. cloud-init reads three, and starts the installer."""

import json
from collections.abc import Mapping

import yaml

from deploy import access
from deploy.board import pi
from deploy.board.main import NETWORK, PARCEL, REPORT, SECRETS
from deploy.board.store import digest
from deploy.board.system import ADMIN, BOOT, SUDO
from deploy.board.wifi import Wifi
from deploy.bundle import Bundle
from deploy.cargo import Cargo, parcel, serial
from onboard.errors import CoveyError
from onboard.fleet import Drone

PLATFORM = "aarch64", "3.13"  # of Raspberry Pi OS on Debian 13, the first with cloud-init
HEADER = "#cloud-config\n# Written by `covey deploy card`.\n"
READ = "config.txt", "cmdline.txt", "user-data"
# Any of these means that the partition is not a stock one.
SIGNS = {
    "kernel7.img": "it is 32-bit",
    "kernel7l.img": "it is 32-bit",
    REPORT: "it has already booted",
    **dict.fromkeys(("userconf", "userconf.txt", "firstrun.sh"), "it has been customised"),
}
PASSED = {"wifi.powersave": "2", "connection.autoconnect-retries": "0"}  # never save power, and never give up
# cloud-init never repeats a `runcmd` that a power cut has interrupted, whereas a `bootcmd` runs on every boot.
FIRST_BOOT = (
    f"test ! -e {BOOT / PARCEL} || systemd-run --no-block --unit=covey-first-boot "
    f"--property='After=cloud-config.service NetworkManager.service' python3 -IB {BOOT / PARCEL}"
)


class Seed:
    def __init__(self, cargo: Cargo, drone: Drone, bundle: Bundle, wifi: Wifi, logins: list[str]) -> None:
        if (bundle.manifest.arch, bundle.manifest.python) != PLATFORM:
            raise CoveyError("--bundle: a card needs `covey deploy bundle --arch {} --python {}`".format(*PLATFORM))
        private, self.host_key = access.key_pair()
        name, self.country = access.name(drone.id), wifi["country"]
        release = cargo.release(drone.id, bundle.manifest.software, list(bundle.by_checksum))
        request = {"serial": serial(drone), "logins": logins, "release": release}
        self._files = {
            PARCEL: parcel("first_boot", request, bundle.by_checksum),
            SECRETS: json.dumps({"host_key": private, "contents": cargo.contents}).encode(),
            NETWORK: _yaml(_network(wifi)),
            "meta-data": _yaml({"instance-id": f"{name}-{digest(self.host_key)[:8]}", "dsmode": "local"}),
            "user-data": HEADER.encode() + _yaml(_user_data(name, logins)),
        }

    def files(self, stock: Mapping[str, bytes]) -> dict[str, bytes]:
        """What to write, given whichever of READ and SIGNS the partition has."""
        if fault := _fault(stock):
            raise CoveyError(f"{fault}; start from a stock, 64-bit Raspberry Pi OS Lite of November 2025 or later")
        # Unmasked, userconfig waits on the screen for someone to make up a user and a password.
        settings = f"cfg80211.ieee80211_regdom={self.country}", "systemd.mask=userconfig.service"
        return {
            "config.txt": pi.config(stock["config.txt"].decode("utf-8-sig")).encode(),
            "cmdline.txt": pi.cmdline(stock["cmdline.txt"].decode("utf-8-sig"), *settings).encode(),
            **self._files,
        }


def _fault(stock: Mapping[str, bytes]) -> str | None:
    if missing := [name for name in READ if name not in stock]:
        return f"it has no {missing[0]}"
    text = stock["user-data"].decode("utf-8-sig")
    if not text.startswith(HEADER) and any(line.strip()[:1] not in ("", "#") for line in text.splitlines()):
        return "its user-data has been customised"
    return next((fault for name, fault in SIGNS.items() if name in stock), None)


def _user_data(name: str, logins: list[str]) -> dict[str, object]:
    admin = {"name": ADMIN, "shell": "/bin/bash", "lock_passwd": True, "sudo": SUDO, "ssh_authorized_keys": logins}
    return {
        "hostname": name,
        "manage_etc_hosts": True,
        "users": [admin],
        "ssh_pwauth": False,
        "disable_root": True,
        "package_update": False,
        "bootcmd": [FIRST_BOOT],
    }


def _network(wifi: Wifi) -> dict[str, object]:
    point = {"password": wifi["psk"], "networkmanager": {"passthrough": PASSED}}
    wlan = {
        "optional": True,
        "dhcp4": False,
        "addresses": [wifi["address"]],
        "regulatory-domain": wifi["country"],
        "access-points": {wifi["ssid"]: point},
    }
    wired = {"eth0": {"optional": True, "dhcp4": True}}
    return {"network": {"version": 2, "renderer": "NetworkManager", "ethernets": wired, "wifis": {"wlan0": wlan}}}


def _yaml(content: object) -> bytes:
    return bytes(yaml.safe_dump(content, sort_keys=False, width=1000, encoding="utf-8"))
