"""A private network that loses real packets: a namespace for each node, joined by a bridge in one more."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.mesh.transport import Transport

EVERYONE = "10.77.0.255"


def host(node: int) -> str:
    return f"10.77.0.{node + 1}"


class Network:
    def __init__(self, count: int) -> None:
        self.hub = f"covey-{os.getpid()}-{secrets.token_hex(3)}"
        self.nodes = [f"{self.hub}-{node}" for node in range(count)]

    def lose(self, percent: int) -> None:
        """Drop this share of all that crosses the bridge, each way. That includes ARP, as on a radio."""
        rule = "drop" if percent >= 100 else f"numgen random mod 100 < {percent} drop"
        self._replace("radio", f"chain air {{ type filter hook forward priority 0; {rule}; }};")

    def count(self, cabled: str) -> None:
        """Count from now what would cross the air, if the host `cabled` were on a cable to the access point."""
        rules = {
            "up": f"ip saddr != {cabled}",
            "down": f"ip daddr != {{ {cabled}, {EVERYONE} }}",
            "all": f"ip daddr {EVERYONE}",
        }
        counters = "".join(f"counter n_{name} {{}}; " for name in rules)
        chain = "".join(f"{rule} counter name n_{name}; " for name, rule in rules.items())
        self._replace("tally", f"{counters}chain air {{ type filter hook prerouting priority 0; {chain}}};")

    def counted(self) -> dict[str, tuple[int, int]]:
        """Packets and bytes."""
        rows = json.loads(_run(["ip", "netns", "exec", self.hub, "nft", "-j", "list", "counters"]))["nftables"]
        return {c["name"].removeprefix("n_"): (c["packets"], c["bytes"]) for row in rows if (c := row.get("counter"))}

    def _replace(self, table: str, body: str) -> None:
        script = f"table bridge {table}\ndelete table bridge {table}\ntable bridge {table} {{ {body} }}"
        _run(["ip", "netns", "exec", self.hub, "nft", "-f", "-"], script)

    def inside[T](self, node: int, make: Callable[[], T]) -> T:
        """Call `make` in a node's namespace. The sockets that it opens and the threads that it starts stay there."""

        def enter() -> T:
            with Path("/var/run/netns", self.nodes[node]).open() as handle:
                os.setns(handle, os.CLONE_NEWNET)
            return make()

        with ThreadPoolExecutor(1) as thread:  # a namespace belongs to a thread, so ours is left where it was
            return thread.submit(enter).result()


@contextlib.contextmanager
def network(count: int) -> Iterator[Network]:
    for tool, package in ("ip", "iproute2"), ("nft", "nftables"):
        if not shutil.which(tool):
            raise CoveyError(f"`{tool}` was not found; this needs Linux, root, and the {package} package")
    if os.geteuid():
        raise CoveyError("making network namespaces needs root; run it with sudo")
    made = Network(count)
    names = [made.hub, *made.nodes]
    try:
        _run(["ip", "-batch", "-"], *(f"netns add {name}" for name in names))
        hub = ["link add name air up type bridge"]
        for node, name in enumerate(made.nodes):
            hub += [f"link add name port{node} up master air type veth peer name radio netns {name}"]
        _run(["ip", "-n", made.hub, "-batch", "-"], *hub)
        for node, name in enumerate(made.nodes):
            _run(["ip", "-n", name, "-batch", "-"], f"addr add {host(node)}/24 brd + dev radio", "link set radio up")
        made.lose(0)
        yield made
    finally:
        with contextlib.suppress(CoveyError):  # some were never made
            _run(["ip", "-force", "-batch", "-"], *(f"netns delete {name}" for name in names))


@contextlib.contextmanager
def on_air(fleet: Fleet, beacon: bool = True) -> Iterator[tuple[Network, list[Transport]]]:
    """A network, and on it the transport of each drone and then the station's. `fleet` is at its addresses."""
    count = len(fleet.drones) + 1
    with network(count) as radio, contextlib.ExitStack() as stack:
        opened = (radio.inside(node, functools.partial(Transport, fleet, node, beacon)) for node in range(count))
        yield radio, [stack.enter_context(contextlib.closing(mesh)) for mesh in opened]


def _run(command: list[str], *lines: str) -> str:
    # In a session of its own, so that Ctrl-C does not stop it halfway.
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as child:
        output, errors = child.communicate("\n".join(lines) + "\n")
    if child.returncode:
        reason = errors.strip().partition("\n")[0]
        raise CoveyError(f"{' '.join(command)}: {reason}; it needs full root, and veth, bridge and nftables support")
    return output
