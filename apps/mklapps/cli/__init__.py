"""The `mklvision` command."""

import atexit
import gc
import io
import sys
import warnings

from mklapps.cli.commands import app
from mklapps.terminal import say, show_notices
from mklvision import MklvisionError


def main() -> None:
    # Imports and label files make millions of objects that live on. Looking among them for garbage,
    # as they come and at the end, would take a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a pipe in a legacy code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.filterwarnings("ignore", ".*(EXIF|Metadata|Truncated File)", UserWarning, module="PIL")
    warnings.filterwarnings("ignore", "Image size .* exceeds limit", module="PIL")
    show_notices()
    try:
        app(prog_name="mklvision")
    except MklvisionError as error:
        say(f"Error: {error}", "red")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(
            f"Error: {place}{error.strerror or error}. Check the path, permissions and disk.",
            "red",
        )
        sys.exit(1)
    except MemoryError:
        say("Error: Out of memory. Use fewer training pictures or fewer views.", "red")
        sys.exit(1)
