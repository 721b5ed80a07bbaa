"""CVAT's real SDK. Its server needs Docker, so a stand-in gives answers that the SDK checks."""

import io
import json
import zipfile

import cvat_sdk
import pytest
from cvat_sdk import auto_annotation, make_client

from mklapps.plugins.cvat import create
from mklvision import MklvisionError
from samples import TAGS
from servers import jpeg, stand_in

FRAMES = ["red", "dots", "stripes", "red"]


@pytest.fixture
def cvat(tmp_path, monkeypatch):
    make = cvat_sdk.Config
    monkeypatch.setattr("cvat_sdk.core.client.Config", lambda: make(cache_dir=tmp_path))
    chunk, stored = io.BytesIO(), {"version": 0, "tags": [], "shapes": [], "tracks": []}
    with zipfile.ZipFile(chunk, "w") as archive:
        for i, tag in enumerate(FRAMES):
            archive.writestr(f"{i}.jpg", jpeg(tag, i))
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
            stored["tags"] += json.loads(request.body)["tags"]
        return 200, {"Content-Type": "application/vnd.cvat+json"}, json.dumps(pages[path]).encode()

    with stand_in(answer) as server:
        server.labels = labels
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
    assert "Added 3" in run(*command).err and "Added 0" in run(*command).err
    assert [tag[:2] for tag in cvat.tags()] == [(0, "red"), (2, "stripes"), (3, "red")]


def test_with_no_model_it_goes_by_the_labels_names(cvat, named_config, run, monkeypatch):
    monkeypatch.setenv("CVAT_ACCESS_TOKEN", "key")
    command = "cvat", f"{cvat.address}/tasks/7", "--threshold", 0, "--config"
    assert "do not read names" in run(*command, "classic", status=1).err
    cvat.labels[0]["name"] = "class_07"
    assert "Added 8" in run(*command, named_config).err
    assert {tag for _, tag, _ in cvat.tags()} == {"red", "stripes"}
    cvat.labels[1]["name"], cvat.labels[2]["type"] = "Other", "rectangle"
    assert "name a model file" in run(*command, named_config, status=1).err


def test_the_function_by_name(cvat, named_config):
    function = create(tags="red, dots", config=named_config)
    with make_client(cvat.address, access_token="key") as client:
        auto_annotation.annotate_task(client, 7, function, conf_threshold=0)
    assert len(cvat.tags()) == 8
    with pytest.raises(MklvisionError, match="either"):
        create()
