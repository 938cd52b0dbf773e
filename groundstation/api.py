"""The HTTP and WebSocket API, which the page and scripts share. The guard in web.py runs before each handler."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from aiohttp import WSMsgType, web

from groundstation import flight, planning, views
from groundstation.desk import Desk
from groundstation.recording import SUFFIX
from groundstation.requests import Request
from groundstation.worker import Worker
from onboard.errors import CoveyError
from onboard.fleet import TICK
from onboard.orders import Stream

MAX_REQUEST_BYTES, MAX_NAME = 65_536, 64
PING = 2.0  # s; a tablet that leaves the network never closes its stream
ROLE = web.RequestKey("role", str)
_REQUESTS: msgspec.json.Decoder[Request] = msgspec.json.Decoder(Request)


class Handover(msgspec.Struct, forbid_unknown_fields=True):
    action: Literal["take", "seize", "release"]


class Window(msgspec.Struct):
    time: Annotated[float, msgspec.Meta(ge=0, le=1e12)]  # s of fleet time, of the last state
    count: Annotated[int, msgspec.Meta(ge=1, le=120)] = 1
    step: Annotated[float, msgspec.Meta(ge=0.05, le=3600)] = 1.0  # s


def reply(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")


def operator_name(request: web.Request) -> str:
    name = request.headers.get("Covey-Operator") or request.query.get("operator") or "unnamed script"
    if len(name) > MAX_NAME or not name.isprintable():
        raise CoveyError(f"Covey-Operator: give a name of at most {MAX_NAME} printable characters")
    return name


def admit(request: web.Request, role: str, desk: Desk | None) -> None:
    """Any request from the operator shows that they are still there."""
    request[ROLE] = role
    if desk and role == "operator":
        desk.control.touch(time.monotonic(), operator_name(request))


class Live:
    def __init__(self, desk: Desk, worker: Worker) -> None:
        self.desk, self.station, self.worker = desk, desk.station, worker

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/fleet", self.fleet),
            web.get("/api/state", self.state),
            web.get("/api/preflight", self.preflight),
            web.get("/api/stream", self.stream),
            web.post("/api/commands", self.command),
            web.post("/api/control", self.control),
            web.post("/api/missions", self.mission),
        ]

    async def fleet(self, request: web.Request) -> web.Response:
        return reply(self.station.fleet)

    async def state(self, request: web.Request) -> web.Response:
        return reply(self.desk.state())

    async def preflight(self, request: web.Request) -> web.Response:
        return reply(views.preflight(self.station))

    async def command(self, request: web.Request) -> web.Response:
        asked, name = _REQUESTS.decode(await request.read()), operator_name(request)
        ticket = self.desk.operate(asked, name)
        if isinstance(ticket.order.command, Stream):
            return reply({"id": ticket.order.id, "command": ticket.name})
        while ticket.open(self.station.now) and request.query.get("wait") != "false":
            self.desk.control.touch(time.monotonic(), name)
            await asyncio.sleep(TICK / 2)
        return reply(ticket.view(self.station.now))

    async def control(self, request: web.Request) -> web.Response:
        action, name = msgspec.json.decode(await request.read(), type=Handover).action, operator_name(request)
        if action == "release":
            self.desk.leave(name)
        else:
            self.desk.take(name, force=action == "seize")
        return reply({"operator": self.desk.control.holder(time.monotonic())})

    async def mission(self, request: web.Request) -> web.Response:
        upload = msgspec.convert(dict(request.query), planning.Upload, strict=False)
        if (request.content_length or 0) > planning.MAX_FILE_BYTES:
            raise CoveyError(f"{upload.name}: larger than {planning.MAX_FILE_BYTES:,} bytes; fly it with `covey fly`")
        data = await request.clone(client_max_size=planning.MAX_FILE_BYTES + 1).read()
        return reply(await planning.plan(self.worker, self.station, upload, data))

    async def stream(self, request: web.Request) -> web.StreamResponse:
        named = request[ROLE] == "operator" and ("operator" in request.query or "Covey-Operator" in request.headers)
        name = operator_name(request) if named else None
        channel = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, heartbeat=PING, compress=False)
        await channel.prepare(request)

        async def push() -> None:
            with contextlib.suppress(ConnectionError):
                while True:
                    changed = self.desk.changed
                    await channel.send_frame(self.desk.encoded(), WSMsgType.TEXT)
                    if name:
                        self.desk.control.touch(time.monotonic(), name)
                    await changed.wait()

        pushing = asyncio.ensure_future(push())
        try:
            async for _ in channel:  # it carries nothing this way, but reading notices the end
                pass
        finally:
            pushing.cancel()
            if name:
                self.desk.leave(name)
        return channel


class Archive:
    """The recordings that lie beside the present one."""

    def __init__(self, recording: Path, live: bool, worker: Worker) -> None:
        self.recording, self.live, self.worker = recording, live, worker

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/session", self.session),
            web.get("/api/flights/{name}", self.summary),
            web.get("/api/flights/{name}/states", self.states),
        ]

    async def session(self, request: web.Request) -> web.Response:
        flights = sorted(self._paths(), reverse=True)
        return reply({"role": request[ROLE], "live": self.live, "flight": self.recording.name, "flights": flights})

    async def summary(self, request: web.Request) -> web.Response:
        return reply(await self.worker.run(_summary, self._path(request)))

    async def states(self, request: web.Request) -> web.Response:
        window = msgspec.convert(dict(request.query), Window, strict=False)
        stamps = [round(1000 * (window.time - back * window.step)) for back in reversed(range(window.count))]
        return reply(msgspec.Raw(await self.worker.run(_states, self._path(request), stamps)))

    def _paths(self) -> dict[str, Path]:
        return {path.name: path for path in (self.recording, *self.recording.parent.glob("*" + SUFFIX))}

    def _path(self, request: web.Request) -> Path:
        if (path := self._paths().get(request.match_info["name"])) is None:
            raise CoveyError("there is no recording of that name; /api/session lists them")
        return path


def _summary(path: Path) -> dict[str, object]:
    with flight.opened(path) as recorded:
        start, end = (stamp / 1000 for stamp in recorded.span())
        marks = [{"time": given.order.id / 1000, "command": given.name} for given in recorded.orders()]
    return {"software": recorded.software, "fleet": recorded.fleet, "start": start, "end": end, "marks": marks}


def _states(path: Path, stamps: list[int]) -> bytes:
    with flight.opened(path) as recorded:
        return msgspec.json.encode(list(recorded.states(stamps)))
