import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from mklkernels.arrays import unit_rows
from mklkernels.folds import assign_folds
from mklvision import Dataset, Tagger, load_config
from mklvision.base.progress import silent
from mklvision.base.settings import DecisionSettings, Goal, TrainingSettings
from mklvision.learning.collection import Collection
from mklvision.learning.duplicates import find_groups
from mklvision.learning.fitting import learn
from mklvision.learning.metrics import share
from mklvision.learning.preparation import KernelBasis, Prepared
from mklvision.learning.training import train
from mklvision.model.calibration import calibrate
from mklvision.model.cues import Cues
from mklvision.model.decisions import DecisionPolicy
from mklvision.model.exclusion import find_exclusive
from mklvision.model.parameters import Basis
from mklvision.views.described import Described
from samples import draw

TAGS = ["easy", "fair", "hard"]


def world(seed, n=6000):
    """Scores of three tags, whose true probabilities are known."""
    rng = np.random.default_rng(seed)
    labels, apart = (
        np.where(rng.random((n, 3)) < 0.2, 1, -1).astype(np.int8),
        np.array([5, 3.5, 2.5]),
    )
    scores = (labels * apart / 2 + rng.normal(size=(n, 3))) / 2
    return scores, labels, expit(2 * apart * scores + np.log(0.25))


def policy(probabilities, labels, tags=TAGS, exclusive=None, **settings):
    exclusive = np.zeros((3, 3), bool) if exclusive is None else exclusive
    truth = 1.0 * (labels > 0)
    return DecisionPolicy.fit(
        DecisionSettings(**settings), tags, probabilities, labels, truth, exclusive, np.ones(3)
    )


def test_with_many_examples_calibration_is_logistic_regression():
    scores, labels, _ = world(0)
    oracle = LogisticRegression(C=np.inf).fit(scores[:, 2:], labels[:, 2])
    wanted = [oracle.coef_[0, 0], oracle.intercept_[0]]
    np.testing.assert_allclose(calibrate(scores, labels).sigmoids[:, 2], wanted, rtol=0.05)


@pytest.mark.parametrize("coverage", [1.0, 0.6, 0.3])
def test_the_share_of_labelled_examples_is_found(coverage):
    scores, labels, true = world(1)
    kept = np.where(
        (labels > 0) & (np.random.default_rng(0).random(labels.shape) < coverage), 1, -1
    )
    calibration = calibrate(scores, kept, kept < 0)
    np.testing.assert_allclose(calibration.coverage, coverage, rtol=0.15)
    slopes, offsets = calibration.sigmoids
    assert np.abs(expit(scores * slopes + offsets) - true).mean() < 0.02


def test_useless_scores_are_not_excused_as_missing_labels():
    scores, labels = world(2)[0], world(3)[1]
    calibration = calibrate(scores, labels, labels < 0)
    assert (calibration.coverage > 0.9).all()
    assert expit(scores * calibration.sigmoids[0] + calibration.sigmoids[1]).max() < 0.3


@pytest.mark.parametrize(("precision", "recall"), [(0.95, 0.95), (0.99, 0.9), (0.9, 0.99)])
def test_the_goals_hold_on_new_pictures(precision, recall):
    (_, labels, p), (_, new_labels, new_p) = world(4), world(5, 40_000)
    said = policy(p, labels, precision=precision, recall=recall).decide(new_p, new_p > 1)
    for t in range(3):
        assert (new_labels[said[:, t] == 1, t] > 0).mean() > precision - 0.02
    assert (said[new_labels > 0] >= 0).mean() > recall - 0.005
    assert (said[new_labels > 0] == 1).mean() > 0.6 and (said == 0).mean() < 0.25


