"""The learner on made-up kernels and name scores, where the truth of every picture is known."""

from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit

from mklvision import Dataset, MklvisionError, Tagger, load_config, write_annotations
from mklvision.base.settings import TrainingSettings
from mklvision.learning.learner import learn_tags
from mklvision.learning.lesson import Lesson
from mklvision.model.calibration import fit_logistic
from mklvision.model.cues import MKL, NAME, Cues
from mklvision.model.names import as_words
from mklvision.model.parameters import Basis
from mklvision.views import networks
from people import edit
from samples import TAGS, write_tag_folders

pytestmark = pytest.mark.usefixtures("empty_records")


def learn(labels, names, is_example=True, complete=True, signal=3.0):
    """The first tag's pictures lie `signal` from the rest, in 20 dimensions of noise."""
    rng, n = np.random.default_rng(0), len(labels)
    X = rng.standard_normal((n, 20))
    X[:, 0] += signal * (labels[:, 0] > 0)
    dataset = Dataset(
        [Path()] * n,
        ["a", "b"][: labels.shape[1]],
        labels,
        complete,
        examples=labels * np.int8(is_example),
        answers_only=np.full(n, not is_example),
    )
    lesson, cues = Lesson.of(dataset, np.arange(n), 3), Cues(names, np.zeros((n, 0)))
    return learn_tags((X @ X.T / 20)[None], lesson, cues, TrainingSettings())[0]


def labelled(yeses, noes=300):
    labels = np.repeat(np.int8([1, -1]), [yeses, noes])[:, None]
    return labels, np.where(labels > 0, 7, -1) + 2 * np.random.default_rng(1).normal(
        size=labels.shape
    )


def test_a_fitting_name_counts_for_less_as_examples_grow():
    weights = []
    for count in (1, 10, 200):
        learned = learn(*labelled(count), signal=3 + count / 50)
        assert learned.name_fit[0] > 0.9
        weights.append(learned.mix[NAME, 0] / learned.mix[MKL, 0])
    assert weights[0] > weights[1] > weights[2] > 0


@pytest.mark.parametrize(
    "mislead",
    [
        lambda scores: -1 + 0 * scores,  # it means nothing to the network
        lambda scores: 7 + 0 * scores,  # it describes every picture
        lambda scores: 6 - scores,  # it describes the others
    ],
)
def test_a_misleading_name_counts_for_nothing(mislead):
    labels, scores = labelled(10)
    named, plain = learn(labels, mislead(scores)), learn(labels, scores[:, :0])
    assert named.mix[NAME, 0] == 0
    np.testing.assert_array_equal(named.held_out, plain.held_out)


def test_one_example_gives_a_yes_only_with_a_name_that_fits():
    labels, scores = labelled(1, 20)
    assert learn(labels, scores).basis[0] == Basis.PRIOR
    assert learn(labels, 0 * scores - 1).basis[0] == Basis.NOTHING


def test_answers_move_a_prior():
    """All that the name alone would accept turns out to be wrong."""
    labels, scores = np.full((12, 1), -1, np.int8), np.full((12, 1), 6.5)
    before, after = (learn(y, scores, is_example=False) for y in (0 * labels, labels))
    assert before.held_out.min() > np.log(4) and after.held_out.max() < 0


def test_the_logistic_fit_is_the_likeliest():
    rng = np.random.default_rng(0)
    X, yes = rng.normal(size=(40, 3)), rng.random(40) < 0.3
    centre, spread = np.array([1.0, -2, 0]), np.array([0.5, 3, 1])

    def loss(w):
        logits = np.where(yes, 1, -1) * (X @ w + 0.7)
        return -log_expit(logits).sum() + (((w - centre) / spread) ** 2).sum() / 2

    found = fit_logistic(X, yes, centre, spread, 0.7)
    np.testing.assert_allclose(found, minimize(loss, centre).x, atol=1e-3)


def test_names_are_read_as_words():
    names = "pet|GermanShepherd", "pitted_surface", "AC/DC", "München", "_"
    assert list(map(as_words, names)) == ["German Shepherd", "pitted surface", *names[2:]]


