"""Our own boxes, read back. What a person has corrected is an answer, and the rest is no label."""

import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import product

from mklvision.base.cache import Cache
from mklvision.base.errors import UnreadablePicture
from mklvision.base.wording import counted
from mklvision.labels.answers import NO, UNKNOWN, YES, Answer, Batch
from mklvision.labels.formats.own import OWN_OUTPUT
from mklvision.labels.hierarchy import tidy
from mklvision.labels.parsed import BY_MODEL, Entry, ParsedLabels
from mklvision.labels.regions import Region
from mklvision.pictures.identity import identify


def add_own_box(entry: Entry, region: Region, label: int) -> None:
    """Note a box with the label that its marks give. A tag is a no only if all its boxes are."""
    said = entry.labels.get(tag := tidy(region.tag))
    if (said, label) == (NO, BY_MODEL):
        entry.labels[tag] = BY_MODEL
    elif (said, label) != (BY_MODEL, NO):
        entry.set_label(tag, label)
    if label == YES:
        entry.add_region(region)


def settle_own_boxes(parsed: ParsedLabels, own: Sequence[Entry], checked: bool) -> None:
    """Keep the model's word out of the labels, unless a person has `checked` it all.

    Args:
        parsed: The whole source.
        own: Its entries that `locate` wrote.
        checked: Whether they count as any other labels.
    """
    if not own:
        return
    if checked:
        for entry in own:
            entry.saved = None
            entry.labels = {tag: label for tag, label in entry.labels.items() if label != UNKNOWN}
        return
    if guesses := sum(BY_MODEL in entry.labels.values() for entry in own):
        parsed.notices.append(
            f"{parsed.source}: the model's own boxes, on {counted(guesses, 'picture')}, are no "
            'labels. To teach one, correct it or write "confirmed" as its decision.'
        )
    if len(own) < len(parsed.entries):
        for entry, tag in product(own, parsed.tags):  # that the model found none is no person's no
            entry.set_label(tag, UNKNOWN)
        return
    parsed.answers_only, parsed.complete = True, False
    if not any(entry.is_labelled for entry in own):
        parsed.format = OWN_OUTPUT


def box_answers(parsed: ParsedLabels) -> list[Batch]:
    """Return the corrections to our boxes for the history, once their pictures are found."""
    if not (entries := [e for e in parsed.entries if e.saved is not None and e.is_labelled]):
        return []
    answers = []
    with closing(Cache()) as cache:
        for entry in entries:
            with suppress(UnreadablePicture):  # which is reported when its pixels are needed
                answers += _answers(entry, identify(entry.path, cache)) if entry.path else []
    return [Batch("table", f"importing {parsed.source.name}", answers, parsed.source, again=True)]


def _answers(entry: Entry, digest: str) -> list[Answer]:
    """The same correction, read again, is no new answer. People correct only some of the boxes."""
    answers = []
    for tag, label in entry.labels.items():
        if label in (YES, NO):
            edges = str([box.edges for box in entry.boxes if box.tag == tag])
            mark = f"boxes {zlib.crc32(edges.encode()):x}"
            answers.append(Answer(digest, tag, label, entry.saved or 0.0, mark, selective=True))
    return answers
