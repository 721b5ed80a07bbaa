import numpy as np
import pytest
from PIL import Image

from mklvision import Dataset, Tagger


@pytest.fixture(scope="module")
def tints(tmp_path_factory):
    """Noise in two tints of one brightness, which only colour tells apart."""
    folder, rng = tmp_path_factory.mktemp("tints"), np.random.default_rng(0)
    paths = [folder / f"{i}.png" for i in range(60)]
    for i, path in enumerate(paths):
        pixels = rng.normal(120, rng.uniform(5, 25), (90, 90, 1)) + (-1) ** i * np.array(
            [20, -10, 0]
        )
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return Dataset(paths, ["warm", "cold"], np.array([[1, -1], [-1, 1]] * 30))


@pytest.mark.parametrize("upward", [False, True])
def test_only_the_cheap_view_that_matters_is_left(tints, small_config, upward):
    train, test = tints.take(range(40)), tints.take(range(40, 60))
    tagger, pruning = Tagger.train(train, small_config).prune(train, upward=upward)
    assert {view.source for view in tagger.model.config.views.values()} == {"colour"}
    assert not tagger.model.vocabularies and tagger.evaluate(test).accuracy == 1
    start, *_, end = (step for step in pruning.steps if step.kept)
    assert end.views == list(tagger.model.kernels) and end.seconds < start.seconds
    assert pruning.measure == "accuracy"
    assert all(step.kept == (step.accuracy >= start.accuracy - 0.01) for step in pruning.steps)
