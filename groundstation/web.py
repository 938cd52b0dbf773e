"""The web server: the page, and the guard in front of the API. docs/station.md describes both."""

import contextlib
import errno
import hmac
import ipaddress
import secrets
import socket
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from groundstation import api
from groundstation.control import BusyError
from groundstation.desk import Desk
from groundstation.learning.swarm.teacher import Teacher
from groundstation.station import UnconfirmedError
from groundstation.worker import Worker
from onboard.errors import CoveyError

PORT, LOOPBACK = 8470, "127.0.0.1"
PAGE = Path(__file__).with_name("page")
SEND_BUFFER = 131_072  # bytes; a slow viewer skips states instead of queueing them


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    try:
        if ipaddress.IPv4Address(host).is_unspecified:
            raise ValueError(host)
        listener = socket.create_server((host, port))
    except ValueError:
        raise CoveyError(f"--host {host}: give this machine's own IPv4 address on the tablet's network") from None
    except OSError as error:
        if error.errno == errno.EADDRNOTAVAIL:
            raise CoveyError(f"--host {host}: this machine has no such address; give one of its own") from None
        raise CoveyError(
            f"port {port} is busy or not allowed; stop the other station, or choose one with --port"
        ) from None
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
    return listener


@contextlib.asynccontextmanager
async def serve(
    listener: socket.socket, recording: Path, desk: Desk | None = None, token: str | None = None
) -> AsyncIterator[tuple[str, str]]:
    """Serve until the block ends; without a desk, only replay. Gives the operator's address and the viewers'."""
    host, port = listener.getsockname()
    hosts = [f"{name}:{port}".removesuffix(":80") for name in [host, *["localhost"] * (host == LOOPBACK)]]
    origins = [f"http://{name}" for name in hosts]
    operator = token or secrets.token_urlsafe(16)
    tokens = {"operator": operator, "viewer": hmac.new(operator.encode(), b"viewer", "sha256").hexdigest()[:32]}
    sockets = " ".join(f"ws://{name}" for name in hosts)  # Safari does not count these as 'self'
    headers = {
        "Content-Security-Policy": f"default-src 'self'; connect-src 'self' {sockets}; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/api/"):
            return await handler(request)
        # Any page in the operator's browser can reach loopback, so being local proves nothing.
        given = request.headers.get("Authorization", "").removeprefix("Bearer ") or request.query.get("token", "")
        roles = [role for role, secret in tokens.items() if given.isascii() and secrets.compare_digest(given, secret)]
        if not roles or request.headers.get("Origin", origins[0]) not in origins:
            return api.reply({"error": "open the address that the station printed, with its token"}, 403)
        if roles != ["operator"] and request.method != "GET":
            return api.reply({"error": "this token only watches; commands need the operator's address"}, 403)
        try:
            api.admit(request, roles[0], desk)
            return await handler(request)
        except UnconfirmedError as error:
            return api.reply({"error": str(error), "confirm": error.code}, 409)
        except BusyError as error:
            return api.reply({"error": str(error)}, 423)
        except msgspec.ValidationError as error:
            return api.reply({"error": f"{error}; docs/station.md lists the fields and their values"}, 400)
        except (msgspec.DecodeError, UnicodeError, RecursionError, CoveyError) as error:
            return api.reply({"error": str(error)}, 400)

    async def page(request: web.Request) -> web.StreamResponse:
        return web.FileResponse(PAGE / "index.html")

    async def protect(request: web.Request, response: web.StreamResponse) -> None:
        for name, value in headers.items():
            response.headers.setdefault(name, value)

    app = web.Application(middlewares=[guard], client_max_size=api.MAX_REQUEST_BYTES)
    app.on_response_prepare.append(protect)
    reader, planner = Worker(), Worker()  # so that viewers' replays never delay the operator's mission
    app.add_routes([web.get("/", page), web.static("/page", PAGE)])
    app.add_routes(api.Archive(recording, bool(desk), reader).routes())
    if desk:
        teacher = Teacher(desk)
        app.add_routes([*api.Live(desk, planner).routes(), *teacher.routes()])
        app.cleanup_ctx.append(teacher.running)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"{origins[0]}/#{tokens['operator']}", f"{origins[0]}/#{tokens['viewer']}"
    finally:
        await runner.cleanup()
        reader.close()
        planner.close()
