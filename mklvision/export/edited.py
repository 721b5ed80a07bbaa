"""An output that its owner has edited, and that is about to be replaced."""

import logging
import shutil
from contextlib import closing, suppress
from pathlib import Path

from mklvision.base.database import RecordsUnavailable
from mklvision.base.errors import MklvisionError
from mklvision.base.files import replacing
from mklvision.base.records import open_records
from mklvision.export.recording import file_checksum
from mklvision.labels.formats.files import read_file
from mklvision.labels.formats.own import OWN_OUTPUT
from mklvision.labels.history import History
from mklvision.labels.intake import take_batches

logger = logging.getLogger(__name__)


def take_edits(path: Path) -> None:
    """Record the answers in the file. Any that were taken and then undone stay undone."""
    if not _is_edited(path):
        return
    try:
        parsed = read_file(path, {})
        if parsed.format == OWN_OUTPUT:
            for notice in parsed.notices[:3]:
                logger.warning(notice)
            with History() as history:
                batch = parsed.batches[0]._replace(again=False)
                take_batches(
                    history, [batch], [e.path for e in parsed.entries if e.path and e.is_labelled]
                )
    except MklvisionError as error:
        logger.warning(f"Took no answers from the old {path}. {error}")


def keep_if_edited(path: Path) -> None:
    if _is_edited(path):
        kept = path.with_name(f"{path.stem}-edited-{file_checksum(path)[:8]}{path.suffix}")
        with replacing(kept) as temporary:
            shutil.copy2(path, temporary)
        logger.warning(f"{path} was not as we wrote it, so it is kept as {kept}.")


def _is_edited(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with suppress(RecordsUnavailable), closing(open_records()) as records:
        return not records.read("SELECT 1 FROM runs WHERE checksum = ?", file_checksum(path))
    return True
