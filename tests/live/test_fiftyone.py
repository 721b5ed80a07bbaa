"""A real FiftyOne, on a MongoDB of its own."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage import data

from mklvision import MklvisionError, Tagger, read_dataset
from photos import overlap, write_photos
from servers import until

TOOLS = Path(os.environ["LIVE_TOOLS"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def fo(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("fiftyone"), free_port()
    os.environ.update(
        FIFTYONE_DATABASE_URI=f"mongodb://127.0.0.1:{port}", FIFTYONE_DO_NOT_TRACK="true",
        FIFTYONE_PLUGINS_DIR=str(folder / "plugins"), FIFTYONE_DISABLE_WELCOME="true",
    )  # fmt: skip
    command = [
        TOOLS / "conda/bin/mongod",
        "--dbpath",
        folder,
        "--bind_ip",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--nounixsocket"], stdout=subprocess.DEVNULL) as database:
        try:
            import fiftyone

            yield fiftyone
        finally:
            database.kill()


@pytest.fixture
def dataset(fo, folders, run):
    run("fiftyone")
    dataset = fo.Dataset()
    for path in sorted(folders.glob("*/*/*.jpg")):
        label = fo.Classification(label=path.parent.name) if "train" in path.parts else None
        dataset.add_sample(fo.Sample(path, truth=label))
    return dataset


def labels(dataset, field):
    return dataset.values(f"{field}.classifications.label")


def truths(dataset):
    return [[Path(path).parent.name] for path in dataset.values("filepath")]


def test_operators(fo, dataset, tmp_path):
    from fiftyone.operators import execute_operator

    from mklapps.plugins.fiftyone import apply, learn, to_label

    def execute(name, **params):
        return execute_operator(f"@mklvision/tagger/{name}", dataset=dataset, params=params)

    model = str(tmp_path / "m.mklv")
    assert (
        "3 tags from 36"
        in execute("learn", field="truth", config="classic", model=model).result["outcome"]
    )
    assert "54" in execute("apply", field="guess", model=model).result["outcome"]
    dataset.reload()
    assert labels(dataset, "guess") == truths(dataset)
    assert "Showing 6" in execute("label_next", count=6, model=model).result["outcome"]
    tagger = Tagger.load(model)
    selected = to_label(dataset, tagger, 6)
    assert selected.values("truth") == [None] * 6 and len({t for (t,) in truths(selected)}) == 3

    with pytest.raises(MklvisionError, match="no label by a person"):
        learn(dataset, "guess")
    with pytest.raises(MklvisionError, match="Name a new one"):
        apply(dataset, tagger, "truth")
    sample = dataset.first()
    sample.guess.classifications[0].label, sample.guess.classifications[0].tags = "mine", []
    sample.save()
    assert apply(dataset, tagger, "guess") == 53 and labels(dataset, "guess")[0] == ["mine"]


def test_tagging_by_name(fo, run, real_networks, tmp_path):
    from fiftyone.operators import execute_operator

    from mklapps.plugins.fiftyone import Model

    run("fiftyone")
    dataset = fo.Dataset()
    for name in ("cat", "coffee", "brick"):
        Image.fromarray(getattr(data, name)()).save(path := tmp_path / f"{name}.jpg")
        dataset.add_sample(fo.Sample(path))
    params = {"tags": "cat, coffee,", "field": "named"}
    done = execute_operator("@mklvision/tagger/tag_by_name", dataset=dataset, params=params)
    assert "Tagged 3" in done.result["outcome"]
    dataset.reload()
    dataset.apply_model(Model.from_names(["cat", "coffee"]), "applied", skip_failures=False)
    assert labels(dataset, "named") == labels(dataset, "applied") == [["cat"], ["coffee"], []]


@pytest.mark.parametrize("batch_size", [None, 16])
def test_apply_model(dataset, tagger, model_file, batch_size):
    from mklapps.plugins.fiftyone import Model

    dataset.apply_model(Model(model_file), "guess", batch_size=batch_size, skip_failures=False)
    assert labels(dataset, "guess") == truths(dataset)
    own = [[max(a.probabilities.values())] for a in tagger.annotate(dataset.values("filepath"))]
    assert dataset.values("guess.classifications.confidence") == own
    dataset.apply_model(Model(tagger), "all", confidence_thresh=0)
    assert all(len(each) == 3 for each in labels(dataset, "all"))


@contextmanager
def app_of(fo, dataset, screenshot):
    session = fo.launch_app(dataset, port=(port := free_port()), address="127.0.0.1", remote=True)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route("**/*", lambda r: r.continue_() if "//127.0.0.1" in r.request.url else r.abort())
        try:
            page.goto(f"http://127.0.0.1:{port}")
            yield session, page
        finally:
            page.screenshot(path=TOOLS / screenshot)
            # Asked to stop, its server waits for ever for its clients' event streams to end.
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.cmdline()[1:4] == ["main.py", "--port", str(port)]:
                        child.kill()
            session.close()


@contextmanager
def operator(page, title, outcome):
    """Open its form, and run it at the end of the block."""
    expect(page.get_by_text("samples").first).to_be_visible(timeout=60_000)
    page.wait_for_timeout(3000)  # it takes no key until its operators are loaded
    page.keyboard.press("Escape")
    page.keyboard.press("`")
    page.get_by_placeholder("Search operations").fill("mklvision")
    page.get_by_text(f"mklvision: {title}").click()
    yield
    page.get_by_role("button", name="Execute").first.click()
    expect(page.get_by_text(outcome)).to_be_visible(timeout=120_000)
    page.get_by_role("button", name="Close").last.click()


def test_the_app(fo, dataset, model_file):
    dataset.info["mklvision_model"] = str(model_file)
    dataset.save()
    with app_of(fo, dataset, "fiftyone.png") as (session, page):
        for title, outcome in ("Apply a model", "Tagged 54"), ("Sort by what", "Showing 18"):
            with operator(page, title, outcome):
                pass
        until(lambda: session.view is not None and len(session.view) == 18, 20)
    dataset.reload()
    assert labels(dataset, "mklvision") == truths(dataset)


def test_boxes_and_heat_maps_in_the_app(fo, run, real_networks, tmp_path):
    run("fiftyone")
    photos, dataset = write_photos(tmp_path), fo.Dataset()
    dataset.add_samples([fo.Sample(path) for path, _, _ in photos])
    Tagger.from_names(["cat", "coffee"]).save(model := tmp_path / "m.mklv")
    dataset.info["mklvision_model"] = str(model)
    dataset.save()
    with app_of(fo, dataset, "fiftyone-boxes.png") as (_, page):
        with operator(page, "Apply a model", "Tagged 3"):
            page.get_by_label("Boxes and a heat map too").check()
            page.wait_for_timeout(1000)
        page.wait_for_timeout(5000)
    dataset.reload()
    for sample, (_, tag, edges) in zip(dataset, photos, strict=True):
        best, heat = sample.mklvision_boxes.detections[0], sample.mklvision_heatmap.map
        assert best.label == tag and overlap(best.bounding_box, edges) > 0.3
        peak = np.divide(np.unravel_index(heat.argmax(), heat.shape), heat.shape)[::-1]
        assert (edges[:2] < peak).all() and (peak < edges[2:]).all()


def test_only_peoples_boxes_are_learned_from(fo, dataset, tagger, maps_file, tmp_path):
    from mklapps.plugins.fiftyone import Model, apply, learn

    with pytest.raises(MklvisionError, match="Train one with"):
        apply(dataset, tagger, boxes=True)
    tagger = Tagger.load(maps_file)
    (broken := tmp_path / "broken.jpg").write_text("no picture")
    dataset.add_sample(fo.Sample(broken))
    assert apply(dataset, tagger, "guess", boxes=True) == 54
    dataset.delete_samples(dataset.last())  # `apply_model` itself stops at it
    dataset.apply_model(Model(tagger, boxes=True), "again", skip_failures=False)
    boxes = dataset.values("guess_boxes.detections.bounding_box")
    assert all(boxes[:36]) and boxes == dataset.values("again_boxes.detections.bounding_box")
    assert len(dataset.exists("guess_heatmap")) == len(dataset.exists("again_heatmap")) == 54
    with pytest.raises(MklvisionError, match="no label by a person"):
        learn(dataset, "guess_boxes")

    with pytest.raises(MklvisionError, match="no label by a person"):
        learn(dataset.map_labels("guess_boxes", {"red": "crimson"}), "guess_boxes")
    dataset.export(
        dataset_type=fo.types.COCODetectionDataset, label_field="guess_boxes",
        labels_path=str(exported := tmp_path / "coco.json"), abs_paths=True,
    )  # fmt: skip
    assert read_dataset(exported).boxes is None

    for sample in dataset[:35]:
        sample.guess_boxes.detections[0].bounding_box = [0.25, 0.5, 0.5, 0.25]
        sample.save()
    accepted = dataset.skip(35).first()
    accepted.guess_boxes.detections[0].tags = []
    accepted.save()
    rejected = dataset.last()
    rejected.guess_boxes.detections[0].decision = "no"
    rejected.save()
    model = learn(dataset, "guess_boxes", tagger.model.config).model
    assert len(model.labels) == 37 and (model.labels == 1).sum() == 36
    *moved, last = ([box.edges for box in own] for own in model.boxes.values())
    assert moved == [[(0.25, 0.5, 0.75, 0.75)]] * 35
    assert overlap(boxes[35][0], np.array(last)) == pytest.approx(1)
    boxes = dataset.values("guess_boxes.detections.bounding_box")
    apply(dataset, tagger, "guess", boxes=True)
    assert dataset.values("guess_boxes.detections.bounding_box") == boxes


def test_the_example_in_the_docs(fo, folders, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text("utf-8")
    shutil.copytree(folders / "train", tmp_path / "tagged")
    shutil.copytree(folders / "val", tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    exec(page.partition("```python")[2].partition("```")[0], names := {})
    assert capsys.readouterr().out.count("photos/") == 10
    assert labels(names["dataset"], "predictions") == truths(names["dataset"])
