"""Pictures with their maps and boxes drawn over them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mklvision.base.errors import UnreadablePicture
from mklvision.base.remote import shown
from mklvision.export.places.folder import picture_of, replacing_files
from mklvision.labels.boxes import in_shares
from mklvision.labels.hierarchy import innermost, tidy
from mklvision.model.located import Located
from mklvision.pictures.decoding import Pixels, as_jpeg, read_pixels
from mklvision.pictures.finding import is_picture
from mklvision.pictures.inputs import PictureInput, expand
from mklvision.pictures.overlay import Layer, overlay

logger = logging.getLogger(__name__)

_PIXELS = 1600 * 1200


def draw_located(
    located: Located, picture: PictureInput | None = None, pixels: int = _PIXELS
) -> Pixels:
    """Return the upright picture in RGB, with a colour for each tag's map and boxes.

    It shows the tags that got a yes or a review; with none, the tag of the best box, if any.

    Args:
        located: One result of `Tagger.locate`.
        picture: The picture as `Tagger.locate` got it. It is needed only if that was no path.
        pixels: A larger picture is shrunk to so many.
    """
    tags = list(dict.fromkeys(found.tag for found in located.detections))
    decided = [tag for tag in tags if located.annotation.decisions[tag] != "no"]
    layers = []
    for tag in innermost(decided) or tags[:1]:
        boxes = [
            (in_shares(found.box, located.size), f"{tidy(tag)} {found.score:.0%}")
            for found in located.detections
            if found.tag == tag
        ]
        layer = Layer(located.maps[tag], boxes)
        layers.append(layer.stretched() if decided else layer)
    source = picture_of(located) if picture is None else next(expand(picture))
    return overlay(read_pixels(source, pixels), layers)


@contextmanager
def heatmap_writer(folder: Path) -> Iterator[Callable[[Located], None]]:
    with replacing_files(folder, "heatmaps", ".jpg", is_picture) as staged:

        def add(located: Located) -> None:
            picture = picture_of(located)
            try:
                drawn = draw_located(located)
            except UnreadablePicture as error:
                logger.warning(f"Drew no map on {shown(picture)}: {error}")
            else:
                staged.for_picture(picture).write_bytes(as_jpeg(drawn))

        yield add
