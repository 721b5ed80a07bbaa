"""Our own output, read back: only a deliberate edit is an answer."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from mklvision import Annotation, MklvisionError, inspect_data, read_dataset, write_annotations
from mklvision.base.cache import Cache
from mklvision.labels.history import History
from mklvision.labels.reviewing import held_answers
from mklvision.pictures.identity import identify
from people import edit, read_table, save_in_spreadsheet, write_table
from samples import draw, touch

pytestmark = pytest.mark.usefixtures("empty_records")

DECISIONS = {"dog": "yes", "=cat": "review", "sofa": "no"}
PROBABILITIES = {"yes": 0.987654, "review": 0.312345, "no": 0.001}
ODD_TAGS = ["München", "007", "03-04", "猫", "true", "1e3", "12", "=1+1"]


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Write the output for some pictures, each with the same decisions."""
    monkeypatch.chdir(tmp_path)

    def write(name="tags.csv", pictures=range(4), decisions=DECISIONS, **options):
        said, cache = [], Cache()
        for i in pictures:
            if not (path := Path(f"{i}.jpg")).exists():
                draw("dots", np.random.default_rng(i)).save(path)
            probabilities = {tag: PROBABILITIES[word] for tag, word in decisions.items()}
            said.append(Annotation(path, probabilities, decisions, digest=identify(path, cache)))
        write_annotations(said, name, **options)
        return Path(name)

    return write


@pytest.fixture(params=["here", "on another machine"])
def anywhere(request, tmp_path, monkeypatch):
    """Call it once the file is written."""
    elsewhere = request.param != "here"
    return lambda: elsewhere and monkeypatch.setenv("MKLVISION_DATA", str(tmp_path / "elsewhere"))


def labels(path, **options):
    dataset = read_dataset(path, **options)
    return {
        (picture.stem, tag): label
        for picture, row in zip(dataset.pictures, dataset.human_labels.tolist(), strict=True)
        for tag, label in zip(dataset.tags, row, strict=True)
        if label
    }


def recorded():
    with History() as history:
        return {(p.stem, a.tag): a.label for p, a, _ in held_answers(history)}


def corrected(path):
    edit(path, "0", "dog", decision="Rejected")
    edit(path, "1", "dog", decision="Confirmed")
    edit(path, "2", "=cat", decision="yes")
    edit(path, "3", "dog", decision="no")
    return write_table(path, [*read_table(path), ["3.jpg", "bird"]])


def without(path, is_deleted):
    return write_table(path, [row for row in read_table(path) if not is_deleted(row)])


WANTED = {("0", "dog"): -1, ("1", "dog"): 1, ("2", "=cat"): 1, ("3", "dog"): -1, ("3", "bird"): 1}
FORMS = [{}, {"with_no": True}, {"per_picture": True}]


@pytest.mark.parametrize("name", ["tags.csv", "tags.jsonl"])
@pytest.mark.parametrize("options", FORMS)
def test_an_untouched_output_teaches_nothing(written, name, options):
    written(name, **options)
    assert labels(name) == {} and inspect_data(name).model_tags == 8


@pytest.mark.parametrize("with_no", [False, True])
def test_edits_are_the_owners(written, with_no, anywhere):
    path = corrected(written(with_no=with_no)).rename("mine.csv")
    anywhere()
    assert labels(path) == WANTED and recorded() == {}


@pytest.mark.parametrize("careless", [False, True])
@pytest.mark.parametrize("options", FORMS)
@pytest.mark.parametrize("tags", [ODD_TAGS, *([tag] for tag in ODD_TAGS)], ids=ascii)
def test_saving_in_a_spreadsheet_is_no_answer(written, options, careless, tags):
    how = {"pictures": [0, 1], "decisions": dict.fromkeys(tags, "yes"), **options}
    before = (path := written(**how)).read_bytes()
    save_in_spreadsheet(path, careless)
    assert labels(path) == {} and set(inspect_data(path).tags) == set(tags)
    assert written(**how).read_bytes() == before and recorded() == {}


def test_edits_survive_what_a_spreadsheet_makes_of_the_tags(written, anywhere, caplog):
    path = written(decisions=dict.fromkeys(ODD_TAGS, "yes"))
    for tag in ODD_TAGS:
        edit(path, "1", tag, decision="no")
    save_in_spreadsheet(path, careless=True)
    anywhere()
    assert labels(path) == {("1", tag): -1 for tag in ODD_TAGS}
    assert "took 'MÃ¼nchen' as the tag 'München'" in caplog.text


