"""`mklvision fiftyone` and `mklvision cvat`, which need their extras."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Config
from mklapps.terminal import say
from mklvision import MklvisionError
from mklvision.base import require


def fiftyone() -> None:
    """Add mklvision's operators to the FiftyOne App."""
    require("fiftyone", "fiftyone")
    from mklapps.plugins.fiftyone.installing import install

    say(f"Wrote {install()}. In the App, press ` and type mklvision.")


def cvat(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] TASK",
            help="A model file, or none to go by the labels' names; then the address of the "
            "task's page. Set CVAT_ACCESS_TOKEN too.",
        ),
    ],
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Give all from this probability up.")
    ] = None,
    boxes: Annotated[
        bool, Option("--boxes", help="Give labels of the type Any rectangles instead of tags.")
    ] = False,
    config: Config = None,
) -> None:
    """Add tags and rectangles to the frames of a CVAT task."""
    require("cvat_sdk", "cvat")
    from mklapps.plugins.cvat import annotate_task
    from mklvision import Tagger, load_config

    *models, task = arguments
    if len(models) > 1:
        raise MklvisionError("Name at most one model file, and then the address of one task.")
    if models and config is not None:
        raise MklvisionError("A model has its own settings. Leave out --config or the model.")
    model = Tagger.load(Path(models[0])) if models else load_config(config or "default")
    done = annotate_task(model, task, threshold, boxes)
    say(f"Added {done.given} tags" + (f" and {done.rectangles} rectangles." if done.drawn else "."))
