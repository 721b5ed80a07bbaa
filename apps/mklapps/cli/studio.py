"""`mklvision app`: teach tags in the browser."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Config
from mklapps.terminal import say
from mklvision.base import counted


def app(
    pictures: Annotated[Path | None, Argument(help="A folder.", show_default="the demo")] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, show_default="the first free from 8501")
    ] = None,
    config: Config = None,
    store: Annotated[
        Path | None,
        Option(
            metavar="FILE.sqlite",
            help="Where to keep the labels.",
            show_default="with your records",
        ),
    ] = None,
) -> None:
    """Open the app: teach your own tags by clicking examples, and export them."""
    from mklapps.studio.server import HOST, free_port, serve
    from mklvision import Workspace

    port = free_port(port)
    if pictures is None:
        from mklapps.demo import demo_pictures

        pictures, config = demo_pictures(), config or "classic"
    workspace = Workspace(pictures, config or "default", store)
    answers = sum(count for count, _ in workspace.store.counts().values())
    say(f"Found {counted(answers, 'answer')}. A copy is kept in {workspace.store.path}.")
    say(f"The app is at http://{HOST}:{port}. Stop it with Ctrl-C.")
    try:
        serve(workspace, port, open_browser=sys.stderr.isatty())
    finally:
        workspace.close()
