"""`mklvision annotate`: tag pictures with a model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from mklapps.cli.options import (
    Model,
    PerPicture,
    Pictures,
    Precision,
    Ray,
    Recall,
    TableOutput,
    WithNo,
    Xmp,
    XmpFor,
    shares,
)
from mklapps.cli.undo import report_sidecars
from mklapps.terminal import say, show_progress
from mklvision.base import counted

if TYPE_CHECKING:
    from mklvision import Tagger


def annotate(
    model: Model,
    pictures: Pictures,
    output: TableOutput = None,
    with_no: WithNo = False,
    per_picture: PerPicture = False,
    xmp: Xmp = False,
    xmp_for: XmpFor = None,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
) -> None:
    """Tag pictures with a model."""
    from mklvision import Tagger
    from mklvision.pictures import count_pictures

    tagger = Tagger.load(model).aiming_at(shares(precision), shares(recall))
    run = TaggingRun(pictures, count_pictures(pictures), output, xmp, xmp_for)
    run.write(tagger, with_no, per_picture, ray)


class TaggingRun:
    """The pictures to tag, and where their tags go. Making one checks that they can go there."""

    def __init__(
        self, pictures: list[Path], total: int, output: Path | None, xmp: bool, xmp_for: str | None
    ) -> None:
        from mklvision.export import SidecarWriter, TableFile

        self._pictures, self._total = pictures, total
        self._sidecars = SidecarWriter(xmp_for) if xmp or xmp_for else None
        self.table = None if output is None else TableFile(output)

    def write(self, tagger: Tagger, with_no: bool, per_picture: bool, ray: str | None) -> None:
        from mklvision.export import print_annotations
        from mklvision.model import RunCounts

        annotations, counts = tagger.stream(self._pictures, ray), RunCounts()
        if self._sidecars:
            annotations = self._sidecars.passing(annotations)
        annotations = counts.count(annotations)
        if self.table or not sys.stdout.isatty():  # a bar would overwrite rows on the screen
            annotations = show_progress(annotations, "Tagging pictures", self._total)
        if self.table:
            self.table.write(annotations, with_no, per_picture)
        else:
            print_annotations(annotations, sys.stdout, with_no, per_picture)
        by_people = f" Decided by a person: {counted(counts.by_people, 'tag')}."
        say(
            f"Pictures: {counts.read} read, {counts.tagged} with a yes, "
            f"{counts.to_review} to review"
            + (f", {counts.unfamiliar} unlike the examples" if counts.unfamiliar else "")
            + (f". Skipped {counts.skipped}, listed above." if counts.skipped else ".")
            + (by_people if counts.by_people else "")
        )
        if self._sidecars:
            report_sidecars(self._sidecars.outcome, "Updated the tags in")
