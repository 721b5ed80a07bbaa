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
    normal: Annotated[
        bool, Option("--normal", help="DATA is good parts only: learn the one tag `anomaly`.")
    ] = False,
    false_alarms: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="With --normal: how many good pictures may get a yes.",
            show_default="0.05",
        ),
    ] = None,
    defects: Annotated[
        list[Path] | None,
        Option(metavar="PICTURES", help="With --normal: real defects. May be repeated."),
    ] = None,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
    **reading: Any,
) -> None:
    """Learn tags from example pictures."""
    from mklapps.cli.learned import offer_spot_check, print_comparison, print_training
    from mklvision import Tagger, load_config
    from mklvision.base import with_false_alarms, with_goals
    from mklvision.model import check_model_path

    check_model_path(output)
    old, names = None if start is None else Tagger.load(start), named_tags(None, describe)
    settings = old.model.config if old and not config else load_config(config or "default")
    if normal and old and not old.model.detector:
        raise MklvisionError(f"{start} was not trained with --normal. Leave out --from.")
    normal = normal or bool(old and old.model.detector)
    if normal and (precision or recall or describe):
        raise MklvisionError(
            "--precision, --recall and --describe do not go with --normal. Use --false-alarms."
        )
    if not normal and (defects or false_alarms is not None):
        raise MklvisionError("--false-alarms and --defects go with --normal. Add that.")
    settings = with_goals(settings, shares(precision), shares(recall))
    settings = with_false_alarms(settings, _rate(false_alarms))
    check_descriptions(names, settings.names)
    options: dict[str, Any] = reading | {
        "collection": collection,
        "progress": show_progress,
        "ray": ray,
    }
    if old is not None:
        tagger, before = old.retrain(data, settings, names=names, defects=defects, **options)
    elif normal:
        tagger, before = Tagger.train_normal(data, settings, defects=defects, **options), None
    else:
        tagger, before = Tagger.train(data, settings, names=names, **options), None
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
    if not normal:
        offer_spot_check(tagger, output, collection or [], stdout)
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")


def _rate(text: str | None) -> float | None:
    try:
        return None if text is None else shares([text])[None]
    except MklvisionError, KeyError:
        raise MklvisionError(f"{text!r} is no false-alarm rate. Write it as 0.05 or 5%.") from None
