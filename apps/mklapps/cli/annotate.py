"""`mklvision annotate`: tag pictures."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from mklapps.cli.options import Model, Pictures, Precision, Ray, Recall, shares
from mklapps.cli.undo import report_sidecars
from mklapps.terminal import say, show_progress
from mklvision.base import counted


def annotate(
    model: Model,
    pictures: Pictures,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="A .csv, .jsonl or .parquet file.", show_default="CSV on stdout"
        ),
    ] = None,
    with_no: Annotated[bool, Option("--all", help="Also write the tags that got a no.")] = False,
    per_picture: Annotated[
        bool, Option("--per-picture", help="Write exactly one row for each picture.")
    ] = False,
    xmp: Annotated[bool, Option("--xmp", help="Add the yes tags to XMP sidecars.")] = False,
    xmp_for: Annotated[
        str | None,
        Option(metavar="digikam|darktable|lightroom", help="--xmp, named as this program expects."),
    ] = None,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
) -> None:
    """Tag pictures."""
    from mklvision import Tagger, write_annotations
    from mklvision.export import SidecarWriter, print_annotations
    from mklvision.model import RunCounts
    from mklvision.pictures import count_pictures

    tagger, counts = Tagger.load(model).aiming_at(shares(precision), shares(recall)), RunCounts()
    total = count_pictures(pictures)
    annotations = tagger.stream(pictures, ray)
    if sidecars := SidecarWriter(xmp_for) if xmp or xmp_for else None:
        annotations = sidecars.passing(annotations)
    annotations = counts.count(annotations)
    if output is not None or not sys.stdout.isatty():  # a bar would overwrite rows on the screen
        annotations = show_progress(annotations, "Tagging pictures", total)
    if output is None:
        print_annotations(annotations, sys.stdout, with_no, per_picture)
    else:
        write_annotations(annotations, output, with_no, per_picture)
    say(
        f"Pictures: {counts.read} read, {counts.tagged} with a yes, {counts.to_review} to review"
        + (f", {counts.unfamiliar} unlike the examples" if counts.unfamiliar else "")
        + (f". Skipped {counts.skipped}, listed above." if counts.skipped else ".")
        + (f" Decided by a person: {counted(counts.by_people, 'tag')}." if counts.by_people else "")
    )
    if sidecars:
        report_sidecars(sidecars.outcome, "Updated the tags in")
