"""The drones' Wi-Fi, as the operator gives it."""

import getpass
import hashlib
import ipaddress
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from deploy.board.wifi import Wifi
from deploy.cargo import host
from onboard.errors import CoveyError, naming
from onboard.fleet import Drone, Fleet


@dataclass(frozen=True)
class Network:
    ssid: str
    psk: str
    country: str
    prefix: int

    @classmethod
    def asked(cls, ssid: str, country: str | None, file: Path | None, prefix: int) -> Network:
        """The passphrase comes from a file or the keyboard, since anyone can read a command line."""
        if not 0 < len(ssid.encode(errors="replace")) <= 32 or not ssid.isprintable():
            raise CoveyError("--ssid: give the network's name, of at most 32 bytes")
        if not country or not re.fullmatch("[A-Za-z]{2}", country) or country.upper() == "UK":
            raise CoveyError("--country: give the ISO code of where you fly, like CH, GB or US")
        if file:
            with naming(file), file.open(encoding="utf-8-sig") as opened:
                passphrase = "\n".join(line for line in opened.read(1000).split("\n") if line.strip())
            if passphrase != passphrase.strip(" "):  # WPA2 allows it, but a slip would show only as silent drones
                raise CoveyError(f"{file}: it starts or ends with a space; remove that, or type it when asked")
        elif sys.stdin.isatty():
            passphrase = getpass.getpass(f"Passphrase of {ssid}: ")
        else:
            raise CoveyError("--passphrase-file: give it, since there is no terminal to ask on")
        if not re.fullmatch("[ -~]{8,63}", passphrase):
            raise CoveyError(f"{file or 'passphrase'}: give one line of 8 to 63 ASCII characters, as WPA2 needs")
        # IEEE 802.11i. The key joins this one network, and does not give away a passphrase that is used elsewhere.
        psk = hashlib.pbkdf2_hmac("sha1", passphrase.encode(), ssid.encode(), 4096, 32).hex()
        return cls(ssid, psk, country.upper(), prefix)

    def of(self, fleet: Fleet, drone: Drone) -> Wifi:
        own = ipaddress.IPv4Interface(f"{host(drone.address)}/{self.prefix}")
        for address in fleet.addresses:
            if ipaddress.IPv4Address(host(address)) not in own.network:
                raise CoveyError(f"address: {address} is outside {own.network}; correct the fleet file, or --prefix")
        return Wifi(ssid=self.ssid, psk=self.psk, country=self.country, address=str(own))
