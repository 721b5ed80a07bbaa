"""When to train. It happens in a process of its own, so that the server stays quick."""

import logging
import os
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from mklapps.plugins.label_studio.client import Studio
from mklapps.plugins.label_studio.training import retrain
from mklapps.server.processes import start_process
from mklapps.server.served import Served
from mklvision import MklvisionError, Tagger, load_config
from mklvision.base import Config

logger = logging.getLogger("mklvision")

_PAUSE, _PATIENCE = 5.0, 60.0  # after the last change, or at most after the first
_MOST_WAITING = 1000


class Trainer:
    def __init__(self, studio: Studio, served: Served, config: Config | None) -> None:
        self._studio, self._served, self._config = studio, served, config
        self._due: dict[int, tuple[float, float]] = {}
        self._lock = threading.Lock()
        self.busy_with: int | None = None
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def config(self) -> Config:
        """The settings of projects' models: the operator's, or else the served model's."""
        tagger = self._served.tagger
        return self._config or (tagger.model.config if tagger else load_config())

    def request(self, project: int, at_once: bool = False) -> None:
        with self._lock:
            now = time.monotonic()
            if project in self._due or len(self._due) < _MOST_WAITING:
                latest = now if at_once else self._due.get(project, (0, now + _PATIENCE))[1]
                self._due[project] = min(now + _PAUSE, latest), latest

    def is_pending(self, project: int) -> bool:
        with self._lock:
            return project in self._due or project == self.busy_with

    def _work(self) -> None:
        while True:
            time.sleep(0.2)
            with self._lock:
                project = min(self._due, key=self._due.__getitem__, default=None)
                if project is None or self._due[project][0] > time.monotonic():
                    continue
                del self._due[project]
                self.busy_with = project
            try:
                self._train(project)
            except (MklvisionError, OSError) as error:
                logger.warning(f"Project {project}: training could not start ({error}).")
            self.busy_with = None

    def _train(self, project: int) -> None:
        tagger, config, start = self._served.tagger, self.config, None
        with TemporaryDirectory(prefix="mklvision-") as folder:
            if tagger:  # its own file may have changed, or be damaged by now
                tagger.save(start := Path(folder, "start.mklv"), bundle=True)
            process = start_process(_run, self._studio, project, config, start)
            process.join()
        if process.exitcode:
            logger.warning(f"Project {project}: training was stopped. The old model serves on.")


def _run(studio: Studio, project: int, config: Config, start: Path | None) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        if outcome := retrain(studio, project, config, Tagger.load(start) if start else None):
            logger.info(f"Project {project}: {outcome}")
    except (MklvisionError, OSError) as error:
        logger.warning(f"Project {project}: {error}")
