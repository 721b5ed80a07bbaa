"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mklvision import MklvisionError

Model = Annotated[Path, Argument(help="A model file from `train`.")]
Pictures = Annotated[list[Path], Argument(help="Picture files, or folders to search.")]
Config = Annotated[
    str | None,
    Option(
        metavar="PRESET|FILE",
        help="default, classic, accurate, tiled, or your own TOML file.",
        show_default="default",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Data = Annotated[
    list[Path], Argument(help="Folders or label files. Where they disagree, the later one wins.")
]
ModelOutput = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
Precision = Annotated[
    list[str] | None,
    Option(metavar="[TAG=]SHARE", help="How often a yes must be right.", show_default="0.95"),
]
Recall = Annotated[
    list[str] | None,
    Option(metavar="[TAG=]SHARE", help="How much yes and review must find.", show_default="0.95"),
]
Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Do the work on a Ray cluster.")]
Token = Annotated[
    str | None, Option(envvar="MKLVISION_TOKEN", help="What the server's clients must send.")
]
Storage = Annotated[
    list[str] | None,
    Option(metavar="URL", help="A place beside Label Studio that pictures may be fetched from."),
]


def shares(given: list[str] | None) -> dict[str | None, float]:
    """Return the values of --precision or --recall by tag; None stands for all."""
    found: dict[str | None, float] = {}
    for text in given or ():
        tag, _, figure = text.rpartition("=")
        try:
            found[tag or None] = float(figure.rstrip("%")) / (100 if figure.endswith("%") else 1)
        except ValueError:
            raise MklvisionError(f"{text!r} is no goal. Write it as 0.9 or as dog=0.9.") from None
    return found


def _reading(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[
        kind | None, Option(name, metavar=metavar, help=text, rich_help_panel="Reading labels")
    ]


_READING = {
    "split": _reading(
        str, "--split", "NAME", "The split to take, if not train (or val, to evaluate)."
    ),
    "images": _reading(Path, "--images", "DIR", "Where a label file's pictures are."),
    "tags": _reading(list[str], "--tags", "TAG,...", "Take only these tags; * matches anything."),
    "absent": _reading(str, "--absent", "no|unknown", "What it means that a picture lacks a tag."),
    "group": _reading(str, "--group", "COLUMN|folder", "Keep the pictures of a group in one fold."),
    "labels": _reading(str, "--labels", "folders|keywords", "Where a folder's tags are."),
    "picture_column": _reading(str, "--picture-column", "NAME", "The column that names pictures."),
    "tag_columns": _reading(
        list[str], "--tag-column", "NAME", "A column with tags. May be repeated."
    ),
    "tag_separator": _reading(
        str, "--tag-separator", "TEXT|space|none", "What parts tags in a cell."
    ),
    "sheet": _reading(str, "--sheet", "NAME", "The sheet of a workbook."),
    "checked": _reading(
        bool, "--checked", None, "Every row of our own output is checked; a deleted one is a no."
    ),
}


def reads_labels(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading labels. It gets the used ones as `**reading`."""

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(**{k: v for k, v in values.items() if v is not None or k not in _READING})

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run
