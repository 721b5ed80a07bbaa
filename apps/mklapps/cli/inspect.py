"""`mklvision inspect`: show what was understood of a source of labels."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from mklapps.cli.options import Json, reads_labels
from mklapps.terminal import show_progress


@reads_labels
def inspect(
    data: Annotated[Path, Argument(help="A folder or a label file.")],
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Show what is understood of a folder or label file. The pictures need not be there."""
    from mklvision import inspect_data

    found = inspect_data(data, progress=show_progress, **reading)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        from mklapps.cli.tables import print_inspection

        print_inspection(found)
