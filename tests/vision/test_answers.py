"""The history of answers, and what learning from it must and must not do."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mklvision import Tagger, Workspace, read_dataset, write_annotations
from mklvision.labels.answers import Answer, resolve
from mklvision.workspace.exports import annotations
from people import a_moment, edit, read_table, rotate_by_exif, write_table
from samples import TAGS, draw, write_tag_folders

pytestmark = pytest.mark.usefixtures("empty_records")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_tag_folders(Path("photos"), 8, seed=31)


def said(tagger, path, tag):
    (annotation,) = tagger.annotate(path)
    return annotation.decisions[tag], annotation.giver(tag)


def reject(tagger, pictures, picture, tag):
    write_annotations(tagger.stream(pictures), "tags.csv")
    edit("tags.csv", picture, tag, decision="no")
    write_annotations(tagger.stream(pictures), "tags.csv")


def opened(folder, config, **options):
    workspace = Workspace(folder, config, **options)
    workspace.catalogue.wait()
    return closing(workspace)


def by_name(workspace):
    return {path.stem: digest for path, digest in workspace.catalogue.copies.items()}


@pytest.mark.parametrize(
    ("history", "holds"),
    [
        ("a+ a-", {"a": -1, "a|b": -1, "a|c": -1}),
        ("a|b+", {"a": 1, "a|b": 1}),
        ("a|b+ a|b-", {"a|b": -1}),
        ("a|b+ a-", {"a": -1, "a|b": -1, "a|c": -1}),
        ("a- A|B+", {"a": 1, "a|b": 1, "a|c": -1}),
        ("a|b|x+ d- d?", {"a": 1, "a|b": 1}),
    ],
)
def test_the_latest_answer_wins_and_a_childs_yes_is_its_parents(history, holds):
    answers = [
        Answer("p", word[:-1], "-?+".index(word[-1]) - 1, time=i, action=i)
        for i, word in enumerate(history.split())
    ]
    assert resolve(answers, ["a", "a|b", "a|c", "d"]) == holds


def test_a_copy_stands_in_only_for_what_the_history_lacks():
    undone = [Answer("p", "a", -1, time=1, undone=True)]
    assert resolve([], ["a"], {"a": 1}, {"a": -1}) == {"a": -1}
    assert resolve(undone, ["a"], {"a": 1}, {"a": -1}) == {"a": 1}


def test_an_answer_about_one_tag_says_nothing_about_the_others(tagger, photos):
    write_annotations(tagger.stream(photos), "tags.csv", with_no=True)
    edit("tags.csv", "red01", "dots", decision="rejected")
    for _ in range(2):  # also when the model is saved and trained again
        tagger.retrain("tags.csv")[0].save("new.mklv")
        tagger = Tagger.load("new.mklv")
        assert len(tagger.model.digests) == 37
        assert tagger.model.training_labels[-1].tolist() == [-1, 0, 0]
        assert (tagger.model.training_labels[:-1] != 0).all()


def test_correcting_only_mistakes_is_no_sample_of_the_precision(tagger, photos):
    write_annotations(tagger.stream(photos), "tags.csv")
    edit("tags.csv", "red01", "red", decision="no")
    model = tagger.retrain("tags.csv")[0].model
    assert (model.training_labels[-1, 1], model.calibration_labels[-1, 1]) == (-1, 0)
    write_annotations(tagger.stream(photos), "tags.csv")
    edit("tags.csv", "red02", "red", decision="no")
    model = tagger.retrain("tags.csv", checked=True)[0].model
    assert model.selective.sum() == 1 and len(model.digests) == 60


def test_a_tag_that_is_added_later_is_learned_as_from_scratch(folders, photos, small_config):
    first = Tagger.train([folders / "train"], small_config, tags=["dots", "red"])
    write_annotations(first.stream(photos), "tags.csv", with_no=True)
    for i in range(8):
        edit("tags.csv", f"stripes{i:02}", "red", decision="rejected")
    second = first.retrain("tags.csv")[0]
    assert second.retrain(folders / "train")[0].tags == ["dots", "red"]  # it keeps the choice
    third = second.retrain(folders / "train", tags=["stripes"])[0]
    assert [a.tags for a in third.annotate(photos / "stripes")] == [["stripes"]] * 8


def test_a_new_tag_in_the_app_leaves_the_others_unknown(photos, small_config):
    with opened(photos, small_config) as workspace:
        digests = by_name(workspace)
        names = sorted(digests)
        workspace.label(("red", digests[n], 1 if "red" in n else -1) for n in names[:20])
        workspace.label(("new", digests[name], 1) for name in names[-3:])
    dataset = read_dataset(workspace.store.path)
    presumed = (dataset.presumed_labels() != dataset.labels).sum(axis=0)
    assert dict(zip(dataset.tags, presumed, strict=True)) == {"new": 20, "red": 0}


def test_a_later_example_beats_a_rejection_everywhere(tagger, photos, small_config, run):
    reject(tagger, photos, "red01", "red")
    assert said(tagger, photos / "red/red01.jpg", "red") == ("no", "person")
    Path("more/red").mkdir(parents=True)
    shutil.copy(photos / "red/red01.jpg", "more/red")
    new = tagger.retrain("more")[0]
    with opened(photos, small_config) as workspace:
        (exported,) = (a for a in annotations(workspace) if a.path.stem == "red01")
    assert exported.tags == ["red"] and exported.by == "person"
    assert {said(t, photos / "red/red01.jpg", "red") for t in (tagger, new)} == {("yes", "person")}


def test_training_on_the_same_examples_again_does_not_beat_a_rejection(photos, small_config):
    reject(Tagger.train(photos, small_config), photos, "red01", "red")
    for folder in (photos, "renamed"):
        again = Tagger.train(photos.rename(folder), small_config)
        assert said(again, Path(folder, "red/red01.jpg"), "red") == ("no", "person")
        assert (again.model.labels == 1).sum() == 23


def test_undo_reaches_a_model_that_has_learned_the_answer(photos, small_config, run):
    first = Tagger.train(photos, small_config)
    reject(first, photos, "red01", "red")
    second = first.retrain("tags.csv")[0]
    run("answers", "undo")
    assert said(second, photos / "red/red01.jpg", "red") == ("yes", "person")
    assert (second.retrain(photos, tags=["dots"])[0].model.labels == 1).sum() == 24


def test_two_data_sets_about_the_same_pictures_do_not_change_each_other(photos, small_config):
    paths = sorted(photos.rglob("*.jpg"))
    for name, shift in (("a.csv", 0), ("b.csv", 1), ("a.csv", 0)):
        flags = [[int(i // 8 == (t + shift) % 3) for t in range(3)] for i in range(24)]
        if not Path(name).exists():
            write_table(
                name, [["file", *TAGS], *([p, *f] for p, f in zip(paths, flags, strict=True))]
            )
        assert (Tagger.train(name, small_config).model.labels > 0).tolist() == flags


def test_changing_a_row_back_withdraws_its_answer(tagger, photos):
    write_annotations(tagger.stream(photos), "tags.csv")
    before = read_table(edit("tags.csv", "dots00", "dots", decision="confirmed"))
    tagger.retrain(edit("tags.csv", "red01", "red", decision="no"))
    tagger.retrain(write_table("tags.csv", before))
    assert said(tagger, photos / "red/red01.jpg", "red") == ("yes", "model")


CHANGES = {
    "rotated by EXIF": rotate_by_exif,
    "rotated": lambda path: Image.open(path).rotate(90, expand=True).save(path, quality=90),
    "saved again": lambda path: Image.open(path).copy().save(path, quality=75),
}


@pytest.mark.parametrize("change", CHANGES)
def test_answers_follow_a_picture_that_is_changed_in_place(tagger, photos, small_config, change):
    reject(tagger, photos, "red01", "red")
    learned = tagger.retrain("tags.csv")[0]
    with opened(photos, small_config) as workspace:
        CHANGES[change](path := photos / "red/red01.jpg")
        workspace.catalogue.refresh()
        workspace.catalogue.wait()
        assert workspace.store.labels("red") == {by_name(workspace)["red01"]: -1}
    assert said(tagger, path.rename("moved.jpg"), "red") == ("no", "person")
    assert len(learned.retrain("tags.csv")[0].model.digests) == 37


def test_answers_follow_a_picture_that_is_rotated_and_moved_at_once(tagger, photos):
    reject(tagger, photos, "red01", "red")
    rotate_by_exif(path := (photos / "red/red01.jpg").rename("moved.jpg"), 8)
    assert said(tagger, path, "red") == ("no", "person")


def test_a_rotated_example_keeps_its_label(photos, small_config):
    tagger = Tagger.train(photos, small_config)
    rotate_by_exif(path := photos / "stripes/stripes01.jpg")
    assert said(tagger, path, "stripes") == ("yes", "person")


def test_another_picture_in_the_same_place_gets_no_answers(tagger, photos):
    reject(tagger, photos, "red01", "red")
    draw("red", np.random.default_rng(5)).save(path := photos / "red/red01.jpg")
    assert said(tagger, path, "red") == ("yes", "model")


def test_corrections_find_pictures_whose_folder_was_renamed(tagger, photos):
    write_annotations(tagger.stream(photos), "tags.csv")
    photos.rename("holiday")
    new = tagger.retrain(edit("tags.csv", "red01", "red", decision="no"))[0]
    assert new.model.labels[-1].tolist() == [0, -1, 0]


@pytest.mark.parametrize("kept", [18, 4])
def test_the_app_finds_its_labels_after_deleting_and_renaming(photos, small_config, kept):
    with opened(photos, small_config) as workspace:
        workspace.import_labels(photos)
    for path in sorted(photos.rglob("*.jpg"))[kept:]:
        path.unlink()
    with opened(photos.rename("renamed"), small_config) as again:
        assert set(again.catalogue.copies.values()) <= again.store.labelled()
        assert (again.store.path == workspace.store.path) == (kept == 18)


def test_a_store_carries_its_answers_to_another_machine(photos, small_config, monkeypatch):
    here, there = (str(Path(name).absolute()) for name in ("here", "there"))
    for label in (1, -1, 0):
        a_moment()
        monkeypatch.setenv("MKLVISION_DATA", here)
        with opened(photos, small_config, store="labels.sqlite") as workspace:
            workspace.label([("red", digest := by_name(workspace)["red01"], label)])
        monkeypatch.setenv("MKLVISION_DATA", there)
        with opened(photos, small_config, store=shutil.copy("labels.sqlite", "b.sqlite")) as copy:
            assert copy.store.labels("red").get(digest, 0) == label


def test_the_command_lists_undoes_and_forgets(tagger, model_file, photos, run):
    def held(*arguments):
        records = json.loads(run("answers", "list", *arguments, "--json").out)
        return {(Path(record["path"]).stem, record["answer"]) for record in records}

    assert "no answers" in run("answers", "list").err
    run("annotate", model_file, photos, "-o", "tags.csv")
    edit("tags.csv", "red01", "red", decision="no")
    edit("tags.csv", "dots02", "dots", decision="confirmed")
    assert "Took 2 new answers" in run("train", "tags.csv", "--from", model_file, "-o", "m").err
    assert "Took 0 new answers" in run("train", "tags.csv", "--from", model_file, "-o", "m").err
    assert "importing tags.csv" in run("answers", "list").out
    assert held(photos) == {("red01", "no"), ("dots02", "yes")}
    assert "Forgot 1 answer." in run("answers", "forget", photos / "red").err
    assert held("--tag", "*") == {("dots02", "yes")}
    run("answers", "undo")
    run("answers", "undo")
    assert held(photos) == set()
    assert "no action to undo" in run("answers", "undo", status=1).err
    run("answers", "redo", 1)
    assert held("--tag", "RED") == {("red01", "no")}
    assert "Decided by a person: 2 tags" in run("annotate", model_file, photos).err
    assert "Name the pictures" in run("answers", "forget", status=1).err


def test_a_worse_model_does_not_replace_its_start(model_file, folders, photos, run):
    before = Path(shutil.copy(model_file, "model.mklv")).read_bytes()
    paths = sorted((folders / "train/red").iterdir())[:10]
    write_table("noes.csv", [["file", "tag", "present"], *([path, "red", "no"] for path in paths)])
    command = "train", "noes.csv", "--from", "model.mklv", "-o", "model.mklv"
    assert "lacks the tag 'red'" in run(*command, status=1).err
    assert Path("model.mklv").read_bytes() == before
    run(*command, "--force")
    assert Tagger.load("model.mklv").tags == ["dots", "stripes"]


def test_wrong_examples_show_as_a_regression(tagger, photos):
    more = write_tag_folders(Path("more"), 40, seed=32)
    for old, new in (("dots", "x"), ("red", "dots"), ("x", "red")):
        (more / old).rename(more / new)
    assert not tagger.regressions(tagger.retrain(photos)[0])
    assert len(tagger.regressions(tagger.retrain(more)[0])) == 2
