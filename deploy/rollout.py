"""Work on the whole fleet at once. Nothing is sent while any drone is armed, and none switches until all are ready."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from tqdm import tqdm

from deploy import access
from deploy.board.main import Message
from deploy.board.store import Release
from deploy.board.switch import UNKNOWN
from deploy.bundle import Bundle
from deploy.cargo import Cargo, host, serial
from deploy.network import Network
from deploy.ssh import Remote
from onboard import keys
from onboard.errors import CoveyError

AT_ONCE = 32
MARKS = "software", "files", "key"
Result = dict[str, Any]


class Rollout:
    def __init__(self, cargo: Cargo, ids: list[int] | None = None, on_ground: bool = False) -> None:
        self.cargo, self.on_ground = cargo, on_ground
        self.chosen = [drone.id for drone in cargo.drones(ids)]
        self.remotes = {drone.id: Remote(cargo.folder, drone.id, host(drone.address)) for drone in cargo.fleet.drones}
        self.surveys: dict[int, Message] = {}  # the latest from each drone that has answered
        self.outcomes: dict[int, str] = {}
        self.errors: dict[int, str] = {}

    def status(self) -> Result:
        self._survey(self.chosen)
        result = self._result()
        return result | {"failure": result["failure"] or next(iter(result["warnings"]), None)}

    def update(self, bundles: list[Bundle]) -> Result:
        """With no bundle, each drone keeps its software, and gets the fleet's files and key."""
        self._check_grounded()
        self._deliver(bundles)
        return self._result()

    def rollback(self) -> Result:
        self._check_grounded()
        # A drone that missed the last update, or undid it by itself, is already where the others are going.
        surveys = {drone: self.surveys[drone] for drone in self.chosen}
        goals = [_marks(survey["previous"]) for survey in surveys.values() if survey["previous"]]
        moving = [i for i, survey in surveys.items() if survey["previous"] and _marks(survey["current"]) not in goals]
        if not moving:
            raise CoveyError("there is no release to go back to; use `covey deploy update` with an older bundle")
        self.outcomes = {drone: "unchanged" for drone in self.chosen if drone not in moving}
        self._change("rollback", "rolled back", {drone: {"release": surveys[drone]["previous"]} for drone in moving})
        return self._result()

    def rotate(self, lost: list[int]) -> Result:
        """Replace the mesh key. A drone that is off keeps the old one, and is deaf until its next update."""
        keys.Keys.load(self.cargo.folder)
        if strangers := [i for i in lost if i not in self.remotes and not access.pinned(self.cargo.folder, i)]:
            raise CoveyError(f"--lost: there is no drone {strangers[0]}; choose from {self.cargo.fleet.ids}")
        for drone in lost:
            access.revoke(self.cargo.folder, drone)
        self._survey(self._known())
        self.chosen = [drone for drone in self.chosen if self.surveys.get(drone, {}).get("current")]
        self._refuse_armed()
        self.cargo.keys = keys.rotate(self.cargo.folder)
        # A drone that cannot take the key now must not keep it from the others.
        self.errors |= self._unknown()
        self.chosen = [drone for drone in self.chosen if drone not in self.errors]
        self._deliver([], together=False)
        result = self._result()
        result["warnings"] += [
            "restart the station; and a lost card can still join the Wi-Fi, so see `covey deploy wifi`"
        ]
        if self.errors:
            late = " ".join(map(str, sorted(self.errors)))
            result["failure"] = (
                f"the key is replaced, but not on every drone; later, run `covey deploy update --id {late}`"
            )
        return result

    def join(self, network: Network) -> Result:
        drones = self.cargo.drones(self.chosen)
        requests = {drone.id: {"network": network.of(self.cargo.fleet, drone)} for drone in drones}
        self._check_grounded()
        self._change("join", f"prefers {network.ssid}", requests)
        return self._result()

    def install(self, bundles: list[Bundle], network: Network | None, passwords: bool) -> Result:
        """On drones that have been greeted."""
        drones = {drone.id: drone for drone in self.cargo.drones(self.chosen)}
        wifi = {i: network and network.of(self.cargo.fleet, drone) for i, drone in drones.items()}
        self._check_grounded()
        for drone in drones:
            _fitting(bundles, drone, self.surveys[drone])

        def provision(i: int) -> Message:
            return self.remotes[i].ask("provision", serial=serial(drones[i]), network=wifi[i], on_ground=self.on_ground)

        replies = self._each("Setting up", drones, provision)
        self._refuse("the agent was not installed", self.errors)
        self._deliver(bundles)
        done = [drone for drone in drones if drone not in self.errors]
        self._each("Finishing", done, lambda drone: self.remotes[drone].ask("finish", passwords=passwords))
        result = self._result()
        result["warnings"] += [f"drone {drone}: {note}" for drone in done for note in replies[drone]["notes"]]
        if done and not passwords:
            result["warnings"].append("SSH now takes keys only; `covey deploy shell` logs in")
        return result

    def _deliver(self, bundles: list[Bundle], together: bool = True) -> None:
        releases, wheels = {}, {}
        for drone in self.chosen:
            survey = self.surveys[drone]
            if bundles or not survey["current"]:
                bundle = _fitting(bundles, drone, survey)
                software, checksums = bundle.manifest.software, list(bundle.by_checksum)
                wheels[drone] = {
                    name: data for name, data in bundle.by_checksum.items() if name not in survey["wheels"]
                }
            else:
                software, checksums = survey["current"]["software"], survey["current"]["wheels"]
            if (release := self.cargo.release(drone, software, checksums)) == survey["current"]:
                self.outcomes[drone] = "unchanged"
            else:
                releases[drone] = release

        def stage(drone: int) -> Message:
            contents = self.cargo.contents
            return self.remotes[drone].ask("stage", wheels.get(drone), release=releases[drone], contents=contents)

        staged = self._each("Sending and compiling", releases, stage)
        if together:
            self._refuse("no drone was switched", self.errors)
        if staged:  # that can take minutes, in which one may have armed
            self._survey(list(self.surveys))
            self._refuse_armed()
        self._change("switch", "updated", {drone: {"release": releases[drone]} for drone in staged})

    def _change(self, verb: str, outcome: str, requests: Mapping[int, Mapping[str, Any]]) -> None:
        changed = self._each(
            "Switching", requests, lambda i: self.remotes[i].ask(verb, on_ground=self.on_ground, **requests[i])
        )
        self.surveys |= changed
        self.outcomes |= dict.fromkeys(changed, outcome)

    def _check_grounded(self) -> None:
        """The drones that were not chosen count too: an upload would crowd their radio, and a new key cut them off."""
        self._survey({*self.chosen, *self._known()})
        self._refuse_armed()
        self.errors = {drone: error for drone, error in self.errors.items() if drone in self.chosen}
        self._refuse("nothing was changed; to go on without a drone, name the others with --id", self.errors)
        self._refuse("nothing was changed", self._unknown())

    def _refuse_armed(self) -> None:
        armed = [drone for drone, survey in self.surveys.items() if survey["arming"] == "armed"]
        self._refuse("land and disarm the whole fleet first", dict.fromkeys(armed, "it is armed"))

    def _unknown(self) -> dict[int, str]:
        doubtful = (i for i in self.chosen if self.surveys[i]["arming"] == "unknown" and self.surveys[i]["current"])
        return {} if self.on_ground else dict.fromkeys(doubtful, UNKNOWN)

    def _known(self) -> list[int]:
        return [drone for drone in self.remotes if access.pinned(self.cargo.folder, drone)]

    def _survey(self, drones: Iterable[int]) -> None:
        self.surveys |= self._each("Asking", drones, lambda drone: self.remotes[drone].ask("survey"))

    def _each(self, title: str, drones: Iterable[int], work: Callable[[int], Message]) -> dict[int, Message]:
        replies = {}
        with ThreadPoolExecutor(AT_ONCE) as pool:
            jobs = {pool.submit(work, drone): drone for drone in drones}
            try:
                for job in tqdm(as_completed(jobs), title, len(jobs), unit="drone", leave=False, disable=None):
                    try:
                        replies[jobs[job]] = job.result()
                    except CoveyError as error:
                        self.errors[jobs[job]] = str(error)
            finally:
                pool.shutdown(cancel_futures=True)
        return replies

    def _refuse(self, consequence: str, reasons: Mapping[int, str]) -> None:
        if reasons:
            raise CoveyError(f"{_summary(reasons)} ({consequence})")

    def _result(self) -> Result:
        rows: list[Result] = []
        warnings = []
        for drone in sorted({*self.surveys, *self.errors}):
            survey = self.surveys.get(drone, {})
            row = {"id": drone, "arming": survey.get("arming"), "status": survey.get("status")}
            row |= {**_marks(survey.get("current")), "previous": _marks(survey.get("previous"))["software"]}
            row |= {"free_mb": survey.get("free_mb"), "outcome": self.outcomes.get(drone)}
            rows.append(row | {"error": self.errors.get(drone)})
        heard = [row for row in rows if row["arming"]]
        if len({row["software"] for row in heard}) > 1:
            warnings.append("the drones run different software; `covey deploy update --bundle` makes them alike")
        for mark, words in ("files", "files that differ from this folder's"), ("key", "another mesh key"):
            if odd := [row["id"] for row in heard if row[mark] != self.cargo.fingerprints[mark]]:
                warnings.append(f"{_named(odd)}: {words}; `covey deploy update` sends the present ones")
        if stopped := [row["id"] for row in heard if row["status"] == "not running"]:
            warnings.append(f"{_named(stopped)}: the agent is not running; `covey deploy log` shows why")
        return {"drones": rows, "warnings": warnings, "failure": _summary(self.errors) if self.errors else None}


def _fitting(bundles: list[Bundle], drone: int, survey: Message) -> Bundle:
    arch, python = survey["platform"]
    for bundle in bundles:
        if (bundle.manifest.arch, bundle.manifest.python) == (arch, python):
            return bundle
    raise CoveyError(f"drone {drone} needs a --bundle from `covey deploy bundle --arch {arch} --python {python}`")


def _marks(release: Release | None) -> dict[str, object]:
    return {mark: release.get(mark) if release else None for mark in MARKS}


def _named(drones: list[int]) -> str:
    return f"drone{'s' * (len(drones) > 1)} {', '.join(map(str, drones))}"


def _summary(reasons: Mapping[int, str]) -> str:
    """The first reason, with every drone that has it, and which others have one."""
    first = reasons[min(reasons)]
    same, rest = (
        [drone for drone in sorted(reasons) if (reasons[drone] == first) == wanted] for wanted in (True, False)
    )
    return f"{_named(same)}: {first}" + (f"; {_named(rest)} failed too" if rest else "")
