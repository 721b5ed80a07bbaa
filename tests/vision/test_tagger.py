import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from PIL import Image
from sklearn.metrics import average_precision_score

from mklkernels.folds import assign_folds
from mklvision import MklvisionError, Tagger, load_config, read_dataset
from mklvision.base.cache import Cache
from mklvision.base.progress import silent
from mklvision.base.settings import TrainingSettings, ViewSettings
from mklvision.learning.fitting import balanced_sample, learn
from mklvision.learning.preparation import collect, prepare
from mklvision.learning.training import train
from mklvision.model.kernels import ViewKernel
from mklvision.model.scoring import score_pictures
from mklvision.views import describer
from mklvision.views.sources import Sources
from samples import TAGS, draw, kernel_problem, write_tag_folders


@pytest.fixture
def decoded(monkeypatch):
    """The pictures that get decoded."""
    seen, read = [], describer.read_pixels
    monkeypatch.setattr(describer, "read_pixels", lambda p, size: seen.append(p) or read(p, size))
    return seen


def test_new_pictures_get_their_tags(tagger, folders):
    annotations = tagger.annotate(folders / "val")
    assert [a.tags for a in annotations] == [[tag] for tag in TAGS for _ in range(6)]
    assert all(a.path.parent.name == a.tags[0] for a in annotations)
    assert tagger.evaluate(folders).map == 1


def test_pictures_may_be_given_in_memory(tagger, folders):
    path = folders / "val/red/red00.jpg"
    with Image.open(path) as image:
        given = [str(path), image, np.asarray(image)]
        results = [tagger.annotate(picture)[0].probabilities for picture in given]
    assert results[0] == results[1] == results[2]


def test_probabilities_do_not_depend_on_company_or_cache(tagger, folders, empty_cache):
    paths = sorted(folders.rglob("*.jpg"))
    alone = [tagger.annotate(path)[0].probabilities for path in paths[::9]]
    shutil.rmtree(empty_cache)
    assert [a.probabilities for a in tagger.annotate(paths)][::9] == alone
    assert [a.probabilities for a in tagger.annotate(paths[::-1])][::-1][::9] == alone


@pytest.mark.parametrize("memory", [2.0, 1e-9])
def test_a_stored_model_scores_as_its_kernels_do(folders, small_config, tmp_path, memory, caplog):
    caplog.set_level("INFO", "mklvision")
    training = TrainingSettings(memory=memory, landmarks=20, rank=12)
    config = load_config(small_config).model_copy(update={"training": training})
    with closing(Cache()) as cache:
        prepared = prepare(collect(read_dataset(folders), cache, silent), config, cache, silent)
    assert ("from 20 landmarks" in caplog.text) == (memory < 1)
    Tagger(train(prepared, silent)).save(tmp_path / "m.mklv")
    model = Tagger.load(tmp_path / "m.mklv").model
    learned, beta = learn(prepared.Ks, prepared.collection.dataset.presumed_labels(), training)
    Ks = prepared.Ks.matrices() if memory < 1 else prepared.Ks
    expected = np.einsum("mt,mij,tj->it", learned.weights, Ks, beta) + learned.bias
    batches = score_pictures(model, prepared.collection.paths, Cache())
    scores = np.vstack([outputs.scores for _, outputs in batches])
    np.testing.assert_allclose(scores, expected, atol=1e-3)
    assert Tagger(model).evaluate(folders).accuracy == 1
    assert model.planes and model.support_rows
    assert set(model.labels.ravel()) == {0, 1}  # presumed negatives are never stored


def test_adding_pictures_describes_only_those(small_config, tmp_path, empty_cache, decoded):
    data = write_tag_folders(tmp_path / "data", 5)
    Tagger.train(data, small_config)
    decoded.clear()
    (data / "red/red00.jpg").rename(data / "red/renamed.jpg")
    draw("red", np.random.default_rng(9)).save(data / "red/new.png")
    Tagger.train(data, small_config)
    assert len(decoded) == 1


def test_untidy_folders(small_config, tmp_path, caplog):
    data = write_tag_folders(tmp_path / "data", 5)
    shutil.copy(data / "red/red00.jpg", data / "dots/both.jpg")
    (data / "red/empty.jpg").touch()
    (data / "red/cut.jpg").write_bytes((data / "red/red01.jpg").read_bytes()[:900])
    (data / "rare").mkdir()
    for copy in range(4):
        shutil.copy(data / "red/red02.jpg", data / f"rare/{copy}.jpg")
    tagger = Tagger.train(data, small_config)
    assert tagger.tags == TAGS
    assert len(tagger.model.digests) == 15
    assert tagger.model.labels.sum(axis=0).tolist() == [6, 5, 5]
    assert all(part in caplog.text for part in ("empty.jpg", "cut.jpg", "tag 'rare'"))


def test_scoring_training_pictures_is_pointed_out(tagger, folders, caplog):
    tagger.evaluate(folders, split="train")
    assert "trained on 36 of these 36" in caplog.text


def test_damaged_and_newer_models_are_refused(model_file, tmp_path):
    whole, path = model_file.read_bytes(), tmp_path / "m.mklv"
    flipped = whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:]
    for content in (b"", whole[:5000], flipped, safetensors.numpy.save({"a": np.ones(1)})):
        path.write_bytes(content)
        with pytest.raises(MklvisionError, match="damaged"):
            Tagger.load(path)
    path.write_bytes(safetensors.numpy.save({}, {"format": "mklvision", "format_version": "99"}))
    with pytest.raises(MklvisionError, match="newer mklvision"):
        Tagger.load(path)


