"""Learning from good pictures alone, on woven squares with painted holes."""

import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.distance import cdist

from mklvision import MklvisionError, Tagger, load_config, read_dataset
from mklvision.labels.boxes import in_shares
from mklvision.learning.normal.coreset import StreamingCoreset, coreset
from mklvision.learning.normal.survey import Survey
from mklvision.learning.normal.synthetic import with_defects
from mklvision.learning.normal.threshold import threshold_for
from mklvision.model.anomaly import nearest
from mklvision.views.flaws import local_flaws
from mklvision.views.networks import load_network

SIZE = 96, 128
OLD_MODEL = Path(__file__).parents[1] / "fixtures" / "demo-3.mklv"


def part(rng, holed=False, size=SIZE):
    """Return a picture and the mask of its hole."""
    down, across = np.indices(size)
    weave = 15 * np.sin(across * 0.6 + rng.uniform(0, 7)) + rng.normal(0, 4, size)
    row, column = rng.uniform(0.2, 0.8, 2) * size
    hole = (np.hypot(down - row, across - column) < 5) & holed
    grey = (rng.uniform(120, 150) + weave) * np.where(hole, 0.3, 1)
    return Image.fromarray(grey.astype(np.uint8)), Image.fromarray(hole.astype(np.uint8) * 255)


def write_parts(folder, count, seed, masks=None, size=SIZE):
    rng = np.random.default_rng(seed)
    for place in filter(None, [folder, masks]):
        place.mkdir(parents=True)
    for i in range(count):
        picture, mask = part(rng, masks is not None, size)
        picture.save(folder / f"{i:03}.png")
        if masks is not None:
            mask.save(masks / f"{i:03}_mask.png")
    return folder


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    root = tmp_path_factory.mktemp("parts")
    write_parts(root / "train/good", 12, 0)
    write_parts(root / "test/good", 6, 1)
    write_parts(root / "test/hole", 6, 2, root / "ground_truth/hole")
    return root


