"""Looking through the answers that hold, and forgetting some."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.files import PathLike, check_exists
from mklvision.base.wording import counted
from mklvision.labels.answers import UNKNOWN, Answer, Batch, in_force, resolve
from mklvision.labels.assembling import pick_tags
from mklvision.labels.history import Action, History
from mklvision.pictures.finding import find_pictures
from mklvision.pictures.identity import identify


class HeldAnswer(NamedTuple):
    """An answer that holds now, with the action that recorded it."""

    path: Path | None
    """Where the picture was last seen."""
    answer: Answer
    action: Action


def held_answers(
    history: History, pictures: Iterable[PathLike] = (), tags: Sequence[str] = ()
) -> list[HeldAnswer]:
    """Return the answers that hold now, by picture and tag. Those that they imply are left out.

    Args:
        history: The user's history.
        pictures: Files or folders, to list only their answers. They may be gone.
        tags: Names or patterns with *, to list only those tags.
    """
    places, actions = [Path(place).expanduser() for place in pictures], history.actions()
    found = _pictures_in(history, places) if places else dict.fromkeys(sorted(history.answered()))
    by_number, seen, held = {action.number: action for action in actions}, set[str](), []
    for digest, path in found.items():
        if digest in seen or not (answers := history.answers(digest, path)):
            continue
        seen.update(history.files.versions(digest))
        paths = history.files.paths(digest)
        path = path or next(filter(Path.exists, paths), next(iter(paths), None))
        latest = {answer.tag.casefold(): answer for answer in in_force(answers)}.values()
        holding = resolve(answers, [answer.tag for answer in latest])
        held += [
            HeldAnswer(path, answer._replace(label=holding[answer.tag]), by_number[answer.action])
            for answer in latest
            if answer.label
        ]
    if tags and held:
        picked = set(pick_tags(sorted({each.answer.tag for each in held}), tags))
        picked = set(map(str.casefold, picked))
        held = [each for each in held if each.answer.tag.casefold() in picked]
    return sorted(held, key=lambda each: (str(each.path), each.answer.tag))


def forget_answers(
    history: History, pictures: Iterable[PathLike] = (), tags: Sequence[str] = ()
) -> Action:
    """Forget the `held_answers` for these pictures and tags, as an action that can be undone."""
    if not (pictures := list(pictures)) and not tags:
        raise MklvisionError("Name the pictures whose answers are to be forgotten, or a --tag.")
    if not (held := held_answers(history, pictures, tags)):
        raise MklvisionError(
            "There is no such answer. A label among a model's examples is changed in its own "
            "folder or file."
        )
    answers = [Answer(each.answer.picture, each.answer.tag, UNKNOWN) for each in held]
    batch = Batch("command", f"forgetting {counted(len(answers), 'answer')}", answers)
    return history.action(history.take(batch)[0])


def _pictures_in(history: History, places: Sequence[Path]) -> dict[str, Path | None]:
    found: dict[str, Path | None] = {}
    for place in places:
        if not place.exists():
            if not (seen := history.files.below(place)):
                check_exists(place)
            found |= dict.fromkeys(seen)
        for path in find_pictures(place) if place.is_dir() else filter(Path.exists, [place]):
            with suppress(UnreadablePicture):
                found[identify(path, history.files.cache)] = path
    return found
