import csv
import io
import shutil
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

from mklvision import MklvisionError, Tagger, load_config, search_text
from mklvision.base.cache import Cache
from mklvision.model.names import NameScorer
from mklvision.search import WordIndex, likeness, stored, words
from mklvision.views import extraction
from mklvision.views.describer import Describer
from mklvision.views.sources import Sources
from samples import draw, write_tag_folders


@pytest.fixture
def photos(tmp_path, empty_cache):
    return write_tag_folders(tmp_path / "photos", 14, seed=70)


def test_by_tag_is_annotate_sorted_and_reads_no_picture_again(tagger, photos, monkeypatch):
    said = sorted(tagger.annotate(photos), key=lambda a: -a.probabilities["dots"])[:16]
    monkeypatch.delattr(Describer, "_start")
    hits = tagger.search(photos, tag="Dots", top=16)
    assert hits == [(a.path, a.probabilities["dots"], a.decisions["dots"], "model") for a in said]


def test_by_example_finds_what_the_whole_kernel_would(tagger, photos, monkeypatch):
    example = draw("stripes", np.random.default_rng(0))
    everything = tagger.search(photos, like=example, top=42)
    assert {hit.path.parent.name for hit in everything[:14]} == {"stripes"}
    monkeypatch.setattr(likeness, "_CANDIDATES", 14)
    assert [h.path for h in tagger.search(photos, like=example, top=5)] == [
        h.path for h in everything[:5]
    ]


def test_the_index_follows_the_folder(tagger, photos, monkeypatch):
    monkeypatch.setattr(stored, "CHUNK", 8)
    monkeypatch.chdir(photos.parent)
    assert len(tagger.index("photos")) == 42 and len(tagger.index("photos/red")) == 14
    for _ in range(2):
        for path in (photos / "red").iterdir():
            shutil.copy(photos / "dots/dots00.jpg", path)
        tagger.index(photos)
    shutil.rmtree(photos / "stripes")
    (photos / "empty.jpg").touch()
    for _ in range(2):
        hits = tagger.search("photos", tag="dots", top=99)
        assert len(hits) == 28 and min(hit.score for hit in hits) > 0.5
        assert hits[0].path.parts[0] == "photos"


def by_name(tagger, pictures):
    """Return each picture's score for a one-tag model's name, best first."""
    with closing(Cache()) as cache:
        extractor = extraction.Extractor(
            Sources(tagger.model.config, cache), {}, tagger.model.needed_views
        )
        views = [next(iter(extractor.describe(path).views.values())) for path in pictures]
    scores = dict(zip(pictures, tagger.model.names.scores(views)[:, 0], strict=True))
    return sorted(scores.items(), key=lambda pair: -pair[1])


def test_by_words_ranks_as_a_name_does_and_runs_no_network_again(named_config, photos, monkeypatch):
    tagger = Tagger.from_names(["red dots"], named_config)
    expected = by_name(tagger, [a.path for a in tagger.annotate(photos)])[:9]
    other = Tagger.from_names(["fox"], named_config)
    monkeypatch.delattr(Sources, "describe")
    hits = search_text(photos, "red dots", 9, named_config)
    assert [hit.path for hit in hits] == [path for path, _ in expected]
    assert_allclose([hit.score for hit in hits], [score for _, score in expected], atol=1e-4)
    opened = other.index(photos)
    monkeypatch.delattr(Describer, "_start")  # the index outlives the model
    assert other.search(photos, text="red dots", top=9) == opened.with_text("red dots", 9) == hits


def test_a_sketch_scores_as_the_whole_picture_would():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20, 256)).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    scorer, views = NameScorer(rows[:1], rows[1:9]), [np.tile(row, 35) for row in rows[9:]]
    codes, slopes, offsets = words._sketches(views, scorer).values()
    assert codes.dtype == np.int8  # whose rounding the tolerance is for
    assert_allclose(codes @ rows[0] * slopes + offsets, scorer.scores(views)[:, 0], atol=0.15)


