"""Training one project's model from its annotations."""

import logging
from pathlib import Path

from mklapps.plugins.label_studio.boxes import read_boxes
from mklapps.plugins.label_studio.client import Studio
from mklapps.plugins.label_studio.form import Form, read_form
from mklapps.plugins.label_studio.labels import Task, note_choices, read_labels
from mklapps.plugins.label_studio.names import names_of
from mklapps.plugins.label_studio.pictures import fetch
from mklapps.plugins.label_studio.predicting import Predictor
from mklapps.plugins.label_studio.projects import uid_of, versions_of
from mklapps.server.naming import from_names
from mklkernels.parallel import thread_map
from mklvision import Dataset, MklvisionError, Tagger
from mklvision.base import Config, UnreadablePicture, cache_folder, key_of, replacing
from mklvision.labels import YES
from mklvision.pictures import is_raw

logger = logging.getLogger("mklvision")

_FOR_BOXES = 0.05
"""How much lower the mAP of a model may be that brings new boxes. The mAP cannot show their use."""


def retrain(studio: Studio, number: int, config: Config, start: Tagger | None) -> str | None:
    """Return what happened, or None if the labels and boxes are those of last time."""
    project = studio.project(number)
    form, versions = read_form(project["label_config"]), versions_of(uid_of(project))
    tasks, labels = read_labels(form, studio.tasks(number, True), note_choices(versions, form))
    folder = cache_folder() / "label-studio" / uid_of(project)
    names = names_of(form, config)
    try:
        if not tasks or (names and not (labels == YES).any()):
            done = "chosen a tag" if tasks else "annotated a task"
            advice = "Until then, names decide." if names else "Label three or more for a tag."
            raise MklvisionError(f"No person has {done} yet. {advice}")
        paths = _copies(studio, form, tasks, folder)
        rows = [row for row, path in enumerate(paths) if path]
        pictures = [path for path in paths if path]
        files = [picture.name for picture in pictures]
        boxes = read_boxes(form, [tasks[row] for row in rows])
        dataset = Dataset(pictures, form.tags, labels[rows]).with_boxes(boxes)
        drawn = [repr(dataset.boxes)] if dataset.boxes else []
        state = key_of(files, form.tags, labels[rows].tobytes(), config, names, *drawn)
        if state == versions.history().labels:
            return None
        given = _in_form(form, start)
        if given is not None and given.model.detector:  # a classifier would miss new defects
            new = given.retrain(dataset)[0]
        else:
            new = Tagger.train(dataset, config, names=names)
        needed = list[str]()
        if (current := versions.current) is not None:
            old = Tagger.load(versions.path(current))
        elif given is not None:
            old, needed = given, [tag for tag in given.tags if tag in form.tags]
        elif names:
            old = from_names(config, names)
        else:
            return versions.offer(new, None, state)
        tolerance = _FOR_BOXES if _brings_boxes(form, old, new) else 0
        return versions.offer(new, old.compare(new, dataset, needed), state, tolerance)
    except MklvisionError as error:
        with versions.changing() as history:
            history.outcome = f"Not trained. {error}"
            return history.outcome


def _in_form(form: Form, tagger: Tagger | None) -> Tagger | None:
    """Return the tagger with the form's names for its tags, if it can predict any."""
    if tagger is None or not (predictor := Predictor(form, tagger)).is_useful:
        return None
    return tagger.renamed(predictor.own)


def _brings_boxes(form: Form, old: Tagger, new: Tagger) -> bool:
    """Tell whether only the new model gives boxes, or it learned from some that the old did not."""
    if not form.drawn or new.model.locator is None:
        return False
    known = old.model.boxes
    return old.model.locator is None or any(
        list(boxes) != list(known.get(digest, ())) for digest, boxes in new.model.boxes.items()
    )


def _copies(studio: Studio, form: Form, tasks: list[Task], folder: Path) -> list[Path | None]:
    """Return a local copy of each task's picture. Copies that no task needs any more go."""
    folder.mkdir(parents=True, exist_ok=True)
    failures: list[str] = []

    def copy(task: Task) -> Path | None:
        address = str(form.picture(task))
        ending = "." + address.rpartition(".")[2].lower() if is_raw(address) else ""
        if not (path := folder / (key_of(task["id"], address) + ending)).exists():
            try:
                picture = fetch(studio, form.picture(task), task["id"])
            except UnreadablePicture as error:
                failures.append(f"task {task['id']}: {error}")
                return None
            with replacing(path) as temporary:
                temporary.write_bytes(picture.data)
        return path

    paths = list(thread_map(copy, tasks, 4))
    if len(failures) == len(tasks):
        raise MklvisionError(f"No picture could be fetched ({failures[0]}).")
    if failures:
        logger.warning(f"Left out {len(failures)} tasks, such as {failures[0]}.")
    for path in set(folder.iterdir()) - set(paths):
        path.unlink(missing_ok=True)
    return paths
