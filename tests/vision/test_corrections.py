import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from mklvision import Annotation, MklvisionError, inspect_data, read_dataset, write_annotations
from mklvision.base.records import RecordsUnavailable
from samples import touch

pytestmark = pytest.mark.usefixtures("empty_records")


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Four pictures, each with a yes for dog, a review for =cat and a no for sofa."""
    monkeypatch.chdir(touch(tmp_path, *(f"{i}.jpg" for i in range(50))))

    def write(name="tags.csv", count=4, **options):
        decisions = {"dog": "yes", "=cat": "review", "sofa": "no"}
        probabilities = {"dog": 0.987654, "=cat": 0.312345, "sofa": 0.001}
        said = [
            Annotation(Path(f"{i}.jpg"), probabilities, decisions, digest=str(i))
            for i in range(count)
        ]
        write_annotations(said, name, **options)
        return Path(name).read_text()

    return write


def labels(path, **options):
    dataset = read_dataset(path, **options)
    return {
        (picture.stem, tag): label
        for picture, row in zip(dataset.pictures, dataset.human_labels.tolist(), strict=True)
        for tag, label in zip(dataset.tags, row, strict=True)
        if label
    }


def corrected(text):
    text = text.replace("0.jpg,dog,0.987654,yes\n", "")
    text = text.replace("1.jpg,dog,0.987654,yes", "1.jpg,dog,0.987654,Confirmed")
    text = text.replace("2.jpg,'=cat,0.312345,review", "2.jpg,'=cat,0.312345,yes")
    return text.replace("3.jpg,dog,0.987654,yes", "3.jpg,dog,0.987654,no") + "3.jpg,bird\n"


WANTED = {("0", "dog"): -1, ("1", "dog"): 1, ("2", "=cat"): 1, ("3", "dog"): -1, ("3", "bird"): 1}


@pytest.mark.parametrize("name", ["tags.csv", "tags.jsonl"])
@pytest.mark.parametrize("options", [{}, {"with_no": True}, {"per_picture": True}])
def test_an_untouched_output_teaches_nothing(written, name, options):
    written(name, **options)
    assert labels(name) == {} and inspect_data(name).model_tags == 8


@pytest.mark.parametrize("with_no", [False, True])
def test_changes_are_the_owners(written, with_no):
    Path("mine.csv").write_text(corrected(written(with_no=with_no)))
    written("later.csv", count=9)
    assert labels("mine.csv") == WANTED


@pytest.mark.parametrize("kept", [(0, 1, 2), (0, 1, 3), (0, 1)])
def test_a_deleted_column_confirms_nothing(written, kept):
    rows = [line.split(",") for line in written().splitlines()]
    Path("tags.csv").write_text("\n".join(",".join(row[c] for c in kept) for row in rows))
    assert labels("tags.csv") == {}


def test_a_retyped_tag_and_a_column_of_verdicts(written):
    lines = written().replace("0.jpg,'=cat", "0.jpg,fox").splitlines()
    lines[0], lines[3], lines[4] = lines[0] + ",Correct?", lines[3] + ",no", lines[4] + ",x"
    Path("tags.csv").write_text("\n".join(lines))
    assert labels("tags.csv") == {
        ("0", "=cat"): -1,
        ("0", "fox"): 1,
        ("1", "dog"): -1,
        ("1", "=cat"): 1,
    }


def test_labels_are_never_lost_to_an_output(written, tmp_path):
    Path("fixed.csv").write_text(corrected(written()))
    assert "3.jpg,dog" not in written("fixed.csv")
    Path("own.csv").write_text("file,label\n0.jpg,owl\n")
    written("own.csv")
    assert [path.read_text() for path in tmp_path.glob("*edited*")] == ["file,label\n0.jpg,owl\n"]


def test_a_spreadsheet_may_sort_round_and_convert_it(written):
    header, *rows = csv.reader(corrected(written()).splitlines())
    book = openpyxl.Workbook()
    for row in (header, *sorted(rows, reverse=True)):
        book.active.append([round(float(c), 2) if c[:3] in ("0.9", "0.3") else c for c in row])
    book.save("mine.xlsx")
    assert labels("mine.xlsx") == WANTED


def test_without_a_record_only_plain_words_count(written, empty_records, caplog):
    Path("mine.csv").write_text(corrected(written()))
    shutil.rmtree(empty_records)
    assert labels("mine.csv") == {("1", "dog"): 1, ("3", "dog"): -1, ("3", "bird"): 1}
    assert "no record" in caplog.text
    assert labels("mine.csv", checked=True)["2", "dog"] == 1


def test_the_row_per_picture_reads_back(written):
    text = written(per_picture=True)
    assert text.splitlines()[1] == "0.jpg,review,dog,'=cat,"
    text = text.replace("0.jpg,review,dog,'=cat", "0.jpg,review,'=cat; bird,")
    Path("tags.csv").write_text(text.replace("1.jpg,review", "1.jpg,confirmed"))
    assert labels("tags.csv") == {
        ("0", "dog"): -1,
        ("0", "=cat"): 1,
        ("0", "bird"): 1,
        ("1", "dog"): 1,
    }


def test_json_lines_say_who_gave_a_tag(written):
    rows = [json.loads(line) for line in written("tags.jsonl").splitlines()]
    rows[0]["by"] = "person"
    Path("tags.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert labels("tags.jsonl") == {("0", "dog"): 1}


def test_a_part_of_the_file_is_not_taken_for_removals(written):
    lines = written(count=50).splitlines(keepends=True)
    Path("part.csv").write_text("".join(lines[:9]))
    with pytest.raises(MklvisionError, match="--absent unknown if this is only a part"):
        labels("part.csv")
    assert labels("part.csv", absent="unknown") == {}
    Path("part.csv").write_text("".join(line for line in lines if "review" not in line))
    assert labels("part.csv") == {}


def test_replacing_a_corrected_file_keeps_the_corrections(written):
    Path("tags.csv").write_text(corrected(written()))
    again = written()
    assert "0.jpg,dog" not in again and "3.jpg,dog" not in again
    assert "2.jpg,'=cat,0.312345,yes" in again
    assert labels("tags.csv") == WANTED


def test_a_removed_tag_is_learned_and_never_written_again(tagger, folders, tmp_path):
    write_annotations(tagger.stream(folders / "val"), path := tmp_path / "tags.csv")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "red03" not in line))
    new, _ = tagger.retrain(path)
    assert len(new.model.digests) == 37 and new.model.labels[-1].tolist() == [0, -1, 0]
    moved = shutil.copy(folders / "val/red/red03.jpg", tmp_path / "moved.jpg")
    assert [t.annotate(moved)[0].decisions["red"] for t in (tagger, new)] == ["no", "no"]


def test_a_failure_on_the_way_leaves_the_old_output(written):
    def failing():
        yield Annotation(Path("0.jpg"), {"dog": 1.0}, {"dog": "yes"})
        raise RecordsUnavailable("the disk is full")

    before = written()
    with pytest.raises(MklvisionError, match="disk is full"):
        write_annotations(failing(), "tags.csv")
    assert Path("tags.csv").read_text() == before


def test_tagging_goes_on_without_records(tagger, folders, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MKLVISION_DATA", str(touch(tmp_path, "file") / "file" / "below"))
    write_annotations(tagger.stream(folders / "val"), tmp_path / "tags.csv")
    assert (tmp_path / "tags.csv").read_text().count(
        ",yes"
    ) == 18 and "MKLVISION_DATA" in caplog.text
