"""`mklvision evaluate`: measure a model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Json, Model
from mklapps.cli.terminal import show_progress

Data = Annotated[Path, Argument(help="A folder or a label file.")]


def evaluate(
    model: Model,
    data: Data,
    split: Annotated[
        str | None, Option(help="The split to score.", show_default="val or test")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a model on labelled pictures that it was not trained on."""
    from mklapps.cli.tables import print_evaluation
    from mklvision import Tagger

    evaluation = Tagger.load(model).evaluate(data, split=split, progress=show_progress)
    if as_json:
        print(json.dumps(asdict(evaluation), indent=2))
    else:
        print_evaluation(evaluation)
