"""From a multipart request to pictures, within the limits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from mklapps.server.limits import Limits, Refusal
from mklapps.server.queue import Queue
from mklvision.base import PictureTooLarge, UnreadablePicture
from mklvision.pictures import Upload, opened

_FILES = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
_FORM = {"type": "object", "properties": {"files": _FILES}, "required": ["files"]}
BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}
"""For OpenAPI. FastAPI's own parsing takes no limit on the count."""


@asynccontextmanager
async def uploaded(request: Request, limits: Limits, queue: Queue) -> AsyncIterator[list[Upload]]:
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
            yield await run_in_threadpool(lambda: [_read(file, limits) for file in files])
    finally:
        await form.close()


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
