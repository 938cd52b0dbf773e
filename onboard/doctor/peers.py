"""The radio: which nodes of the fleet this one hears, and why it does not hear the others. It sends no frame."""

import contextlib
import errno
import os
import socket
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from onboard.doctor import Finding
from onboard.fleet import TICK, Fleet
from onboard.keys import MeshKeys
from onboard.mesh.frames import Sealer
from onboard.mesh.transport import READS_PER_NODE, Transport, endpoint

WINDOW, DIAL = 3.0, 2.0  # s of listening, and of waiting for a connection
LOSSY = 0.3  # share of frames lost
SHOWN = 8  # names in one finding


def running(address: str) -> bool:
    """Whether something already listens where this drone's agent would."""
    try:
        socket.create_server(endpoint(address)).close()
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def examine(fleet: Fleet, index: int, keys: MeshKeys) -> Iterator[Finding]:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((host := endpoint(fleet.addresses[index])[0], 0))
            probe.connect((host, 1))  # an installed drone may bind any address, but has no route from another's
        except OSError:
            fix = "join the fleet's network, check that this card is this drone's, or correct `address`"
            yield Finding("address", f"this machine does not have {host}", fix)
            return
    stamps, digests = _listen(fleet, index, keys)
    others = [node for node in range(len(fleet.addresses)) if node != index]
    silent = [node for node in others if node not in stamps]
    with ThreadPoolExecutor(len(others)) as pool:
        verdicts = dict(zip(silent, pool.map(_dial, [fleet.addresses[node] for node in silent]), strict=True))
    for node in set(others) - set(silent):
        expected = (max(stamps[node]) - min(stamps[node])) / 1000 / TICK + 1
        if digests[node] != fleet.digest():
            verdicts[node] = "another fleet file", "put the same one everywhere, with `covey deploy update`"
        elif len(stamps[node]) < (1 - LOSSY) * max(expected, WINDOW / TICK / 2):
            verdicts[node] = f"over {LOSSY:.0%} of frames lost", "turn Wi-Fi power saving off, or change channel"
        else:
            verdicts[node] = "heard", ""
    if (station := len(fleet.drones)) in silent:  # no fault: it is often off on the bench
        del verdicts[station]
        yield Finding("station", "not heard; it speaks only while it hears a drone")
    names = [*(f"drone {drone}" for drone in fleet.ids), "the station"]
    for seen, fix in sorted(set(verdicts.values())):
        who = [names[node] for node in others if verdicts.get(node) == (seen, fix)]
        more = f" and {len(who) - SHOWN} more" * (len(who) > SHOWN)
        yield Finding("peers", f"{', '.join(who[:SHOWN])}{more}: {seen}", fix)


def _listen(fleet: Fleet, index: int, keys: MeshKeys) -> tuple[dict[int, set[int]], dict[int, bytes]]:
    """The stamps of each node's frames, and its fleet file's digest."""
    stamps, digests, sealer = defaultdict(set), {}, Sealer(keys.mesh, os.urandom(8))
    with contextlib.closing(Transport(fleet, index, kept=READS_PER_NODE)) as mesh:
        end = time.monotonic() + WINDOW
        while time.monotonic() < end:
            for frame in filter(None, map(sealer.open, mesh.receive())):
                stamps[frame.node].add(frame.stamp)
                digests[frame.node] = frame.digest
            time.sleep(TICK / 2)
    return stamps, digests


def _dial(address: str) -> tuple[str, str]:
    try:
        socket.create_connection(endpoint(address), DIAL).close()
    except ConnectionRefusedError:
        return "on the network, with no agent running", "start covey-agent there, and read its log"
    except OSError:
        return "unreachable", "switch it on, check its address, and turn the access point's client isolation off"
    return "listening, but no frame of it opens", "give it the same mesh.key and the same Covey"
