"""The model in use, which follows its file."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from mklvision import MklvisionError, Tagger
from mklvision.pictures import signature

logger = logging.getLogger("mklvision")

_LOOK_EVERY = 0.25


def ready(tagger: Tagger, locate: bool = False) -> Tagger:
    """Tag a new picture, so that no request waits for the networks or fails.

    Maps may need one more network, which only `locate` loads.
    """
    run = tagger.locate if locate and tagger.model.locator else tagger.annotate
    run(np.random.default_rng().integers(0, 256, (64, 64, 3), np.uint8))
    return tagger


def ready_tagger(path: Path) -> Tagger:
    return ready(Tagger.load(path))


class Served:
    def __init__(self, model: Path | Tagger | None) -> None:
        self.swaps = self.refusals = 0
        self.problem: str | None = None
        """Why the file as it is now is not in use."""
        self.tagger: Tagger | None = None
        if isinstance(model, Tagger):
            self.tagger = ready(model)
        elif model is not None:
            seen, self.tagger = _look(model), ready_tagger(model)
            threading.Thread(target=self._follow, args=(model, seen), daemon=True).start()

    def _follow(self, path: Path, tried: object) -> None:
        seen = tried
        while True:
            time.sleep(_LOOK_EVERY)
            before, seen = seen, _look(path)
            if seen == before != tried:  # a file that still changes is being copied
                tried = seen
                self._swap(path)

    def _swap(self, path: Path) -> None:
        try:
            self.tagger, self.problem = ready_tagger(path), None
        except Exception as error:  # whatever it is, the old model must serve on
            self.problem = str(error) if isinstance(error, MklvisionError) else repr(error)
            self.refusals += 1
            logger.warning(f"Going on with the old model. {self.problem}")
        else:
            self.swaps += 1
            logger.info(f"Now serving the new {path}.")


def _look(path: Path) -> object:
    with suppress(OSError):
        return (stat := path.stat()).st_ino, signature(stat)
    return None
