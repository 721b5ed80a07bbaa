"""`mklvision train`: learn tags."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mklapps.cli.options import (
    Config,
    Data,
    Describe,
    ModelOutput,
    Precision,
    Ray,
    Recall,
    check_descriptions,
    named_tags,
    reads_labels,
    shares,
)
from mklapps.terminal import say, show_progress, stdout
from mklvision import MklvisionError


@reads_labels
def train(
    data: Data,
    output: ModelOutput,
    config: Config = None,
    collection: Annotated[
        list[Path] | None,
        Option(
            metavar="PICTURES", help="Learn from the pictures to be tagged too. May be repeated."
        ),
    ] = None,
    describe: Describe = None,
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
    from mklapps.cli.learned import offer_spot_check, print_comparison, print_training
    from mklvision import Tagger, load_config
    from mklvision.base import with_goals
    from mklvision.model import check_model_path

    check_model_path(output)
    old, names = None if start is None else Tagger.load(start), named_tags(None, describe)
    settings = old.model.config if old and not config else load_config(config or "default")
    settings = with_goals(settings, shares(precision), shares(recall))
    check_descriptions(names, settings.names)
    options: dict[str, Any] = reading | {
        "collection": collection,
        "progress": show_progress,
        "ray": ray,
    }
    if old is None:
        tagger, before = Tagger.train(data, settings, names=names, **options), None
    else:
        tagger, before = old.retrain(data, settings, names=names, **options)
    replaces_old = start is not None and output.exists() and output.samefile(start)
    refused = old is not None and replaces_old and not force and bool(old.regressions(tagger))
    if not refused:
        tagger.save(output)
    print_training(tagger, stdout)
    if before is not None:
        print_comparison(before, tagger)
    if refused:
        raise MklvisionError(
            f"Kept {output}, as the new model is worse; see above. Check the new labels, and "
            "`mklvision answers list`. To replace it all the same, add --force."
        )
    offer_spot_check(tagger, output, collection or [], stdout)
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