def test_excel_shows_the_names_as_they_are(written):
    save_in_spreadsheet(path := written(pictures=[0], decisions=dict.fromkeys(ODD_TAGS, "yes")))
    assert [row[1].lstrip("'") for row in read_table(path)[1:]] == ODD_TAGS
    assert written("plain.csv").read_bytes().startswith(b"path,tag,probability,decision,by,")


@pytest.mark.parametrize("kept", ["012", "013", "01", "0123", "01245", "0125", "015", "01234"])
@pytest.mark.parametrize("with_no", [False, True])
def test_a_deleted_column_is_no_answer(written, kept, with_no):
    rows = read_table(path := written(with_no=with_no))
    assert labels(write_table(path, [[row[int(c)] for c in kept] for row in rows])) == {}


@pytest.mark.parametrize("column", ["tags", "review", "status", "written"])
def test_nor_is_one_of_the_rows_per_picture(written, column, anywhere):
    header, *rows = read_table(path := written(per_picture=True))
    c = header.index(column)
    anywhere()
    assert labels(write_table(path, [row[:c] + row[c + 1 :] for row in (header, *rows)])) == {}
    assert not labels(write_table(path, [header, *([*r[:c], "", *r[c + 1 :]] for r in rows)]))


def test_deleted_rows_count_only_when_checked(written):
    path = without(written(pictures=range(10)), lambda row: row[0] == "9.jpg")
    written("more.csv", pictures=range(30))
    assert labels(path) == labels(path, absent="no") == {}
    yeses = {(str(i), "dog"): 1 for i in range(9)}
    assert labels(path, checked=True) == yeses | {("9", "dog"): -1, ("9", "=cat"): -1}
    assert labels(path, checked=True, absent="unknown") == yeses


def test_a_part_of_the_file_is_no_answer(written):
    rows = read_table(path := written(pictures=range(50)))
    assert labels(write_table(path, rows[:60])) == {}
    assert labels(write_table(path, [row for row in rows if row[1] != "dog"])) == {}
    written(pictures=range(50))
    assert recorded() == {}
    with pytest.raises(MklvisionError, match="--absent unknown if it is only a part"):
        labels(write_table(path, rows[:9]), checked=True)


def test_outputs_may_be_pasted_together(written, anywhere):
    first, second = corrected(written()), written("b.csv", pictures=range(2, 8))
    edit(second, "7", "dog", decision="no")
    write_table("both.csv", read_table(first) + read_table(second))
    anywhere()
    assert labels("both.csv") == WANTED | {("7", "dog"): -1}
    edit(second, "3", "dog", decision="confirmed")
    with pytest.raises(MklvisionError, match="both a yes and a no for 'dog'"):
        labels(write_table("both.csv", read_table(first) + read_table(second)))


@pytest.mark.parametrize("place", [3, 99, None])
def test_the_header_may_be_sorted_anywhere_or_lost(written, place, anywhere):
    header, *rows = read_table(path := corrected(written()))
    anywhere()
    rows = rows if place is None else [*rows[:place], header, *rows[place:]]
    assert labels(write_table(path, rows)) == WANTED


def test_sorting_without_the_written_column_invents_nothing(written, anywhere):
    header, *rows = read_table(path := written(with_no=True))
    anywhere()
    for shift in (1, 3):
        mixed = [[*a[:5], b[5]] for a, b in zip(rows, rows[shift:] + rows[:shift], strict=True)]
        assert labels(write_table(path, [header, *mixed])) == {}


def test_a_retyped_tag_and_a_column_of_verdicts(written):
    rows = read_table(edit(written(), "0", "=cat", tag="fox"))
    rows[0], rows[3], rows[4] = [*rows[0], "Correct?"], [*rows[3], "no"], [*rows[4], "x"]
    assert labels(write_table("tags.csv", [*rows, ["2.jpg", "owl", *rows[5][2:]]])) == {
        ("0", "=cat"): -1,
        ("0", "fox"): 1,
        ("1", "dog"): -1,
        ("1", "=cat"): 1,
        ("2", "owl"): 1,
    }


