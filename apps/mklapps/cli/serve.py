"""`mklvision serve` and `mklvision bundle`: answer over HTTP, also on a machine that is offline."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Describe, Model, ModelOutput, Storage, Token, named_tags
from mklapps.server.limits import Limits
from mklapps.terminal import say


def serve(
    model: Annotated[
        Path | None, Argument(help="A model file. A new one there is taken up.")
    ] = None,
    tags: Annotated[
        list[str] | None, Option(metavar="TAG,...", help="Tag by these names, with no model file.")
    ] = None,
    describe: Describe = None,
    port: Annotated[int, Option(min=0, max=65535)] = 9090,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Token = None,
    label_studio: Annotated[
        str | None,
        Option(metavar="URL", help="Be its ML backend. A project's address connects that project."),
    ] = None,
    storage: Storage = None,
    config: Annotated[
        str | None,
        Option(
            metavar="PRESET|FILE",
            help="For --tags and projects' models.",
            show_default="MODEL's, or default",
        ),
    ] = None,
    max_mb: Annotated[int, Option(min=1, help="Of one request.")] = Limits.megabytes,
    max_files: Annotated[int, Option(min=1, help="In one request.")] = Limits.files,
    max_megapixels: Annotated[int, Option(min=1, max=250)] = Limits.megapixels,
    max_queue: Annotated[int, Option(min=1, help="Pictures that may wait.")] = Limits.queue,
    max_tags: Annotated[int, Option(min=1, help="That one request may name.")] = Limits.tags,
) -> None:
    """Tag and locate over HTTP, and be a backend for Label Studio."""
    from mklapps.cli import serving

    limits = Limits(max_mb, max_files, max_megapixels, max_queue, max_tags)
    names = named_tags(tags, describe)
    serving.serve(model, names, host, port, token, limits, label_studio, storage or (), config)


def bundle(model: Model, output: ModelOutput) -> None:
    """Write a model that holds its networks, for a machine that is offline."""
    from mklvision import Tagger

    Tagger.load(model).save(output, bundle=True)
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
