"""`mklvision evaluate`: measure a model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mklapps.cli.options import Data, Json, Model, Precision, Ray, Recall, reads_labels, shares
from mklapps.terminal import say, show_progress


@reads_labels
def evaluate(
    model: Model,
    data: Data,
    as_json: Json = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with curves and mistakes.")
    ] = None,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
    **reading: Any,
) -> None:
    """Measure a model on labelled pictures that it was not trained on."""
    from mklapps.cli.tables import print_evaluation
    from mklvision import Tagger

    tagger = Tagger.load(model).aiming_at(shares(precision), shares(recall))
    evaluation = tagger.evaluate(data, report=report, progress=show_progress, ray=ray, **reading)
    if as_json:
        print(json.dumps(asdict(evaluation), indent=2))
    else:
        print_evaluation(evaluation)
    if report is not None:
        say(f"Wrote {report}.")
