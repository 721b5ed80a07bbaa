"""CVAT's real SDK. Its server needs Docker, so a stand-in gives answers that the SDK checks."""

import io
import json
import zipfile

import cvat_sdk
import pytest
from cvat_sdk import auto_annotation, make_client

from mklapps.plugins.cvat import create
from mklvision import MklvisionError, Tagger
from samples import TAGS
from servers import jpeg, stand_in

FRAMES = ["red", "dots", "stripes", "red"]
PICTURES = [jpeg(tag, i, orientation=6 if i == 3 else None) for i, tag in enumerate(FRAMES)]


@pytest.fixture
def cvat(tmp_path, monkeypatch):
    make = cvat_sdk.Config
    monkeypatch.setattr("cvat_sdk.core.client.Config", lambda: make(cache_dir=tmp_path))
    chunk, stored = io.BytesIO(), {"version": 0, "tags": [], "shapes": [], "tracks": []}
    with zipfile.ZipFile(chunk, "w") as archive:
        for i, picture in enumerate(PICTURES):
            archive.writestr(f"{i}.jpg", picture)
    labels = [
        {"id": 10 + i, "name": name, "type": "tag", "attributes": [], "sublabels": []}
        for i, name in enumerate(TAGS)
    ]
    frames = [{"name": f"{i}.jpg", "width": 80, "height": 64, "related_files": 0} for i in range(4)]
    pages = {
        "/api/server/about": {
            "name": "CVAT", "description": "", "version": cvat_sdk.version.VERSION, "logo_url": "",
            "subtitle": "",
        },
        "/api/tasks/7": {
            "id": 7, "organization": None, "organization_id": None, "size": 4,
            "data_chunk_size": 10, "data_original_chunk_type": "imageset",
            "updated_date": "2026-01-01T00:00:00Z", "labels": {"url": ""},
            "jobs": {"url": "", "completed": 0, "validation": 0},
        },
        "/api/labels": {"count": 3, "next": None, "previous": None, "results": labels},
        "/api/tasks/7/data/meta": {
            "chunks_updated_date": "2026-01-01T00:00:00Z", "image_quality": 90, "frames": frames,
            "deleted_frames": [],
        },
        "/api/tasks/7/annotations": stored,
    }  # fmt: skip

    def answer(request):
        path = request.path.partition("?")[0].rstrip("/")
        if request.headers["Authorization"] != "Bearer key" and "about" not in path:
            return 401, {}, b""
        if path.endswith("/data"):
            return 200, {"Content-Type": "application/zip"}, chunk.getvalue()
        if request.method == "PATCH":
            for kind in ("tags", "shapes"):
                stored[kind] += json.loads(request.body)[kind]
        return 200, {"Content-Type": "application/vnd.cvat+json"}, json.dumps(pages[path]).encode()

    with stand_in(answer) as server:
        server.labels, server.stored = labels, stored
        server.tags = lambda: [
            (t["frame"], TAGS[t["label_id"] - 10], t["source"]) for t in stored["tags"]
        ]
        yield server


def test_the_function(cvat, model_file):
    with make_client(cvat.address, access_token="key") as client:
        auto_annotation.annotate_task(client, 7, create(model_file))
        assert cvat.tags() == [(frame, tag, "auto") for frame, tag in enumerate(FRAMES)]
        auto_annotation.annotate_task(client, 7, create(model_file), conf_threshold=0)
        assert len(cvat.tags()) == 4 + 12


def test_the_command_adds_only_what_is_missing(cvat, model_file, run, monkeypatch):
    command = "cvat", model_file, f"{cvat.address}/tasks/7/jobs/2"
    monkeypatch.setenv("CVAT_ACCESS_TOKEN", "wrong")
    assert "401" in run(*command, status=1).err
    monkeypatch.setenv("CVAT_ACCESS_TOKEN", "key")
    cvat.labels[0]["type"], cvat.labels[1]["name"] = "rectangle", "Red"
    assert "Added 3 tags." in (said := run(*command).err) and "Rectangle get nothing" in said
    assert "Added 0" in run(*command).err
    assert "Train one with" in run(*command, "--boxes", status=1).err
    assert [tag[:2] for tag in cvat.tags()] == [(0, "red"), (2, "stripes"), (3, "red")]


def corners(tagger, wanted):
    return [
        (frame, found.tag, pytest.approx([x, y, x + width, y + height]), "rectangle", "auto")
        for frame, located in enumerate(tagger.locate(PICTURES))
        for found in located.detections
        for x, y, width, height in [found.box]
        if (frame, found.tag) in wanted
    ]


def shapes(cvat):
    return [
        (s["frame"], TAGS[s["label_id"] - 10], s["points"], s["type"], s["source"])
        for s in cvat.stored["shapes"]
    ]


def test_the_command_adds_rectangles(cvat, maps_file, run, monkeypatch):
    monkeypatch.setenv("CVAT_ACCESS_TOKEN", "key")
    command, tagger = ("cvat", maps_file, f"{cvat.address}/tasks/7"), Tagger.load(maps_file)
    cvat.labels[0]["type"], cvat.labels[1]["type"] = "any", "rectangle"
    keys = [
        {"type": "rectangle", "frame": frame, "outside": frame == 2, "points": [1, 1, 9, 9]}
        for frame in (0, 2)
    ]
    cvat.stored["tracks"].append({"label_id": 11, "frame": 0, "shapes": keys})
    assert "Added 2 tags and" in run(*command).err
    assert shapes(cvat) and shapes(cvat) == corners(tagger, [(3, "red")])
    assert "Added 0 tags and 0 rectangles" in run(*command).err
    cvat.stored["shapes"].clear()
    run(*command, "--boxes")
    assert shapes(cvat) == corners(tagger, [(1, "dots"), (3, "red")])


def test_the_function_gives_rectangles(cvat, maps_file, model_file):
    for label in cvat.labels:
        label["type"] = "rectangle"
    with make_client(cvat.address, access_token="key") as client:
        auto_annotation.annotate_task(client, 7, create(maps_file, boxes=True))
        assert shapes(cvat) == corners(Tagger.load(maps_file), list(enumerate(FRAMES)))
        auto_annotation.annotate_task(client, 7, create(maps_file, boxes=True), conf_threshold=0)
    assert len({shape[:2] for shape in shapes(cvat)}) == 12 and not cvat.tags()
    with pytest.raises(MklvisionError, match="Train one with"):
        create(model_file, boxes=True)


def test_with_no_model_it_goes_by_the_labels_names(cvat, named_config, run, monkeypatch):
    monkeypatch.setenv("CVAT_ACCESS_TOKEN", "key")
    command = "cvat", f"{cvat.address}/tasks/7", "--threshold", 0, "--config"
    assert "do not read names" in run(*command, "classic", status=1).err
    cvat.labels[0]["name"] = "class_07"
    assert "Added 8" in run(*command, named_config).err
    assert {tag for _, tag, _ in cvat.tags()} == {"red", "stripes"}
    cvat.labels[1]["name"], cvat.labels[2]["type"] = "Other", "polygon"
    assert "name a model file" in run(*command, named_config, status=1).err


def test_the_function_by_name(cvat, named_config):
    function = create(tags="red, dots", config=named_config)
    with make_client(cvat.address, access_token="key") as client:
        auto_annotation.annotate_task(client, 7, function, conf_threshold=0)
    assert len(cvat.tags()) == 8
    with pytest.raises(MklvisionError, match="either"):
        create()
