"""`mklvision fiftyone` and `mklvision cvat`, which need their extras."""

from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Model
from mklapps.terminal import say
from mklvision.base import require


def fiftyone() -> None:
    """Add mklvision's operators to the FiftyOne App."""
    require("fiftyone", "fiftyone")
    from mklapps.plugins.fiftyone.installing import install

    say(f"Wrote {install()}. In the App, press ` and type mklvision.")


def cvat(
    model: Model,
    task: Annotated[str, Argument(help="The address of its page. Set CVAT_ACCESS_TOKEN too.")],
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Give every tag from this probability up.")
    ] = None,
) -> None:
    """Add tags to the frames of a CVAT task."""
    require("cvat_sdk", "cvat")
    from mklapps.plugins.cvat import annotate_task
    from mklvision import Tagger

    say(f"Added {annotate_task(Tagger.load(model), task, threshold)} tags.")
