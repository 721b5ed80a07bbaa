import json
import shutil

import pytest
from PIL import ExifTags, Image

from mklvision import MklvisionError, inspect_data, read_dataset
from samples import touch, xmp


def table(dataset):
    rows = zip(dataset.pictures, dataset.human_labels.tolist(), strict=True)
    return {path.name: dict(zip(dataset.tags, row, strict=True)) for path, row in rows}


def test_voc_xml(tmp_path):
    touch(tmp_path, "JPEGImages/a.jpg", "JPEGImages/b.jpg", "Annotations/a.xml")
    (tmp_path / "Annotations/a.xml").write_text(
        "<annotation><filename>b.jpg</filename><object><part><name>hand</name></part>"
        "<name>person</name><difficult/></object></annotation>"
    )
    (tmp_path / "Annotations/renamed.xml").write_text(
        "<annotation><filename>b.jpg</filename><object><name>person</name><difficult>1</difficult>"
        "</object><object><name> dog </name></object>"
        "<object><name>dog</name><difficult>1</difficult></object></annotation>"
    )
    wanted = {"a.jpg": {"dog": -1, "person": 1}, "b.jpg": {"dog": 1, "person": 0}}
    assert table(read_dataset(tmp_path)) == table(read_dataset(tmp_path / "Annotations")) == wanted
    touch(tmp_path, "ImageSets/Main/train.txt")
    (tmp_path / "ImageSets/Main/train.txt").write_text("a\n")
    (tmp_path / "ImageSets/Main/val.txt").write_text("renamed\n")
    assert list(table(read_dataset(tmp_path, testing=True))) == ["b.jpg"]


def test_coco_in_split_folders(tmp_path, caplog):
    content = {
        "images": [{"id": i, "file_name": f"{i}.jpg"} for i in range(3)],
        "categories": [
            {"id": 0, "name": "pets"},
            {"id": 1, "name": "dog", "supercategory": "pets"},
        ],
        "annotations": [
            {"image_id": 0, "category_id": 1},
            {"image_id": 1, "category_id": 1, "score": 0.7},
            {"image_id": 9, "category_id": 1},
        ],
    }
    for split in ("train", "valid"):
        touch(tmp_path / split, "0.jpg", "1.jpg", "2.jpg")
        (tmp_path / split / "_annotations.coco.json").write_text(json.dumps(content), "utf-16")
    dataset = read_dataset(tmp_path, testing=True)
    assert table(dataset) == {"0.jpg": {"dog": 1}, "1.jpg": {"dog": 0}, "2.jpg": {"dog": -1}}
    assert dataset.pictures[0].parent.name == "valid"
    assert "annotation 3: there is no image 9" in caplog.text


