"""`mklvision annotate`: tag pictures."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from mklapps.cli.options import Model, Pictures
from mklapps.cli.terminal import say, show_progress


def annotate(
    model: Model,
    pictures: Pictures,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .csv or .jsonl file.", show_default="CSV on stdout"),
    ] = None,
    with_no: Annotated[bool, Option("--all", help="Also write the tags that got a no.")] = False,
) -> None:
    """Tag pictures."""
    from mklvision import Tagger, write_annotations
    from mklvision.outputs import rows_of, write_csv
    from mklvision.tagger.annotation import Tally, count_pictures

    tagger, tally = Tagger.load(model), Tally()
    total = count_pictures(pictures)
    annotations = tally.count(tagger.stream(pictures))
    if output is not None or not sys.stdout.isatty():  # a bar would overwrite rows on the screen
        annotations = show_progress(annotations, "Tagging pictures", total)
    if output is None:
        write_csv(rows_of(annotations, with_no), sys.stdout)
    else:
        write_annotations(annotations, output, with_no)
    say(
        f"Read {tally.read} pictures: {tally.tagged} tagged, {tally.to_review} to review."
        + (f" Skipped {tally.skipped}, listed above." if tally.skipped else "")
    )
