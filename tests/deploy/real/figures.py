"""The figures in docs/deploy.md: `make deploy-figures`."""

import json
import platform
import statistics
import tempfile
import time
from pathlib import Path

from tests.deploy.real.field import USER, field
from tests.deploy.real.roots import changed, packed

DRONES = 10


def cpu(site):
    """Seconds so far on all the drones together, with their running agents."""
    return sum(int((drone.group / "cpu.stat").read_text().split()[1]) for drone in site.drones.values()) / 1e6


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
            began, used = time.monotonic(), cpu(site)
            site.succeed(*arguments)
            figures |= {f"{name}_s": time.monotonic() - began, f"{name}_cpu_s": cpu(site) - used}
            site.settle()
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