def test_goals_for_one_tag_and_fixed_thresholds():
    _, labels, p = world(6)
    said = policy(p, labels, tags=TAGS, **{"yes": 0.5, "review": 0.1}).decide(p, p > 1)
    assert (said == (p >= 0.5) * 1 + (p >= 0.1) - 1).all()
    settings = DecisionSettings(tags={"Hard": Goal(precision=0.8, recall=0.99)})
    own = DecisionPolicy.fit(
        settings, TAGS, p, labels, labels > 0, np.zeros((3, 3), bool), np.ones(3)
    )
    said = own.decide(p, p > 1)[:, 2]
    assert 0.8 <= (labels[said == 1, 2] > 0).mean() < 0.9
    assert (said[labels[:, 2] > 0] >= 0).mean() == pytest.approx(0.99, abs=0.003)


def test_exclusion_hierarchy_and_distance():
    _, labels, p = world(7)
    given, near = np.array([[0.97, 0.999, 0.0]]), np.zeros((1, 3), bool)
    assert policy(p, labels).decide(given, near).tolist() == [[1, 1, -1]]
    assert policy(p, labels, exclusive=~np.eye(3, dtype=bool)).decide(given, near).tolist() == [
        [0, 1, -1]
    ]
    assert policy(p, labels).decide(given, ~near).tolist() == [[0, 0, -1]]
    assert policy(p, labels, ["a", "b|c", "b"]).decide(given, near).tolist() == [[1, 1, 1]]


def test_which_tags_exclude_each_other():
    rng = np.random.default_rng(0)
    day, car = rng.random((2, 200)) < 0.5
    labels = np.where(np.column_stack([day, ~day, car, np.arange(200) == 0]), 1, -1)
    found = find_exclusive(labels, ["day", "night", "car", "rare"], np.zeros(labels.shape))
    assert np.argwhere(found).tolist() == [[0, 1], [1, 0]]


def test_hidden_examples_are_found_without_flattering_the_estimate():
    rng = np.random.default_rng(0)
    true = rng.random((700, 3)) < 0.25
    X = np.hstack([4 * true + rng.normal(size=(700, 3)), rng.normal(size=(700, 10))])
    K = np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 40).astype(np.float32)
    labels = np.where(true & (rng.random(true.shape) < 0.3), 1, -1).astype(np.int8)
    learned, _ = learn(K[None], labels, TrainingSettings(), presumed=labels < 0)
    assert learned.coverage.max() < 0.45
    assert average_precision_score(true, learned.held_out) > 0.95
    sure = expit(learned.held_out * learned.sigmoids[0] + learned.sigmoids[1]) > 0.5
    assert sure[true].mean() > 0.8 and true[sure].mean() > 0.85


def test_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    groups, labels = rng.integers(0, 40, 200), np.where(rng.random((200, 2)) < 0.3, 1, -1)
    labels[:, 1] = np.where(groups == 0, 1, -1)
    folds = assign_folds(labels, 5, 0, groups)
    assert all(len(set(folds[groups == g, 0])) == 1 for g in set(groups))
    assert len(set(folds[labels[:, 0] > 0, 0])) == 5
    assert len(set(folds[groups == 0, 1])) > 1  # else one fold would have no example


def test_near_duplicates_are_found_among_many():
    rng = np.random.default_rng(0)
    points = np.tile(rng.normal(size=(4000, 128)), (2, 1)) + rng.normal(0, 0.1, (8000, 128))
    groups = find_groups((points / 16).astype(np.float32), np.ones((8000, 1)), None)
    assert (groups[:4000] == groups[4000:]).mean() > 0.98 and len(set(groups)) >= 4000


def test_bursts_do_not_pass_for_evidence(tmp_path):
    rng, paths = np.random.default_rng(0), []
    for scene in range(24):
        blocks = Image.fromarray(rng.integers(0, 256, (3, 3, 3), np.uint8)).resize((96, 96), 0)
        for shot in range(4):
            paths.append(tmp_path / f"{scene}-{shot}.png")
            blocks.crop((shot, 0, 92 + shot, 96)).save(paths[-1])
    labels = np.repeat(np.where(rng.random((24, 3)) < 0.5, 1, -1), 4, axis=0)
    config = load_config("classic").with_views(["colour", "colour-3x1"])
    tagger = Tagger.train(Dataset(paths, TAGS, labels), config)
    assert len(set(tagger.model.groups)) == 24
    expected = tagger.expected_quality()
    assert expected.map < 0.75 and expected.recall < 0.2


