"""One function for each action of `covey deploy`."""

import getpass
import json
import subprocess
import sys
from argparse import Namespace
from dataclasses import replace

from deploy import access
from deploy import bundle as bundles
from deploy import card as cards
from deploy.cargo import Cargo
from deploy.cli import default_bundle
from deploy.network import Network
from deploy.rollout import Result, Rollout
from deploy.seed import Seed
from onboard.errors import CoveyError, naming


def bundle(args: Namespace) -> Result:
    print(f"Gathering wheels for Python {args.python} on {args.arch}", file=sys.stderr, flush=True)
    return bundles.make(args.arch, args.python, args.out or default_bundle(args.arch, args.python), args.reuse)


def card(args: Namespace) -> Result:
    if bool(args.image) == bool(args.boot):
        raise CoveyError("--image: give it with --device or --out, and not with --boot")
    cargo = Cargo(args.fleet)
    (drone,), software = cargo.drones([args.id]), bundles.load(args.bundle)
    wifi = _network(args).of(cargo.fleet, drone)
    seed = Seed(cargo, drone, software, wifi, access.logins(cargo.folder, args.ssh_key))
    if args.boot:
        cards.to_partition(seed, args.boot)
    elif args.out:
        cards.to_file(seed, args.image, args.out)
    else:
        cards.to_device(seed, args.image, args.device, ask=not args.yes)
    access.pin(cargo.folder, drone.id, seed.host_key)
    return {
        "card": str(args.boot or args.out or args.device),
        "hostname": access.name(drone.id),
        "address": wifi["address"],
        "software": software.manifest.software,
    }


def install(args: Namespace) -> Result:
    rollout = _rollout(args)
    if (args.host or args.host_key) and len(rollout.chosen) > 1:
        raise CoveyError("--host and --host-key are for one drone; name it with --id")
    if not args.ssid and (args.country or args.passphrase_file):
        raise CoveyError("--ssid: give it too, to set up Wi-Fi")
    software, network = [bundles.load(path) for path in args.bundle], _network(args) if args.ssid else None
    folder, logins = rollout.cargo.folder, access.logins(rollout.cargo.folder, args.ssh_key)
    password = getpass.getpass(f"sudo password of {args.user}: ") if args.sudo_password else None
    for drone in rollout.chosen:  # in turn, since ssh may have questions
        with naming(f"drone {drone}"):
            if args.host:
                rollout.remotes[drone] = replace(rollout.remotes[drone], host=args.host)
            if args.host_key:
                access.pin(folder, drone, access.public_key(args.host_key))
            rollout.remotes[drone].greet(args.user, password, logins)
    return rollout.install(software, network, args.keep_passwords)


def update(args: Namespace) -> Result:
    return _rollout(args).update([bundles.load(path) for path in args.bundle])


def status(args: Namespace) -> Result:
    return Rollout(Cargo(args.fleet), args.id).status()


def rollback(args: Namespace) -> Result:
    return _rollout(args).rollback()


def rotate(args: Namespace) -> Result:
    return Rollout(Cargo(args.fleet), None, args.on_ground).rotate(args.lost)


def wifi(args: Namespace) -> Result:
    return _rollout(args).join(_network(args))


def doctor(args: Namespace) -> Result:
    return _shown(args, "covey-doctor" + " --json" * args.json + " --on-ground" * args.on_ground, as_json=args.json)


def log(args: Namespace) -> Result:
    return _shown(args, "sudo journalctl --namespace=covey --lines=200 --output=cat")


def shell(args: Namespace) -> Result:
    remote = Rollout(Cargo(args.fleet), [args.id]).remotes[args.id]
    with naming(f"drone {args.id}"):
        raise SystemExit(subprocess.call(remote.command(), cwd=remote.folder))


def _shown(args: Namespace, command: str, as_json: bool = False) -> Result:
    remote = Rollout(Cargo(args.fleet), [args.id]).remotes[args.id]
    with naming(f"drone {args.id}"):
        text, failure = remote.run(command)
        if failure and not text:
            raise CoveyError(failure)
    return (json.loads(text.rpartition("\n")[2]) if as_json else {"text": text}) | {"failure": failure}


def _rollout(args: Namespace) -> Rollout:
    return Rollout(Cargo(args.fleet), args.id, args.on_ground)


def _network(args: Namespace) -> Network:
    return Network.asked(args.ssid, args.country, args.passphrase_file, args.prefix)
