"""Training one project's model from its annotations."""

import logging
from pathlib import Path

from mklapps.plugins.label_studio.client import Studio
from mklapps.plugins.label_studio.form import Form, read_form
from mklapps.plugins.label_studio.labels import Task, note_choices, read_labels
from mklapps.plugins.label_studio.names import names_of
from mklapps.plugins.label_studio.pictures import fetch
from mklapps.plugins.label_studio.projects import uid_of, versions_of
from mklapps.server.naming import from_names
from mklkernels.parallel import thread_map
from mklvision import Dataset, MklvisionError, Tagger
from mklvision.base import Config, UnreadablePicture, cache_folder, key_of, replacing
from mklvision.labels import YES
from mklvision.pictures import is_raw

logger = logging.getLogger("mklvision")


def retrain(studio: Studio, number: int, config: Config, start: Tagger | None) -> str | None:
    """Return what happened, or None if the labels are those of last time."""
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
        state = key_of(files, form.tags, labels[rows].tobytes(), config, names)
        if state == versions.history().labels:
            return None
        dataset = Dataset(pictures, form.tags, labels[rows])
        new, current = Tagger.train(dataset, config, names=names), versions.current
        if current is not None:
            against = Tagger.load(versions.path(current)).compare(new, dataset)
        elif start is not None and (own := form.match(start.tags)):
            against = start.renamed(own).compare(new, dataset, needed=own.values())
        elif names:
            against = from_names(config, names).compare(new, dataset)
        else:
            against = None
        return versions.offer(new, against, state)
    except MklvisionError as error:
        with versions.changing() as history:
            history.outcome = f"Not trained. {error}"
            return history.outcome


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
