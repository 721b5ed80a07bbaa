"""Who may ask, and for how much. It is decided before a request's body is read."""

import base64
import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mklapps.server.limits import Refusal

_OPEN = ("/", "/health", "/ready", "/docs", "/openapi.json", "/static-offline-docs")
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def refuse(refusal: Refusal) -> JSONResponse:
    detail = str(refusal).encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, refusal.status, _ADVICE.get(refusal.status))


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, megabytes: int) -> None:
        self._app, self._token, self._most = app, token, megabytes * 10**6
        self._too_large = f"A request may hold {megabytes} MB. Send fewer or smaller pictures."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._check(scope)):
            await refuse(refusal)(scope, receive, send)
            return
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._most:
                raise HTTPException(413, self._too_large)  # the one that FastAPI lets through
            return message

        await self._app(scope, counting, send)

    def _check(self, scope: Scope) -> Refusal | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A page can point a name of its own at loopback. It cannot know a token.
        if self._token is None and not is_loopback(_hostname(host)):
            return Refusal(403, "Call this server as localhost, or start it with a token.")
        foreign = origin is not None and origin.lower().partition("://")[2] != host
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-mode") != "navigate" or scope["method"] != "GET"
        )
        if foreign or embedded:
            return Refusal(403, "Other web pages may not call this server. Call it from a program.")
        is_open = "/" + scope["path"].split("/")[1] in _OPEN if "/" in scope["path"] else False
        if (
            self._token
            and not is_open
            and not secrets.compare_digest(
                _offered(headers.get("authorization", "")), self._token.encode()
            )
        ):
            return Refusal(401, "Send the server's token as `Authorization: Bearer TOKEN`.")
        if int(headers.get("content-length", 0)) > self._most:
            return Refusal(413, self._too_large)
        return None


def _hostname(host: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname
    return None


def _offered(authorization: str) -> bytes:
    """Return the token of a header. Label Studio can send it only as a Basic password."""
    scheme, _, value = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""
