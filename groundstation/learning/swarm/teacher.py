"""Fitting during a flight, and the API for it. The fit runs in another process, which alone loads scikit-learn."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from groundstation import api, flight
from groundstation.desk import Desk
from groundstation.learning.swarm.episodes import SCORED
from groundstation.learning.swarm.model import Model
from groundstation.samples import Sample
from groundstation.worker import Worker
from onboard.errors import CoveyError, naming
from onboard.fleet import Metres
lazy from groundstation.learning import logs
lazy from groundstation.learning.swarm import scoring
lazy from groundstation.learning.swarm.sections import sections
lazy from groundstation.learning.swarm.study import study
lazy from groundstation.report import HEAD

log = logging.getLogger(__name__)

LESSON = 15.0  # s of new steering or excitation that are worth a fit
MEMORY = 1_200_000  # ms of the recording that a fit reads
POLL = 0.5  # s
REPORT = "swarm.html"
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Goal(msgspec.Struct, forbid_unknown_fields=True):
    point: tuple[Metres, Metres]  # north, east


class Lesson(NamedTuple):
    model: Model | None  # None if the one that the station began with is still the better
    summary: dict[str, Any] | None
    lines: list[str]


class Teacher:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.foresight, self._worker = desk, desk.foresight, Worker()
        self._folder = desk.recording.path.with_name(desk.recording.path.name + ".fit")
        self._last, self._failure, self._reported = Lesson(None, None, []), "", False
        self._busy, self._learned = asyncio.Lock(), 0.0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/forecast", self.forecast),
            web.get("/api/model", self.model),
            web.get("/api/model/report", self.report),
            web.post("/api/model", self.fit),
            web.post("/api/assist", self.assist),
        ]

    async def running(self, app: web.Application) -> AsyncIterator[None]:
        watching = asyncio.ensure_future(self._watch())
        yield
        watching.cancel()
        self._worker.close()

    async def forecast(self, request: web.Request) -> web.Response:
        await self._just_ticked()
        ahead = self.foresight
        facts = {"forecast": ahead.forecast(), "lacking": ahead.lacking, "exciting": round(ahead.exciting, 1)}
        return api.reply(facts | self._status())

    async def model(self, request: web.Request) -> web.Response:
        return api.reply({"summary": self._last.summary, **self._status()})

    async def report(self, request: web.Request) -> web.StreamResponse:
        if not self._reported:
            raise CoveyError("there is no report yet; fit the model first")
        return web.FileResponse(self._folder / REPORT, headers={"Content-Security-Policy": REPORT_POLICY})

    async def fit(self, request: web.Request) -> web.Response:
        await self._fit(self._folder)
        self._reported = True
        return await self.model(request)

    async def assist(self, request: web.Request) -> web.Response:
        """One order to steer, like any other. Nothing here repeats it, so it lapses when the requests stop."""
        goal, name = msgspec.json.decode(await request.read(), type=Goal), api.operator_name(request)
        self.desk.take(name, force=False)
        steer, distance = self.foresight.guide(*goal.point)
        order = self.desk.command(steer, name).order
        return api.reply({"id": order.id, "velocity": steer.velocity, "distance": round(distance, 2)})

    def _status(self) -> dict[str, object]:
        report = str(self._folder / REPORT) if self._reported else None
        failure = self._failure or None
        return {"fitting": self._busy.locked(), "failure": failure, "lines": self._last.lines, "report": report}

    async def _just_ticked(self) -> None:
        """A forecast made right after a tick is over before the next is due."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.desk.changed.wait(), POLL)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            if self.foresight.driven - self._learned >= LESSON and not (self.foresight.exciting or self._busy.locked()):
                with contextlib.suppress(CoveyError):  # it is in the status, and the old model stays
                    await self._fit(None)

    async def _fit(self, folder: Path | None) -> None:
        async with self._busy:
            self._learned, given = self.foresight.driven, None if self._last.model else self.foresight.model
            try:
                self._last = await self._worker.run(learn, self.desk.recording.path, folder, given)
            except Exception as error:  # no fit is worth the flight's station
                if not isinstance(error, CoveyError):
                    log.exception("the fit failed")
                self._failure = str(error).removeprefix(f"{self.desk.recording.path.name}: ") or repr(error)
                raise CoveyError(self._failure) from None
            self.foresight.model, self._failure = self._last.model or given, ""


def learn(path: Path, folder: Path | None, given: Model | None) -> Lesson:
    """`folder` takes the model and its report. A model `given` from an earlier flight stays while it is the better."""
    with flight.opened(path) as recorded:
        last = recorded.span()[1]
        recent = recorded.db.execute("SELECT * FROM samples WHERE stamp BETWEEN ? AND ?", (last - MEMORY, last))
        orders = [each.order for each in recorded.orders(skip=["load"])]
        flown = logs.of_samples(path.name, recorded.fleet, itertools.starmap(Sample, recent), orders)
    found = study(flown, say=log.debug, curve=bool(folder))
    if folder:
        with naming(folder):
            folder.mkdir(exist_ok=True)
            (folder / REPORT).write_text(f"{HEAD}<title>The swarm's model</title>{sections(found)}</html>", "utf-8")
        found.model.save(folder)
    if given and tuple(given.ids) == found.flights.ids:
        scores = scoring.of_model(given, found.held_out), found.scores["covey"]
        if (errors := [scoring.rms(score.errors)[SCORED] for score in scores])[0] < errors[1]:
            kept = f"The forecast still uses the model that the station began with, which is {errors[0]:.2f} m off."
            return Lesson(None, found.summary(), [*found.lines(), kept])
    return Lesson(found.model, found.summary(), found.lines())
