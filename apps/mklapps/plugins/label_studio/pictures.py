"""Fetching a task's picture: from Label Studio, or from a store that the operator named.

A task's text is anybody's. It can name no local file, no other host, and no page of the API.
"""

import base64
import binascii
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

import httpx

from mklapps.plugins.label_studio.client import Studio
from mklapps.server.guard import is_loopback
from mklvision.base import UnreadablePicture
from mklvision.pictures import Upload

MAX_BYTES = 512 * 10**6

_SERVED = re.compile(
    r"/(data/(upload|local-files)/|storage-data/uploaded/|static/samples/"
    r"|(tasks|projects)/\d+/(resolve|presign)/)"
)
_IN_CLOUD = ("s3://", "gs://", "azure-blob://")
_REDIRECTS = 3


def fetch(studio: Studio, address: object, task: int) -> Upload:
    if not isinstance(address, str) or not (address := address.strip()):
        raise UnreadablePicture("the task names no picture")
    try:
        if address.startswith("data:"):
            return Upload(base64.b64decode(address.partition(";base64,")[2]), f"task {task}")
        name = PurePosixPath(unquote(address.partition("?d=")[2] or address.partition("?")[0])).name
        url = _resolve(studio, address, task)
        for _ in range(_REDIRECTS):
            headers = _permit(studio, url)
            # Built by hand, as the client would add Label Studio's cookies for any port.
            request = httpx.Request("GET", url, headers=headers)
            request.extensions["timeout"] = httpx.Timeout(30).as_dict()
            answer = studio.http.send(request, stream=True)
            try:
                if not answer.has_redirect_location:
                    return Upload(_body(answer, url), name)
                url = url.join(answer.headers["location"])
            finally:
                answer.close()
        raise UnreadablePicture("its address leads in circles")
    except (httpx.HTTPError, httpx.InvalidURL, binascii.Error, ValueError) as error:
        raise UnreadablePicture(f"it could not be fetched ({type(error).__name__})") from None


def _resolve(studio: Studio, address: str, task: int) -> httpx.URL:
    base = httpx.URL(studio.address)
    if address.startswith(_IN_CLOUD):
        coded = base64.urlsafe_b64encode(address.encode()).decode()
        return httpx.URL(f"{base}/tasks/{task}/resolve/", params={"fileuri": coded})
    if address.startswith("upload/"):  # Label Studio's own files, when it keeps them in a cloud
        return httpx.URL(f"{base}/storage-data/uploaded/", params={"filepath": address})
    if _SERVED.match(address):
        return httpx.URL(studio.address + address)
    url = base.join(address)
    # Label Studio may call itself localhost where the operator wrote 127.0.0.1.
    same = is_loopback(url.host) and is_loopback(base.host) and url.port == base.port
    return url.copy_with(host=base.host) if same else url


def _permit(studio: Studio, url: httpx.URL) -> dict[str, str]:
    """Return the headers for an address that may be asked."""
    if ".." not in re.split(r"[/\\]", url.path):
        if (rest := _below(url, studio.address)) is not None and _SERVED.match(rest):
            return studio.authorization()
        if any(_below(url, place) is not None for place in studio.storage):
            return {}
    if url.scheme in ("http", "https") and _below(url, studio.address) is None:
        origin = f"{url.scheme}://{url.netloc.decode()}"
        raise UnreadablePicture(f"it is at {origin}; if you trust that, add --storage {origin}")
    raise UnreadablePicture(
        "Label Studio does not serve it; upload it, or add its folder as a storage of the project"
    )


def _below(url: httpx.URL, place: str) -> str | None:
    """Return the rest of the path if the address is inside a place."""
    base = httpx.URL(place)
    start = base.path.rstrip("/")
    inside = (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
    return url.path[len(start) :] if inside and url.path.startswith(start + "/") else None


def _body(answer: httpx.Response, url: httpx.URL) -> bytes:
    if not answer.is_success:
        raise UnreadablePicture(
            f"{url.host} answered {answer.status_code}; check that it shows in Label Studio"
        )
    data = bytearray()
    for part in answer.iter_bytes():
        data += part
        if len(data) > MAX_BYTES:
            raise UnreadablePicture(f"it is larger than {MAX_BYTES // 10**6} MB")
    return bytes(data)
