"""`mklvision demo`: a first run with no download."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mklapps.terminal import say, show_progress


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill.")] = Path(
        "mklvision-demo"
    ),
) -> None:
    """Make a small picture set, train, and draw the tags of new pictures. No download."""
    from mklapps.cli.tables import print_evaluation
    from mklapps.demo import run_demo

    print_evaluation(run_demo(output, show_progress))
    say(f"Open {output / 'contact-sheet.jpg'} to see the tags. The model is beside it.")
