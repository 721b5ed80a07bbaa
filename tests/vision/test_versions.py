from dataclasses import replace

import numpy as np
import pytest

from mklapps.plugins.label_studio.versions import KEPT, Versions
from mklvision import MklvisionError, Tagger, load_config, read_dataset


def test_a_worse_model_does_not_replace_a_better(tagger, folders, small_config, tmp_path):
    data, settings = read_dataset(folders), load_config(small_config)
    labels = np.random.default_rng(0).permutation(data.labels)
    misled = Tagger.train(replace(data, labels=labels), settings)
    assert tagger.compare(tagger, data).is_no_worse and misled.compare(tagger, data).old < 0.7
    versions = Versions(tmp_path)
    assert "Version 1" in versions.offer(misled, None)
    assert "Version 2" in versions.offer(tagger, misled.compare(tagger, data))
    stripes_or_dots = data.take(np.flatnonzero(data.labels[:, 1] < 1).tolist()).with_tags([0, 2])
    fewer = Tagger.train(stripes_or_dots, settings)
    assert tagger.compare(fewer, stripes_or_dots) == (1, 1)
    lost = tagger.compare(fewer, stripes_or_dots, needed=["red"])
    assert lost == pytest.approx((1, 2 / 3)) and "Kept the old" in versions.offer(fewer, lost)
    assert Tagger.load(versions.path(versions.current)).tags == tagger.tags


def test_rolling_back(tagger, tmp_path):
    versions = Versions(tmp_path)
    for _ in range(KEPT + 2):
        versions.offer(tagger, None)
    assert len(list(tmp_path.glob("*.mklv"))) == KEPT
    assert "to version 11" in versions.roll_back() and "Version 13" in versions.offer(tagger, None)
    assert [versions.roll_back() for _ in range(KEPT)][-1].endswith("to the start.")
    with pytest.raises(MklvisionError, match="no trained model"):
        versions.roll_back()
