"""Every examination in turn, printed as it ends."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from onboard.doctor import Finding, board, peers, wire
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.keys import MeshKeys


def examine(fleet: Fleet, index: int, keys: MeshKeys, boxes: Path, link: str) -> Iterator[Finding]:
    yield board.disk(boxes)
    if peers.running(address := fleet.addresses[index]):  # it may be flying: leave it its port and its processor
        yield Finding("agent", f"something listens on {address}", "disarm, stop covey-agent, and run this again")
        return
    yield from wire.examine(fleet, index, link)
    yield from peers.examine(fleet, index, keys)
    yield board.tick(fleet, index)
    yield from board.power()  # straight after the load, since the alarm clears within seconds


def report(findings: Iterator[Finding], as_json: bool) -> None:
    rows, out = [], sys.stderr if as_json else sys.stdout
    for finding in findings:
        rows.append(finding._asdict())
        print(f"{'FAIL' if finding.fix else 'ok':5}{finding.check:9}{finding.seen}", file=out, flush=True)
        if finding.fix:
            print(f"{'':14}{finding.fix}", file=out, flush=True)
    failed = dict.fromkeys(row["check"] for row in rows if row["fix"])
    if as_json:
        print(json.dumps({"healthy": not failed, "findings": rows}))
    if failed:
        raise CoveyError(f"not ready to fly; see {', '.join(failed)}")