def test_a_foreign_picture_is_unfamiliar(tagger, folders):
    foreign = Image.radial_gradient("L").convert("RGB").point(lambda v: 255 * (v // 40 % 2))
    foreign.paste("blue", (0, 0, 256, 100))
    annotation = tagger.annotate(foreign)[0]
    assert annotation.status == "unfamiliar" and not annotation.tags
    assert not any(a.unfamiliar for a in tagger.annotate(folders / "val"))


@pytest.mark.parametrize(("shared", "basis"), [(0.0, Basis.PRIOR), (0.7, Basis.HELD_OUT)])
def test_two_classes_of_few_examples_keep_strangers_from_a_yes(shared, basis):
    """Class tokens share a domain's direction: none among photos, and much on steel."""
    rng, config = np.random.default_rng(0), load_config("fast").with_views(["overall"])
    domain, *subjects = unit_rows(rng.normal(size=(4, 384)))

    def summaries(subject, count):
        noise = unit_rows(rng.normal(size=(count, 384)))
        own = rng.uniform(0.5, 0.8, (count, 1)) * subject + 0.7 * noise
        return shared * domain + np.sqrt(1 - shared**2) * unit_rows(own)

    views = np.vstack([summaries(subject, 12) for subject in subjects[:2]])
    described = [Described(Path(), f"{i:032x}", {"overall": v}) for i, v in enumerate(views)]
    labels = np.repeat(np.eye(2, dtype=np.int8), 12, axis=0)
    examples = Collection(
        Dataset([Path()] * 24, ["a", "b"], labels, complete=False),
        [d.digest for d in described],
        [],
    )
    cues = Cues.of([d.views for d in described], None, "overall")
    kernels = KernelBasis.of(described, config, True, silent)
    model = train(
        Prepared(config, examples, {}, kernels, np.arange(24), kernels.Ks, None, None, cues), silent
    )

    def yeses(new):
        outputs = model.apply([{"overall": view} for view in new])
        return (model.policy.decide(model.probabilities(outputs.scores), outputs.too_far) > 0).mean(
            0
        )

    assert (model.learned.basis == basis).all()
    assert yeses(summaries(subjects[0], 200)) == pytest.approx([1, 0], abs=0.2)
    assert not yeses(summaries((subjects[0] + 3 * subjects[2]) / 10**0.5, 200)).any()


def test_one_tag_finds_more_like_it_and_claims_no_precision(folders, small_config, tmp_path):
    shutil.copytree(folders / "train/stripes", tmp_path / "data/stripes")
    Tagger.train(tmp_path / "data", small_config).save(tmp_path / "m.mklv")
    tagger = Tagger.load(tmp_path / "m.mklv")
    assert {
        hit.path.parent.name for hit in tagger.search(folders / "val", tag="stripes", top=6)
    } == {"stripes"}
    said = tagger.annotate(folders / "val")
    assert {a.path.parent.name for a in said if a.to_review} == {"stripes"} and not any(
        a.tags for a in said
    )
    rng = np.random.default_rng(3)
    for i in range(12):
        draw(["red", "dots"][i % 2], rng).save(tmp_path / f"data/{i}.jpg")
    assert Tagger.train(tmp_path / "data", small_config).evaluate(folders).recall > 0.8


def test_intervals_are_wilsons_and_count_groups_once():
    hits = np.arange(40) < 30
    wanted = binomtest(30, 40).proportion_ci(method="wilson")
    assert share(hits, np.arange(40))[1] == pytest.approx(tuple(wanted))
    assert share(np.repeat(hits, 5), np.repeat(np.arange(40), 5))[1] == pytest.approx(tuple(wanted))
