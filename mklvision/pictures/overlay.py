"""Drawing maps and boxes over a picture."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageEnhance, ImageFont

from mklkernels.arrays import Floats
from mklvision.pictures.decoding import Pixels

# Okabe and Ito's, which colour-blind people can tell apart too.
_COLOURS = ("#ff6d00", "#56b4e9", "#f0e442", "#cc79a7", "#00c48c", "#0072b2")
_OPACITY = 0.6
_SATURATION = 0.2  # what is left of the picture's colours, which could be taken for a map's


class Layer(NamedTuple):
    """One tag, in one colour."""

    heat: Floats
    """A grid over the whole picture, from 0 to 1."""
    boxes: Sequence[tuple[Sequence[float], str]] = ()
    """Each box's (left, top, right, bottom) in shares of the picture, and its caption."""

    def stretched(self) -> Layer:
        """Return it with a peak of 1, which shows where even a faint map is highest."""
        return self._replace(heat=self.heat / (self.heat.max() or 1))


def overlay(pixels: Pixels, layers: Sequence[Layer]) -> Pixels:
    """Return the picture with the layers drawn over it, the first on top."""
    if not layers:
        return pixels
    image = ImageEnhance.Color(Image.fromarray(pixels)).enhance(_SATURATION)
    coloured = [(layer, _COLOURS[i % len(_COLOURS)]) for i, layer in enumerate(layers)][::-1]
    for layer, colour in coloured:
        # Squared, so that a map's low ground leaves the picture clear.
        opacity = np.rint(255 * _OPACITY * np.clip(layer.heat, 0, 1) ** 2).astype(np.uint8)
        mask = Image.fromarray(opacity).resize(image.size, Image.Resampling.BILINEAR)
        image.paste(ImageColor.getrgb(colour), mask=mask)
    draw, line = ImageDraw.Draw(image), max(2, round(max(image.size) / 300))
    for layer, colour in coloured:
        for edges, caption in layer.boxes:
            left, top, right, bottom = np.multiply(edges, image.size * 2).tolist()
            corner = max(left, right - 1), max(top, bottom - 1)
            for ink, thickness in ("black", line + 1), (colour, line):  # it shows on its own map
                draw.rectangle((left, top, *corner), outline=ink, width=thickness)
            if caption:
                font = _font(max(11, 6 * line))
                *_, width, height = draw.textbbox((0, 0), caption, font)
                x, y = max(0, min(left, image.width - width - 4)), max(0, top - height - 2)
                draw.rectangle((x, y, x + width + 4, y + height + 2), colour)
                draw.text((x + 2, y), caption, "black", font)
    return np.asarray(image)


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return Matplotlib's DejaVu, without its slow import. Pillow's own font has few accents."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
