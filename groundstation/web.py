"""The page and its API, on loopback. Scripts use the same API; docs/station.md describes it."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from groundstation import views
from groundstation.requests import Request, Steer
from groundstation.station import Station, UnconfirmedError
from groundstation.tickets import Ticket
from onboard.errors import CoveyError
from onboard.fleet import TICK

PORT = 8470
PAGE = Path(__file__).with_name("page")
MAX_REQUEST_BYTES = 65_536
STREAM_PERIOD = 0.1  # s
_REQUESTS: msgspec.json.Decoder[Request] = msgspec.json.Decoder(Request)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        raise CoveyError(
            f"port {port} is busy or not allowed; stop the other station, or choose one with --port"
        ) from None


def _json(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")


@contextlib.asynccontextmanager
async def serve(listener: socket.socket, station: Station, command: Callable[[Request], Ticket]) -> AsyncIterator[str]:
    """Serve until the block ends. Gives the page's address, whose fragment is the token."""
    token, origin = secrets.token_urlsafe(16), f"http://127.0.0.1:{listener.getsockname()[1]}"

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any page in the operator's browser can reach loopback, so being local proves nothing.
        given = request.headers.get("Authorization", "").removeprefix("Bearer ") or request.query.get("token", "")
        genuine = given.isascii() and secrets.compare_digest(given, token)
        if request.path.startswith("/api/") and not (genuine and request.headers.get("Origin", origin) == origin):
            return _json({"error": "open the address that the station printed, with its token"}, 403)
        return await handler(request)

    async def page(request: web.Request) -> web.StreamResponse:
        return web.FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": "default-src 'self'"})

    async def fleet(request: web.Request) -> web.Response:
        return _json(station.fleet)

    async def state(request: web.Request) -> web.Response:
        return _json(views.state(station))

    async def preflight(request: web.Request) -> web.Response:
        return _json(views.preflight(station))

    async def order(request: web.Request) -> web.Response:
        try:
            asked = _REQUESTS.decode(await request.read())
            ticket = command(asked)
        except UnconfirmedError as error:
            return _json({"error": str(error), "confirm": error.code}, 409)
        except (msgspec.DecodeError, UnicodeError, CoveyError) as error:
            return _json({"error": str(error)}, 400)
        if isinstance(asked, Steer):
            return _json({"id": ticket.order.id, "command": ticket.name})
        while ticket.open(station.now):
            await asyncio.sleep(TICK / 2)
        return _json(ticket.view(station.now))

    async def stream(request: web.Request) -> web.StreamResponse:
        channel = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES)
        await channel.prepare(request)
        with contextlib.suppress(ConnectionError):
            while not channel.closed:
                await channel.send_str(msgspec.json.encode(views.state(station)).decode())
                with contextlib.suppress(asyncio.TimeoutError):
                    await channel.receive(STREAM_PERIOD)
        return channel

    app = web.Application(middlewares=[guard], client_max_size=MAX_REQUEST_BYTES)
    app.add_routes(
        [
            web.get("/", page),
            web.static("/page", PAGE),
            web.get("/api/fleet", fleet),
            web.get("/api/state", state),
            web.get("/api/preflight", preflight),
            web.get("/api/stream", stream),
            web.post("/api/commands", order),
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"{origin}/#{token}"
    finally:
        await runner.cleanup()
