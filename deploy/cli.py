"""The arguments of `covey deploy`. The work is in commands.py, which is loaded only to run."""

import argparse
from pathlib import Path
from typing import Any

lazy from deploy import commands

PYTHONS = "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"
COLUMNS = "id", "arming", "software", "files", "key", "previous", "free_mb"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action", metavar="ACTION")

    def action(name: str, summary: str, drones: str = "many") -> argparse.ArgumentParser:
        made = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        made.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print the result as JSON")
        if name != "bundle":
            made.add_argument("fleet", type=Path, nargs="?", default=Path("fleet.toml"), help="default: fleet.toml")
        if drones == "many":
            made.add_argument("--id", type=int, nargs="+", action="extend", help="only these drones")
        elif drones == "one":
            made.add_argument("--id", type=int, required=True, help="the drone")
        return made

    bundle = action("bundle", "pack the agent and its libraries, for installing with no internet", drones="")
    bundle.add_argument("--arch", choices=("aarch64", "x86_64"), default="aarch64", help="default: aarch64")
    bundle.add_argument("--python", choices=PYTHONS, default="3.13", help="default: 3.13; JetPack 6 has 3.10")
    bundle.add_argument("--out", type=Path, metavar="FILE", help="default: covey-ARCH-PYTHON.zip")
    bundle.add_argument("--reuse", type=Path, metavar="BUNDLE", help="take the libraries from here, with no internet")

    card = action("card", "make one drone's card from stock Raspberry Pi OS Lite", drones="one")
    card.add_argument("--bundle", type=Path, default=default_bundle("aarch64", "3.13"), help="default: %(default)s")
    card.add_argument("--image", type=Path, metavar="FILE", help="the stock .img or .img.xz, for --device or --out")
    target = card.add_mutually_exclusive_group(required=True)
    target.add_argument("--device", type=Path, help="erase this card, like /dev/sdb, and write it")
    target.add_argument("--out", type=Path, metavar="FILE", help="write a new image")
    target.add_argument("--boot", type=Path, metavar="FOLDER", help="the mounted boot partition of a fresh card")
    card.add_argument("--yes", action="store_true", help="erase the card without asking")

    install = action("install", "set up existing Jetson or Debian systems, over SSH")
    install.add_argument("--user", required=True, help="an account there that you can log in to, and that has sudo")
    install.add_argument("--sudo-password", action="store_true", help="ask for that account's sudo password")
    install.add_argument("--host", help="where one drone is now, if not yet at its address in the fleet file")
    install.add_argument("--host-key", type=Path, metavar="FILE", help="a copy of its ssh_host_ed25519_key.pub")
    install.add_argument("--keep-passwords", action="store_true", help="go on allowing SSH logins by password")

    update = action("update", "send the fleet's files, and software if a bundle is given; unhealthy drones go back")
    action("status", "show what each drone runs, and whether they are alike")
    rollback = action("rollback", "go back to the release before the last update")
    rotate = action("rotate", "replace the mesh key, and stop trusting lost drones", drones="")
    rotate.add_argument("--lost", type=int, nargs="*", action="extend", required=True, metavar="ID", help="ids, if any")
    wifi = action("wifi", "give the drones another Wi-Fi network or passphrase")
    doctor = action("doctor", "run `covey-agent doctor` on one drone", drones="one")
    action("log", "show the end of one drone's log", drones="one")
    action("shell", "log in to one drone", drones="one")

    for made in install, update:
        many = "give one for each kind of board"
        made.add_argument("--bundle", type=Path, action="append", default=[], required=made is install, help=many)
    for made in card, install:
        also = "also admit this public key"
        made.add_argument("--ssh-key", type=Path, action="append", default=[], metavar="FILE.pub", help=also)
    for made in card, install, wifi:
        made.add_argument("--ssid", required=made is not install, help="the name of the drones' Wi-Fi")
        made.add_argument("--country", required=made is not install, help="where you fly, like CH or US")
        made.add_argument("--passphrase-file", type=Path, metavar="FILE", help="by default it is asked for")
        made.add_argument("--prefix", type=int, choices=range(8, 31), default=24, metavar="BITS", help="default: 24")
    for made in install, update, rollback, rotate, wifi, doctor:
        made.add_argument("--on-ground", action="store_true", help="you can see that unheard autopilots are disarmed")


def default_bundle(arch: str, python: str) -> Path:
    return Path(f"covey-{arch}-{python}.zip")


def run(args: argparse.Namespace) -> dict[str, Any]:
    result: dict[str, Any] = getattr(commands, args.action)(args)
    return result


def render(result: dict[str, Any]) -> str:
    if "text" in result:
        return str(result["text"])
    if "drones" not in result:
        return "\n".join(f"{key:{max(map(len, result))}}  {value}" for key, value in result.items())
    rows = [[*COLUMNS, ""]]
    for row in result["drones"]:
        cells = ["-" if row[column] is None else str(row[column]) for column in COLUMNS]
        rows.append([*cells, row["error"] or row["outcome"] or row["status"]])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    return "\n".join([*lines, *(warning for warning in result["warnings"] if warning != result["failure"])])
