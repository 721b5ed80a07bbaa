"""`mklvision undo`: take our tags out of sidecars."""

from typing import TYPE_CHECKING

from mklapps.cli.options import Pictures
from mklapps.terminal import say
from mklvision import MklvisionError
from mklvision.base import counted

if TYPE_CHECKING:
    from mklvision.export import SidecarCounts


def undo(pictures: Pictures) -> None:
    """Remove from sidecars exactly what `annotate --xmp` added."""
    from mklvision import undo_sidecars

    report_sidecars(undo_sidecars(pictures), "Removed our tags from")


def report_sidecars(outcome: SidecarCounts, done: str) -> None:
    from mklvision.export import ARGUMENT_FILE

    say(f"{done} {outcome.sidecars} sidecars.")
    if outcome.kept_out:
        say(
            f"Left out {counted(outcome.kept_out, 'tag')} that had been deleted in a photo "
            'program. To write one all the same, make its decision "confirmed" in the CSV.'
        )
    if outcome.for_exiftool:
        say(
            f"For {outcome.for_exiftool} pictures Lightroom reads only the file itself, which "
            f"mklvision never changes. To change them, run: exiftool -@ {ARGUMENT_FILE}"
        )
    if outcome.failed:
        raise MklvisionError(f"{outcome.failed} sidecars could not be changed; see above.")
