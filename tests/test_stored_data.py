"""What released versions made from the demo. Every later one must open it whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mklapps.demo.scenes import write_scenes
from mklapps.plugins.label_studio.versions import Versions
from mklvision import Tagger, inspect_data
from mklvision.base.records import open_records, verdicts_on
from mklvision.labels.store import LabelStore

FIXTURES = Path(__file__).parent / "fixtures"
THEN = json.loads((FIXTURES / "demo.json").read_text())


@pytest.mark.parametrize("version", ["1", "2"])
def test_models(version, tmp_path, empty_records):
    write_scenes(tmp_path, 40, 4)
    Tagger.load(FIXTURES / f"demo-{version}.mklv").save(tmp_path / "again.mklv")
    for path in (FIXTURES / f"demo-{version}.mklv", tmp_path / "again.mklv"):
        tagger = Tagger.load(path)
        now = [a.probabilities for a in tagger.annotate(tmp_path / "JPEGImages" / "val")]
        assert now == [pytest.approx(each, abs=0.02) for each in THEN["probabilities"][version]]
        assert tagger.expected_quality().pictures == 40


def test_the_label_store(tmp_path):
    path = Path(shutil.copy(FIXTURES / "demo-labels-1.sqlite", tmp_path))
    with closing(LabelStore(path)) as store:
        assert {tag: store.labels(tag) for tag in store.tags()} == THEN["labels"]
        assert len(store.places()) == 40
        store.undo()
        assert "cat" in store.tags() and "kitten" not in store.tags()
    assert inspect_data(path).tags["cat"] == list(THEN["labels"]["kitten"].values()).count(1)


def test_the_records(empty_records):
    with closing(sqlite3.connect(empty_records / "records.sqlite")) as database:
        database.executescript((FIXTURES / "records-1.sql").read_text())
    with open_records() as records:
        assert {digest: verdicts_on(records, digest) for digest in THEN["verdicts"]} == THEN[
            "verdicts"
        ]


def test_a_project_history(tmp_path):
    stored = Path(shutil.copy(FIXTURES / "history-1.json", tmp_path / "history.json")).read_text()
    for number in (1, 2):
        shutil.copy(FIXTURES / f"demo-{number}.mklv", tmp_path / f"version-{number}.mklv")
    versions = Versions(tmp_path)
    assert json.loads(stored).items() <= versions.history().model_dump(mode="json").items()
    versions.roll_back()
    assert versions.current.number == 1
    assert Tagger.load(versions.path(versions.current)).tags == versions.current.tags
