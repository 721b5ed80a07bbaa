"""A contact sheet: pictures with the tags that they got."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from mklapps.demo.scenes import SIDE
from mklvision import Annotation

_COLUMNS, _GAP, _LINE = 8, 12, 18
_RIGHT, _WRONG, _DOUBT = "#1a7f37", "#cf222e", "#6e7781"


def contact_sheet(annotations: Sequence[Annotation], truths: Sequence[set[str]]) -> Image.Image:
    """Draw pictures with their tags: right in green, wrong or missed in red, doubtful in grey."""
    width, height = SIDE + _GAP, SIDE + _GAP + 4 * _LINE
    rows = -(-len(annotations) // _COLUMNS)
    sheet = Image.new("RGB", (_COLUMNS * width + _GAP, rows * height + _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for i, (annotation, truth) in enumerate(zip(annotations, truths, strict=True)):
        left, top = _GAP + i % _COLUMNS * width, _GAP + i // _COLUMNS * height
        with Image.open(str(annotation.path)) as picture:
            sheet.paste(picture, (left, top))
        lines = []
        for tag, decision in annotation.decisions.items():
            text = f"{tag} {annotation.probabilities[tag]:.0%}"
            if decision == "yes":
                lines.append((text, _RIGHT) if tag in truth else (f"{text} (wrong)", _WRONG))
            elif decision == "review":
                lines.append((f"{text} (review)", _DOUBT))
            elif tag in truth:
                lines.append((f"{text} (missed)", _WRONG))
        for k, (text, colour) in enumerate(lines[:4]):
            draw.text((left, top + SIDE + 3 + k * _LINE), text, colour, font)
    return sheet
