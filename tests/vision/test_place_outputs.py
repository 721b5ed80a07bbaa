"""Writing boxes and heat maps, and scoring them."""

import base64
import errno
import json
import os
import shutil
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
    Dataset,
    Detection,
    Located,
    MklvisionError,
    Tagger,
    draw_located,
    inspect_data,
    read_dataset,
    write_located,
)
from mklvision.base.progress import silent
from mklvision.evaluation.places import PlaceTally, evaluate_places
from mklvision.evaluation.quality import auroc
from mklvision.labels.history import History
from mklvision.labels.intake import record_source
from mklvision.pictures import thumbnail
from mklvision.pictures.finding import find_pictures
from samples import TAGS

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
    assert yaml.safe_load(written["data.yaml"])["names"] == {0: "cat", 1: ODD}

    write_located(results, tmp_path / "voc", "voc")
    thing = etree.parse(tmp_path / "voc/y/a.xml").find("object")
    assert thing.findtext("name") == ODD
    assert [int(side.text) for side in thing.find("bndbox")] == [21, 11, 120, 50]


@pytest.mark.parametrize(("name", "form"), [("out.json", "coco"), ("voc", "voc")])
def test_our_boxes_are_no_labels(results, tmp_path, name, form):
    write_located(results, tmp_path / name, form)
    dataset = read_dataset(tmp_path / name)
    assert not dataset.pictures and dataset.boxes is None
    assert inspect_data(tmp_path / name).model_tags == 2  # copies count once
    (tmp_path / "in").rename(tmp_path / "moved")
    checked = read_dataset(tmp_path / name, images=tmp_path / "moved", checked=True)
    assert checked.labels_for([ODD]).ravel().tolist() == [1, 1, 1, -1]
    assert [len(boxes) for boxes in checked.boxes] == [1, 1, 1, 0]


def test_corrected_coco_boxes_are_labels(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "in")
    box, out = (0.9, (20.3, 10.4, 100.4, 40.4)), tmp_path / "elsewhere/out.json"
    out.parent.mkdir()
    write_located([located(Path("x/a.jpg"), *[box] * 5), located(Path("y/a.jpg"))], out)
    content = json.loads(out.read_text())
    rounded, moved, retagged, confirmed, _ = content["annotations"]
    rounded["bbox"] = [20, 10, 100, 40]
    moved["bbox"], retagged["category_id"], confirmed["by"] = [0, 0, 50, 50], 1, "person"
    content["categories"].append({"id": 3, "name": "kite"})
    content["annotations"].append({"image_id": 1, "category_id": 3, "bbox": [0, 0, 9, 9]})
    out.write_text(json.dumps(content))
    dataset = read_dataset(out)
    assert dataset.human_labels.tolist() == [[1, 1, 1]]
    boxes = dataset.boxes[0]
    assert [box.tag for box in boxes] == [ODD, "cat", ODD, "kite"]
    assert boxes[0].edges == (0, 0, 0.25, 0.5) and not any(box.shape for box in boxes)

    # To rename a category, or to halve all sizes, corrects no box.
    content["categories"][1]["name"] = "dog"
    content["images"][0] |= {"width": 100, "height": 50}
    content["annotations"] = [rounded | {"bbox": [10, 5, 50, 20]}]
    out.write_text(json.dumps(content))
    assert not read_dataset(out).human_labels.any()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<xmin>21<", "<xmin>41<"),
        (">model<", ">person<"),
        ("<name>no", "<name>o"),
        (">yes<", ">confirmed<"),
    ],
)
def test_corrected_voc_boxes_are_labels(results, tmp_path, old, new):
    write_located(results, tmp_path / "voc", "voc")
    file = tmp_path / "voc/x/a.png.xml"
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    dataset = read_dataset(tmp_path / "voc")
    assert [p for p, own in zip(dataset.pictures, dataset.boxes, strict=True) if own] == [
        tmp_path / "in/x/a.png"
    ]
    assert np.abs(dataset.human_labels).sum() == 1


