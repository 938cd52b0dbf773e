"""Changing the running release. docs/deploy.md says what a cut leaves at each step."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from deploy.board import files
from deploy.board.service import Service
from deploy.board.store import Store
from onboard.errors import CoveyError

ARMED = "it is armed; land and disarm it first"
UNKNOWN = "its autopilot is not heard, so it could be armed; if you can see that it is not, add --on-ground"


@contextlib.contextmanager
def grounded(store: Store, service: Service, on_ground: bool) -> Iterator[bool]:
    """Meanwhile the agent refuses to take off. Gives whether it hears its autopilot."""
    files.link(store.root / "trial", None)  # one that a cut left behind would start while we hold the lock
    with files.locked(store.root, ARMED):
        arming = service.state().arming
        if arming == "armed":  # by a pilot, this instant
            raise CoveyError(ARMED)
        if arming == "unknown" and store.current and not on_ground:
            raise CoveyError(UNKNOWN)
        yield arming == "disarmed"


def switch(store: Store, service: Service, release: Path, on_ground: bool, back: bool = False) -> None:
    """Try `release`, and keep it if it is healthy."""
    with grounded(store, service, on_ground) as heard:
        files.link(store.root / "trial", release)
        service.restart()
        if not (fault := service.fault(must_hear=heard)):
            store.commit(release, back)
        files.link(store.root / "trial", None)
        if fault:
            if service.state().arming != "armed":  # by a pilot; then the agent makes way by itself, once disarmed
                service.restart() if store.current else service.stop()
            raise CoveyError(f"{'rolled back' if store.current else 'not installed'}: the new agent {fault}")
    store.prune()
