"""`tag`, `train --collection`, and what both may claim. Tiny networks' words mean nothing."""

import csv
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from skimage import data

from mklapps.cli.learned import print_training
from mklapps.cli.options import named_tags
from mklapps.terminal import stdout
from mklvision import Tagger
from mklvision.model.parameters import SpotCheck
from mklvision.pictures import inputs
from people import read_table, write_table
from samples import TAGS, write_tag_folders

pytestmark = pytest.mark.usefixtures("empty_records")

CLAIM = re.compile(r"Precision|Recall|interval|% \(\d+–\d+\)|nan")


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def photos(folders):
    return folders / "val"


def test_how_tags_are_named():
    lists = ["dog, sea lion,,", "猫\uff0c狗\u3001dog"]
    assert named_tags(lists, ["dog = a pet, E=mc2", "salt, coarse=salt"]) == {
        "dog": "a pet, E=mc2",
        "sea lion": "",
        "猫": "",
        "狗": "",
        "salt, coarse": "salt",
    }


def test_names_alone(run, photos, named_config, tmp_path):
    model, report = tmp_path / "m.mklv", tmp_path / "report.html"
    command = "tag", photos, "--tags", "red, Red", "--describe", "dots=round spots", "--all"
    output = run(*command, "--config", named_config)
    assert [row["tag"] for row in rows_of(output.out)].count("red") == 18
    assert "its name 100%" in output.err and not CLAIM.search(output.err)
    assert "Names alone cannot show" in output.err and "add --save" in output.err

    saved = run(*command, "--config", named_config, "--save", model)
    assert f"mklvision check {model} {photos} -o check.csv" in saved.err
    assert output.out == saved.out == run("annotate", model, photos, "--all").out
    tagger = Tagger.load(model)
    assert tagger.tags == ["red", "dots"]
    assert tagger.model.config.descriptions == {"dots": "round spots"}

    assert "mAP" in run("evaluate", model, photos, "--report", report).out
    assert "Its name gives 100%" in report.read_text() and "no labels" in report.read_text()
    assert "nan" not in run("train", photos, "--from", model, "-o", tmp_path / "more.mklv").out


def test_examples_and_names_together(run, folders, photos, named_config, tmp_path):
    model, table, report = tmp_path / "m.mklv", tmp_path / "tags.csv", tmp_path / "report.html"
    options = "--examples", folders, "--split", "train", "--config", named_config
    output = run("tag", photos, "--tags", "beach,RED", *options, "-o", table, "--save", model)
    assert not output.out and not CLAIM.search(output.err)
    assert "cannot show how precise" in output.err
    assert "does not seem to describe" in output.err
    assert sorted(Tagger.load(model).tags) == ["beach", *TAGS]
    assert table.read_text() == run("annotate", model, photos).out
    found = json.loads(run("evaluate", model, photos, "--json", "--report", report).out)
    assert found["map"] > 0.9 and "View weights" in report.read_text()


def test_a_run_learns_from_the_corrections_in_its_output(run, photos, named_config, tmp_path):
    model, table = tmp_path / "m.mklv", tmp_path / "tags.csv"
    command = "tag", photos, "--tags", "red", "--all", "--config", named_config, "-o", table
    run(*command)
    header, *rows = read_table(table)
    for row in rows[::2]:
        row[3] = "confirmed" if "red0" in row[0] else "rejected"
    write_table(table, [header, *rows])

    output = run(*command, "--save", model)
    assert output.err.count("Took ") == 1 and "Took 9 new answers" in output.err
    assert len(Tagger.load(model).model.labelled) == 9 and not CLAIM.search(output.err)
    after = rows_of(table.read_text())
    assert [row["by"] for row in after] == ["person", "model"] * 9
    assert [row["probability"] for row in after] != [row[2] for row in rows]


