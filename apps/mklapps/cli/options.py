"""Arguments and options that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import mklvision
from mklvision import MklvisionError

Model = Annotated[Path, Argument(help="A model file from `train` or `tag --save`.")]
Pictures = Annotated[list[Path], Argument(help="Picture files, or folders to search.")]
Config = Annotated[
    str | None,
    Option(
        metavar="PRESET|FILE",
        help="default, fast, classic, accurate, tiled, or your own TOML file.",
        show_default="default",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Data = Annotated[
    list[Path], Argument(help="Folders or label files. Where they disagree, the later one wins.")
]
ModelOutput = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", help="A .csv, .jsonl or .parquet file.", show_default="CSV on stdout"),
]
WithNo = Annotated[bool, Option("--all", help="Also write the tags that got a no.")]
PerPicture = Annotated[
    bool, Option("--per-picture", help="Write exactly one row for each picture.")
]
Xmp = Annotated[bool, Option("--xmp", help="Add the yes tags to XMP sidecars.")]
XmpFor = Annotated[
    str | None,
    Option(metavar="digikam|darktable|lightroom", help="--xmp, named as this program expects."),
]
Describe = Annotated[
    list[str] | None,
    Option(metavar="TAG=WORDS", help="Name a tag, and say what it shows. May be repeated."),
]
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


def named_tags(lists: list[str] | None, descriptions: list[str] | None) -> dict[str, str]:
    """Return the tags of --tags and --describe, each with its description or none."""
    names = [
        name.strip() for text in lists or () for name in re.split("[,\uff0c\u3001\u060c]", text)
    ]
    if lists and not any(names):
        raise MklvisionError("--tags names no tag. Write it as --tags dog,beach.")
    found = dict.fromkeys(filter(None, names), "")
    for text in descriptions or ():
        tag, _, words = map(str.strip, text.partition("="))
        if not (tag and words):
            raise MklvisionError(f'{text!r} is no description. Write it as "bat=a baseball bat".')
        found[tag] = words
    return found


def check_descriptions(names: dict[str, str], are_read: bool) -> None:
    if any(names.values()) and not are_read:
        raise MklvisionError(
            "These settings do not read names, so --describe would do nothing. "
            "Use the preset default or accurate."
        )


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
    """Give a command the options for reading labels. It gets the used ones as `**reading`.

    An option that the command has itself keeps the command's meaning.
    """

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(**{k: v for k, v in values.items() if v is not None or k not in _READING})

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
        if name not in {parameter.name for parameter in own}
    ]
    return _with_parameters(run, [*own, *added])


_Device = Annotated[
    str | None,
    Option(
        metavar="cpu|cuda|mps",
        help="Where the networks run.",
        show_default="a GPU, if there is one",
    ),
]


def runs_networks(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option --device."""

    @functools.wraps(command)
    def run(device: str | None, **values: Any) -> None:
        if device is not None:
            mklvision.use_device(device)
        command(**values)

    option = inspect.Parameter(
        "device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Device
    )
    return _with_parameters(run, [*inspect.signature(command).parameters.values(), option])


def _with_parameters(
    command: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