def test_replacing_a_name_everywhere_is_no_answer(written, caplog):
    rows = [[path, tag.replace("dog", "Hund"), *rest] for path, tag, *rest in read_table(written())]
    assert labels(write_table("tags.csv", rows)) == {} and "'Hund' as the tag 'dog'" in caplog.text


def test_an_edited_file_is_copied_before_it_is_replaced(written, tmp_path):
    written()
    texts = [corrected(written()).read_text(), "file,label\n0.jpg,owl\n", "not a table"]
    for text in texts:
        Path("tags.csv").write_text(text)
        written()
    written()
    assert {path.read_text() for path in tmp_path.glob("*edited*")} == set(texts)


def test_a_spreadsheet_may_sort_round_and_convert_it(written):
    header, *rows = read_table(corrected(written()))
    book = openpyxl.Workbook()
    for row in (header, *sorted(rows, reverse=True)):
        book.active.append([round(float(c), 2) if c[:3] in ("0.9", "0.3") else c for c in row])
    book.save("mine.xlsx")
    assert labels("mine.xlsx") == WANTED


def test_without_cells_or_records_only_plain_words_count(written, empty_records, caplog):
    write_table("mine.csv", [row[:4] for row in read_table(corrected(written()))])
    assert labels("mine.csv") == WANTED
    shutil.rmtree(empty_records)
    assert labels("mine.csv") == {key: WANTED[key] for key in WANTED if key[0] != "2"}
    assert "`written` cell is missing" in caplog.text
    assert labels("mine.csv", checked=True)["2", "dog"] == 1


def test_the_row_per_picture_reads_back(written, anywhere):
    rows = read_table(written(per_picture=True))
    assert rows[1][:7] == ["0.jpg", "review", "dog", "'=cat", "", "model", ""]
    rows[1][2:4], rows[2][1] = ["'=cat; bird", ""], "confirmed"
    anywhere()
    assert labels(write_table("tags.csv", rows)) == {
        ("0", "dog"): -1,
        ("0", "=cat"): 1,
        ("0", "bird"): 1,
        ("1", "dog"): 1,
    }


def test_json_lines_say_who_gave_a_tag(written):
    rows = [json.loads(line) for line in written("tags.jsonl").read_text().splitlines()]
    rows[0]["by"] = "person"
    Path("tags.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert labels("tags.jsonl") == {("0", "dog"): 1}


def test_replacing_a_corrected_file_keeps_the_corrections(written, caplog):
    caplog.set_level("INFO")
    corrected(written())
    rows = {(row[0], row[1]): row[3:5] for row in read_table(written())}
    assert ("0.jpg", "dog") not in rows and rows["2.jpg", "'=cat"] == ["yes", "person"]
    assert rows["2.jpg", "dog"] == ["yes", "model"] and "Took 5 new answers" in caplog.text
    assert labels("tags.csv") == labels(written("new.csv")) == recorded() == WANTED


def test_an_import_that_was_undone_returns_only_on_request(written):
    shutil.copy2(corrected(written()), "mine.csv")
    written()
    with History() as history:
        assert history.undo().answers == 5
    assert labels("tags.csv") == {}
    shutil.copy2("mine.csv", "tags.csv")
    written()
    assert recorded() == {} and labels("mine.csv") == WANTED


def test_an_old_copy_does_not_beat_a_later_answer(written):
    shutil.copy(edit(written(), "0", "dog", decision="no"), "old.csv")
    edit(written(with_no=True), "0", "dog", decision="yes")
    written()
    assert labels(write_table("old.csv", read_table("old.csv"))) == {("0", "dog"): 1}


def test_a_failure_on_the_way_leaves_the_old_output(written):
    def failing():
        yield Annotation(Path("0.jpg"), {"dog": 1.0}, {"dog": "yes"})
        raise MklvisionError("the disk is full")

    before = written().read_text()
    with pytest.raises(MklvisionError, match="disk is full"):
        write_annotations(failing(), "tags.csv")
    assert Path("tags.csv").read_text() == before


def test_tagging_goes_on_without_records(tagger, folders, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MKLVISION_DATA", str(touch(tmp_path, "file") / "file" / "below"))
    write_annotations(tagger.stream(folders / "val"), tmp_path / "tags.csv")
    assert (tmp_path / "tags.csv").read_text().count(",yes,") == 18
    assert "MKLVISION_DATA" in caplog.text
