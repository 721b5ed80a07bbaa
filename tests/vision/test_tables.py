import csv
import io
import zipfile

import numpy as np
import openpyxl
import pytest

from mklvision import MklvisionError, inspect_data, read_dataset
from mklvision.base import documents
from samples import touch

WANTED = {"a.jpg": {"dog", "café"}, "b.jpg": {"dog"}, "c.jpg": {"café"}}


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, *WANTED, "000012.png")

    def read(content, name="labels.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(tmp_path / name, **options)

    return read


def yeses(dataset):
    rows = zip(dataset.pictures, dataset.human_labels, strict=True)
    return {p.name: {t for t, y in zip(dataset.tags, row, strict=True) if y > 0} for p, row in rows}


@pytest.mark.parametrize(
    "text",
    [
        "file,tag\na.jpg,dog\na.jpg,café\nb.jpg,dog\nc.jpg,café\n",
        "Label;File Name\nDog;a.jpg\ncafé;a.jpg\ndog ;B.JPG\n"
        "cafe\u0301;c.jpg\ndog;b.jpg\ncafé;c.jpg",
        'image,tags\na.jpg,"dog, café"\nb.jpg,dog\nc.jpg,café\n',
        "image,tags\na.jpg,dog,café\nb.jpg,dog\nc.jpg,café\n",
        "image,tags\na.jpg,dog;café\nb.jpg,dog\nc.jpg,café\n",
        "image,tags\na.jpg,dog|café\nb.jpg,dog\nc.jpg,café\n",
        "image_name,tags\na,dog café\nb,dog\nc,café\n",
        ",path,labels\n0,a.jpg,\"['dog', 'café']\"\n1,b.jpg,['dog']\n2,c.jpg,['café']\n",
        "photo\ttag 1\ttag 2\na.jpg\tdog\tcafé\nb.jpg\tdog\t\nc.jpg\t\tcafé\n",
        "a.jpg,dog,café\nb.jpg,dog\nc.jpg,café\n",
        "filename, dog, café\na.jpg, 1, 1\nb.jpg, 1, 0\nc.jpg, 0, 1\n",
        "sep=;\nPets, May\n;;\nid;file;dog;café;notes\n"
        "1;a.jpg;X;x;old\n\n2;b.jpg;x\n3;c.jpg;;x\n;Total;2;2",
        "file;dog;café\r\na.jpg;WAHR;1,0\r\nb.jpg;Yes;0,0\r\nc.jpg;FALSE;true\r\n",
        "file,tag,present\na.jpg,dog,1\na.jpg,café,1\nb.jpg,dog,1\nb.jpg,café,0\nc.jpg,café,1\n",
        "file,tags\nC:\\Users\\me\\a.jpg,dog;café\ns3://bucket/b.jpg,dog\n./c.jpg,café\n",
        "filename,width,class,xmin\na.jpg,9,dog,1\na.jpg,9,café,0\nb.jpg,9,dog,1\nc.jpg,9,café,0\n",
    ],
)
def test_layouts(read, text):
    assert yeses(read(text)) == WANTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert (
        yeses(read("file,tags\na.jpg,dog;café\nb.jpg,dog\nc.jpg,café".encode(encoding))) == WANTED
    )


@pytest.mark.parametrize("seed", range(30))
def test_any_labels_survive_any_layout(tmp_path, seed):
    rng = np.random.default_rng(seed)
    tags = ["sea lion", "Übung", "x-ray", "2024", 'a "b"', "AC/DC"]
    names = [f"my photo {i}.jpg" for i in range(12)]
    labels = rng.random((12, 6)) < 0.4
    labels[np.arange(12), np.arange(12) % 6] = True
    lists = {
        n: [t for t, y in zip(tags, row, strict=True) if y]
        for n, row in zip(names, labels, strict=True)
    }
    rows = [
        [["image", *tags], *([n, *map(int, row)] for n, row in zip(names, labels, strict=True))],
        [["tags", "image"], *([rng.choice([",", "; "]).join(own), n] for n, own in lists.items())],
        [["image", "tag"], *([n, tag] for n, own in lists.items() for tag in own)],
    ][seed % 3]
    with (touch(tmp_path, *names) / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=rng.choice([",", ";", "\t"]), quoting=seed % 2).writerows(rows)
    assert yeses(read_dataset(tmp_path / "t.csv")) == {n: set(own) for n, own in lists.items()}


def test_what_an_empty_cell_means(read):
    assert read("file,dog,cat\na.jpg,1,\nb.jpg,0,?\n").labels.tolist() == [[1, 0], [-1, 0]]
    assert read("file,dog,cat\na.jpg,x,\nb.jpg,,x\n").labels.tolist() == [[1, -1], [-1, 1]]
    assert read("file,dog,cat\na.jpg,1,0\nb.jpg,-1,1\n").labels.tolist() == [[1, 0], [-1, 1]]
    assert read("file,tag\na.jpg,dog\nb.jpg,\n").labels.tolist() == [[1], [0]]
    assert read("file,tag\na.jpg,dog\nb.jpg,\n", absent="no").labels.tolist() == [[1], [-1]]


def test_a_space_may_be_part_of_a_tag(read):
    text = "file,label\na.jpg,golden retriever\nb.jpg,labrador retriever\nc.jpg,pug"
    assert read(text).tags == ["golden retriever", "labrador retriever", "pug"]


def test_numbers_may_be_tags(read):
    assert read("image,class_id\na.jpg,0\nb.jpg,1\nc.jpg,2").tags == ["0", "1", "2"]
    assert read("image,y,confidence\na.jpg,0,.5\nb.jpg,1,1\nc.jpg,2,1", tag_columns=["y"]).tags == [
        "0",
        "1",
        "2",
    ]


def test_a_child_implies_its_parent(read):
    assert yeses(read("file,tag\na.jpg,animal|dog\nb.jpg,Animal|cat\nc.jpg,animal")) == {
        "a.jpg": {"animal", "animal|dog"},
        "b.jpg": {"animal", "animal|cat"},
        "c.jpg": {"animal"},
    }


@pytest.mark.parametrize(
    ("text", "option", "settled", "tags"),
    [
        (
            "file,tags\na.jpg,sea lion\nb.jpg,dog",
            "--tag-separator",
            {"tag_separator": "none"},
            ["dog", "sea lion"],
        ),
        (
            'file,label\na.jpg,"tench, Tinca"\nb.jpg,x y',
            "--tag-separator",
            {"tag_separator": ","},
            ["Tinca", "tench", "x y"],
        ),
        (
            "file,breed,owner\na.jpg,pug,Al\nb.jpg,lab,Bo",
            "--tag-column",
            {"tag_columns": ["Breed"]},
            ["lab", "pug"],
        ),
        (
            "file,label,good\na.jpg,pug,1\nb.jpg,lab,0",
            "--tag-column",
            {"tag_columns": ["good"]},
            ["good"],
        ),
        (
            "before,after,tag\na.jpg,b.jpg,pug",
            "--picture-column",
            {"picture_column": "after"},
            ["pug"],
        ),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(read, text, option, settled, tags):
    with pytest.raises(MklvisionError, match=option):
        read(text)
    assert read(text, **settled).tags == tags


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("file,tag\n", "holds no labels"),
        ("file,dog,cat\na.jpg,1,0\nb.jpg,maybe,1\nc.jpg,0,1", "row 3: 'maybe' under 'dog'"),
        ("file,dog,cat\na.jpg,1,0\na.jpg,0,0", "row 3: a.jpg has both a yes and a no"),
        ("file,dog,cat\na.jpg,1,0,1", "row 2 has more cells"),
        ('file,tag\na.jpg,"dog\nb.jpg,cat\nc.jpg,cat', 'row 2: a " is not closed'),
        ("a.jpg,1,0\nb.jpg,0,1", "no header"),
        ("file,tag\nx.jpg,dog", "--images"),
        ("PK\x03\x04\0\0", "not a text table"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(MklvisionError, match=message):
        read(text)


def test_a_label_that_names_no_file_is_reported_with_its_row(read, caplog):
    assert len(read("file,tag\na.jpg,dog\n\nx.jpg,dog\n,cat\n").pictures) == 1
    assert "row 4: there is no picture x.jpg" in caplog.text and "row 5: no picture" in caplog.text


def test_a_name_is_never_taken_for_another_folders_picture(read, tmp_path):
    touch(tmp_path, "dogs/1.jpg", "dogs/2.jpg", "cats/2.jpg")
    assert yeses(read("file,tag\ncats/1.jpg,cat\na.jpg,dog")) == {"a.jpg": {"dog"}}
    with pytest.raises(MklvisionError, match=r"2\.jpg could be"):
        read("file,tag\n2.jpg,cat")


def test_splits_groups_and_picked_tags(read):
    text = "file,tags,split,day\na.jpg,dog;café,Train,Mon\nb.jpg,dog,train,Mon\nc.jpg,café,val,Tue"
    assert list(yeses(read(text))) == ["a.jpg", "b.jpg"]
    assert list(yeses(read(text, testing=True))) == ["c.jpg"]
    assert read(text, group="day").groups == ["Mon", "Mon"]
    assert read(text, tags=["D*"]).tags == ["dog"]


def test_workbooks(read):
    def save():
        book.save(file := io.BytesIO())
        return file.getvalue()

    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet("Labels")
    for row in (
        ["Pets"],
        [],
        [None, "image", "dog", 2024],
        [None, 12, True, 0],
        [None, "a", 0, 1.0],
    ):
        sheet.append(row)
    assert yeses(read(save(), "l.xlsx")) == {"000012.png": {"dog"}, "a.jpg": {"2024"}}
    book.copy_worksheet(sheet)
    with pytest.raises(MklvisionError, match="--sheet"):
        read(save(), "l.xlsx")
    assert len(read(save(), "l.xlsx", sheet="labels").pictures) == 2
    with pytest.raises(MklvisionError, match="not a workbook"):
        read("file,tag", "l.xlsx")


def test_files_past_the_limit_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 10**5)
    (tmp_path / "a.csv").write_bytes(b"x" * 10**6)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("sheet.xml", b"x" * 10**6)
    for name in ("a.csv", "a.xlsx"):
        with pytest.raises(MklvisionError, match="the limit for a label file"):
            inspect_data(tmp_path / name)
