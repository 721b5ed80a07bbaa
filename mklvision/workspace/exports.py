"""What a workspace gives out: every picture's tags, and a model for the command and the server."""

from collections.abc import Iterator

from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress, silent
from mklvision.labels.answers import NO, UNKNOWN
from mklvision.labels.hierarchy import with_parents
from mklvision.labels.reading import read_dataset
from mklvision.learning.preparation import collect, prepare
from mklvision.learning.training import train
from mklvision.model.annotation import Annotation, with_answers
from mklvision.model.decisions import WORDS
from mklvision.model.model import Model
from mklvision.workspace.workspace import Workspace

_PATIENCE = 10  # seconds


def annotations(workspace: Workspace) -> Iterator[Annotation]:
    """Yield each file that is indexed, in order: people's labels, and the model's for the rest."""
    return with_answers(_as_shown(workspace))


def _as_shown(workspace: Workspace) -> Iterator[Annotation]:
    catalogue = workspace.catalogue
    if not catalogue.is_busy and not catalogue.is_away:  # files may have moved since the last look
        catalogue.refresh()
        catalogue.wait(_PATIENCE)
    tags = workspace.tags()
    names = [tag.name for tag in tags]
    copies, unreadable = dict(catalogue.copies), dict(catalogue.unreadable)
    for path in sorted(
        path for path in (*copies, *unreadable) if path.is_relative_to(workspace.folder)
    ):
        if path in unreadable:
            yield Annotation(path, error=unreadable[path])
        elif tags and (row := tags[0].space.rows.get(copies[path])) is not None:
            said = {tag.name: int(tag.labels[row]) for tag in tags if tag.labels[row] != UNKNOWN}
            p = {t.name: float(t.estimate.probabilities[row]) for t in tags if t.estimate}
            p |= {name: float(label != NO) for name, label in said.items()}
            decisions = with_parents({t.name: int(t.decisions[row]) for t in tags if t.name in p})
            p = {name: value for name, value in with_parents(p).items() if name in names}
            order = sorted(p, key=lambda name: -p[name])
            yield Annotation(
                path,
                {name: p[name] for name in order},
                {name: WORDS[decisions[name]] for name in order},
                digest=copies[path],
            )


def train_model(workspace: Workspace, progress: Progress = silent) -> Model:
    """Train as `mklvision train` does on the store, with the collection's own visual words."""
    catalogue = workspace.catalogue
    if catalogue.vocabularies is None:
        raise MklvisionError("Too few pictures are indexed yet. Try again in a moment.")
    examples = collect(read_dataset(workspace.store.path), catalogue.cache, progress)
    prepared = prepare(
        examples, catalogue.config, catalogue.cache, progress, vocabularies=catalogue.vocabularies
    )
    return train(prepared, progress)
