"""The drones' Wi-Fi, through NetworkManager, which both Raspberry Pi OS and JetPack use."""

import uuid
from pathlib import Path
from typing import TypedDict

from deploy.board import files
from deploy.board.store import digest
from onboard.errors import CoveyError

OURS = "covey-", "netplan-wlan0-"  # how the names of Covey's profiles start; a card's comes from netplan
PROFILE = """\
[connection]
id=covey-{name}
uuid={uuid}
type=wifi
autoconnect-priority={priority}
autoconnect-retries=0

[wifi]
ssid={ssid}
powersave=2

[wifi-security]
key-mgmt=wpa-psk
psk={psk}

[ipv4]
method=manual
address1={address}

[ipv6]
method=link-local
"""


class Wifi(TypedDict):
    ssid: str
    psk: str  # 64 hexadecimal digits
    country: str
    address: str  # with its prefix length


def profile(wifi: Wifi, priority: int) -> str:
    name, ssid = digest(wifi), "".join(f"{byte};" for byte in wifi["ssid"].encode())  # as numbers it needs no escapes
    return PROFILE.format(**{**wifi, "ssid": ssid}, name=name[:8], uuid=uuid.UUID(name[:32]), priority=priority)


def join(wifi: Wifi) -> None:
    """Prefer this network from the next time that it connects. Of Covey's others, only one in use is kept."""
    if files.run("systemctl", "is-active", "NetworkManager", check=False).strip() != "active":
        raise CoveyError("NetworkManager is not running there; install it, or set up Wi-Fi yourself without --ssid")
    listed = files.run("nmcli", "--get-values", "UUID,ACTIVE,AUTOCONNECT-PRIORITY,NAME", "connection", "show")
    own = f"covey-{digest(wifi)[:8]}"
    others = [row for row in (line.split(":", 3) for line in listed.splitlines()) if row[3] != own]
    priority = min(1 + max((int(row[2]) for row in others), default=0), 999)
    files.write(Path(f"/etc/NetworkManager/system-connections/{own}.nmconnection"), profile(wifi, priority), 0o600)
    files.run("nmcli", "connection", "reload")
    for identity, active, _, name in others:
        if name.startswith(OURS) and active != "yes":  # whoever has its passphrase could lure the drone onto it
            files.run("nmcli", "connection", "delete", "uuid", identity)
    files.write(Path("/etc/modprobe.d/covey.conf"), f"options cfg80211 ieee80211_regdom={wifi['country']}\n")
    files.run("iw", "reg", "set", wifi["country"], check=False)
    files.run("nmcli", "radio", "wifi", "on")
