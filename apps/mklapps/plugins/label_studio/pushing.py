"""Storing predictions for all of a project's tasks. Label Studio's own asking is far slower."""

import logging
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from mklapps.plugins.label_studio.client import Studio
from mklapps.plugins.label_studio.form import Form, read_form
from mklapps.plugins.label_studio.names import named_version, names_of
from mklapps.plugins.label_studio.pictures import fetch
from mklapps.plugins.label_studio.predicting import Predictor
from mklapps.plugins.label_studio.projects import (
    given_version,
    is_ours,
    uid_of,
    version_name,
    versions_of,
)
from mklapps.plugins.label_studio.versions import Versions
from mklapps.server.naming import from_names
from mklkernels.parallel import thread_map
from mklvision import MklvisionError, Tagger
from mklvision.base import Config, Progress, UnreadablePicture
from mklvision.pictures import Upload

logger = logging.getLogger("mklvision")

_BATCH = 250


class Pushed(NamedTuple):
    version: str
    stored: int
    current: int
    """Tasks that had this model's prediction already."""
    removed: int


def push(
    studio: Studio, number: int, given: Tagger | None, config: Config, progress: Progress
) -> Pushed:
    """Use the `given` model, or the project's own, or else the choices' names with `config`.

    A run that was stopped is carried on.
    """
    project = studio.project(number)
    form, versions = read_form(project["label_config"]), versions_of(uid_of(project))
    earlier = studio.call("GET", f"/api/predictions/?project={number}")
    if given is not None:
        tagger, name = given, given_version(given, form)
    else:
        tagger, name = _own_model(form, versions, config, {p["model_version"] for p in earlier})
    if not (predictor := Predictor(form, tagger)).own:
        raise MklvisionError(
            f"The project has none of the model's tags: it has {', '.join(form.tags[:5])}, and "
            f"the model has {', '.join(tagger.tags[:5])}. Name them alike."
        )
    if predictor.needs_maps:
        raise MklvisionError(f"The project asks for boxes. {predictor.why_no_boxes}")
    if predictor.why_no_boxes:
        logger.warning(f"The predictions get no boxes. {predictor.why_no_boxes}")
    done = {p["task"] for p in earlier if p["model_version"] == name}
    tasks = [task for task in studio.tasks(number, False) if task["id"] not in done]
    fetched: deque[int] = deque()

    def get(task: dict[str, Any]) -> tuple[int, Upload | None]:
        try:
            return task["id"], fetch(studio, form.picture(task), task["id"])
        except UnreadablePicture as error:
            logger.warning(f"Skipped task {task['id']}: {error}")
            return task["id"], None

    def pictures() -> Iterator[Upload]:
        for task, picture in progress(thread_map(get, tasks, 4), "Tagging tasks", len(tasks)):
            if picture is not None:
                fetched.append(task)
                yield picture

    answered = ((fetched.popleft(), located) for located in predictor.work.stream(pictures()))
    predictions = (
        predictor.prediction(located) | {"task": task, "model_version": name}
        for task, located in answered
        if located.annotation.error is None
    )
    stored = 0
    while batch := list(islice(predictions, _BATCH)):
        studio.call("POST", f"/api/projects/{number}/import/predictions", batch)
        stored += len(batch)
        done.update(prediction["task"] for prediction in batch)
    if tasks and not done:
        raise MklvisionError("None of the tasks' pictures can be read, so nothing was changed.")
    stale = [p for p in earlier if is_ours(p["model_version"]) and p["model_version"] != name]
    removed = _remove(studio, number, stale, done)
    if done and (not project["model_version"] or is_ours(project["model_version"])):
        studio.call("PATCH", f"/api/projects/{number}/", {"model_version": name})
    return Pushed(name, stored, len(done) - stored, removed)


def _own_model(
    form: Form, versions: Versions, config: Config, stored: set[str]
) -> tuple[Tagger, str]:
    """Return a project's tagger and its name. `stored` names the predictions that are there."""
    if version := versions.current:
        name = version_name(version.number, version.fingerprint, form)
        return Tagger.load(versions.path(version)), name
    # Names must not replace the predictions of a model that was trained on another machine.
    trained = any(is_ours(name) and not name.startswith("mklvision-0-") for name in stored)
    if (names := names_of(form, config)) and (versions.history().made or not trained):
        return from_names(config, names), named_version(form, config, names)
    why = "" if names else ", and its choices cannot be given by name with these settings"
    raise MklvisionError(
        f"This project has no trained model here{why}. Run this where its server runs, or name a "
        "model file with --model."
    )


def _remove(studio: Studio, number: int, stale: list[dict[str, Any]], done: set[int]) -> int:
    """Remove the stale predictions that have a successor: a whole version at once, if all do."""
    partly = {p["model_version"] for p in stale if p["task"] not in done}
    for name in sorted({p["model_version"] for p in stale} - partly):
        studio.call("DELETE", f"/api/projects/{number}/model-versions/", {"model_version": name})
    for prediction in stale:
        if prediction["model_version"] in partly and prediction["task"] in done:
            studio.call("DELETE", f"/api/predictions/{prediction['id']}/")
    return sum(prediction["task"] in done for prediction in stale)
