"""The routes that Label Studio calls. Nothing in a request is trusted as a label or an address."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Path
from pydantic import BaseModel, Field, StrictInt

from mklapps.plugins.label_studio.client import Studio
from mklapps.plugins.label_studio.connecting import check_project
from mklapps.plugins.label_studio.form import Form, read_form
from mklapps.plugins.label_studio.labels import note_choices
from mklapps.plugins.label_studio.names import named_version, names_of
from mklapps.plugins.label_studio.pictures import fetch
from mklapps.plugins.label_studio.predicting import Predictor
from mklapps.plugins.label_studio.projects import (
    UID,
    UNTRAINED,
    given_version,
    version_name,
    versions_of,
)
from mklapps.plugins.label_studio.trainer import Trainer
from mklapps.server.answers import refusals
from mklapps.server.limits import Limits, Refusal
from mklapps.server.naming import NamedTaggers
from mklapps.server.queue import Queue
from mklapps.server.served import Served, ready_tagger
from mklapps.server.uploads import is_too_large
from mklvision import MklvisionError, Tagger
from mklvision.base import Config, PictureTooLarge
from mklvision.pictures import Upload

logger = logging.getLogger("mklvision")

_SECONDS = 85  # Label Studio waits 100, and then drops all the answers
_AT_ONCE, _LOADED = 8, 8
TRAINING_EVENTS = (
    *("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_DELETED"),
    *("TASKS_CREATED", "TASKS_DELETED", "PROJECT_UPDATED", "START_TRAINING"),
)


class Setup(BaseModel):
    project: str = Field(pattern=UID)
    config: str = Field(alias="schema")


class Task(BaseModel):
    id: StrictInt
    data: dict[str, Any]


class Predict(BaseModel):
    project: str = Field(pattern=UID)
    label_config: str
    tasks: list[Task]


class Project(BaseModel):
    id: StrictInt


class Event(BaseModel):
    action: str
    project: Project | None = None


class ModelVersion(BaseModel):
    model_version: str


class Predictions(ModelVersion):
    results: list[list[dict[str, Any]]] = Field(description="For each task, one or none.")


class Training(BaseModel):
    training: bool


class Checked(Training):
    label_studio: str
    findings: list[str]


class Backend:
    def __init__(
        self, studio: Studio, served: Served, named: NamedTaggers, queue: Queue, limits: Limits,
        config: Config | None,
    ) -> None:  # fmt: skip
        self._studio, self._served, self._queue, self._limits = studio, served, queue, limits
        self._named, self._trainer = named, Trainer(studio, served, config)
        self._load = lru_cache(_LOADED)(lambda path, fingerprint: ready_tagger(path))
        # Annotations may have come while the server was down.
        self._catch_up = lru_cache(1000)(self._trainer.request)
        self._warn_once = lru_cache(1000)(logger.warning)

    def router(self) -> APIRouter:
        router = APIRouter(tags=["Label Studio"], responses=refusals(400, 409, 422, 503))
        router.post("/setup")(self.setup)
        router.post("/predict")(self.predict)
        router.post("/webhook")(self.webhook)
        router.get("/v1/label-studio/{project}", responses=refusals(404))(self.check)
        return router

    def setup(self, request: Setup) -> ModelVersion:
        """Name the project's model."""
        form = _form(request.config)
        if (versions := versions_of(request.project)).folder.exists():
            note_choices(versions, form)
        self._catch_up(int(request.project.partition(".")[0]))
        return ModelVersion(model_version=self._model(request.project, form)[0])

    async def predict(self, request: Predict) -> Predictions:
        """Pre-annotate tasks."""
        form, end = _form(request.label_config), time.monotonic() + _SECONDS
        name, load = await asyncio.to_thread(self._model, request.project, form)
        results: list[list[dict[str, Any]]] = [[] for _ in request.tasks]
        waiting = enumerate(request.tasks)

        async def work(predictor: Predictor) -> None:
            for place, task in waiting:
                if time.monotonic() > end:
                    return
                try:
                    picture = await asyncio.to_thread(self._fetch, form, task)
                except MklvisionError as error:
                    logger.warning(f"Skipped task {task.id}: {error}")
                    continue
                (located,) = await self._queue.run(predictor.work, [picture])
                if located.annotation.error is None:
                    results[place] = [predictor.prediction(located) | {"model_version": name}]

        if load is not None:
            with self._queue.room(count := min(_AT_ONCE, len(results)), 0):
                try:
                    tagger = await asyncio.wait_for(load(), end - time.monotonic())
                except TimeoutError:
                    logger.warning("Gave no predictions, as the model is not ready yet.")
                else:
                    predictor = Predictor(form, tagger)
                    if predictor.why_no_boxes:
                        self._warn_once(f"{name} gives no boxes. {predictor.why_no_boxes}")
                    if not predictor.needs_maps:
                        await asyncio.gather(*(work(predictor) for _ in range(count)))
        return Predictions(model_version=name, results=results)

    async def webhook(self, event: Event) -> Training:
        """Note that labels may have changed. They are then read from Label Studio itself."""
        if event.project is None or event.action not in TRAINING_EVENTS:
            return Training(training=False)
        self._trainer.request(event.project.id, at_once=event.action == "START_TRAINING")
        return Training(training=True)

    def check(self, project: Annotated[int, Path(ge=1)]) -> Checked:
        """Check this server's way to a project and its pictures, and tell whether it trains."""
        try:
            findings = list(check_project(self._studio, project, self._trainer.config))
        except MklvisionError as error:
            raise Refusal(409, str(error)) from None
        pending = self._trainer.is_pending(project)
        return Checked(label_studio=self._studio.address, findings=findings, training=pending)

    def _model(self, uid: str, form: Form) -> tuple[str, Callable[[], Awaitable[Tagger]] | None]:
        """Return the name of a project's model, and what loads it: /setup cannot wait for that."""
        versions, start = versions_of(uid), self._served.tagger
        if version := versions.current:
            name = version_name(version.number, version.fingerprint, form)
            path = versions.path(version)
            return name, partial(asyncio.to_thread, self._load, path, version.fingerprint)
        if start and Predictor(form, start).is_useful:
            return given_version(start, form), lambda: asyncio.sleep(0, start)
        if names := names_of(form, config := self._trainer.config):
            with suppress(Refusal):  # /setup begins the work, and must not fail for a full queue
                self._named.get(config, names)
            name = named_version(form, config, names)
            return name, lambda: _by_names(self._named.get(config, names))
        return UNTRAINED, None

    def _fetch(self, form: Form, task: Task) -> Upload:
        picture = fetch(self._studio, form.picture(task.model_dump()), task.id)
        if is_too_large(picture, self._limits):
            raise PictureTooLarge(f"it has over {self._limits.megapixels} megapixels")
        return picture


async def _by_names(tagger: Future[Tagger]) -> Tagger:
    try:
        return await asyncio.wrap_future(tagger)
    except MklvisionError as error:
        logger.warning(f"Cannot predict by the choices' names. {error}")
        raise


def _form(config: str) -> Form:
    try:
        return read_form(config)
    except MklvisionError as error:
        raise Refusal(409, str(error)) from None
