"""What a workspace gives out: every picture's tags."""

from collections.abc import Iterator

from mklvision.model.annotation import Annotation, with_answers
from mklvision.model.decisions import WORDS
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
    copies, unreadable = dict(catalogue.copies), dict(catalogue.unreadable)
    for path in sorted(
        path for path in (*copies, *unreadable) if path.is_relative_to(workspace.folder)
    ):
        if path in unreadable:
            yield Annotation(path, error=unreadable[path])
        elif tags and (row := tags[0].space.rows.get(copies[path])) is not None:
            ranked = sorted(tags, key=lambda tag: -tag.probabilities[row])
            yield Annotation(
                path,
                {tag.name: float(tag.probabilities[row]) for tag in ranked},
                {tag.name: WORDS[tag.guesses[row]] for tag in ranked},
                digest=copies[path],
            )
