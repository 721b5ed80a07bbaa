"""A collection's labels: the history of answers, as far as it is about that collection."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.wording import counted
from mklvision.labels.answers import NO, UNDATED, UNKNOWN, YES, Answer, Batch, in_force, resolve
from mklvision.labels.hierarchy import match_tags, tidy
from mklvision.labels.history import History
from mklvision.labels.store_file import StoreFile
from mklvision.pictures.identity import identify

Label = tuple[str, str, int]
"""A tag, a picture's hash, and 1 for yes, -1 for no or 0 to forget it."""


def news_in(file: StoreFile, history: History) -> list[Batch]:
    """Return what a store's file holds beyond the history, as when it comes from elsewhere."""
    if file.version == 1:
        return file.earlier_actions()
    known, news = cache(lambda digest: last_changes(history.answers(digest))), []
    for answer in file.answers():
        last = known(answer.picture).get(answer.tag)
        if answer.label if last is None else answer.label != last.label and answer.time > last.time:
            news.append(answer)
    return [Batch("store", f"importing {file.path.name}", news, file.path)]


def last_changes(answers: Sequence[Answer]) -> dict[str, Answer]:
    """Return each tag's own label in one picture's history, with the time of its last change."""
    labels, times = {answer.tag: answer.label for answer in in_force(answers)}, dict[str, float]()
    for answer in answers:
        times[answer.tag] = max(times.get(answer.tag, UNDATED), answer.time, answer.changed)
    return {tag: Answer(answers[0].picture, tag, labels.get(tag, 0), t) for tag, t in times.items()}


def tags_answered(histories: Iterable[Sequence[Answer]], spelled: Iterable[str] = ()) -> list[str]:
    """Return the tags that have a yes or a no. Of spellings in other cases, the latest wins."""
    latest = [
        answer
        for answers in histories
        for answer in {a.tag.casefold(): a for a in in_force(answers)}.values()
        if answer.label
    ]
    latest.sort(key=lambda answer: answer.action)
    names = {tag.casefold(): tag for tag in (*spelled, *(answer.tag for answer in latest))}
    return sorted(names.values(), key=str.casefold)