@pytest.fixture(scope="module")
def config(tiny_network, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "normal.toml"
    path.write_text(
        f"network = {{ name = '{tiny_network}', tokens = 16 }}\ntraining.folds = 2\n"
        "normal = { tokens = 36, bank = 64, synthetic = 24, false_alarms = 0.1 }\n"
    )
    return path


@pytest.fixture(scope="module")
def saved(parts, config, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "parts.mklv"
    Tagger.train_normal(parts, config).save(path)
    return path


def chances(tagger, pictures):
    return [annotation.probabilities["anomaly"] for annotation in tagger.annotate(pictures)]


def test_it_finds_and_places_defects_that_it_never_saw(saved, parts, tmp_path):
    tagger = Tagger.load(saved)
    quality = tagger.evaluate(parts, report=tmp_path / "report.html")
    assert tagger.tags == ["anomaly"] and quality.tags["anomaly"].auroc == 1
    assert quality.recall == 1 and quality.to_review == 0 and quality.places.pictures == 6
    assert sum(tagger.view_weights["anomaly"].values()) == pytest.approx(1)
    located = tagger.locate(parts / "test/hole")
    assert [each.annotation for each in located] == tagger.annotate(parts / "test/hole")
    for each, (hole,) in zip(located, read_dataset(parts, "test").boxes[6:], strict=True):
        assert_allclose(in_shares(each.detections[0].box, each.size), hole.edges, atol=0.05)
    hits = tagger.search(parts / "test", tag="anomaly", top=6)
    assert {hit.path.parent.name for hit in hits} == {"hole"}


def test_what_is_wholly_different_is_an_anomaly(saved):
    noise = np.random.default_rng(0).integers(256, size=(50, 50, 3), dtype=np.uint8)
    odd = [Image.fromarray(noise), Image.new("RGB", (1, 1)), Image.new("RGB", (700, 3), "red")]
    for each in Tagger.load(saved).locate(odd):
        assert each.annotation.tags and each.annotation.probabilities["anomaly"] < 1
        assert np.isfinite(each.maps["anomaly"]).all()


def test_the_model_survives_a_bundle_and_another_process(saved, parts, tmp_path):
    tagger = Tagger.load(saved)
    tagger.save(tmp_path / "bundle.mklv", bundle=True)
    wanted = chances(tagger, parts / "test")
    for other in Tagger.load(tmp_path / "bundle.mklv"), pickle.loads(pickle.dumps(tagger)):
        assert other.model.fingerprint == tagger.model.fingerprint
        assert chances(other, parts / "test") == wanted
    assert chances(tagger, parts / "test/hole/005.png") == wanted[-1:]


def test_the_torch_back_end_agrees(saved, parts, monkeypatch):
    pytest.importorskip("torch", reason="needs the gpu extra")
    wanted = chances(Tagger.load(saved), parts / "test")
    monkeypatch.setenv("MKLVISION_DEVICE", "torch-cpu")
    assert_allclose(chances(Tagger.load(saved), parts / "test"), wanted, atol=0.1)  # no int8 there


def test_the_rate_moves_the_threshold_and_says_when_pictures_are_too_few(saved, parts, caplog):
    tagger = Tagger.load(saved)
    lenient = tagger.aiming_at(false_alarms=0.5)
    assert "too few" not in caplog.text
    strict = tagger.aiming_at(false_alarms=0.001)
    assert "too few good pictures for a false-alarm rate of 0.1%: it takes 999" in caplog.text
    assert (np.array(chances(lenient, parts / "test")) > chances(strict, parts / "test")).all()
    assert (lenient.model.probabilities(lenient.model.learned.held_out) >= 0.5).mean() == 0.5


@pytest.mark.parametrize(("count", "rate"), [(40, 0.05), (19, 0.2), (8, 0.02)])
def test_new_good_pictures_exceed_the_threshold_at_the_rate(count, rate):
    from scipy.stats import norm

    draws = np.arcsinh(np.random.default_rng(0).normal(size=(1000, count)))
    thresholds = [threshold_for(scores, rate, count) for scores in draws]
    assert norm.sf(np.sinh(thresholds)).mean() == pytest.approx(rate, rel=0.15)


def test_the_command_learns_more_good_pictures_and_real_defects(
    saved, parts, run, tmp_path, caplog
):
    more, new = write_parts(tmp_path / "more", 4, 3), tmp_path / "new.mklv"
    defects = write_parts(tmp_path / "holes", 2, 4, tmp_path / "masks")
    (more / "broken.png").write_bytes(b"no picture")
    said = run(
        "train", more, "--defects", defects, "--from", saved, "--false-alarms", "20%", "-o", new
    )
    assert said.out.splitlines()[2].split()[:4] == ["anomaly", "16", "2", "20%"]
    assert "it finds 100" in said.out and "broken.png" in caplog.text
    assert new.stat().st_size < saved.stat().st_size + 2000
    rows = csv.DictReader(io.StringIO(run("annotate", new, parts / "test/hole").out))
    assert [(row["tag"], row["decision"]) for row in rows] == [("anomaly", "yes")] * 6
    run("locate", new, parts / "test/hole", "-o", tmp_path / "boxes.json")
    assert len(json.loads((tmp_path / "boxes.json").read_text())["annotations"]) >= 6


def test_tiles_and_the_masks_of_real_defects(config, tmp_path):
    write_parts(tmp_path / "train/good", 10, 5, size=(112, 168))
    write_parts(tmp_path / "test/good", 1, 6, size=(112, 168))
    write_parts(tmp_path / "test/hole", 2, 7, tmp_path / "ground_truth/hole", (112, 168))
    settings = load_config(config).model_copy(update={"tile": 84})
    test = read_dataset(tmp_path, "test")
    tagger = Tagger.train_normal([tmp_path / "train/good", test.take([1])], settings)
    assert len(tagger.model.boxes) == 1
    (located,) = tagger.locate(test.pictures[2])
    found = in_shares(located.detections[0].box, located.size)
    assert_allclose(found, test.boxes[2][0].edges, atol=0.05)
    assert located.maps["anomaly"].size > 12_000


def test_bad_input_is_refused_with_a_remedy(saved, parts, config, run, tmp_path):
    good, out = parts / "train/good", ("-o", tmp_path / "m.mklv")
    normal = *out, "--normal", "--config", config
    (tmp_path / "labels.csv").write_text(f"path,tags\n{good / '000.png'},cat\n")
    for arguments, message in [
        (("train", good, *normal, "--false-alarms", "5"), "For 5%, write 0.05"),
        (("train", good, *normal, "--false-alarms", "few"), "no false-alarm rate"),
        (("train", good, *normal, "--precision", "0.9"), "Use --false-alarms"),
        (("train", good, *out, "--false-alarms", "0.1"), "go with --normal"),
        (("train", good, *out, "--normal", "--config", "classic"), "needs a network"),
        (("train", good, *normal, "--from", OLD_MODEL), "not trained with --normal"),
        (("train", good / "000.png", *normal), "at least 3"),
        (("train", parts / "test", *normal), "also those in 'hole'"),
        (("train", tmp_path / "labels.csv", *normal), "no tag 'anomaly'"),
        (("train", tmp_path / "nowhere", *normal), "nowhere"),
        (("prune", saved, parts, *out), "cannot be pruned"),
        (("search", saved, good, "--like", good / "000.png"), "cannot search by example"),
        (("annotate", saved, good, "--precision", "0.9"), "aims at a false-alarm rate"),
    ]:
        assert message in " ".join(run(*arguments, status=1).err.split())


def test_pictures_that_are_all_alike_or_gone(config, tmp_path):
    (folder := tmp_path / "blank").mkdir()
    for level in range(4):
        Image.new("L", (40, 40), 100 + level).save(folder / f"{level}.png")
    tagger = Tagger.train_normal(folder, config)
    pictures = Image.new("L", (41, 41), 102), part(np.random.default_rng(0))[0]
    assert [each.tags for each in tagger.annotate(pictures)] == [[], ["anomaly"]]
    shutil.rmtree(folder)
    with pytest.raises(MklvisionError, match="no longer where it was trained"):
        tagger.retrain(write_parts(tmp_path / "new", 3, 8))


def test_one_part_at_several_exposures_is_one_group():
    rng, survey = np.random.default_rng(0), Survey()
    for layout in rng.normal(size=(8, 6, 6, 16)):
        for exposure in 3 * rng.normal(size=(3, 16)):
            tokens = (layout + exposure + rng.normal(0, 0.3, layout.shape)).astype(np.float32)
            survey.add([tokens, tokens], True)
    assert survey.groups(np.ones(24, bool), None).tolist() == np.repeat(range(8), 3).tolist()


def test_the_coreset_is_that_of_plain_farthest_first_search():
    points = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32)
    chosen = [0]
    while len(chosen) < 40:
        chosen.append(cdist(points, points[chosen]).min(axis=1).argmax())
    assert_allclose(bank := coreset(points, 40), points[chosen])
    assert_allclose(nearest(points, bank), cdist(points, bank).min(axis=1) ** 2, atol=1e-4)
    assert len(coreset(points[[0, 1, 0, 1]], 40)) == 2
    stream = StreamingCoreset(40)
    for block in np.split(points, 20):
        stream.add(block)
    assert nearest(points, stream.points()).max() < 2 * nearest(points, bank).max()


def test_made_up_defects_lie_in_their_masks():
    pixels = np.array(part(np.random.default_rng(0))[0].convert("RGB"))
    for number in range(12):
        spoiled, masks = with_defects(pixels, number, np.random.default_rng(number))
        changes = np.abs(spoiled.astype(int) - pixels).max(axis=2)
        assert changes[np.max(masks, axis=0) > 0].sum() > 0.8 * changes.sum() > 0


def test_the_fine_view_ignores_the_exposure():
    pixels = np.array(part(np.random.default_rng(0), holed=True)[0].convert("RGB"))
    bright, dark = (local_flaws(each).descriptors for each in (pixels, pixels // 2))
    assert np.abs(bright - dark).mean() < 0.05 * bright.std()


def test_depths_give_the_layers_side_by_side(config):
    plain = load_config(config).network.model_copy(update={"merge": False, "precision": "float32"})
    pixels = np.array(part(np.random.default_rng(0))[0].convert("RGB"))
    last, half, both = (
        load_network(plain.model_copy(update={"depths": depths})).describe(pixels).descriptors
        for depths in ((), (0.5,), (0.5, 1))
    )
    assert_allclose(both, np.hstack([half, last]), atol=1e-4)