def test_a_model_of_format_version_1_opens_whole(tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures"
    Tagger.load(fixtures / "format-1.mklv").save(tmp_path / "again.mklv")
    for path in (fixtures / "format-1.mklv", tmp_path / "again.mklv"):
        old, rng = Tagger.load(path), np.random.default_rng(7)
        annotations = old.annotate([draw(tag, rng) for tag in TAGS])
        recorded = json.loads((fixtures / "format-1.json").read_text())
        for annotation, then in zip(annotations, recorded, strict=True):
            assert annotation.probabilities == pytest.approx(then["probabilities"], abs=0.01)
            assert annotation.decisions == then["decisions"]
        assert old.expected_quality().pictures == 18


@pytest.mark.parametrize("old_pictures", ["there", "gone"])
def test_examples_are_added_to_a_model(small_config, tmp_path, old_pictures):
    data = write_tag_folders(tmp_path / "data", 8, seed=40)
    (tmp_path / "more").mkdir()
    (data / "stripes").rename(tmp_path / "more/stripes")
    old = Tagger.train(data, small_config)
    if old_pictures == "gone":
        shutil.rmtree(data)
    new, before = old.retrain(tmp_path / "more")
    assert new.tags == TAGS and new.model.labels.sum(axis=0).tolist() == [8, 8, 8]
    assert before.pictures == 24 and list(before.tags) == ["dots", "red"]
    rng = np.random.default_rng(1)
    assert [a.tags for a in new.annotate([draw(tag, rng) for tag in TAGS])] == [[t] for t in TAGS]


def test_a_model_alone_can_grow_unless_a_view_is_linear(small_config, tmp_path, empty_cache):
    data, more = write_tag_folders(tmp_path / "a", 5, 41), write_tag_folders(tmp_path / "b", 4, 42)
    config = load_config(small_config)
    stored, linear = (
        Tagger.train(data, c) for c in (config.with_views(["colour", "words"]), config)
    )
    shutil.rmtree(data)
    shutil.rmtree(empty_cache)
    assert len(stored.retrain(more)[0].model.digests) == len(stored.model.support) + 12
    with pytest.raises(MklvisionError, match="Name their folder as DATA"):
        linear.retrain(more)


def test_a_view_without_weight_is_never_computed(tagger, monkeypatch, empty_cache):
    weights = tagger.model.learned.weights * [["colour-f" not in n] for n in tagger.model.kernels]
    model = replace(tagger.model, learned=replace(tagger.model.learned, weights=weights))
    sources, describe = [], Sources.start
    monkeypatch.setattr(
        Sources,
        "start",
        lambda s, name, p: sources.append(name) or describe(s, name, p),
    )
    assert Tagger(model).annotate(draw("red", np.random.default_rng(0)))[0].probabilities
    assert "colour" in sources and "colour-patches" not in sources


def test_every_fold_has_its_share_of_each_tag():
    labels = np.where(np.random.default_rng(0).random((200, 3)) < [0.03, 0.5, 0.97], 1, -1)
    for folds, signs in zip(assign_folds(labels, 5, 0).T, labels.T, strict=True):
        assert all(np.ptp(np.bincount(folds[signs == s], minlength=5)) <= 1 for s in (1, -1))


def test_cross_validation_prefers_sparse_weights_among_noise():
    Ks, y = kernel_problem(n=150)
    noise = [kernel_problem(seed=seed, n=150)[0][0] for seed in range(1, 12)]
    learned, _ = learn(
        np.array([Ks[2], *noise]), y[:, None].astype(np.int8), TrainingSettings(p=(np.inf, 1.1))
    )
    assert learned.cross_validated and learned.setting.p == 1.1
    assert learned.weights.argmax() == 0


def test_held_out_scores_of_random_labels_are_chance():
    Ks, y = kernel_problem(n=300)
    learned, _ = learn(Ks[[0, 3]], y[:, None].astype(np.int8), TrainingSettings(C=1000))
    assert abs(np.corrcoef(learned.held_out[:, 0], y)[0, 1]) < 0.15


def test_presumed_negatives_lose_trust_when_positives_hide_among_them():
    Ks, y = kernel_problem(n=400)
    labels = np.where((y > 0) & (np.arange(400) % 4 == 0), 1, -1).astype(np.int8)[:, None]
    trusting, doubting = (
        learn(Ks, labels, TrainingSettings(), presumed=m)[0] for m in (None, labels < 0)
    )
    assert doubting.setting.trust < 1
    qualities = [average_precision_score(y, x.held_out[:, 0]) for x in (trusting, doubting)]
    assert qualities[1] > qualities[0] + 0.05


def test_a_balanced_sample_holds_the_rare_tags():
    labels = np.where(np.random.default_rng(0).random((5000, 3)) < [0.002, 0.01, 0.5], 1, -1)
    rows = balanced_sample(labels, 200, 0)
    assert len(set(rows)) == 200
    assert (labels[rows, 0] > 0).sum() == (labels[:, 0] > 0).sum()
    assert (labels[rows] < 0).all(axis=1).sum() > 30


def test_whitening_shrinks_only_the_strongest_directions():
    rng = np.random.default_rng(0)
    views = rng.normal(size=(2000, 60)) * np.where(np.arange(60) < 4, 4, 1)
    spreads = (
        ViewKernel.fit(ViewSettings(source="network", whitening=0.25), views)[0]
        .rows(views)
        .std(axis=0)
    )
    assert spreads[:4].mean() / spreads[4:].mean() == pytest.approx(2, rel=0.1)
