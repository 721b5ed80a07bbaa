"""`mklvision search`: find pictures by tag or by example."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from mklapps.cli.options import Model, Pictures, Ray
from mklapps.terminal import show_progress


def search(
    model: Model,
    pictures: Pictures,
    like: Annotated[Path | None, Option(metavar="PICTURE", help="Find pictures like this.")] = None,
    tag: Annotated[str | None, Option(help="Find pictures with this tag.")] = None,
    top: Annotated[int, Option("--top", "-n", min=1, help="How many to list.")] = 20,
    ray: Ray = None,
) -> None:
    """List the best matches for a tag or an example picture, as CSV."""
    from mklvision import Tagger, on_ray
    from mklvision.export import write_csv

    tagger = Tagger.load(model)
    with on_ray(ray):
        hits = tagger.search(pictures, like=like, tag=tag, top=top, progress=show_progress)
    columns = ("path", "score") if tag is None else ("path", "score", "decision", "by")
    write_csv((dict(zip(columns, hit, strict=False)) for hit in hits), columns, sys.stdout)
