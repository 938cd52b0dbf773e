"""The station's HTTP API, as a script calls it."""

import atexit
import contextlib
import json
import os
import urllib.error
import urllib.request
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

import msgspec

from onboard.errors import CoveyError

Row = dict[str, Any]
OPERATOR = f"script {os.getpid()}"  # one process is one operator, however many clients it makes


class RefusedError(CoveyError):
    def __init__(self, message: str, reply: Row) -> None:
        super().__init__(message)
        self.reply = reply


class Client:
    def __init__(self, url: str) -> None:
        """`url` is the address that a station printed, with its token."""
        self._origin, _, self._token = url.strip().partition("/#")
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # the token stays on this machine
        self._operating = False

    def get(self, what: str, body: Row | None = None, timeout: float = 15) -> Any:
        """One call of the HTTP API."""
        data = None if body is None else msgspec.json.encode(body, enc_hook=lambda value: value.tolist())
        headers = {"Authorization": f"Bearer {self._token}", "Covey-Operator": OPERATOR}
        request = urllib.request.Request(f"{self._origin}/api/{what}", data, headers)
        try:
            with self._opener.open(request, timeout=timeout) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            reply = (
                json.load(error) if error.headers.get_content_type() == "application/json" else {"error": str(error)}
            )
            if error.code == HTTPStatus.LOCKED:  # someone else is operating, which must not pass for a refusal
                raise CoveyError(reply["error"]) from None
            raise RefusedError(reply["error"], reply) from None
        except OSError:
            raise CoveyError(f"no station answers at {self._origin}; start `covey station` or `covey sitl`") from None

    def send(self, command: str, to: Iterable[int] = (), **fields: object) -> Row:
        """Give any command, and wait only for the answers."""
        reply = self._operate("commands", {"command": command, "to": list(to), **fields})
        if refused := {drone: why for drone, why in reply.get("answers", {}).items() if why != "accepted"}:
            raise RefusedError(f"{command}: " + ", ".join(f"drone {i} {why}" for i, why in refused.items()), reply)
        return reply

    def release(self) -> None:
        """Let someone else operate at once. This also happens when the script ends."""
        self._operating = False
        atexit.unregister(self.release)
        with contextlib.suppress(CoveyError):
            self.get("control", {"action": "release"})

    def _operate(self, what: str, body: Row) -> Row:
        if not self._operating:
            self._operating = True
            atexit.register(self.release)
        reply: Row = self.get(what, body)
        return reply
