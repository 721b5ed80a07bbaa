"""`mklvision tag`: from names or examples to tagged pictures, in one step."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mklapps.cli.annotate import TaggingRun
from mklapps.cli.options import (
    Config,
    Describe,
    PerPicture,
    Pictures,
    Precision,
    Ray,
    Recall,
    TableOutput,
    WithNo,
    Xmp,
    XmpFor,
    check_descriptions,
    named_tags,
    reads_labels,
    shares,
)
from mklapps.terminal import say, show_progress, stderr
from mklvision import MklvisionError


@reads_labels
def tag(
    pictures: Pictures,
    tags: Annotated[
        list[str] | None, Option(metavar="TAG,...", help="The tags to give. They need no example.")
    ] = None,
    examples: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="A folder or label file, for these tags or others."),
    ] = None,
    describe: Describe = None,
    output: TableOutput = None,
    with_no: WithNo = False,
    per_picture: PerPicture = False,
    xmp: Xmp = False,
    xmp_for: XmpFor = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Keep the model.")] = None,
    config: Config = None,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
    **reading: Any,
) -> None:
    """Tag pictures by the tags' names, by examples, or by both."""
    from mklapps.cli.learned import offer_spot_check, print_training
    from mklvision import Tagger, load_config
    from mklvision.base import with_goals
    from mklvision.model import check_model_path
    from mklvision.pictures import PictureFiles

    names = named_tags(tags, describe)
    if not (names or examples):
        raise MklvisionError("Name the tags, as in --tags dog,beach, or give --examples.")
    if reading and not examples:
        raise MklvisionError("The options for reading labels need --examples. Give those too.")
    settings = with_goals(load_config(config or "default"), shares(precision), shares(recall))
    check_descriptions(names, settings.names)
    if save is not None:
        check_model_path(save)
        if output is not None and output.resolve() == save.resolve():
            raise MklvisionError(f"-o and --save both name {save}. Give each a file of its own.")
    files = PictureFiles.among(pictures)
    run = TaggingRun(files, len(files), output, xmp, xmp_for)

    if run.table:
        run.table.take_edits()  # so that this very run learns from them
    options: dict[str, Any] = reading | {"collection": files, "progress": show_progress, "ray": ray}
    if examples:
        tagger = Tagger.train(examples, settings, names=names, **options)
    else:
        tagger = Tagger.from_names(names, settings, **options)
    print_training(tagger, stderr)
    run.write(tagger, with_no, per_picture, ray)
    if save is not None:
        tagger.save(save)
        say(f"Wrote {save} ({save.stat().st_size / 1e6:.1f} MB).")
    offer_spot_check(tagger, save, pictures, stderr)
