"""`mklvision search`: find pictures by words, by tag or by example."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Config, Ray
from mklapps.terminal import show_progress
from mklvision import MklvisionError


def search(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] PICTURES...",
            help="A model file, which --text does not need; then picture files, or folders.",
        ),
    ],
    text: Annotated[
        str | None, Option(metavar="WORDS", help="Find pictures that these words describe.")
    ] = None,
    like: Annotated[Path | None, Option(metavar="PICTURE", help="Find pictures like this.")] = None,
    tag: Annotated[str | None, Option(help="Find pictures with this tag.")] = None,
    top: Annotated[int, Option("--top", "-n", min=1, help="How many to list.")] = 20,
    config: Config = None,
    ray: Ray = None,
) -> None:
    """List the best matches for some words, a tag or an example picture, as CSV."""
    from mklvision import Tagger, on_ray, search_text
    from mklvision.export import write_csv
    from mklvision.pictures import is_picture

    first, *pictures = paths
    has_model = not (first.is_dir() or is_picture(first.name))
    if [text, like, tag].count(None) != 2:
        raise MklvisionError("Search by one of --text WORDS, --like PICTURE and --tag TAG.")
    if text is not None and not (has_model and (pictures or first.exists())):
        with on_ray(ray):
            hits = search_text(paths, text, top, config or "default", progress=show_progress)
    else:
        tagger = Tagger.load(first)
        if not pictures:
            raise MklvisionError("Name the pictures to search, after the model file.")
        if config is not None:
            raise MklvisionError("A model has its own settings. Leave out --config or the model.")
        with on_ray(ray):
            hits = tagger.search(
                pictures, like=like, tag=tag, text=text, top=top, progress=show_progress
            )
    columns = ("path", "score") if tag is None else ("path", "score", "decision", "by")
    write_csv((dict(zip(columns, hit, strict=False)) for hit in hits), columns, sys.stdout)
