import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from mklvision import MklvisionError, Tagger
from mklvision.evaluation import exact_interval
from mklvision.evaluation.spot_check import NO_YES, lowest_threshold
from mklvision.labels import History, held_answers
from mklvision.labels.answers import Answer, Batch
from people import read_table, write_table
from samples import write_tag_folders

pytestmark = pytest.mark.usefixtures("empty_records")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_tag_folders(tmp_path_factory.mktemp("photos"), 30, seed=14)


@pytest.fixture
def model(model_file, tmp_path):
    return Path(shutil.copy(model_file, tmp_path))


def fill_in(table, answer):
    header, *rows = read_table(table)
    for row in rows:
        row[3] = answer(row)
    write_table(table, [header, *rows])
    return rows


def record(annotations, tag, label):
    with History() as history:
        history.take(Batch("app", "test", [Answer(a.digest, tag, label) for a in annotations]))


@pytest.mark.parametrize("asked", [1, 7, 30, 200])
def test_the_interval_is_clopper_and_pearsons(asked):
    for right in range(0, asked + 1, 1 + asked // 40):
        oracle = binomtest(right, asked).proportion_ci(method="exact")
        assert_allclose(exact_interval(right, asked), oracle, atol=1e-9)


@pytest.mark.parametrize("yeses", [40, 1000])
@pytest.mark.parametrize("precision", [0.5, 0.8, 0.95, 0.975])
def test_the_interval_covers_the_truth(yeses, precision):
    true = round(precision * yeses)
    draws = np.random.default_rng(0).hypergeometric(true, yeses - true, 30, 20_000)
    low, high = np.array([exact_interval(right, 30) for right in range(31)])[draws].T
    assert ((low <= precision) & (precision <= high)).mean() >= 0.95


def test_the_lowest_threshold_that_reaches_the_goal():
    p, right = np.array([0.9, 0.8, 0.7, 0.6, 0.6, 0.5]), np.array([1, 0, 1, 1, 0, 0], bool)
    assert [lowest_threshold(p, right, goal) for goal in (0.5, 0.6, 0.65, 0.7)] == [
        0.5, 0.6, 0.7, 0.9,
    ]  # fmt: skip
    assert lowest_threshold(p, ~right, 0.9) == NO_YES


def test_an_answered_sample_is_measured_and_stored(run, model, photos, tmp_path):
    table, before = tmp_path / "check.csv", model.read_bytes()
    command = "check", model, photos, "-o", table, "--tags", "red,dots"
    assert "Wrote 16 questions" in run(*command, "-n", 8).err
    first = table.read_text()
    assert "%" not in run(*command, "-n", 8).out
    assert table.read_text() == first and model.read_bytes() == before

    rows = fill_in(table, lambda row: "yes" if row[3] == "review" else "?")
    assert [row[1] for row in rows] == ["red"] * 8 + ["dots"] * 8
    assert run(*command, "-n", 8).out.count("100.0% (63–100)") == 2
    checks = Tagger.load(model).model.checks
    assert {tag: check[1:] for tag, check in checks.items()} == {"red": (8, 8), "dots": (8, 8)}
    with History() as history:
        assert [held.answer.selective for held in held_answers(history)] == [False] * 16

    assert "8 of 8" in run(*command, "-n", 3).out
    assert "Wrote 4 questions" in run(*command, "-n", 10).err
    run(*command, "-n", 100)
    fill_in(table, lambda row: "yes")
    said = run(*command, "-n", 100).out
    assert said.count("100.0% (all)") == 2 and "intervals" not in said


def test_a_sample_that_falls_short_raises_the_threshold(run, model, photos, tmp_path):
    table, old = tmp_path / "check.csv", Tagger.load(model)
    yeses = [a for a in old.annotate(photos) if "red" in a.tags]
    cut = np.quantile([a.probabilities["red"] for a in yeses], 0.35)
    truth = {str(a.path): "yes" if a.probabilities["red"] > cut else "no" for a in yeses}
    command = "check", model, photos, "-o", table, "--tags", "red", "-n", 12
    run(*command)
    asked = {row[0]: row[3] for row in fill_in(table, lambda row: truth[row[0]])}
    assert "A new sample measures" in run(*command).out

    new = Tagger.load(model)
    least = min(a.probabilities["red"] for a in yeses if asked.get(str(a.path)) == "yes")
    assert new.model.checks == {"red": (least, 0, 0)}
    for a in new.annotate([a.path for a in yeses if str(a.path) not in asked]):
        assert a.decisions["red"] == ("yes" if a.probabilities["red"] >= least else "review")
    again = fill_in(table, lambda row: truth[row[0]])
    assert again and not {row[0] for row in again} & set(asked)
    run(*command)
    assert Tagger.load(model).model.checks == {"red": (least, 12, 12)}


def test_a_tag_that_is_always_wrong_gives_no_more_yes(run, model, photos, tmp_path):
    command = "check", model, photos, "-o", tmp_path / "check.csv", "--tags", "red", "-n", 5
    run(*command)
    fill_in(tmp_path / "check.csv", lambda row: "no")
    assert "at every threshold" in run(*command).out
    assert not any("red" in a.tags for a in Tagger.load(model).annotate(photos))
    with safetensors.safe_open(model, "numpy") as file:
        json.loads(file.metadata()["model"], parse_constant=pytest.fail)
    assert "Nothing to check" in run(*command).out


def test_chosen_answers_cannot_bias_it(tagger, photos):
    _, first = tagger.spot_check(photos, size=10, tags=["red"])
    drawn = {a.digest for a in first.questions}
    others = [a for a in tagger.annotate(photos / "red") if a.digest not in drawn]
    record([*first.questions[:2], *others], "red", -1)  # as if only mistakes had been corrected
    same, found = tagger.spot_check(photos, size=10, tags=["red"])
    assert found.questions == first.questions[2:] and not same.model.checks
    assert found.tags["red"] == replace(first.tags["red"], answered=2)

    record(first.questions[2:], "red", 1)
    _, found = tagger.aiming_at({"RED": 0.8}).spot_check(photos, size=30, tags=["red"])
    assert (found.tags["red"].right, found.tags["red"].goal) == (8, 0.8)


def test_the_answers_that_chose_a_threshold_are_not_stored_as_its_measure(tagger, photos):
    _, found = tagger.spot_check(photos, tags=["red"])
    ranked = sorted(found.questions, key=lambda a: a.probabilities["red"])
    record(ranked[:10], "red", -1)
    record(ranked[10:], "red", 1)
    raised, found = tagger.spot_check(photos, tags=["red"])
    assert found.tags["red"].interval == (found.tags["red"].precision,) * 2
    again, found = raised.spot_check(photos, tags=["red"])
    assert found.tags["red"].is_whole and again.model.checks["red"].asked == 0


def test_examples_and_copies_are_left_out(tagger, folders, photos, tmp_path):
    shutil.copytree(photos / "red", tmp_path / "copies")
    _, plain = tagger.spot_check(photos, size=5)
    _, found = tagger.spot_check([photos, tmp_path, folders / "train"], size=5)
    assert found == plain and len(found.questions) == 15


def test_a_parents_threshold_holds_for_its_children(folders, photos, small_config, tmp_path):
    data = shutil.copytree(folders / "train", tmp_path / "data")
    (data / "pattern").mkdir()
    for tag in ("dots", "stripes"):
        (data / tag).rename(data / "pattern" / tag)
    tagger = Tagger.train(data, small_config)
    _, found = tagger.spot_check(photos, size=4, tags=["pattern"])
    record(found.questions, "pattern", -1)
    raised, found = tagger.spot_check(photos, size=4, tags=["pattern"])
    assert not found.questions and {t for a in raised.annotate(photos) for t in a.tags} == {"red"}


def test_a_bundle_stays_a_bundle(run, folders, photos, named_config, tmp_path):
    bundle, table = tmp_path / "bundle.mklv", tmp_path / "check.jsonl"
    Tagger.train(folders, named_config).aiming_at(0.6).save(bundle, bundle=True)
    before = set(safetensors.numpy.load_file(bundle))
    run("check", bundle, photos / "red", "-o", table, "-n", 2)
    table.write_text(table.read_text().replace('"decision": "review"', '"decision": "yes"'))
    run("check", bundle, photos / "red", "-o", table, "-n", 2)
    assert Tagger.load(bundle).model.checks["red"].asked == 2
    assert "network/graph" in before and set(safetensors.numpy.load_file(bundle)) == before


def test_refusals(tagger, photos, tmp_path):
    with pytest.raises(MklvisionError, match="at least one picture"):
        tagger.spot_check(photos, size=0)
    (tmp_path / "bad.jpg").write_text("text")
    with pytest.raises(MklvisionError, match="None of the pictures"):
        tagger.spot_check(tmp_path)
