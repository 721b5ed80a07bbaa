"""What released versions made from the demo. Every later one must open it whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from mklapps.demo.scenes import write_scenes
from mklapps.plugins.label_studio.versions import Versions
from mklvision import Tagger, inspect_data, undo_sidecars, write_annotations
from mklvision.labels import History, held_answers
from mklvision.labels.store import LabelStore
from people import edit, keywords, read_table, write_table

pytestmark = pytest.mark.usefixtures("empty_records")

FIXTURES = Path(__file__).parent / "fixtures"
THEN = json.loads((FIXTURES / "demo.json").read_text())


def restore(dump, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((FIXTURES / dump).read_text())
    return path


def answers():
    with History() as history:
        return {(a.picture, a.tag): a.label for _, a, _ in held_answers(history)}


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """The pictures that the records are about, at the same relative path."""
    monkeypatch.chdir(tmp_path)
    write_scenes(tmp_path / "pictures", 40, 4)
    return Path("pictures/JPEGImages/val")


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_models(version, tmp_path):
    write_scenes(tmp_path, 40, 4)
    Tagger.load(FIXTURES / f"demo-{version}.mklv").save(tmp_path / "again.mklv")
    for path in (FIXTURES / f"demo-{version}.mklv", tmp_path / "again.mklv"):
        tagger = Tagger.load(path)
        now = [a.probabilities for a in tagger.annotate(tmp_path / "JPEGImages" / "val")]
        assert now == [pytest.approx(each, abs=0.02) for each in THEN["probabilities"][version]]
        assert tagger.expected_quality().pictures == 40


@pytest.mark.parametrize("kind", ["maps", "normal"])
def test_models_of_version_4_locate(kind, tiny_network, photos):
    model = Tagger.load(FIXTURES / f"demo-4-{kind}.mklv").model
    network = model.config.network.model_copy(update={"name": str(tiny_network)})
    Tagger(replace(model, config=model.config.model_copy(update={"network": network}))).save(
        "m.mklv"
    )
    for now, then in zip(
        Tagger.load("m.mklv").locate(photos, True), THEN["located"][kind], strict=True
    ):
        assert now.annotation.probabilities == pytest.approx(then["probabilities"], abs=0.03)
        assert {t: heat.mean() for t, heat in now.maps.items()} == pytest.approx(
            then["maps"], abs=0.03
        )
    assert bool(model.boxes) == model.locator.boxed.any() == (kind == "maps")


def test_a_label_store_of_version_1(tmp_path):
    path = Path(shutil.copy(FIXTURES / "demo-labels-1.sqlite", tmp_path))
    with closing(LabelStore(path)) as store:
        assert {tag: store.labels(tag) for tag in store.tags()} == THEN["labels"]
        assert len(store.places()) == 40
        store.undo()
        assert "cat" in store.tags() and "kitten" not in store.tags()
    assert inspect_data(path).tags["cat"] == list(THEN["labels"]["kitten"].values()).count(1)


def test_a_label_store_of_version_2(tmp_path):
    with closing(LabelStore(restore("demo-labels-2.sql", tmp_path / "a.sqlite"))) as store:
        assert {tag: store.labels(tag) for tag in store.tags()} == THEN["labels"]
        assert len(store.places()) == 40


def test_the_history_of_answers(empty_records):
    restore("answers-1.sql", empty_records / "answers.sqlite")
    assert len(answers()) == THEN["history"]["held"]
    with History() as history:
        actions = [[a.description, a.undone, a.answers] for a in history.actions()]
        assert actions == THEN["history"]["actions"]
        history.redo()
    assert {tag for _, tag in answers()} == {"cat", "kitten", "money"}


def test_records_of_version_1_keep_their_verdicts_and_explain_their_table(photos, empty_records):
    records = restore("records-1.sql", empty_records / "records.sqlite")
    with closing(sqlite3.connect(records)) as database:
        query = "SELECT path, tag, printf('%.6f', probability), decision FROM written WHERE run = 2"
        rows = database.execute(query).fetchall()
    table = write_table("t.csv", [["path", "tag", "probability", "decision"], *rows])
    ((picture, verdicts),) = THEN["verdicts"].items()
    assert answers() == {(picture, tag): label for tag, label in verdicts.items()}

    edit(table, "val-000", "grass", decision="yes")
    write_annotations(Tagger.load(FIXTURES / "demo-2.mklv").annotate(photos), table)
    assert answers() == {(picture, "cat"): -1, (picture, "grass"): 1}


def test_records_of_version_2_know_which_rows_were_deleted(photos, empty_records):
    restore("records-2.sql", empty_records / "records.sqlite")
    header, deleted, *rows = read_table(FIXTURES / "demo-tags.csv")
    found = inspect_data(write_table("t.csv", [header, *rows]), checked=True)
    assert found.tags[deleted[1]] == 0 and found.tags["stars"] == 1


def test_a_sidecar_of_release_0_3(photos):
    sidecar = Path(shutil.copy(FIXTURES / "sidecar-0.3.xmp", photos / "val-002.jpg.xmp"))
    Tagger.load(FIXTURES / "demo-2.mklv").annotate(photos)
    assert answers() == {}
    undo_sidecars(photos)
    assert not keywords(sidecar)


def test_a_project_history(tmp_path):
    stored = Path(shutil.copy(FIXTURES / "history-1.json", tmp_path / "history.json")).read_text()
    for number in (1, 2):
        shutil.copy(FIXTURES / f"demo-{number}.mklv", tmp_path / f"version-{number}.mklv")
    versions = Versions(tmp_path)
    assert json.loads(stored).items() <= versions.history().model_dump(mode="json").items()
    versions.roll_back()
    assert versions.current.number == 1
    assert Tagger.load(versions.path(versions.current)).tags == versions.current.tags
