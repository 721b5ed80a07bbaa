"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
