"""From a multipart request to pictures and tags, within the limits."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from mklapps.server.limits import Limits, Refusal
from mklapps.server.queue import Queue
from mklvision.base import PictureTooLarge, UnreadablePicture
from mklvision.labels import levels, nested
from mklvision.pictures import Upload, opened

_LONGEST_TAG = 200  # characters; the network reads no further
_COMMAS = re.compile("[,\uff0c\u3001\u060c]")
_TAGS = {"type": "string", "description": "Tags to give by name instead, such as dog,beach."}
_FILES = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
_FORM = {"type": "object", "properties": {"files": _FILES, "tags": _TAGS}, "required": ["files"]}
BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}
"""For OpenAPI. FastAPI's own parsing takes no limit on the count."""


class Sent(NamedTuple):
    pictures: list[Upload]
    tags: list[str]
    """The text of each such field."""


@asynccontextmanager
async def uploaded(request: Request, limits: Limits, queue: Queue) -> AsyncIterator[Sent]:
    """Yield the pictures, with room held for them. Until there is room, large ones stay on disk."""
    try:
        form = await request.form(max_files=limits.files)
    except HTTPException as error:
        if error.detail.startswith("Too many files"):
            raise Refusal(413, f"A request may hold {limits.files} files. Send fewer.") from None
        raise
    try:
        files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
        sent = [v for k, v in form.multi_items() if k == "files" or isinstance(v, UploadFile)]
        if not files or len(files) < len(sent):
            raise Refusal(422, "Send each picture in the field `files`, like curl -F files=@1.jpg.")
        with queue.room(len(files), sum(file.size or 0 for file in files)):
            pictures = await run_in_threadpool(lambda: [_read(file, limits) for file in files])
            yield Sent(pictures, [str(text) for text in form.getlist("tags") if text])
    finally:
        await form.close()


def tags_in(fields: list[str], limits: Limits) -> list[str]:
    """Return the tags that a request's fields name, each once."""
    parts = _COMMAS.split(",".join(fields), limits.tags + 1)
    if len(parts) - (not parts[-1].strip()) > limits.tags:
        raise Refusal(413, f"A request may name {limits.tags} tags. Name fewer.")
    if max(map(len, parts)) > _LONGEST_TAG:
        raise Refusal(413, f"A tag may have {_LONGEST_TAG} characters. Shorten it.")
    if not (tags := list(dict.fromkeys(filter(None, (nested(levels(p)) for p in parts))))):
        raise Refusal(422, "The field `tags` names no tag. Send it like curl -F tags=dog,beach.")
    return tags


def _read(file: UploadFile, limits: Limits) -> Upload:
    picture = Upload(file.file.read(), file.filename or "")
    if is_too_large(picture, limits):
        raise Refusal(
            413, f"{picture} has over {limits.megapixels} megapixels. Send a smaller copy."
        )
    return picture


def is_too_large(picture: Upload, limits: Limits) -> bool:
    with suppress(UnreadablePicture):  # it gets its own error later
        try:
            with opened(picture) as image:
                return image.width * image.height > limits.megapixels * 10**6
        except PictureTooLarge:
            return True
    return False
