"""`mklvision train`: learn tags."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Config
from mklapps.cli.terminal import say, show_progress

Data = Annotated[Path, Argument(help="A folder or a label file.")]


def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    config: Config = None,
    split: Annotated[
        str | None, Option(help="The split to learn from.", show_default="train")
    ] = None,
) -> None:
    """Learn tags from example pictures."""
    from mklapps.cli.tables import print_training
    from mklvision import Tagger
    from mklvision.tagger.storage import check_model_path

    check_model_path(output)
    tagger = Tagger.train(data, config or "default", split=split, progress=show_progress)
    tagger.save(output)
    print_training(tagger)
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