def one_tag(folders, tag):
    examples = sorted((folders / "train" / tag).iterdir())
    return Dataset(examples, [tag], np.ones((12, 1), np.int8), complete=False)


def test_a_tag_with_lookalikes_in_the_collection_gets_reviews(folders, small_config, tmp_path):
    photos = write_tag_folders(tmp_path / "photos", 20, 70)
    said = Tagger.train(one_tag(folders, "dots"), small_config, collection=photos).annotate(photos)
    assert {a.path.parent.name for a in said if a.tags or a.to_review} == {"dots"}


def test_a_lone_example_gives_probabilities(folders, named_config):
    data = one_tag(folders, "red")
    said = Tagger.train(data.take([0]), named_config).annotate(data.pictures[:3])
    assert all(0 <= a.probabilities["red"] <= 1 for a in said)


def test_one_tag_gets_its_yeses_from_the_collection(folders, small_config, tmp_path):
    photos, data = write_tag_folders(tmp_path / "photos", 20, 70), one_tag(folders, "red")
    assert not any(a.tags for a in Tagger.train(data, small_config).annotate(photos))
    tagger = Tagger.train(data, small_config, collection=photos)
    said = tagger.annotate(photos)
    yeses = [a.path.parent.name for a in said if a.tags]
    assert set(yeses) == {"red"} and len(yeses) >= 15
    assert tagger.expected_quality().precision is None
    assert [tagger.annotate(a.path)[0].probabilities for a in said[::9]] == [
        a.probabilities for a in said[::9]
    ]

    write_annotations(said, table := tmp_path / "tags.csv")
    edit(table, next(a for a in said if a.tags).path.stem, "red", decision="confirmed")
    again = tagger.retrain(table)[0].model
    assert set(again.digests) == set(tagger.model.digests) and len(again.labelled) == 13


def test_a_name_scores_the_same_beside_any_tags_and_needs_no_text_tower(
    folders, named_config, tmp_path, monkeypatch
):
    alone = Tagger.from_names(["red"], named_config).annotate(folders / "val")
    Tagger.from_names({"dots": "many dots", "red": ""}, named_config).save(
        bundle := tmp_path / "names.mklv", bundle=True
    )
    monkeypatch.setenv("MKLVISION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(networks, "load_weights", lambda *_: pytest.fail("weights were read"))
    networks._load.cache_clear()
    beside = Tagger.load(bundle).annotate(folders / "val")
    assert [a.probabilities["red"] for a in beside] == pytest.approx(
        [a.probabilities["red"] for a in alone], abs=1e-5
    )


def test_named_tags_join_examples_and_outlive_retraining(folders, named_config):
    tagger = Tagger.train(folders, named_config, names=["RED", "beach"])
    assert tagger.tags == [*TAGS, "beach"] and tagger.name_weights["beach"] == 1
    assert tagger.view_weights["beach"] == {}
    assert tagger.evaluate(folders).tags["beach"].ap is None
    again = tagger.retrain(folders, split="val", names=["snow"])[0]
    assert again.tags == [*TAGS, "beach", "snow"]


def test_landmarks_read_names_as_exact_kernels_do(folders, named_config):
    config = load_config(named_config)
    training = config.training.model_copy(update={"memory": 1e-5, "landmarks": 24, "rank": 16})
    exact, linear = (
        Tagger.train(folders, each, names=["beach"]).model
        for each in (config, config.model_copy(update={"training": training}))
    )
    assert len(linear.coef) > 1
    np.testing.assert_allclose(
        linear.learned.held_out[:, -1], exact.learned.held_out[:, -1], atol=1e-4
    )


def test_settings_without_names_say_so(small_config):
    with pytest.raises(MklvisionError, match="do not read names"):
        Tagger.from_names(["dog"], small_config)


def test_a_settings_file_needs_no_new_download(tmp_path):
    (tmp_path / "own.toml").write_text("decisions.precision = 0.9")
    assert list(load_config(tmp_path / "own.toml").networks) == ["network"]