def test_an_unreadable_picture_is_listed_once(run, folders, photos, small_config, tmp_path):
    own = shutil.copytree(photos, tmp_path / "photos")
    (own / "text.jpg").write_text("text")
    (own / "cut.jpg").write_bytes((own / "red/red00.jpg").read_bytes()[:700])
    output = run("tag", own, "--examples", folders, "--config", small_config, "--per-picture")
    assert output.err.count("text.jpg") == output.err.count("cut.jpg") == 1
    assert len(rows_of(output.out)) == 20 and "Skipped 2" in output.err


def test_the_pictures_are_walked_once(run, photos, named_config, tmp_path, monkeypatch):
    own, walked = shutil.copytree(photos, tmp_path / "photos"), []
    (own / "link.jpg").symlink_to("nowhere.jpg")
    find = inputs.find_pictures
    monkeypatch.setattr(inputs, "find_pictures", lambda path: walked.append(path) or find(path))
    output = run("tag", own, "--tags", "red", "--config", named_config)
    assert walked == [own] and "Skipped 1" in output.err


def test_training_with_a_collection(run, folders, photos, named_config, tmp_path):
    model, one = tmp_path / "m.mklv", tmp_path / "one"
    shutil.copytree(folders / "train/red", one / "red")
    collection = [word for tag in TAGS for word in ("--collection", photos / tag)]
    options = "-o", model, "--config", named_config, "--describe", "red=blood"
    output = run("train", one, *collection, *options)
    trained = Tagger.load(model).model
    assert (len(trained.labelled), len(trained.digests)) == (12, 30)
    assert f"mklvision check {model} {photos / 'dots'}" in output.out
    assert not CLAIM.search(output.out)

    more = "--collection", photos / "dots", "--describe", "dots=spots", "--describe", "sky=blue"
    output = run("train", folders, "--from", model, "-o", model, *more)
    assert not CLAIM.search(output.out) and "sky" in Tagger.load(model).tags
    descriptions = Tagger.load(model).model.config.descriptions
    assert (descriptions["red"], descriptions["dots"]) == ("blood", "spots")


def test_a_tag_that_can_give_no_yes_is_named(run, folders, small_config, tmp_path):
    shutil.copytree(folders / "train/red", tmp_path / "one/red")
    output = run("train", tmp_path / "one", "-o", tmp_path / "m", "--config", small_config)
    assert "Not yet good enough for a yes: red" in output.out
    assert "mklvision check" not in output.out and not CLAIM.search(output.out)


def test_a_sample_of_the_collection_shows_a_precision(run, small_config, tmp_path):
    sample, model = write_tag_folders(tmp_path / "sample", 34, seed=7), tmp_path / "m.mklv"
    output = run("train", sample, "--absent", "no", "-o", model, "--config", small_config)
    assert "Precision" in output.out and "95% intervals" in output.out
    assert "cannot show" not in output.out
    again = run("train", sample, "--absent", "no", "--from", model, "-o", model).out
    assert re.search("Old → new +AP +Precision +Recall", again)


def test_a_spot_check_shows_a_precision(tagger, capsys):
    checks = {"red": SpotCheck(0.9, 30, 29), "dots": SpotCheck(2.0, 0, 0)}
    print_training(Tagger(replace(tagger.model, checks=checks)), stdout)
    printed = capsys.readouterr().out
    assert "96.7% (82–100)" in printed and "Recall" not in printed
    assert "for a yes: dots" in printed


@pytest.mark.parametrize("names", ["cat,coffee,rocket", "Katze,Kaffee,Rakete"])
def test_real_photos_by_their_names(run, real_networks, names, tmp_path):
    for name in ("chelsea", "coffee", "rocket", "brick"):
        Image.fromarray(getattr(data, name)()).save(tmp_path / f"{name}.jpg")
    rows = rows_of(run("tag", tmp_path, "--tags", names).out)
    likely = {(Path(r["path"]).stem, r["tag"]) for r in rows if float(r["probability"]) > 0.5}
    assert likely == set(zip(("chelsea", "coffee", "rocket"), names.split(","), strict=True))
    assert any(row["decision"] == "yes" for row in rows)