@pytest.mark.parametrize(
    ("was", "now", "label", "checked_label", "boxes"),
    [
        ("yes", ["yes", "yes"], 0, 1, 0),
        ("review", ["review", "yes"], 1, 1, 1),
        ("yes", ["rejected", "yes"], 0, 1, 0),  # the other box still says that the tag is there
        ("yes", ["yes", "no"], 0, 1, 0),
        ("yes", ["No", "wrong"], -1, -1, 0),
        ("yes", ["rejected", "confirmed"], 1, 1, 1),
        ("no", ["no", "no"], 0, -1, 0),  # as --all writes them
        ("no", ["no", "yes"], 1, 1, 1),
        ("yes", [None, None], 0, 1, 0),
    ],
)
def test_a_changed_decision_is_an_answer(results, tmp_path, was, now, label, checked_label, boxes):
    result = located(results[0].annotation.path, (0, (0, 0, 50, 50)), (0, (99, 0, 50, 50)))
    result.annotation.decisions[ODD] = was
    write_located([result], out := tmp_path / "out.json")
    content = json.loads(out.read_text())
    # A program that saves the file may keep only the annotations' own fields.
    del content["info"], content["images"][0]["unknown_category_ids"]
    for annotation, decision in zip(content["annotations"], now, strict=True):
        annotation["decision"] = decision
    out.write_text(json.dumps(content))
    dataset = read_dataset(out)
    assert dataset.human_labels.tolist() == [[0, label]] * abs(label)
    assert sum(map(len, dataset.boxes or ())) == boxes
    assert read_dataset(out, checked=True).human_labels.tolist() == [[-1, checked_label]]
    out.write_text(out.read_text().replace('"decision": ', '"decision": "jes", "old": '))
    with pytest.raises(MklvisionError, match="annotation 1: the decision 'jes' is not known"):
        read_dataset(out)


def test_corrected_boxes_enter_the_history_once(maps_file, folders, tmp_path, empty_records):
    tagger, out = Tagger.load(maps_file), tmp_path / "out.json"
    paths = list(find_pictures(folders / "val" / "red"))[:3]
    write_located(tagger.locate(paths, everything=True), out)
    content = json.loads(out.read_text())
    ids = {category["name"]: category["id"] for category in content["categories"]}
    for annotation in content["annotations"]:
        if (annotation["image_id"], annotation["category_id"]) == (1, ids["red"]):
            annotation["decision"] = "rejected"
    added = {"image_id": 2, "category_id": ids["stripes"], "bbox": [0, 0, 20, 20]}
    out.write_text(json.dumps(content | {"annotations": [*content["annotations"], added]}))
    new, _ = tagger.retrain(out)
    assert len(new.model.digests) == len(tagger.model.digests) + 2
    assert len(new.model.boxes) == len(tagger.model.boxes) + 1
    os.utime(out)
    with History() as history:
        record_source(history, read_dataset(out).sources[0], {})
        assert len(history.actions()) == 1
    first, second, third = tagger.annotate(paths)  # the old model keeps to them too
    assert (first.decisions["red"], second.decisions["stripes"]) == ("no", "yes")
    assert [set(a.by_people) for a in (first, second, third)] == [{"red"}, {"stripes"}, set()]


@pytest.mark.parametrize("start", ["in", "in/x"])
def test_a_heat_map_is_never_taken_for_its_picture(results, tmp_path, monkeypatch, start):
    monkeypatch.chdir(tmp_path / start)
    path, out = results[0].annotation.path.relative_to(tmp_path / start), tmp_path / "out"
    out.mkdir()
    write_located([located(path, (0.9, (0, 0, 9, 9)))], out / "boxes.json", heatmaps=out)
    assert read_dataset(out / "boxes.json", checked=True).pictures == [path]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MklvisionError, match="--images"):
        read_dataset(out / "boxes.json", checked=True)
    drawn_on = f"<path>{out / 'a.jpg'}</path><object><name>dog</name></object>"
    (out / "a.xml").write_text(f"<annotation>{drawn_on}</annotation>")
    with pytest.raises(MklvisionError, match="--images"):
        read_dataset(out)


@pytest.mark.parametrize(("name", "form"), [("o.json", "coco"), ("", "voc"), ("", "yolo")])
def test_our_files_among_the_pictures_hide_no_labels(tmp_path, name, form):
    for number in range(4):
        Image.new("RGB", (200, 100)).save(tmp_path / f"{number}.png")
    (tmp_path / "tags.csv").write_text("file,tag\n0.png,dog\n")
    pictures = list(find_pictures(tmp_path))
    results = [located(path, (0.9, (0, 0, 9, 9))) for path in pictures]
    write_located(results, tmp_path / name, form, tmp_path / "maps")
    assert read_dataset(tmp_path).tags == ["dog"]
    own = shutil.copy(pictures[0], tmp_path / "maps/own.png")
    assert list(find_pictures(tmp_path)) == [*pictures, own]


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


