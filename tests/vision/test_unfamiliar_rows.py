"""An unfamiliar picture always has a row, and that row is no answer until someone edits it."""

import json
from dataclasses import replace

import pyarrow.parquet
import pytest

from mklvision import read_dataset, write_annotations
from people import edit, read_table, save_in_spreadsheet, write_table

pytestmark = pytest.mark.usefixtures("empty_records")


@pytest.fixture
def annotations(tagger, folders):
    """Six red pictures, of which the first two are unfamiliar: one a no, and one a review."""
    first, second, *rest = tagger.annotate(folders / "val/red")
    noes = dict.fromkeys(first.decisions, "no")
    return [
        replace(first, decisions=noes, unfamiliar=True),
        replace(second, decisions=noes | {"red": "review"}, unfamiliar=True),
        *(replace(a, decisions=noes | {"red": "yes"}) for a in rest),
    ]


def test_every_format_has_the_row(annotations, tmp_path):
    for name in ("t.csv", "t.jsonl", "t.parquet"):
        write_annotations(annotations, tmp_path / name)
    header, *rows = read_table(tmp_path / "t.csv")
    for records in (
        [dict(zip(header, row, strict=True)) for row in rows],
        map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines()),
        pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pylist(),
    ):
        assert [(r["tag"], r["decision"], r["note"] or None) for r in records] == [
            ("red", "no", "unfamiliar"),
            ("red", "review", "unfamiliar"),
            *[("red", "yes", None)] * 4,
        ]


def answers_in(table, **options):
    (source,) = read_dataset(table, **options).sources
    return source.batches[0].answers


@pytest.mark.parametrize("with_header", [True, False])
def test_it_is_read_back(annotations, tmp_path, with_header, caplog):
    write_annotations(annotations, table := tmp_path / "t.csv")
    edit(table, "red01", "red", decision="yes")
    save_in_spreadsheet(table)
    write_table(table, read_table(table)[not with_header :])
    assert [(a.picture, a.label) for a in answers_in(table)] == [(annotations[1].digest, 1)]
    assert "not read" not in caplog.text
    assert [a.label for a in answers_in(table, checked=True)] == [-1, 1, 1, 1, 1, 1]


def test_its_no_does_not_make_added_rows_a_fair_sample(annotations, tmp_path):
    write_annotations(annotations, table := tmp_path / "t.csv")
    write_table(table, [*read_table(table), [annotations[2].path, "dots"]])
    (added,) = (a for a in answers_in(table, checked=True) if a.tag == "dots")
    assert added.selective
