import json

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

from mklapps.demo.scenes import write_scenes
from mklvision import Tagger, read_dataset


def test_the_benchmark_scores_names_alone_and_with_mkl(run, named_config, tmp_path):
    write_scenes(root := tmp_path / "VOC2012", 30, 12)
    lists = root / "ImageSets" / "Main"
    for split in ("train", "val"):  # one example is enough for `train`, but not for plain MKL
        first, *rest = (path.stem for path in read_dataset(root, split).pictures)
        lines = [f"{first} 1", *(f"{name} -1" for name in rest)]
        (lists / f"rare_{split}.txt").write_text("\n".join(lines))
    plot, export = tmp_path / "plot.svg", tmp_path / "all.npz"
    options = "--config", named_config, "--plot", plot, "--export", export, "--json"
    said = run("benchmark", "voc", root, *options)
    results = json.loads(said.out)
    assert {"names alone", "Lp-MKL", "Lp-MKL with names"} <= results["map"].keys()
    assert "'rare'" in said.err and "Lp-MKL with names" in plot.read_text()

    with np.load(export) as saved:
        scores = dict(zip(saved["methods"].tolist(), saved["scores"], strict=True))
        tags, stems = saved["tags"].tolist(), saved["test_pictures"].tolist()
        assert saved["weights"].shape == (len(results["views"]), len(tags))
    paths = {path.stem: path for path in read_dataset(root, "val").pictures}
    annotations = Tagger.from_names(tags, named_config).annotate([paths[stem] for stem in stems])
    for t, tag in enumerate(tags):
        by_name, own = scores["names alone"][:, t], [a.probabilities[tag] for a in annotations]
        assert spearmanr(by_name, own).statistic > 0.99
        added = scores["Lp-MKL with names"][:, t] - scores["Lp-MKL"][:, t]
        assert_allclose(np.polyval(np.polyfit(by_name, added, 1), by_name), added, atol=1e-4)