class LabelStore:
    """Reads and writes the history for one collection, and keeps the copy in its file current.

    Threads and processes may share one. Every change is on the disk when its method returns.

    Args:
        path: The store's file.
        create: Whether to make the file if there is none.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path, self._lock = path, threading.RLock()
        self._file, self.history = StoreFile(path, create), History()
        self.history.database.store()
        for batch in news_in(self._file, self.history):
            self.history.take(batch)
        self._file.upgrade()
        self._places, self._unused = self._file.places(), self._file.unused_tags()
        self._copied = {(a.picture, a.tag): a for a in self._file.answers()}
        self._answers: dict[str, list[Answer]] = {}
        self._labels: dict[str, dict[str, int]] = {}
        self._revision, self._unread = 0, set[str]()
        self._members = self._file.members()

    def close(self) -> None:
        with self._lock:
            self._file.close()
            self.history.close()

    @property
    def folder(self) -> Path | None:
        """Where the pictures were when the store was last used."""
        return self._file.folder

    def move_to(self, folder: Path) -> None:
        with self._lock:
            self._file.move_to(folder)
            self._places = self._file.places()

    def places(self) -> dict[str, Path]:
        """Return where each picture was last seen, by its hash."""
        return self._file.places()

    def place(self, pictures: Mapping[str, Path]) -> None:
        """Make pictures part of the collection, or note that they have moved."""
        with self._lock:
            self._unread |= {d for d, path in pictures.items() if self.history.answers(d, path)}
            self._file.place(pictures)
            self._places.update(pictures)
            self._members.update(pictures)
            if self._unread:
                self._refresh()

    def tags(self) -> list[str]:
        return list(self._refresh())

    def labels(self, tag: str) -> dict[str, int]:
        """Return the tag's yeses and noes, by the picture's hash."""
        with self._lock:
            return dict(self._refresh().get(tag, {}))

    def counts(self) -> dict[str, tuple[int, int]]:
        """Return how many labels each tag has, and how many of them are yeses."""
        with self._lock:
            return {t: (len(v), list(v.values()).count(YES)) for t, v in self._refresh().items()}

    def labelled(self) -> set[str]:
        with self._lock:
            return set[str]().union(*self._refresh().values())

    def spelling(self, name: str) -> str:
        """Return a tag's name as it is stored, or would be. Letter case makes no new tag."""
        if not (name := tidy(name)):
            raise MklvisionError("A tag needs a name.")
        return match_tags([name], self.tags()).get(name, name)

    def successor(self, name: str) -> str:
        """Return what a tag is called now, if it was renamed or merged; else its name."""
        with self._lock:
            if name in (tags := self.tags()):
                return name
            own = {answer.action for answers in self._answers.values() for answer in answers}
        for number, replaced, replacement in self.history.replacements():
            name = replacement if number in own and name == replaced and name not in tags else name
        return name

    def label(
        self, labels: Iterable[Label], description: str | None = None, source: Path | None = None
    ) -> None:
        """Record labels as one action. A tag that is not there, or no longer, is added.

        Args:
            labels: Each as (tag, picture's hash, label).
            description: What the history calls the action. By default, it counts the labels.
            source: The file or folder that they were imported from.
        """
        labels = list(labels)
        if odd := [label for _, _, label in labels if label not in (YES, NO, UNKNOWN)]:
            raise MklvisionError(f"A label must be 1, -1 or 0, not {odd[0]!r}.")
        with self._lock:
            names = {tag: self.spelling(tag) for tag in {tag for tag, _, _ in labels}}
            about = f" for {next(iter(names.values()))}" if len(names) == 1 else ""
            answers = [Answer(digest, names[tag], int(label)) for tag, digest, label in labels]
            description = description or counted(len(labels), "label") + about
            self._act(Batch("app", description, answers, source))

    def rename(self, tag: str, name: str) -> str:
        with self._lock:
            if (taken := self.spelling(name)) != tag and taken in self.tags():
                raise MklvisionError(f"There is a tag {taken} already. Merge the two instead.")
            if (name := tidy(name)) != tag:
                self._replace(f"renaming {tag} to {name}", tag, name, self._own_labels(tag))
            return name

    def merge(self, tag: str, into: str) -> None:
        """Give `into` the yeses of both. A no stays only if both had it: they may differ."""
        with self._lock:
            one, other = self._own_labels(tag), self._own_labels(into)
            both = {d: max(one.get(d, 0), other.get(d, 0)) for d in one.keys() | other.keys()}
            if tag != into:
                self._replace(f"merging {tag} into {into}", tag, into, both)

    def delete(self, tag: str) -> None:
        with self._lock:
            self._replace(f"deleting {tag}", tag, None, {})

    def last_action(self) -> tuple[int, str] | None:
        """Return the number and description of what `undo` would take back."""
        with self._lock:
            self._refresh()
            numbers = (a.action for each in self._answers.values() for a in each if not a.undone)
            number = max(numbers, default=None)
        return None if number is None else (number, self.history.action(number).description)

    def undo(self, number: int | None = None) -> None:
        """Take back the last action. With its `number`, refuse if another has followed it."""
        with self._lock:
            with self.history.database.transaction():
                if (last := self.last_action()) is None or number not in (None, last[0]):
                    raise MklvisionError(
                        "That is no longer the last action, so nothing was undone."
                    )
                self.history.undo(last[0])
            self._refresh()

    def _own_labels(self, tag: str) -> dict[str, int]:
        """Return the labels that were given for this tag, and not implied by another."""
        return {
            digest: label
            for digest, label in self.labels(tag).items()
            if tag.casefold() in map(str.casefold, tags_answered([self._answers[digest]]))
        }

    def _replace(self, what: str, tag: str, by: str | None, labels: Mapping[str, int]) -> None:
        answers = [Answer(digest, tag, UNKNOWN) for digest in self._own_labels(tag)]
        answers += [Answer(digest, by, label) for digest, label in labels.items() if by]
        self._file.replace_unused_tag(tag, by)
        self._unused, self._revision = self._file.unused_tags(), 0
        self._act(Batch("app", what, answers, replaced=(tag, by) if by else None))

    def _act(self, batch: Batch) -> None:
        """Record a batch, unless it only forgets what is not there."""
        pictures = {answer.picture for answer in batch.answers}
        # They join the file first, so that other processes know the answers for the collection's.
        new = [answer for answer in batch.answers if answer.picture not in self._members]
        self._file.keep(Answer(answer.picture, answer.tag, UNKNOWN, UNDATED) for answer in new)
        self._unread |= pictures - self._members
        self._members |= pictures
        now = self._refresh()
        if any(a.label or a.picture in now.get(a.tag, ()) for a in batch.answers):
            self.history.files.remember({d: self._places[d] for d in pictures & set(self._places)})
            self.history.take(batch)
            self._refresh()

    def _refresh(self) -> dict[str, dict[str, int]]:
        """Read what has changed in the history. Return the labels by tag and picture."""
        with self._lock:
            revision = self.history.revision
            if revision == self._revision and not self._unread and self._labels:
                return self._labels
            if (answered := self.history.answered(self._revision)) - self._members:
                self._members |= self._file.members()
            changed = (answered & self._members) | self._unread
            changed |= self._drop_earlier_versions(changed)
            for digest in changed:
                self._answers[digest] = (
                    self.history.answers(digest) if digest in self._members else []
                )
            tags = tags_answered(self._answers.values(), self._unused)
            if tags != list(self._labels):
                self._labels, stale = {tag: {} for tag in tags}, set(self._answers)
            else:
                stale = changed
            for digest in stale:
                holding = resolve(self._answers[digest], tags)
                for tag, labels in self._labels.items():
                    if tag in holding:
                        labels[digest] = holding[tag]
                    else:
                        labels.pop(digest, None)
            self._copy(changed)
            self._revision, self._unread = revision, set()
            return self._labels

    def _copy(self, digests: Iterable[str]) -> None:
        latest = {
            (digest, tag): answer._replace(picture=digest)
            for digest in digests
            for tag, answer in last_changes(self._answers[digest]).items()
        }
        if news := {key: a for key, a in latest.items() if self._copied.get(key) != a}:
            self._file.keep(news.values())
            self._copied |= news

    def _drop_earlier_versions(self, digests: Iterable[str]) -> set[str]:
        """A picture that was rotated or saved again counts once. Return the hashes that go."""
        earlier: set[str] = set()
        for digest in digests:
            versions = self._members.intersection(self.history.files.versions(digest))
            if len(versions) > 1 and (present := set(filter(self._shows, versions))):
                earlier |= versions - present
        if earlier:
            self._file.remove(earlier)
            self._members -= earlier
            self._copied = {key: a for key, a in self._copied.items() if key[0] not in earlier}
        return earlier

    def _shows(self, digest: str) -> bool:
        """Tell whether this very version of a picture is still where it was."""
        with suppress(UnreadablePicture, KeyError):
            return identify(self._places[digest], self.history.files.cache) == digest
        return False