@pytest.mark.parametrize("name", ["a.jpg", "a.png", ".a.jpg", "@eaDir/a.jpg"])
def test_heat_maps_never_replace_or_join_the_pictures(tmp_path, name):
    paths = [tmp_path / name, tmp_path / ".hidden/b.jpg"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        Image.new("RGB", (200, 100)).save(path)
    before, results = paths[0].read_bytes(), [located(p, (1, (0, 0, 90, 90))) for p in paths]
    if name[0] == "a":
        with pytest.raises(MklvisionError, match="Name another folder"):
            write_located(results, heatmaps=tmp_path)
    else:
        write_located(results, heatmaps=tmp_path)
        write_located(results, heatmaps=tmp_path)
    assert paths[0].read_bytes() == before


@pytest.mark.parametrize(("name", "form"), [("out.json", "coco"), ("o", "yolo"), ("o", "voc")])
def test_a_full_disk_leaves_the_old_output(results, tmp_path, monkeypatch, name, form):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (out := tmp_path / "out").mkdir()
    write_located(results[:1], out / name, form)
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_located(results, out / name, form)
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


def test_the_longest_names_get_a_file_each(tmp_path):
    names = ["é" * 125 + ending for ending in ("a.jpg", "a.png", "a.bmp")]
    write_located([located(tmp_path / name) for name in names], tmp_path / "voc", "voc")
    written = [etree.fromstring(text) for text in files(tmp_path / "voc").values()]
    assert {each.findtext("filename") for each in written} == set(names)


def test_a_picture_in_memory_can_be_drawn():
    result, pixels = located(None, (0.9, (20, 10, 100, 40))), np.zeros((100, 200, 3), np.uint8)
    assert draw_located(result, pixels)[49, 100].any()
    with pytest.raises(MklvisionError, match="in memory"):
        draw_located(result)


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


def test_a_false_box_counts_beside_a_difficult_object(monkeypatch, maps_file):
    """As in VOC, though the tag's label is unknown there. A yes with no box counts for nothing."""
    left, right = (0, 0, 100, 100), (100, 0, 100, 100)
    found = [located(None, (p, box), p=p) for p, box in [(1, left), (0.9, right), (0.8, left)]]
    monkeypatch.setattr("mklvision.evaluation.places.locate_pictures", lambda *_: found)
    boxes = [[], [Box(ODD, 0, 0, 0.5, 1, difficult=True)], [Box(ODD, 0, 0, 0.5, 1)]]
    dataset = Dataset([Path()] * 3, [ODD], np.array([[1], [0], [1]]), boxes=boxes)
    model = Tagger.load(maps_file).renamed({"red": ODD}).model
    places = evaluate_places(model, dataset, None, silent)
    assert (places.pictures, places.corloc, places.ap) == (1, 1, 0.5)


def test_a_map_stands_out_from_a_picture_of_its_colour():
    orange = np.full((100, 200, 3), (255, 109, 0), np.uint8)
    faint = located(None, (0.1, (150, 60, 20, 20)))
    faint.maps[ODD] *= 0.1
    colourfulness = np.ptp(draw_located(faint, orange).astype(int), axis=2)
    assert colourfulness[10, 10] > 150 > 60 > colourfulness[90, 100]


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
    Tagger.from_names(TAGS, named_config).save(model)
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
    assert figures["places"]["pointing"] == 1 and 0 <= figures["tags"]["stripes"]["auroc"] <= 1
    assert "CorLoc 100.0%" in run("evaluate", model, out, "--report", tmp_path / "r.html").out
    page = html.parse(tmp_path / "r.html")
    assert page.xpath("//h2[@id='places']") and page.xpath("//img")
    one_tag = tmp_path / "red.mklv"
    Tagger.from_names(["red"], named_config).save(one_tag)
    assert "AUROC" in run("evaluate", one_tag, out).out
    without_maps = run("evaluate", model_file, out, "--json")
    assert json.loads(without_maps.out)["places"] is None and "Train one" in without_maps.err

    assert "CorLoc" not in run("evaluate", model, folders, "--report", tmp_path / "r.html").out
    cards = html.parse(tmp_path / "r.html").xpath("//div[@class='cards']/figure")
    plain = {thumbnail(path, 220 * 165) for path in find_pictures(folders / "val")}
    shown = [base64.b64decode(card.find("img").get("src").partition(",")[2]) for card in cards]
    assert shown and plain.isdisjoint(shown)
