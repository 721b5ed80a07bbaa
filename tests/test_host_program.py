"""The library leaves the settings of the program that uses it alone."""

import csv
import subprocess
import sys

from PIL import Image

from mklvision import inspect_data
from mklvision.pictures.decoding import read_pixels

IMPORTING = """
import csv, warnings
from PIL import Image
def state():
    pillow = [f for f in warnings.filters if f[3] and "PIL" in str(f[3])]
    return Image.MAX_IMAGE_PIXELS, csv.field_size_limit(), pillow, "HEIF" in Image.OPEN
before = state()
from mklvision import *
assert state() == before, state()
"""


def test_importing_changes_nothing():
    subprocess.run([sys.executable, "-c", IMPORTING], check=True)


def test_limits_are_as_they_were_after_reading_past_them(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for ending in ("tif", "png", "jpg"):
        Image.new("RGB", (40, 40)).save(tmp_path / f"a.{ending}")
        assert read_pixels(tmp_path / f"a.{ending}", 2000).shape == (40, 40, 3)
    limit = csv.field_size_limit()
    (tmp_path / "t.csv").write_text(f"file,tag,notes\na.jpg,dog,{'x' * (limit + 1)}\n")
    assert inspect_data(tmp_path / "t.csv").tags == {"dog": 1}
    assert (Image.MAX_IMAGE_PIXELS, csv.field_size_limit()) == (100, limit)
