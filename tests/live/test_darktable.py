"""Debian's darktable, driven by Lua on a virtual screen, in a network of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mklvision import Annotation, inspect_data, undo_sidecars, write_sidecars
from mklvision.base.cache import Cache
from mklvision.labels.history import History
from mklvision.labels.reviewing import held_answers
from mklvision.pictures.identity import identify
from people import keywords
from samples import draw

pytestmark = pytest.mark.usefixtures("empty_records")

SCRIPT = """
local dt = require "darktable"
dt.control.sleep(1000)  -- until it has started
local image = dt.database.get_image(1) or dt.database.import(os.getenv("PICTURE"))
%s
for _, tag in ipairs(dt.tags.get_tags(image)) do print("found:tag:" .. tag.name) end
for _, field in ipairs({"rating", "red", "description", "rights"}) do
  print("found:" .. field .. ":" .. tostring(image[field]))
end
dt.control.sleep(1000)  -- until it has saved
os.exit(0)
"""


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    draw("red", np.random.default_rng(0)).save(path := tmp_path / "photos" / "a.jpg")
    fields = "Rating=4", "Label=Red", "Description=A dog", "Rights=Me", "Subject=Anna"
    command = ["exiftool", "-q", "-overwrite_original", *(f"-XMP:{f}" for f in fields), path]
    subprocess.run(command, check=True)
    return path


@pytest.fixture
def darktable(tmp_path, photo):
    """Open the library, importing the photo the first time. Return what darktable knows of it."""

    def run(lua=""):
        (script := tmp_path / "script.lua").write_text(SCRIPT % lua)
        home = tmp_path / "darktable"
        home.mkdir(exist_ok=True)
        for lock in home.glob("*.lock"):
            lock.unlink()
        output = subprocess.run(
            [
                *("unshare", "-rn", "xvfb-run", "-a", shutil.which("darktable")),
                *("--configdir", home, "--cachedir", home, "--disable-opencl"),
                *("--luacmd", f"dofile({json.dumps(str(script))})"),
            ],
            env=os.environ | {"HOME": str(home), "PICTURE": str(photo), "TZ": "America/Denver"},
            capture_output=True, text=True, timeout=60, check=True,
        ).stdout  # fmt: skip
        found = [line.split(":", 2)[1:] for line in output.splitlines() if line[:6] == "found:"]
        tags = {value for key, value in found if key == "tag" and "darktable|" not in value}
        return dict(found) | {"tag": tags}

    return run


def write(photo, *tags):
    digest = identify(photo, Cache())
    said = Annotation(photo, dict.fromkeys(tags, 0.9), dict.fromkeys(tags, "yes"), digest=digest)
    return write_sidecars([said], "darktable")


def answers():
    with History() as history:
        return {each.answer.tag: each.answer.label for each in held_answers(history)}


def detach(tag):
    return f'dt.tags.detach(dt.tags.find("{tag}"), image); image.rating = image.rating'


def test_it_reads_our_tags_and_keeps_the_rating(photo, darktable):
    write(photo, "pet|dog", "AC/DC", "Paris, France")
    assert darktable("image.rating = image.rating") == {
        "tag": {"Anna", "pet|dog", "AC/DC", "Paris"},
        "rating": "4",
        "red": "true",
        "description": "A dog",
        "rights": "Me",
    }
    assert b"darktable:xmp_version" in Path(f"{photo}.xmp").read_bytes()
    assert write(photo, "pet|dog", "AC/DC", "Paris, France").sidecars == 0
    assert answers() == {} and inspect_data(photo.parent).tags == {"Anna": 1}


def test_a_stale_save_changes_no_answer(photo, darktable):
    darktable("image.rating = 3")
    write(photo, "dog", "sofa")
    assert darktable("image.rating = 5")["tag"] == {"Anna"}
    assert "dog" not in keywords(sidecar := f"{photo}.xmp")
    write(photo, "dog", "sofa")
    assert answers() == {} and keywords(sidecar) >= {"Anna", "dog", "sofa"}
    undo_sidecars(photo.parent)
    assert b'Rating="5"' in Path(sidecar).read_bytes() and "dog" not in keywords(sidecar)


def test_what_the_owner_deletes_stays_deleted(photo, darktable):
    write(photo, "dog")
    darktable()
    assert darktable(f"{detach('dog')}; {detach('Anna')}")["tag"] == set()
    write(photo, "dog", "sofa")
    assert answers() == {"dog": -1}
    for name in ("subject", "hierarchicalSubject", "TagsList"):
        assert keywords(f"{photo}.xmp", name) == {"sofa"}
