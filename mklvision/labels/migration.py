"""The answers that releases before the history kept: in the records, and in the app's stores."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.base.records import open_records
from mklvision.labels.answers import UNDATED, Answer, Batch
from mklvision.labels.store_file import STORE_SUFFIX, StoreFile, stores_folder

logger = logging.getLogger(__name__)


def earlier_answers() -> Iterator[tuple[list[Batch], list[tuple[str, Path]]]]:
    """Yield each file's actions, and where its pictures are as (hash, path). The oldest is first.

    Their times were not kept. Where the two disagree, the app's answer won in its exports, so it
    counts as the later one.
    """
    with closing(open_records()) as records:
        if records.read("SELECT 1 FROM sqlite_master WHERE name = 'verdicts'"):
            verdicts = [
                Answer(d, t, v, UNDATED) for d, t, v in records.read("SELECT * FROM verdicts")
            ]
            written = records.read(
                "SELECT DISTINCT digest, folder, path FROM written JOIN runs ON run = id "
                "WHERE digest IN (SELECT digest FROM verdicts) ORDER BY run"
            )
            places = [(d, Path(os.fsdecode(p))) for d, p in records.read("SELECT * FROM places")]
            places += [(d, Path(os.fsdecode(folder), path)) for d, folder, path in written]
            yield [Batch("table", "corrections from an earlier release", verdicts)], places
    for path in sorted(stores_folder().glob(f"*{STORE_SUFFIX}")):
        try:
            with closing(StoreFile(path)) as store:
                batches, known = store.earlier_actions(), store.places()
        except MklvisionError as error:
            logger.warning(f"Took no answers from a label store. {error}")
            continue
        labelled = {answer.picture for batch in batches for answer in batch.answers}
        yield batches, [(digest, known[digest]) for digest in labelled if digest in known]
