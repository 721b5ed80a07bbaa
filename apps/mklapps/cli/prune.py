"""`mklvision prune`: make a model cheaper."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from mklapps.cli.options import Data, Json, Model, ModelOutput, Ray, reads_labels
from mklapps.terminal import say, show_progress


@reads_labels
def prune(
    model: Model,
    data: Data,
    output: ModelOutput,
    tolerance: Annotated[
        float, Option(metavar="SHARE", help="How much accuracy or mAP may be lost.")
    ] = 0.01,
    upward: Annotated[
        bool, Option("--upward", help="Add views to none, instead of removing them.")
    ] = False,
    as_json: Json = False,
    ray: Ray = None,
    **reading: Any,
) -> None:
    """Leave out the views that cost more than they give, and train again on DATA."""
    from mklapps.cli.tables import print_pruning
    from mklvision import Tagger
    from mklvision.model import check_model_path

    check_model_path(output)
    tagger, pruning = Tagger.load(model).prune(
        data, tolerance=tolerance, upward=upward, progress=show_progress, ray=ray, **reading
    )
    tagger.save(output)
    if as_json:
        print(json.dumps(asdict(pruning), indent=2))
    else:
        print_pruning(pruning)
    say(f"Wrote {output}, with the views {', '.join(tagger.model.kernels)}.")
