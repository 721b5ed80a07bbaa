import shutil

import numpy as np
import pytest

from mklvision.search import index, stored
from mklvision.views import extraction
from samples import draw, write_tag_folders


@pytest.fixture
def photos(tmp_path, empty_cache):
    return write_tag_folders(tmp_path / "photos", 14, seed=70)


def test_by_tag_is_annotate_sorted_and_reads_no_picture_again(tagger, photos, monkeypatch):
    said = sorted(tagger.annotate(photos), key=lambda a: -a.probabilities["dots"])[:16]
    monkeypatch.delattr(extraction.Extractor, "describe")
    hits = tagger.search(photos, tag="Dots", top=16)
    assert hits == [(a.path, a.probabilities["dots"], a.decisions["dots"], "model") for a in said]


def test_by_example_finds_what_the_whole_kernel_would(tagger, photos, monkeypatch):
    example = draw("stripes", np.random.default_rng(0))
    everything = tagger.search(photos, like=example, top=42)
    assert {hit.path.parent.name for hit in everything[:14]} == {"stripes"}
    monkeypatch.setattr(index, "_CANDIDATES", 14)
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