def test_a_coco_category_needs_a_name(tmp_path):
    touch(tmp_path, "0.jpg")
    content = {
        "images": [{"id": 0, "file_name": "0.jpg"}],
        "categories": [{"id": 7, "name": None}],
        "annotations": [{"image_id": 0, "category_id": 7}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(content))
    with pytest.raises(MklvisionError, match="category 7 has no name"):
        read_dataset(tmp_path / "coco.json")


def test_label_studio(tmp_path):
    def said(*choices, **more):
        return {"result": [{"value": {"choices": list(choices)}}], "lead_time": 2} | more

    annotations = {
        "/data/upload/1/0a1b2c3d-a.jpg": [said("dog"), said("dog", "cat")],
        "/data/local-files/?d=photos/b%20b.jpg": [said("dog"), said("cat", ground_truth=True)],
        "s3://x/c.jpg": [{"result": [{"value": {"taxonomy": [["bird", "owl"]]}}]}],
        "s3://x/skipped.jpg": [said("dog", was_cancelled=True)],
        "s3://x/copied.jpg": [said("dog", parent_prediction=4, lead_time=None)],
    }
    tasks = [{"data": {"image": name}, "annotations": own} for name, own in annotations.items()]
    touch(tmp_path / "photos", "a.jpg", "b b.jpg", "c.jpg", "skipped.jpg", "copied.jpg")
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    dataset = read_dataset(tmp_path / "export.json")
    assert dataset.tags == ["bird", "bird|owl", "cat", "dog"]
    assert dataset.labels.tolist() == [[-1, -1, 0, 1], [-1, -1, 1, -1], [1, 1, -1, -1]]

    brief = [{"id": 1, "annotator": 1, "image": "s3://x/c.jpg", "kind": {"choices": ["a b", "c"]}}]
    (tmp_path / "export.json").write_text(json.dumps(brief))
    assert table(read_dataset(tmp_path / "export.json")) == {"c.jpg": {"a b": 1, "c": 1}}


def test_cvat(tmp_path):
    (touch(tmp_path, "images/a.jpg", "images/b.jpg") / "annotations.xml").write_text(
        "<annotations><meta><job><labels><label><name>day</name><attributes><attribute><name>x"
        "</name></attribute></attributes></label><label><name>car</name></label></labels></job>"
        '</meta><image name="a.jpg"><tag label="day"/><box label="car" source="auto"/></image>'
        '<image name="b.jpg"><mask label="car" source="semi-auto"/></image></annotations>'
    )
    wanted = {"a.jpg": {"day": 1, "car": 0}, "b.jpg": {"day": -1, "car": 1}}
    assert table(read_dataset(tmp_path)) == wanted


@pytest.mark.parametrize("name", ["a.xml", "a.xmp"])
@pytest.mark.parametrize("depth", [1, 12])
def test_xml_entities_are_refused(tmp_path, name, depth):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(depth))
    (tmp_path / name).write_text(
        f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]>'
        f'<annotation x="&e{depth};">&e{depth};</annotation>'
    )
    with pytest.raises(MklvisionError, match="defines XML entities"):
        inspect_data(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[1]",
        "null",
        '{"images": [{}], "categories": []}',
        "[" * 10**5,
        '[{"data": {}, "annotations": 3}]',
    ],
)
def test_other_json_is_a_clear_error(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(MklvisionError, match=r"a\.json"):
        inspect_data(tmp_path / "a.json")


def test_splits_inside_tag_folders_and_in_file_names(tmp_path):
    touch(tmp_path / "a", "cat/train/1.jpg", "cat/test/2.jpg", "dog/train/3.jpg")
    assert table(read_dataset(tmp_path / "a", testing=True)) == {"2.jpg": {"cat": 1, "dog": 0}}
    for split in ("train", "val"):
        touch(tmp_path / "b", f"{split}2017/1.jpg", f"annotations/x_{split}2017.csv")
        (tmp_path / f"b/annotations/x_{split}2017.csv").write_text(f"file,tag\n1.jpg,in {split}")
    dataset = read_dataset(tmp_path / "b", testing=True)
    assert (dataset.tags, dataset.pictures[0].parent.name) == (["in val"], "val2017")


def test_nested_folders(tmp_path):
    touch(
        tmp_path, "animal/dog/1.jpg", "animal/cat/2019-05/2.jpg", "animal/3.jpg", "car/images/4.jpg"
    )
    dataset = read_dataset(tmp_path)
    assert dataset.tags == ["animal", "animal|cat", "animal|dog", "car"]
    assert dataset.labels.sum(axis=0).tolist() == [3, 1, 1, 1]
    assert read_dataset(tmp_path, tags=["dog,car"]).tags == ["animal|dog", "car"]
    grouped = read_dataset(tmp_path, group="folder")
    assert grouped.tags == ["animal", "car"] and len(set(grouped.groups)) == 4


def test_keywords_from_sidecars_and_from_inside(tmp_path):
    picture, exif = Image.new("RGB", (8, 8)), Image.Exif()
    exif[ExifTags.Base.XPKeywords] = "Hund;Tür\0".encode("utf-16-le")
    folder = touch(tmp_path / "2019", "1.jpg", "2.CR2", "2.jpg", "3.jpg", "8.jpg")
    (folder / "1.jpg.xmp").write_bytes(
        xmp(subject=["raw", "darktable", "Hund"], hierarchicalSubject=["darktable|raw", "Hund"])
    )
    (folder / "2.XMP").write_bytes(xmp(TagsList=["Tier/Hund"], subject=["Hund", "Tier"]))
    (folder / "3.xmp").write_bytes(xmp(TagsList=["AC/DC"], subject=["AC/DC"]))
    picture.save(folder / "4.jpg", xmp=xmp(subject=["hund"]))
    picture.save(folder / "5.jpg", exif=exif)
    picture.save(folder / "6.webp", xmp=xmp(subject=["Tür"]))
    picture.save(folder / "7.jpg")
    iptc = b"Photoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x08\x1c\x02\x19\x00\x03T\xfcr"
    data = (folder / "7.jpg").read_bytes()
    (folder / "7.jpg").write_bytes(
        data[:2] + b"\xff\xed" + (len(iptc) + 2).to_bytes(2) + iptc + data[2:]
    )
    found = {
        n: {tag for tag in row if row[tag]} for n, row in table(read_dataset(tmp_path)).items()
    }
    assert found == {
        "1.jpg": {"Hund"}, "2.jpg": {"Tier", "Tier|Hund"}, "3.jpg": {"AC/DC"}, "4.jpg": {"Hund"},
        "5.jpg": {"Hund", "Tür"}, "6.webp": {"Tür"}, "7.jpg": {"Tür"}, "8.jpg": set(),
    }  # fmt: skip


def test_folders_or_keywords(tmp_path):
    for name in (f"{album}/{i}.jpg" for album in ("Rome", "Oslo") for i in range(3)):
        (touch(tmp_path, name) / f"{name}.xmp").write_bytes(xmp(subject=["church"]))
    with pytest.raises(MklvisionError, match="--labels folders or --labels keywords"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, labels="keywords").tags == ["church"]
    assert read_dataset(tmp_path, labels="folders").tags == ["Oslo", "Rome"]


def test_the_later_source_wins(tmp_path):
    touch(tmp_path / "tagged", "dog/1.jpg", "cat/2.jpg")
    (tmp_path / "fixes.csv").write_text("file,Dog,sofa\ntagged/dog/1.jpg,0,1\n")
    assert table(read_dataset([tmp_path / "tagged", tmp_path / "fixes.csv"])) == {
        "1.jpg": {"cat": 0, "dog": -1, "sofa": 1},
        "2.jpg": {"cat": 1, "dog": 0, "sofa": 0},
    }


def test_inspection_finds_copies_and_like_tags(folders, tmp_path):
    touch(tmp_path, "ice cream/empty.jpg", "Ice_cream/.keep")
    for tag in ("ice cream", "Ice_cream"):
        shutil.copy(folders / "val/red/red00.jpg", tmp_path / tag)
    found = inspect_data(tmp_path)
    assert (found.pictures, found.tags) == (2, {"Ice_cream": 1, "ice cream": 2})
    assert len(found.duplicates) == len(found.unreadable) == 1 and not found.complete
    assert found.similar_tags == [["Ice_cream", "ice cream"]]


@pytest.mark.parametrize(
    ("source", "pictures", "missing", "n_tags", "some"),
    [
        ("voc", 30, 0, 3, {"WBC": 30, "RBC": 28, "Platelets": 14}),
        ("coco-roboflow", 29, 28, 13, {"white-pawn": 18, "bishop": 0}),
        ("roboflow-multilabel", 117, 114, 15, {"Early Blight": 13, "Healthy Leaf-": 7}),
        ("kaggle-tags", 1001, 1001, 17, {"primary": 933, "partly_cloudy": 182}),
        ("cvat", 20, 20, 10, {"CAR": 17, "Daytime_Clear": 9}),
        ("label-studio", 3, 3, 3, {"Coin": 1}),
        ("xmp-darktable", 2, 2, 1, {"Folk": 1}),
        ("xmp-digikam", 2, 2, 4, {"puddle": 1, "human": 1}),
        ("xmp-lightroom", 1, 1, 2, {"Person 1": 1}),
    ],
)
def test_real_files(shared, source, pictures, missing, n_tags, some):
    found = inspect_data(shared / "files/labels" / source)
    assert (found.pictures, len(found.missing), len(found.tags)) == (pictures, missing, n_tags)
    assert some.items() <= found.tags.items()
