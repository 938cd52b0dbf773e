"""The figures in docs/deploy.md: `make deploy-figures`."""

import json
import platform
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.deploy.real.field import USER, field
from tests.deploy.real.roots import changed, packed
from tests.deploy.support import edit

DRONES = 10


def radio(site, name):
    """What all the nodes send together, with Ethernet's headers, on the ground and with the station running."""

    def sent():
        shown = (
            subprocess.check_output(["ip", "-n", node, "-j", "-s", "link", "show", "radio"])
            for node in site.network.nodes
        )
        counts = [json.loads(text)[0]["stats64"]["tx"] for text in shown]
        return np.array([time.monotonic(), *(sum(count[unit] for count in counts) for unit in ("packets", "bytes"))])

    with site.station():
        time.sleep(5)
        before = sent()
        time.sleep(5)
        seconds, packets, size = sent() - before
    return {f"{name}_packets_per_s": packets / seconds, f"{name}_mbit_per_s": 8e-6 * size / seconds}


def main():
    figures = {f"bundle_{arch}_mb": packed(arch).stat().st_size / 1e6 for arch in ("aarch64", "x86_64")}
    with tempfile.TemporaryDirectory() as folder, field(Path(folder), DRONES) as site:
        site.boot()
        old = packed(platform.machine())
        for name, arguments in {
            "install": ["install", "--user", USER, "--bundle", old],
            "update_agent": ["update", "--bundle", changed(old, Path(folder, "agent.zip"), "# new")],
            "rollback": ["rollback"],
            "update_every_wheel": ["update", "--bundle", changed(old, Path(folder, "all.zip"), "# newer", b"newer")],
            "status": ["status"],
        }.items():
            began = time.monotonic()
            site.succeed(*arguments)
            figures[f"{name}_s"] = time.monotonic() - began
            site.settle()
        figures |= radio(site, "unicast")
        edit(site.path, "# behaviour", 'broadcast = "10.77.0.255:14699"\n# behaviour')
        site.succeed("update")
        figures |= radio(site, "broadcast")
        drone, *others = site.drones.values()
        for other in others:
            other.power_off()
        starts = []
        for _ in range(10):
            drone.run("systemctl restart covey")
            ready, asked = (int(drone.unit(f"{event}TimestampMonotonic")) for event in ("ActiveEnter", "InactiveExit"))
            starts.append((ready - asked) / 1e6)
        figures |= {"ready_median_s": statistics.median(starts), "ready_worst_s": max(starts)}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
