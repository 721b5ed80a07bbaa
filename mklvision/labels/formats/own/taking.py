"""From what the rows of our own output say to answers, and to the labels that then hold."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.files import PathLike
from mklvision.base.remote import is_remote
from mklvision.labels.answers import NO, UNKNOWN, YES, Answer, Batch, in_force, resolve
from mklvision.labels.formats.own.edits import Statement, selective_decisions
from mklvision.labels.formats.own.rows import Row
from mklvision.labels.formats.own.runs import Runs
from mklvision.labels.hierarchy import match_tags, tidy
from mklvision.labels.history import History, pending_answers
from mklvision.labels.locating import locate
from mklvision.labels.parsed import BY_MODEL, Entry, ParsedLabels
from mklvision.labels.store import tags_answered
from mklvision.pictures.finding import find_pictures
from mklvision.pictures.identity import identify


def take_statements(
    parsed: ParsedLabels, rows: Sequence[Row], statements: Sequence[Statement], runs: Runs,
    history: History, images: PathLike | None,
) -> None:  # fmt: skip
    """Fill in `parsed`: an entry for each picture, and the batch of answers, unrecorded."""
    file = parsed.source
    everything = [*rows, *(statement.row for statement in statements)]
    digests = {row.path: row.written.digest for row in everything if row.written}
    for row in everything:
        parsed.entry(row.path, f"row {row.number}" if row.number else "a deleted row")
    entries = {entry.name: entry for entry in parsed.entries}
    by_people = {statement.row.path for statement in statements if statement.kind != "model"}
    _locate(parsed, by_people, digests, runs, images)
    for name in by_people:
        if not digests.get(name) and (path := entries[name].path):
            with suppress(UnreadablePicture):
                digests[name] = identify(path, history.files.cache)

    def digest_of(row: Row) -> str:
        return (row.written and row.written.digest) or digests.get(row.path, "")

    known, own_actions = cache(history.answers), {a.number for a in history.actions(file)}
    answers, saved = (
        dict[tuple[str, str], tuple[tuple[int, int], Answer, Row]](),
        file.stat().st_mtime,
    )
    copies: dict[str, dict[str, int]] = {}
    selective = selective_decisions(statements)
    for statement in statements:
        row, tag, label, kind = statement
        digest, tag, version = digest_of(row), tidy(tag), row.written and row.written.version
        if kind == "model" and (label == YES or row.word in ("review", "")):
            entries[row.path].set_label(tag, BY_MODEL)
        elif kind == "person" or (kind != "model" and not digest):
            copies.setdefault(digest or row.path, {})[tag] = label
        if not digest:
            continue
        earlier, later = known(digest)[: version or 0], known(digest)[version or 0 :]
        if kind in ("model", "person"):
            if version is None or not _is_changed_back(row, tag, later, own_actions):
                continue
            label = label if kind == "person" else UNKNOWN
        # The edit came after the answers that the row was written with, whatever the clocks say.
        when = max([saved, *(answer.time for answer in earlier)])
        mark = "row" if version is None else f"row {version}"
        answer = Answer(digest, tag, label, when, mark, statement.model_said in selective)
        rank = (version or 0, {"edit": 2, "checked": 1}.get(kind, 0))
        best, rival, other = answers.setdefault((digest, tag), (rank, answer, row))
        if rank == best and rival.label != label and kind == "edit":
            raise MklvisionError(
                f"{file}: rows {other.number} and {row.number} have both a yes and a no for "
                f"{tag!r} on one picture. Keep one of them."
            )
        if rank > best:
            answers[digest, tag] = rank, answer, row
    taken = [answer for _, answer, _ in answers.values()]
    parsed.batches = [Batch("table", f"importing {file.name}", taken, file, again=True)]

    named: dict[str, Entry] = {}
    for row in everything:
        named.setdefault(digest_of(row) or row.path, entries[row.path])
    tags = {tidy(statement.tag) for statement in statements}
    _resolve(parsed, named, copies, tags, runs, history, images)


def _is_changed_back(row: Row, tag: str, later: Sequence[Answer], actions: Collection[int]) -> bool:
    """Tell whether this file gave an answer that its row, now as written again, contradicts."""
    own = [answer for answer in in_force(later) if answer.tag == tag]
    if not own or own[-1].action not in actions or not row.word:
        return False
    return own[-1].label not in (UNKNOWN, {"yes": YES, "no": NO}.get(row.word))


def _locate(
    parsed: ParsedLabels, needed: Collection[str], digests: Mapping[str, str], runs: Runs,
    images: PathLike | None,
) -> None:  # fmt: skip
    """Give the entries their files by name. Only the `needed` ones are searched for."""
    for entry in parsed.entries if images is None else ():
        named = Path(entry.name)
        seen = runs.places(digests.get(entry.name, ""))
        places = [*(p for p in seen if p.parts[-len(named.parts) :] == named.parts), named]
        entry.path = next((p for p in places if is_remote(p) or os.path.isfile(p)), None)  # noqa: PTH113
    wanted = [entry for entry in parsed.entries if images is not None or entry.name in needed]
    locate(replace(parsed, entries=wanted), images)


def _resolve(
    parsed: ParsedLabels, named: dict[str, Entry], copies: Mapping[str, Mapping[str, int]],
    tags: set[str], runs: Runs, history: History, images: PathLike | None,
) -> None:  # fmt: skip
    """Give the entries the labels that hold once the file's answers are recorded.

    A rejected tag is not written again, so earlier corrections may have no row any more. Those
    that came from this file, or are about pictures in its folders, belong to it all the same.
    """
    pending, answered = pending_answers(history, parsed.batches), history.answered()
    folders = {entry.path.parent for entry in parsed.entries if entry.path}
    nearby = {
        digest for folder in folders for digest in history.files.below(folder, False)
    } & answered
    nearby |= {
        answer.picture
        for action in history.actions(parsed.source)
        for answer in history.answers_of(action.number)
    }
    said = {
        digest: [*history.answers(digest), *pending.get(digest, ())]
        for digest in [*named, *sorted(nearby - set(named))]
        if digest in answered or digest in pending or digest in copies
    }
    all_tags = tags_answered(said.values())
    all_tags = sorted(tags.union(set(all_tags) - set(match_tags(all_tags, tags))))
    held, seen = dict[str, dict[str, int]](), set[str]()
    for digest, answers in said.items():
        labels = resolve(answers, all_tags, copies=copies.get(digest))
        if labels and (digest in named or digest not in seen):
            held[digest] = labels
        seen.update(history.files.versions(digest))

    hints = {
        digest: [path for path in [digest in named and named[digest].path] if path]
        + runs.places(digest)
        for digest in held
    }
    names = {Path(named[digest].name).name for digest in held if digest in named}
    around = find_pictures(Path(images).expanduser() if images else parsed.source.parent)
    found = history.files.find_all(hints, (path for path in around if path.name in names))
    used: set[str] = set()
    for digest, labels in held.items():
        entry = named.get(digest)
        if entry is None or entry.name in used:  # the second picture that a row's path has shown
            name = str(found.get(digest) or next(iter(history.files.paths(digest)), digest))
            parsed.entries.append(entry := Entry(name, "an earlier correction"))
        used.add(entry.name)
        entry.labels = {t: label for t, label in entry.labels.items() if t not in labels} | labels
        if digest in found:
            entry.path = found[digest]
        elif entry.path and _is_readable(entry.path, history):
            entry.path = None  # another picture has taken its place


def _is_readable(path: Path, history: History) -> bool:
    with suppress(UnreadablePicture):
        return bool(identify(path, history.files.cache))
    return False
