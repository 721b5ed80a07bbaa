"""Boxes and masks in label files."""

import csv
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image, ImageOps

from mklvision import Box, Dataset, inspect_data, read_dataset
from mklvision.labels.answers import NO, YES, Answer, Batch
from mklvision.labels.history import History
from mklvision.labels.intake import apply_answers
from mklvision.pictures.decoding import read_pixels, upright_size

L_SHAPE = np.zeros((40, 60), bool)
L_SHAPE[4:24, 10:20] = L_SHAPE[14:24, 10:40] = True
L_CORNERS = [10, 4, 20, 4, 20, 14, 40, 14, 40, 24, 10, 24]
COMPRESSED = "d<d0d000000000000000000:F00000000000000000000000000000000000000bh0"  # by pycocotools
BRUSHED = list(bytes.fromhex("00000060391bfc67985c027ffbe0184fff0b8000"))  # by label-studio-sdk


def save(path, mask=L_SHAPE, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(mask.astype(np.uint8) * 255).save(path, exif=exif)
    return path


def runs(values):
    lengths, current = [0], False
    for value in values:
        lengths += [0] * (value != current)
        lengths[-1], current = lengths[-1] + 1, value
    return lengths


def coco(folder, *annotations, name="a.png", size=(60, 40), tags=("dog",), **more):
    image = {"id": 1, "file_name": name} | dict(zip(("width", "height"), size, strict=False))
    content = {
        "images": [image],
        "categories": [{"id": i, "name": tag} for i, tag in enumerate(tags, 1)],
        "annotations": [{"image_id": 1, "category_id": 1} | each for each in annotations],
    }
    (folder / "labels.json").write_text(json.dumps(content | more))
    return folder / "labels.json"


def cvat(folder, shapes):
    image = f'<image name="a.png" width="60" height="40">\n{shapes}</image>'
    (folder / "labels.xml").write_text(f"<annotations>{image}</annotations>")
    return folder / "labels.xml"


def label_studio(folder, *annotations, size=(60, 40)):
    size = {"original_width": size[0], "original_height": size[1]}
    results = [{"result": [size | {"value": value} for value in values]} for values in annotations]
    task = {"id": 7, "data": {"image": "a.png"}, "annotations": results}
    (folder / "labels.json").write_text(json.dumps([task]))
    return folder / "labels.json"


def voc(name, box, more=""):
    sides = "".join(
        f"<{n}>{v}</{n}>" for n, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<object><name>{name}</name>{more}<bndbox>{sides}</bndbox></object>"


def drawn(source, shape=L_SHAPE.shape):
    return sum(box.cover(*shape) for box in read_dataset(source).boxes[0])


def pixels(box):
    return np.round(np.multiply(box.edges, (60, 40, 60, 40)), 3).tolist()


def test_every_kind_of_shape_gives_its_mask(tmp_path):
    save(tmp_path / "a.png")
    by_columns = {"size": [40, 60], "counts": runs(L_SHAPE.T.ravel().tolist())}
    by_rows = ", ".join(map(str, runs(L_SHAPE[4:24, 10:40].ravel().tolist())))
    pairs = np.reshape(L_CORNERS, (-1, 2))
    points = ";".join(f"{x},{y}" for x, y in pairs)
    percent = {"points": (pairs * 100 / (60, 40)).tolist(), "polygonlabels": ["dog"]}
    for write, content in [
        (coco, {"segmentation": [L_CORNERS], "bbox": [10, 4, 30, 20]}),
        (coco, {"segmentation": [L_CORNERS], "bbox": []}),
        (coco, {"segmentation": by_columns}),
        (coco, {"segmentation": by_columns | {"counts": COMPRESSED}}),
        (cvat, f'<polygon label="dog" points="{points}"/>'),
        (cvat, f'<mask label="dog" rle="{by_rows}" left="10" top="4" width="30" height="20"/>'),
        (label_studio, [percent]),
    ]:
        source = write(tmp_path, content)
        ((box,),) = read_dataset(source).boxes
        assert pixels(box) == [10, 4, 40, 24]
        assert_allclose(drawn(source), L_SHAPE, atol=0.12)  # drawn on a grid of 256 a side
        assert box.contains(15 / 60, 8 / 40) and not box.contains(30 / 60, 8 / 40)


def test_label_studios_untouched_predictions_are_no_persons_boxes(tmp_path):
    save(tmp_path / "a.png")
    box = {"y": 10, "width": 20, "height": 50}
    values = [
        box | {"x": x, "rectanglelabels": [tag]}
        for x, tag in ((0, "dog"), (30, "dog"), (60, "cat"))
    ]
    (task,) = json.loads((source := label_studio(tmp_path, values)).read_text())
    origins = "prediction-changed", "prediction", "prediction"
    for result, origin in zip(task["annotations"][0]["result"], origins, strict=True):
        result["origin"] = origin
    source.write_text(json.dumps([task]))
    assert (data := read_dataset(source)).labels.tolist() == [[1, 1]]
    assert [(b.tag, b.difficult) for b in data.boxes[0]] == [("dog", False), ("dog", True)]


def test_a_brush_mask_of_label_studio(tmp_path):
    expected = np.zeros((4, 6), bool)  # a faint pixel in the corner is no part of it
    expected[1:3, 1:3] = expected[2, 3:] = True
    save(tmp_path / "a.png", expected)
    source = label_studio(tmp_path, [{"rle": BRUSHED, "brushlabels": ["dog"]}], size=(6, 4))
    assert_allclose(drawn(source, (4, 6)), expected, atol=0.03)
    for packed, size in (BRUSHED[:-4], (6, 4)), (BRUSHED, (60, 40)):
        source = label_studio(tmp_path, [{"rle": packed, "brushlabels": ["dog"]}], size=size)
        assert "task 7: the box of dog has coordinates" in inspect_data(source).notices[0]


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_label_studios_short_exports(tmp_path, ending):
    save(tmp_path / "a.png")
    box = {"y": 10, "width": 50, "height": 50, "original_width": 60, "original_height": 40}
    dog, cat = (box | {"rectanglelabels": [tag]} for tag in ("dog", "cat"))
    regions = [[dog | {"x": 0}, cat | {"x": 0}], [dog | {"x": 50}, dog | {"x": 200}]]
    records = [{"image": "/data/upload/1/a.png", "id": 7, "label": own} for own in regions]
    with (source := tmp_path / f"export.{ending}").open("w") as file:
        if ending == "json":
            json.dump(records, file)
        else:
            rows = [[r["image"], r["id"], json.dumps(r["label"])] for r in records]
            csv.writer(file).writerows([list(records[0]), *rows])
    (boxes,) = read_dataset(source).boxes
    assert [(b.tag, pixels(b)) for b in boxes] == [
        ("cat", [0, 4, 30, 24]),
        ("dog", [30, 4, 60, 24]),
    ]
    assert "the box of dog lies outside" in inspect_data(source).notices[0]


def test_coco_as_cvat_writes_it(tmp_path):
    save(tmp_path / "a.png")
    mask = {"iscrowd": 1, "segmentation": {"size": [40, 60], "counts": COMPRESSED}}
    turned = {"bbox": [20, 18, 20, 4], "attributes": {"occluded": False, "rotation": 90}}
    source = coco(tmp_path, mask, mask | {"attributes": {"occluded": False}}, turned)
    (boxes,) = read_dataset(source).boxes
    assert [box.difficult for box in boxes] == [True, False, False]
    assert pixels(boxes[2]) == [28, 10, 32, 30]


@pytest.mark.parametrize("name", ["a.png", "late.png", "a.jpg", "a.tif", "a.webp", "a.avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_upright_size_is_that_of_the_pixels(tmp_path, orientation, name):
    path = save(tmp_path / name, orientation=orientation)
    if name == "late.png":  # with its EXIF after its pixels
        data = path.read_bytes()
        start, stop = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
        path.write_bytes(data[:start] + data[stop:-12] + data[start:stop] + data[-12:])
    expected = (40, 60) if orientation > 4 else (60, 40)
    assert upright_size(path) == read_pixels(path, 10**6).shape[1::-1] == expected
    with Image.open(path) as image:
        assert upright_size(image) == read_pixels(image, 10**6).shape[1::-1] == expected
        assert upright_size(image) == expected  # now that it is decoded


def test_voc_files_of_one_name_stay_apart(tmp_path):
    for top, tag in ("p", "dog"), ("q", "cat"):
        save(tmp_path / "JPEGImages" / top / "x/a.png")
        (folder := tmp_path / "Annotations" / top / "x").mkdir(parents=True)
        (folder / "a.xml").write_text(f"<annotation>{voc(tag, ('1,5', 1, 6, 4))}</annotation>")
    dataset = read_dataset(tmp_path)
    assert [path.parts[-3] for path in dataset.pictures] == ["p", "q"]
    assert [(b.tag, pixels(b)[0]) for (b,) in dataset.boxes] == [("dog", 0.5), ("cat", 0.5)]


def test_rotated_rectangles_turn_clockwise(tmp_path):
    save(tmp_path / "a.png")
    bar = {"x": 50, "y": 25, "width": 100 / 3, "height": 10, "rectanglelabels": ["dog"]}
    ((box,),) = read_dataset(label_studio(tmp_path, [bar | {"rotation": 90}])).boxes
    assert pixels(box) == [26, 10, 30, 30]  # about its top left corner
    source = cvat(tmp_path, '<box label="dog" xtl="15" ytl="18" xbr="45" ybr="22" rotation="45"/>')
    cover = drawn(source)
    assert cover[[12, 27, 12], [22, 37, 37]] == pytest.approx([1, 1, 0])
    assert cover.sum() == pytest.approx(30 * 4, rel=0.05)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_lie_on_the_upright_picture(tmp_path, orientation, name):
    save(tmp_path / name, orientation=orientation)
    with Image.open(save(tmp_path / "oracle/b.png", orientation=orientation)) as image:
        upright = np.asarray(ImageOps.exif_transpose(image)) > 0
    rows, columns = np.nonzero(upright)
    box = [int(v) for v in (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)]
    mask = {"size": upright.shape, "counts": runs(upright.T.ravel().tolist())}
    cases = [
        ({"segmentation": mask}, {"size": upright.shape[::-1]}),
        ({"segmentation": mask, "bbox": box}, {"size": ()}),
        ({"segmentation": mask, "bbox": box}, {"info": {"contributor": "Label Studio"}}),
    ]
    if orientation > 4:  # the stated size gives away a tool that ignored the orientation
        cases.append(({"segmentation": [L_CORNERS], "bbox": [10, 4, 30, 20]}, {}))
    for annotation, options in cases:
        source = coco(tmp_path, annotation, name=name, **options)
        assert_allclose(drawn(source, upright.shape), upright, atol=0.12)


def test_bad_boxes_are_reported_and_their_tags_kept(tmp_path):
    boxes = [[-2, 0, 63, 41], [70, 0, 5, 5], [5, 5, 0, 5], [5, "x", 1], [30, 10, 40, 10]]
    annotations = [{"bbox": box, "category_id": i} for i, box in enumerate(boxes, 1)]
    source = coco(tmp_path, *annotations, tags="abcde")
    found = inspect_data(source)  # with no picture
    assert found.tags == dict.fromkeys("abcde", 1)
    assert found.boxes == {"a": 1, "b": 0, "c": 0, "d": 0, "e": 1}
    faults = ["lies outside", "has no area", "cannot be read", "cut to fit"]
    for row, (notice, fault) in enumerate(zip(found.notices, faults, strict=True), 2):
        assert f"annotation {row}:" in notice and fault in notice
    in_shares = inspect_data(coco(tmp_path, {"bbox": [0.2, 0.1, 0.8, 0.5]}))
    assert in_shares.boxes == {"dog": 0} and "not in pixels" in in_shares.notices[0]
    assert inspect_data(coco(tmp_path, annotations[0], size=())).boxes == {"dog": 1}
    save(tmp_path / "a.png")
    kept = read_dataset(coco(tmp_path, *annotations, tags="abcde")).boxes[0]
    assert list(map(pixels, kept)) == [[0, 0, 60, 40], [30, 10, 60, 20]]
    assert (
        "swapped" in inspect_data(coco(tmp_path, {"bbox": [1, 1, 5, 5]}, size=(40, 60))).notices[0]
    )


def test_only_peoples_boxes_are_kept_and_each_once(tmp_path):
    save(tmp_path / "a.png")
    box = {"bbox": [1, 1, 5, 5]}
    assert (
        read_dataset(coco(tmp_path, box | {"score": 0.9}, box | {"by": "model"}, {})).boxes is None
    )
    auto = '<box label="dog" source="auto" xtl="1" ytl="1" xbr="5" ybr="5"/><tag label="dog"/>'
    assert read_dataset(cvat(tmp_path, auto)).boxes is None
    dog, cat = ({"x": 0, "y": 0, "width": 50, "height": 50, "labels": [t]} for t in ("dog", "cat"))
    (boxes,) = read_dataset(label_studio(tmp_path, [dog, cat], [dog], [dog | {"x": 50}])).boxes
    assert boxes == [Box("dog", 0.5, 0, 1, 0.5)]


def test_voc_boxes_follow_their_tags(tmp_path):
    save(tmp_path / "JPEGImages/a.png")
    (tmp_path / "Annotations").mkdir()
    objects = [
        voc("pet | dog", (11, 5, 40, 24), "<part><name>ear</name></part>"),
        voc("pet|Dog", (1, 1, 6, 4)),
        voc("cat", (1, 1, 6, 4), "<difficult>1</difficult>"),
    ]
    size = "<size><width>0</width><height>0</height></size>"
    (tmp_path / "Annotations/a.xml").write_text(
        f"<annotation>{size}{''.join(objects)}</annotation>"
    )
    (boxes,) = read_dataset(tmp_path).boxes
    assert [box.tag for box in boxes] == ["pet|dog", "pet"] * 2 + ["cat"]
    assert pixels(boxes[0]) == [10, 4, 40, 24] and boxes[-1].difficult
    assert [box.tag for box in read_dataset(tmp_path, tags=["dog"]).boxes[0]] == ["pet|dog"] * 2
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    (tmp_path / "ImageSets/Main/cat_train.txt").write_text("a 1")
    assert read_dataset(tmp_path).boxes == [boxes[-1:]]


def test_boxes_survive_the_operations_on_a_dataset(tmp_path, empty_records):
    a, b = tmp_path / "a.png", tmp_path / "b.png"
    dog, cat, moved = Box("dog", 0, 0, 1, 1), Box("cat", 0, 0, 1, 1), Box("Dog", 0, 0, 0.5, 0.5)
    first = Dataset([a, b], ["dog", "cat"], np.ones((2, 2), np.int8), boxes=[[dog], [dog, cat]])
    assert first.take([1]).boxes == first.merged([[0, 1]]).boxes == [[dog, cat]]
    assert first.with_tags([1]).boxes == [[], [cat]]
    later = Dataset([b, a], ["Dog"], np.array([[YES], [NO]]), boxes=[[moved], []])
    assert read_dataset([first, later]).boxes == [[], [cat, Box("dog", 0, 0, 0.5, 0.5)]]
    with History() as history:
        history.take(Batch("examples", "a test", [Answer("b", "cat", NO, 1.0)]))
        assert apply_answers(history, first, ["a", "b"]).boxes == [[dog], [dog]]


def test_mvtec(tmp_path):
    for name in (
        "train/good/000",
        "test/good/000",
        "test/cut/000",
        "test/cut/001",
        "test/dent/000",
    ):
        save(tmp_path / f"{name}.png")
    two_parts = L_SHAPE.copy()
    two_parts[5:8, 30:35] = True
    save(tmp_path / "ground_truth/cut/000_mask.png", two_parts)
    save(tmp_path / "ground_truth/dent/000.png")
    train, test = read_dataset(tmp_path), read_dataset(tmp_path, testing=True)
    assert (train.tags, train.labels.tolist(), train.boxes) == (["anomaly"], [[NO]], None)
    assert test.labels.ravel().tolist() == [YES, YES, YES, NO]
    assert list(map(len, test.boxes)) == [2, 0, 1, 0]
    assert_allclose(sum(box.cover(40, 60) for box in test.boxes[0]), two_parts, atol=0.12)
    assert "001.png has no mask" in inspect_data(tmp_path, "test").notices[0]


def test_good_beside_bad_is_a_folder_per_tag(tmp_path):
    for name in ("train/good", "train/bad", "test/good", "test/bad"):
        save(tmp_path / name / "0.png")
    assert read_dataset(tmp_path).tags == ["bad", "good"]
