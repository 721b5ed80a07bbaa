"""The `mklvision` command."""

import io
import logging
import sys

from mklapps.cli.commands import app
from mklapps.cli.terminal import Notices, say
from mklvision import MklvisionError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a pipe in a legacy code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("mklvision")
    logger.setLevel(logging.INFO)
    logger.handlers = [Notices()]
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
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
