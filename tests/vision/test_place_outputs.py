"""Writing boxes and heat maps, and scoring them."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from lxml import etree, html
from PIL import Image
from sklearn.metrics import roc_auc_score

from mklvision import (
    Annotation,
    Box,
    Detection,
    Located,
    MklvisionError,
    Tagger,
    inspect_data,
    read_dataset,
    write_located,
)
from mklvision.evaluation.places import PlaceTally
from mklvision.evaluation.quality import auroc

ODD = 'no: "<b>&\\ \x80é'


def located(path, *detections, p=0.9):
    annotation = Annotation(path, {ODD: p, "cat": 0.1}, {ODD: "yes", "cat": "no"})
    heat = np.array([[1.0, 0, 0, 0], [0, 0, 0, 0]])
    found = [Detection(ODD, score, box, (box[0] + 1, box[1] + 1), []) for score, box in detections]
    return Located(annotation, (200, 100), found, {ODD: heat, "cat": 0 * heat})


@pytest.fixture
def results(tmp_path):
    paths = [tmp_path / "in" / name for name in ("x/a.jpg", "x/a.png", "y/a.jpg", "y/classes.png")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (200, 100)).save(path)
    broken = Located(Annotation(Path("broken.jpg"), error="truncated"))
    return [*(located(p, (1.0, (20, 10, 100, 40))) for p in paths[:3]), located(paths[3]), broken]


def files(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("[!.]*.*")}


def test_each_format_holds_the_same_box(results, tmp_path):
    write_located(results, tmp_path / "out.json", heatmaps=tmp_path / "maps")
    content = json.loads((tmp_path / "out.json").read_text())
    assert [c["name"] for c in content["categories"]] == ["cat", ODD]
    assert [(i["width"], i["height"]) for i in content["images"]] == [(200, 100)] * 4
    first = content["annotations"][0]
    assert (first["bbox"], first["area"], first["peak"]) == ([20, 10, 100, 40], 4000, [21, 11])
    assert first["segmentation"] == [[20, 10, 120, 10, 120, 50, 20, 50]]

    assert set(files(tmp_path / "maps")) == {"x/a.jpg", "x/a.png.jpg", "y/a.jpg", "y/classes.jpg"}
    drawn = np.asarray(Image.open(tmp_path / "maps/x/a.jpg").convert("L"))
    assert min(drawn[25, 10], drawn[49, 100]) > 50 > 10 > max(drawn[35, 100], drawn[80, 180])

    write_located(results, tmp_path / "yolo", "yolo")
    written = files(tmp_path / "yolo")
    assert written["labels/y/a.txt"] == b"1 0.350000 0.300000 0.500000 0.400000\n"
    assert len(written) == 6 and written["labels/y/classes.txt"] == b""
    assert yaml.safe_load(written["data.yaml"]) == {"names": {0: "cat", 1: ODD}}

    write_located(results, tmp_path / "voc", "voc")
    thing = etree.parse(tmp_path / "voc/y/a.xml").find("object")
    assert thing.findtext("name") == ODD
    assert [int(side.text) for side in thing.find("bndbox")] == [21, 11, 120, 50]


@pytest.mark.parametrize(("name", "form"), [("out.json", "coco"), ("voc", "voc")])
def test_our_boxes_are_no_labels(results, tmp_path, name, form):
    write_located(results[2:], tmp_path / name, form)
    dataset = read_dataset(tmp_path / name, images=tmp_path / "in/y")
    assert len(dataset.pictures) == 2 and not dataset.human_labels.any() and dataset.boxes is None
    assert inspect_data(tmp_path / name, images=tmp_path / "in/y").model_tags == 1


@pytest.mark.parametrize(
    ("name", "form", "edited"),
    [("out.json", "coco", ""), ("o", "yolo", "labels/a.txt"), ("o", "voc", "a.xml")],
)
def test_only_our_own_files_are_replaced(results, tmp_path, name, form, edited):
    def failing():
        yield results[1]
        raise KeyboardInterrupt

    (out := tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt):
        write_located(failing(), out / name, form)
    assert not list(out.iterdir())
    write_located(results[:1], out / name, form)
    before = files(out)
    write_located(results, out / name, form)
    write_located(results[:1], out / name, form)
    with pytest.raises(KeyboardInterrupt):
        write_located(failing(), out / name, form)
    assert files(out) == before
    (out / name / edited).write_bytes((out / name / edited).read_bytes().replace(b"0", b"1", 1))
    before = files(out)
    with pytest.raises(MklvisionError, match="is not as `locate` wrote it"):
        write_located(failing(), out / name, form)
    assert files(out) == before


def test_heat_maps_never_replace_the_pictures(results, tmp_path):
    with pytest.raises(MklvisionError, match="Name another folder"):
        write_located(results, heatmaps=tmp_path / "in")


def test_place_figures_by_hand():
    left, right = (0, 0, 100, 100), (100, 0, 100, 100)
    on_left, on_right = Box(ODD, 0, 0, 0.5, 1), Box(ODD, 0.5, 0, 1, 1)
    tally = PlaceTally()
    for result, truth in [
        (located(None, (0.9, left), (0.8, left), p=0.9), [on_left, on_right]),  # a hit, a double
        (located(None, (0.7, right), p=0.7), []),  # false
        (located(None, (0.6, (0, 0, 40, 100)), p=0.6), [on_left]),  # points, but is too small
        (located(None, (0.5, right), (0.4, left), p=0.5), [on_left]),  # false, then a hit
        (located(None, (1, right), p=1), [Box(ODD, 0.5, 0, 1, 1, difficult=True)]),
    ]:
        tally.add(result, ODD, truth)
    q = tally.quality()
    assert (q.pictures, q.boxes) == (3, 4)
    assert (q.pointing, q.corloc, q.ap) == pytest.approx((2 / 3, 1 / 3, (1 + 2 / 6) / 4))


def test_auroc_with_ties():
    rng = np.random.default_rng(0)
    positive = rng.random(200) < 0.3
    scores = rng.integers(5, size=200) + positive
    assert auroc(scores[positive], scores[~positive]) == pytest.approx(
        roc_auc_score(positive, scores)
    )
    assert auroc(scores, scores[:0]) is None


def test_the_commands_agree(run, folders, named_config, model_file, tmp_path):
    """The model's best boxes, confirmed by a person, are all found again."""
    model, out = tmp_path / "model.mklv", tmp_path / "out.json"
    Tagger.train(folders, named_config).save(model)
    assert "no network" in run("locate", model_file, folders, "-o", out, status=1).err
    assert "18 read" in run("locate", model, folders / "val", "-o", out, "--all").err
    content = json.loads(out.read_text())
    best = {(a["image_id"], a["category_id"]): a["bbox"] for a in content["annotations"][::-1]}
    assert len(best) == 18 * 3
    ids = {category["name"]: category["id"] for category in content["categories"]}
    content["annotations"] = []
    for image in content["images"]:
        del image["unknown_category_ids"]
        tag = Path(image["file_name"]).parent.name if image["id"] > 1 else "red"  # one mistake
        ends = {"image_id": image["id"], "category_id": ids[tag]}
        content["annotations"].append(ends | {"bbox": best[image["id"], ids[tag]]})
    out.write_text(json.dumps(content))

    figures = json.loads(run("evaluate", model, out, "--json").out)
    assert (figures["places"]["pictures"], figures["places"]["corloc"]) == (18, 1)
    assert figures["places"]["pointing"] == 1 and figures["tags"]["stripes"]["auroc"] > 0.5
    assert "CorLoc 100.0%" in run("evaluate", model, out, "--report", tmp_path / "r.html").out
    page = html.parse(tmp_path / "r.html")
    assert page.xpath("//h2[@id='places']") and page.xpath("//img")
    assert json.loads(run("evaluate", model_file, out, "--json").out)["places"] is None
