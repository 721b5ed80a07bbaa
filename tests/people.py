"""What people and their programs do to our files. None of it uses the product's code."""

import csv
import io
import re
import time
from pathlib import Path

from lxml import etree
from PIL import ExifTags, Image

XMP = "{http://ns.adobe.com/xap/1.0/}"


def a_moment():
    """Files are dated by a clock that ticks only every few milliseconds."""
    time.sleep(0.015)


def read_table(path):
    return list(csv.reader(io.StringIO(Path(path).read_text("utf-8-sig"))))


def write_table(path, rows, **dialect):
    a_moment()
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return Path(path)


def edit(path, picture, tag, /, **cells):
    """Change cells in the row of a picture, named by its stem, and a tag."""
    header, *rows = read_table(path)
    (row,) = (r for r in rows if Path(r[0]).stem == picture and r[1].lstrip("'") == tag)
    for name, value in cells.items():
        row[header.index(name)] = value
    return write_table(path, [header, *rows])


def save_in_spreadsheet(path, careless=False):
    """Open and save a CSV file as Excel does. If `careless`, it heeds no mark and no apostrophe."""
    data = Path(path).read_bytes()
    marked = data.startswith(b"\xef\xbb\xbf")
    text = data[3 * marked :].decode("utf-8" if marked and not careless else "cp1252", "replace")

    def converted(cell):
        cell = cell.removeprefix("'") if careless else cell
        if re.fullmatch(r"\d+", cell):
            return str(int(cell))
        if re.fullmatch(r"\d\.\d+", cell):
            return f"{float(cell):.2f}"
        return {"03-04": "04-Mar", "true": "TRUE", "1e3": "1.00E+03"}.get(cell, cell)

    write_table(path, [list(map(converted, row)) for row in csv.reader(io.StringIO(text))])


def save_in_photo_program(sidecar, keep, stars=None, lists=("subject", "hierarchicalSubject")):
    """Rebuild keyword lists with the values that `keep` accepts, and keep all unknown fields."""
    a_moment()
    tree = etree.parse(sidecar)
    for name in lists:
        for item in tree.findall(f".//{{*}}{name}//{{*}}li"):
            if not keep(item.text):
                item.getparent().remove(item)
    if stars is not None:
        for description in tree.iter("{*}Description"):
            description.attrib.pop(f"{XMP}Rating", "")
        next(tree.iter("{*}Description")).set(f"{XMP}Rating", str(stars))
    tree.write(sidecar)


def keywords(sidecar, name="hierarchicalSubject"):
    if not Path(sidecar).exists():
        return set()
    return {item.text for item in etree.parse(sidecar).findall(f".//{{*}}{name}//{{*}}li")}


def rotate_by_exif(path, orientation=6):
    """Change a JPEG's EXIF segment, and none of its pixels."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    segment, data = exif.tobytes(), Path(path).read_bytes()
    rest = data[4 + int.from_bytes(data[4:6]) :] if data[2:4] == b"\xff\xe1" else data[2:]
    Path(path).write_bytes(b"\xff\xd8\xff\xe1" + (len(segment) + 2).to_bytes(2) + segment + rest)
