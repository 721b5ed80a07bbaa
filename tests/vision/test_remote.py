"""Stores, with a local folder in the place of S3. tests/live has a real one."""

import json
import shutil

import pytest
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from mklvision import MklvisionError, Tagger, inspect_data, read_dataset
from mklvision.base import remote
from mklvision.pictures import upright_size
from samples import TAGS


@pytest.fixture
def bucket(folders, tmp_path, monkeypatch):
    store = SubTreeFileSystem(str(tmp_path), LocalFileSystem())
    monkeypatch.setattr(remote, "_connect", lambda *_: store)
    return shutil.copytree(folders, tmp_path / "bucket" / "my photos")


def test_a_store_is_like_a_folder(bucket, tagger, model_file, small_config, run):
    (bucket / "val" / "red" / ".hidden.jpg").write_text("")
    address = "s3://bucket/my photos"
    assert inspect_data(address).tags == dict.fromkeys(TAGS, 12)
    assert Tagger.train(address, small_config).model.digests == tagger.model.digests
    here = run("annotate", model_file, bucket / "val").out
    assert run("annotate", model_file, f"{address}/val").out == here.replace(str(bucket), address)
    shutil.copy(bucket / "val/red/red00.jpg", bucket / "val/dots/dots00.jpg")
    changed, missing = tagger.annotate([f"{address}/val/dots/dots00.jpg", f"{address}/no.jpg"])
    assert changed.tags == ["red"] and "no such object" in missing.error


def test_boxes_with_no_stated_size(bucket):
    width, height = upright_size(bucket / "val/red/red00.jpg")
    boxes = [0, 0, width / 2, height], [2 * width, 0, 5, 5]
    content = {
        "images": [{"id": 1, "file_name": "val/red/red00.jpg"}],
        "categories": [{"id": 1, "name": "red"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box} for box in boxes],
    }
    (bucket / "boxes.json").write_text(json.dumps(content))
    ((box,),) = read_dataset(address := "s3://bucket/my photos/boxes.json").boxes
    assert box.edges == (0, 0, 0.5, 1)
    assert inspect_data(address).notices[0].startswith(f"{address}, annotation 2:")


def test_label_files_and_mistakes(bucket, model_file, run, tmp_path):
    text = "file,tag\nval/red/red00.jpg,red\nval/dots/dots01.jpg,dots\n"
    for place in (bucket, tmp_path):
        (place / "labels.csv").write_text(text)
    for dataset in (
        read_dataset("s3://bucket/my photos/labels.csv"),
        read_dataset(tmp_path / "labels.csv", images="s3://bucket/my photos"),
    ):
        assert remote.shown(dataset.pictures[1]) == "s3://bucket/my photos/val/dots/dots01.jpg"
    with pytest.raises(MklvisionError, match="s3://bucket/my photos/val/red have no tags"):
        read_dataset("s3://bucket/my photos/val/red")
    assert "does not exist" in run("annotate", model_file, "s3://bucket/none", status=1).err
    assert "--xmp" in run("annotate", model_file, "s3://bucket/my photos", "--xmp", status=1).err
    assert "local path" in run("annotate", model_file, bucket, "-o", "s3://b/a.csv", status=1).err
