"""The noes that owners give by taking our tags out in a photo program."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mklvision.base.documents import read_bytes
from mklvision.base.errors import MklvisionError
from mklvision.base.remote import is_remote
from mklvision.base.wording import counted
from mklvision.labels.answers import NO, Answer, Batch
from mklvision.labels.history import History
from mklvision.labels.xmp.keywords import Keywords
from mklvision.labels.xmp.ledger import Change, Ledger, content_hash
from mklvision.pictures.shots import Shots

logger = logging.getLogger(__name__)


REMOVALS = "tags removed in a photo program"


def rejections(digest: str, keywords: Keywords, files: Iterable[Path]) -> list[Answer]:
    """Return a picture's answers, from the keywords that were read from `files`."""
    if not keywords.rejected:
        return []
    saved = max(file.stat().st_mtime for file in files if file.exists())
    return [
        Answer(digest, tag, NO, max(saved, added.time), f"keyword {added.time:.6f}", True)
        for tag, added in keywords.rejected.items()
    ]


class Removals:
    """Records the noes that one run meets in sidecars, as one action. Close it after use."""

    def __init__(self, history: History) -> None:
        self._history, self._shots = history, Shots()
        self._action = self._taken = 0
        self._ledger: Ledger | None = None

    def check(self, digest: str, picture: Path) -> None:
        """Take the noes in a picture's sidecars. One that is as we wrote it is not parsed."""
        for name in () if is_remote(picture) else (f"{picture}.xmp", picture.with_suffix(".xmp")):
            with suppress(MklvisionError, OSError):  # writing sidecars reports a damaged one
                if os.path.isfile(name) and b"mklvision" in (data := read_bytes(Path(name))):  # noqa: PTH113
                    self._ledger, path = self._ledger or Ledger(), Path(name)
                    if (self._ledger.recall(path) or Change()).checksum == content_hash(data):
                        continue
                    keywords = self._ledger.keywords(path)
                    if keywords.rejected and path in self._shots.of(picture).sidecars:
                        self.take(digest, picture, keywords, [path])

    def take(self, digest: str, picture: Path, keywords: Keywords, files: Iterable[Path]) -> None:
        batch = Batch("sidecar", REMOVALS, rejections(digest, keywords, files), picture.parent)
        self._action, taken = self._history.take(batch, self._action)
        if taken:
            self._history.files.remember({digest: picture})
            self._taken += taken

    def close(self) -> None:
        if self._ledger is not None:
            self._ledger.close()
        if self._taken:
            logger.info(
                f"Took {counted(self._taken, 'answer')} from tags that were removed in a photo "
                f"program. `mklvision answers undo {self._action}` takes that back."
            )
