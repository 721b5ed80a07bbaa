"""`mklvision train`: learn tags."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mklapps.cli.options import (
    Config,
    Data,
    ModelOutput,
    Precision,
    Ray,
    Recall,
    reads_labels,
    shares,
)
from mklapps.terminal import say, show_progress
from mklvision import MklvisionError


@reads_labels
def train(
    data: Data,
    output: ModelOutput,
    config: Config = None,
    start: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Add to this model's examples.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Replace the --from model even by one that is worse.")
    ] = False,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
    **reading: Any,
) -> None:
    """Learn tags from example pictures."""
    from mklapps.cli.tables import print_comparison, print_training
    from mklvision import Tagger, load_config
    from mklvision.base import with_goals
    from mklvision.model import check_model_path

    check_model_path(output)
    old = None if start is None else Tagger.load(start)
    settings = old.model.config if old and not config else load_config(config or "default")
    settings = with_goals(settings, shares(precision), shares(recall))
    if old is None:
        tagger, before = (
            Tagger.train(data, settings, progress=show_progress, ray=ray, **reading),
            None,
        )
    else:
        tagger, before = old.retrain(data, settings, progress=show_progress, ray=ray, **reading)
    replaces_old = start is not None and output.exists() and output.samefile(start)
    refused = old is not None and replaces_old and not force and bool(old.regressions(tagger))
    if not refused:
        tagger.save(output)
    print_training(tagger)
    if before is not None:
        print_comparison(before, tagger.expected_quality())
    if refused:
        raise MklvisionError(
            f"Kept {output}, as the new model is worse; see above. Check the new labels, and "
            "`mklvision answers list`. To replace it all the same, add --force."
        )
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
