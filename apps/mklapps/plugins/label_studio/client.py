"""Label Studio's API. Its token goes to that one address, and into no message."""

import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import httpx

from mklapps.server.guard import is_loopback
from mklapps.server.tokens import checked
from mklvision import MklvisionError

_GET_TOKEN = "Copy a token from Account & Settings in Label Studio into LABEL_STUDIO_API_KEY."
_BEARER_SECONDS = 240  # it lasts 300


class Rejected(MklvisionError):
    """Label Studio answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def parse_address(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip() if "://" in text else f"http://{text.strip()}")
        if url.scheme in ("http", "https") and url.host and not url.userinfo:
            return url.copy_with(query=None, fragment=None)
    raise MklvisionError("That is no web address. Write one like http://localhost:8080.")


def split_address(text: str) -> tuple[str, int | None]:
    """Return Label Studio's address and any project's number, from a page's address."""
    base, project = re.split(
        r"/projects(?:/(\d+))?(?:/.*)?$|$", str(parse_address(text)), maxsplit=1
    )[:2]
    return base.rstrip("/"), int(project) if project else None


def client_for(address: str) -> httpx.Client:
    # A proxy named in the environment has no business with what stays on this machine.
    local = is_loopback(httpx.URL(address).host)
    return httpx.Client(trust_env=not local, timeout=httpx.Timeout(600, connect=10))


class Studio:
    def __init__(self, address: str, token: str, storage: Sequence[str] = ()) -> None:
        self.address, self._token = address, token
        self.storage = [str(parse_address(place)) for place in storage]
        self.http = client_for(address)
        self._bearer, self._renewed, self._lock = "", 0.0, threading.Lock()

    @classmethod
    def at(cls, address: str, storage: Sequence[str] = ()) -> Self:
        base = split_address(address)[0]
        if not (token := os.environ.get("LABEL_STUDIO_API_KEY")):
            raise MklvisionError(f"There is no token for Label Studio. {_GET_TOKEN}")
        return cls(base, checked(token, "LABEL_STUDIO_API_KEY"), storage)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.address, self._token, self.storage)

    def authorization(self) -> dict[str, str]:
        """Return the header. A personal access token, which is a JWT, buys a short-lived one."""
        if self._token.count(".") != 2:
            return {"Authorization": f"Token {self._token}"}
        with self._lock:
            if not self._bearer or time.monotonic() - self._renewed > _BEARER_SECONDS:
                answer = self._send("POST", "/api/token/refresh/", json={"refresh": self._token})
                self._bearer, self._renewed = answer["access"], time.monotonic()
            return {"Authorization": f"Bearer {self._bearer}"}

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return self._send(method, path, json=body, headers=self.authorization())

    def version(self) -> str:
        try:
            return str(self._send("GET", "/api/version/", timeout=20)["release"])
        except Rejected, KeyError, TypeError:
            raise self._not_label_studio() from None

    def project(self, number: int) -> dict[str, Any]:
        try:
            return dict(self.call("GET", f"/api/projects/{number}/"))
        except Rejected as error:
            if error.status != 404:
                raise
            raise MklvisionError(
                f"Label Studio has no project {number} that this token may see. "
                "Copy the address from the project's page."
            ) from None

    def tasks(self, project: int, labelled_only: bool) -> list[dict[str, Any]]:
        query = f"exportType=JSON&download_all_tasks={str(not labelled_only).lower()}"
        return list(self.call("GET", f"/api/projects/{project}/export?{query}"))

    def _send(self, method: str, path: str, **options: Any) -> Any:
        try:
            answer = self.http.request(method, self.address + path, **options)
        except httpx.HTTPError as error:
            raise MklvisionError(
                f"Label Studio does not answer at {self.address} ({error}). "
                "Start it, or correct the address."
            ) from None
        if answer.status_code == 401:
            raise Rejected(f"Label Studio refused the token. {_GET_TOKEN}", 401)
        if answer.is_redirect:
            raise self._not_label_studio()
        try:
            content = answer.json() if answer.content else None
        except ValueError:
            if answer.is_success:
                raise self._not_label_studio() from None
            content = None
        if not answer.is_success:
            said = content if isinstance(content, dict) else {}
            reason = said.get("validation_errors") or said.get("detail") or answer.reason_phrase
            raise Rejected(
                f"Label Studio refused {path.partition('?')[0]}: {str(reason)[:400]}",
                answer.status_code,
            )
        return content

    def _not_label_studio(self) -> MklvisionError:
        return MklvisionError(
            f"What answers at {self.address} is not Label Studio. Copy the address, with its "
            "http or https, from the browser."
        )