def test_the_word_index_follows_the_folder_and_the_cache(named_config, photos, monkeypatch):
    monkeypatch.setattr(stored, "CHUNK", 8)
    first = search_text(photos, "dog", 1, named_config)[0]
    moved = first.path.rename(photos / "moved.jpg")
    changed = shutil.copy(moved, next((photos / "red").iterdir()))
    (photos / "empty.jpg").touch()
    opened = WordIndex.of(photos, named_config)
    hits = opened.with_text("dog", 2)
    assert len(opened) == 42 and set(hits) == {first._replace(path=p) for p in (moved, changed)}
    with closing(Cache()) as cache:
        for key in cache.keys("view/"):
            cache.delete(key)
    changed.unlink()
    assert opened.with_text("dog", 1) == [first._replace(path=moved)]


def test_a_model_of_names_alone_searches_in_every_way(named_config, photos):
    tagger, example = Tagger.from_names(["dog", "fox"], named_config), photos / "red/red03.jpg"
    opened = tagger.index(photos)
    likeliest = max(tagger.annotate(photos), key=lambda a: a.probabilities["fox"])
    assert opened.with_tag("fox")[0].path == likeliest.path
    hits = tagger.search(photos, like=example, top=5)
    assert hits[0][:2] == (example, pytest.approx(1, abs=1e-5))
    assert {hit.path.parent.name for hit in hits} == {"red"}
    assert len(set(opened.to_label(7))) == 7


def test_a_model_with_no_image_text_network_takes_the_default_one(
    tagger, named_config, photos, monkeypatch
):
    expected, config = search_text(photos, "dog", 3, named_config), load_config(named_config)
    monkeypatch.setattr(words, "load_config", lambda given=config: given)
    assert tagger.search(photos, text="dog", top=3) == expected
    assert tagger.index(photos).with_text("dog", 3) == expected


def test_the_command_by_words(named_config, photos, run, tmp_path):
    Tagger.from_names(["dog"], named_config).save(model := tmp_path / "m.mklv")
    query, own = ("--text", "a fox", "-n", 3), ("--config", named_config)
    said = run("search", photos, *query, *own).out
    assert said == run("search", model, photos, *query).out
    assert [(row["path"], float(row["score"])) for row in csv.DictReader(io.StringIO(said))] == [
        (str(hit.path), pytest.approx(hit.score, abs=1e-4))
        for hit in search_text(photos, "a fox", 3, named_config)
    ]
    files = sorted((photos / "red").iterdir())[:2]
    assert len(run("search", *files, *query, *own).out.splitlines()) == 3
    (tmp_path / "empty").mkdir()
    for arguments, advice in (
        ((model, *query), "Name the pictures"),
        ((model, photos, *query, *own), "its own settings"),
        ((model, photos, *query, "--tag", "dog"), "by one of"),
        ((photos, "--tag", "dog"), "Name the model file"),
        ((photos, "--text", " "), "no words"),
        ((photos, *query, "--config", "fast"), "no image-text network"),
        ((tmp_path / "empty", *query), "no picture"),
        ((tmp_path / "typo", *query), "typo"),
    ):
        assert advice in run("search", *arguments, status=1).err
    with pytest.raises(MklvisionError, match="one picture or more"):
        search_text(photos, "dog", 0)


def test_real_words_find_real_photos(real_networks, tmp_path, monkeypatch):
    names = "astronaut", "brick", "cat", "coffee", "grass", "rocket"
    for name in names:
        Image.fromarray(getattr(data, name)()).save(tmp_path / f"{name}.jpg")
    monkeypatch.setattr(words, "_CANDIDATES", 2)
    opened = WordIndex.of(tmp_path)
    for text, name in ("eine Katze", "cat"), ("a launch pad", "rocket"), ("spoon", "coffee"):
        assert opened.with_text(text, 1)[0].path.stem == name
