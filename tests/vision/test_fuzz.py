"""Our readers on damaged files: each gives labels or a clear error. FUZZ_ROUNDS makes it longer."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from mklapps.plugins.label_studio.form import read_form
from mklvision import MklvisionError, Tagger, inspect_data, load_config, read_dataset
from samples import SMALL_CONFIG, touch, xmp

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD = [
    *b'null [] {} "" 0 -1 1e999 true [[]] [null] NaN'.split(),
    *b', ; " \' < > & | .. / \\ \x00 \xff \\ud800 "\\ud800" "\\u0000"'.split(),
    *(b"", b"\n", b"\t", b"9" * 30, b"a" * 5000, "²".encode()),
]
CHOICE = {"result": [{"value": {"choices": ["dog"], "taxonomy": [["a", "b"]]}}], "lead_time": 1}
COCO_OBJECTS = [
    {"bbox": [1, 1, 3, 2], "attributes": {"rotation": 9}, "peak": [], "written": "no 0 0 1 1 dog"},
    {"segmentation": [[1, 1, 5, 1, 3, 3]]},
    {"segmentation": {"size": [4, 6], "counts": [5, 2, 17]}, "iscrowd": 1},
    {"segmentation": {"size": [4, 6], "counts": "52a0"}},
]
STUDIO_REGIONS = [
    {"original_width": 6, "original_height": 4, "value": value | {"labels": ["dog"]}}
    for value in (
        {"x": 10, "y": 10, "width": 50, "height": 50, "rotation": 9},
        {"points": [[10, 10], [90, 10], [50, 90]]},
        {
            "rle": [
                0,
                0,
                0,
                96,
                57,
                27,
                252,
                103,
                152,
                92,
                2,
                127,
                251,
                224,
                24,
                79,
                255,
                11,
                128,
                0,
            ]
        },
    )
]
SAMPLES = {
    "rows.csv": "file,tag,present,split\na.jpg,dog,yes,train\nb.jpg,cat,no,train\n",
    "lists.csv": 'My tags\n\nimage;tags\na.jpg;"dog, cat"\nb.jpg;"[""a|b""]"\n',
    "columns.tsv": "file\tdog\tcat\na.jpg\t1\t0\nb.jpg\t?\t1\n",
    "ours.csv": "path,tag,probability,decision\na.jpg,dog,0.9,confirmed\nb.jpg,cat,0.3,no\n",
    "marked.csv": "path,tag,probability,decision,by,written\n"
    "a.jpg,dog,0.4,yes,model,review:model:dog/ab/8c81/0\n"
    "b.jpg,7,0.9,yes,model,yes:model:007/cd/236f/1\n",
    "each.csv": "path,status,tags,review,error\na.jpg,confirmed,dog;cat,cow,\n",
    "ours.jsonl": '{"path": "a.jpg", "tag": "dog", "probability": 0.9, "decision": "yes", '
    '"by": "person"}\n',
    "coco.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.jpg", "unknown_category_ids": [2]}],
            "categories": [{"id": 1, "name": "dog", "supercategory": "x"}, {"id": 2, "name": "c"}],
            "annotations": [{"image_id": 1, "category_id": 1, "score": 1}],
        }
    ),
    "studio.json": json.dumps(
        [{"id": 1, "data": {"image": "/data/upload/a.jpg"}, "annotations": [CHOICE]}]
    ),
    "voc.xml": "<annotation><filename>a.jpg</filename><object><name>dog</name>"
    "<difficult>0</difficult></object></annotation>",
    "cvat.xml": "<annotations><meta><labels><label><name>dog</name></label></labels></meta>"
    '<image name="a.jpg" subset="train"><tag label="dog" source="manual"/></image></annotations>',
    "boxes.json": json.dumps(
        {
            "info": {"contributor": "mklvision"},
            "images": [{"id": 1, "file_name": "a.jpg", "width": 6, "height": 4}],
            "categories": [{"id": 1, "name": "dog"}],
            "annotations": [{"image_id": 1, "category_id": 1} | each for each in COCO_OBJECTS],
        }
    ),
    "regions.json": json.dumps(
        [{"data": {"image": "a.jpg"}, "annotations": [{"result": STUDIO_REGIONS}]}]
    ),
    "boxes.xml": "<annotation><path>/a.jpg</path><size><width>6</width><height>4</height></size>"
    "<object><name>dog</name><by>model</by><written>no 0 0 1 1 cat</written><bndbox><xmin>1</xmin>"
    "<ymin>1</ymin><xmax>5</xmax><ymax>3</ymax></bndbox></object></annotation>",
    "shapes.xml": '<annotations><image name="a.jpg" width="6" height="4">'
    '<box label="dog" xtl="1" ytl="1" xbr="5" ybr="3" rotation="9"/>'
    '<ellipse label="dog" cx="3" cy="2" rx="2" ry="1"/><polygon label="dog" points="1,1;5,1;3,3"/>'
    '<mask label="dog" rle="1, 3" left="1" top="1" width="2" height="2"/></image></annotations>',
    "a.jpg.xmp": xmp(subject=["dog"], hierarchicalSubject=["a|b"], TagsList=["a/b"]).decode(),
    "ImageSets/Main/dog_train.txt": "a  1\nb -1\n",
}
FORM = (
    '<View><Image name="i" value="$image"/><Taxonomy name="t" toName="i" maxUsages="2">'
    '<Choice value="a"><Choice value="b" alias="c"/></Choice></Taxonomy></View>'
)


def damaged(data):
    """Yield copies with a few tokens dropped, repeated or replaced, or a few bytes changed."""
    rng, tokens = np.random.default_rng(0), re.findall(rb'(?s)"[\w./ ]*"|\w+|.', data)
    for _ in range(ROUNDS):
        changed = list(tokens)
        for at in rng.integers(len(tokens), size=rng.integers(1, 4)):
            odd, other = ODD[rng.integers(len(ODD))], tokens[rng.integers(len(tokens))]
            changed[at] = [odd, odd, other, changed[at] + odd, rng.bytes(len(tokens[at]))][
                rng.integers(5)
            ]
        yield b"".join(changed)


def survives(read, path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    for content in damaged(data):
        path.write_bytes(content)
        try:
            with suppress(MklvisionError):
                read(path)
        except Exception as error:
            error.add_note(repr(content[:700]))
            raise
    path.write_bytes(data)
    return read(path)


@pytest.mark.parametrize("name", SAMPLES)
def test_text(name, tmp_path, empty_records):
    touch(tmp_path, "JPEGImages/a.jpg", "JPEGImages/b.jpg")

    def read(path):
        source = tmp_path if "/" in name else path
        with suppress(MklvisionError):
            for boxes in read_dataset(source).boxes or ():
                assert all(0 <= box.cover(2, 2).min() <= 1.001 for box in boxes)
        return inspect_data(source)

    assert survives(read, tmp_path / name, SAMPLES[name].encode()).tags["dog"] == 1


def test_workbooks_and_stores(tmp_path, empty_records):
    book, store = openpyxl.Workbook(), tmp_path / "labels.sqlite"
    for row in ("file", "tag"), ("a.jpg", "dog"):
        book.active.append(row)
    book.save(sheet := tmp_path / "labels.xlsx")
    with closing(sqlite3.connect(store)) as database:
        database.executescript(
            (FIXTURES / "labels-1.sql").read_text() + "PRAGMA page_size=512; VACUUM"
        )
    for path in (sheet, store):
        assert survives(inspect_data, path, path.read_bytes()).tags


def test_settings_models_and_forms(tmp_path):
    assert survives(load_config, tmp_path / "c.toml", SMALL_CONFIG.encode()).views
    assert survives(
        lambda path: read_form(path.read_text("latin-1")), tmp_path / "f", FORM.encode()
    ).tags
    model = Path(shutil.copy(FIXTURES / "format-1.mklv", tmp_path)).read_bytes()
    end = 8 + int.from_bytes(model[:8], "little")

    def load(path):
        header = path.read_bytes()
        path.write_bytes(len(header).to_bytes(8, "little") + header + model[end:])
        return Tagger.load(path)

    assert survives(load, tmp_path / "m.mklv", model[8:end]).tags
