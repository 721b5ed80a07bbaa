"""Maps and boxes, with a network of random weights. It tells colours apart, which will do."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from mklvision import Dataset, MklvisionError, Tagger, load_config, write_annotations
from mklvision.base.cache import Cache
from mklvision.labels.boxes import Box, overlaps
from mklvision.model.extents import chosen_threshold
from mklvision.model.objects import Hills
from mklvision.views.extraction import Extractor
from mklvision.views.networks.runtime import Network
from mklvision.views.patches import PATCHES
from mklvision.views.sources import Sources
from people import edit

COLOURS = {"red": (220, 30, 30), "blue": (30, 40, 220)}
TAGS = [*COLOURS, "night"]


def scene(rng, size=(192, 144), side=(45, 70), dark=False, things=COLOURS):
    """Return greenish noise with a square of each colour in its own half, and their boxes."""
    pixels, boxes = rng.normal((110, 150, 110), 12, (size[1], size[0], 3)) + rng.normal(0, 6, 3), []
    for half, tag in zip(rng.permutation(2), things, strict=False):
        n = int(rng.integers(*side))
        x, y = (
            half * size[0] // 2 + rng.integers(8, size[0] // 2 - n - 4),
            rng.integers(8, size[1] - n - 8),
        )
        pixels[y : y + n, x : x + n] = rng.normal(COLOURS[tag], 12, (n, n, 3))
        boxes.append(Box(tag, x / size[0], y / size[1], (x + n) / size[0], (y + n) / size[1]))
    return Image.fromarray((pixels * (0.25 if dark else 1)).clip(0, 255).astype(np.uint8)), boxes


def scenes(folder, count, seed, with_night=True, **options):
    rng, paths, boxes, labels = np.random.default_rng(seed), [], [], []
    folder.mkdir()
    for i in range(count):
        dark = with_night and i % 5 == 4
        things = [tag for bit, tag in enumerate(COLOURS) if i >> bit & 1 and not dark]
        image, own = scene(rng, dark=dark, things=things, **options)
        image.save(path := folder / f"{i}.png")
        paths, boxes = [*paths, path], [*boxes, own]
        labels.append([1 if tag in things or (dark and tag == "night") else -1 for tag in TAGS])
    return Dataset(paths, TAGS, np.array(labels, np.int8), boxes=boxes)


@pytest.fixture(scope="module")
def config(tiny_network, tmp_path_factory):
    (path := tmp_path_factory.mktemp("maps") / "c.toml").write_text(
        f"network = {{ name = '{tiny_network}', tokens = 108 }}\n"
        "vocabularies = { tokens.words = 16, coarse = { words = 8, dimensions = 16 } }\n"
        "training = { p = 2, C = 1.5 }"
    )
    return load_config(path)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    return scenes(root / "train", 50, 0), scenes(root / "val", 20, 1)


@pytest.fixture(scope="module")
def located(data, config):
    return Tagger.train(replace(data[0], boxes=None), config)


def overlap_of(tagger, val):
    """Return the mean overlap of each true box with the best found one of its tag."""
    found = []
    for result, boxes in zip(tagger.locate(val.pictures, everything=True), val.boxes, strict=True):
        for box in boxes:
            x, y, width, height = next(d for d in result.detections if d.tag == box.tag).box
            edges = np.array([x, y, x + width, y + height]) / np.tile(result.size, 2)
            found.append(overlaps(edges, np.array(box.edges))[0, 0])
    return np.mean(found)


def test_tags_alone_give_boxes_that_outlive_saving(located, data, tmp_path):
    located.save(tmp_path / "m.mklv")
    again = Tagger.load(tmp_path / "m.mklv")
    assert overlap_of(again, data[1]) == overlap_of(located, data[1]) > 0.6
    results = again.locate(data[1].pictures)
    assert [r.annotation for r in results] == again.annotate(data[1].pictures)
    for result, boxes in zip(results, data[1].boxes, strict=True):
        assert {d.tag for d in result.detections} == {box.tag for box in boxes}


def test_a_tag_that_is_everywhere_gets_a_box_only_on_request(located, data):
    night = data[1].pictures[4]
    assert located.annotate(night)[0].tags == ["night"] and not located.locate(night)[0].detections
    assert {d.tag for d in located.locate(night, everything=True)[0].detections} == set(TAGS)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_places_are_those_of_the_upright_picture(located, tmp_path, orientation):
    image, boxes = scene(np.random.default_rng(3))
    (exif := Image.Exif())[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    image.info["exif"] = exif.tobytes()
    stored = ImageOps.exif_transpose(image)  # the turn that the orientation undoes
    exif[0x0112] = orientation
    stored.save(tmp_path / "a.png", exif=exif)
    assert located.locate(tmp_path / "a.png")[0].size == (192, 144)
    assert (
        overlap_of(located, Dataset([tmp_path / "a.png"], TAGS, np.ones((1, 3)), boxes=[boxes]))
        > 0.55
    )


def test_boxes_are_learned_from_and_kept_for_the_next_training(data, config, tmp_path):
    def grown(dataset):
        """People draw their boxes wider than the colour reaches."""
        margin = np.array([-0.04, -0.05, 0.04, 0.05])
        boxes = [[Box(b.tag, *(b.edges + margin).clip(0, 1)) for b in own] for own in dataset.boxes]
        return replace(dataset, boxes=boxes)

    train, val = map(grown, data)
    plain, boxed = Tagger.train(replace(train, boxes=None), config), Tagger.train(train, config)
    assert overlap_of(boxed, val) > overlap_of(plain, val) + 0.03
    boxed.save(tmp_path / "m.mklv")
    later, _ = Tagger.load(tmp_path / "m.mklv").retrain(replace(val.take(range(5)), boxes=None))
    assert overlap_of(later, val) == pytest.approx(overlap_of(boxed, val), abs=0.03)


def test_patches_suggest_their_objects_box(data, config):
    model = Tagger.train(data[0], config).model
    assert model.locator.boxed.tolist() == [True, True, False]
    extractor, found = Extractor(Sources(model.config, Cache()), {}, [PATCHES]), []
    for picture, boxes in zip(data[1].pictures, data[1].boxes, strict=True):
        suggested = model.locator.apply(extractor.describe(picture).views, None)["suggested"]
        for box in boxes:
            inside = suggested[box.cover(9, 12).ravel() > 0.9]
            found.append(overlaps(inside.mean(axis=0), np.array(box.edges))[0, 0])
    assert np.mean(found) > 0.6


def test_suggested_boxes_choose_where_a_map_is_cut():
    grid = np.zeros((10, 10))
    grid[1:9, 1:9], grid[3:7, 3:7] = 0.55, 1
    for edges in ([0.1, 0.1, 0.9, 0.9], [0.3, 0.3, 0.7, 0.7]):
        threshold = chosen_threshold(grid, hills := Hills(grid), 0.55, np.tile(edges, (100, 1)))
        np.testing.assert_allclose(hills.objects(threshold)[0].edges, edges, atol=0.06)


def test_a_difficult_box_is_stored_and_is_no_background(data, config, tmp_path):
    def plane(*extra):
        boxes = [[*own, *extra] if own and own[0].tag == "red" else [] for own in data[0].boxes]
        Tagger.train(replace(data[0], boxes=boxes), config).save(tmp_path / "m.mklv")
        model = Tagger.load(tmp_path / "m.mklv").model
        assert all(box in own for own in model.boxes.values() for box in extra)
        return model.locator.planes[:, 0]

    left = Box("red", 0, 0, 0.5, 1)
    planes = plane(), plane(replace(left, difficult=True)), plane(left)
    assert not np.allclose(planes[1], planes[0]) and not np.allclose(planes[1], planes[2])


def test_answers_overrule_locate_but_not_its_evaluation(located, data, tmp_path, empty_records):
    before, (picture, box) = (
        located.evaluate(data[1]).places,
        (data[1].pictures[1], data[1].boxes[1][0]),
    )
    write_annotations(located.annotate(picture), table := tmp_path / "tags.csv")
    located.retrain(edit(table, picture.stem, box.tag, decision="no"))  # records the answer
    assert box.tag not in {found.tag for found in located.locate(picture)[0].detections}
    assert located.evaluate(data[1]).places.corloc == before.corloc


def test_maps_outlive_their_examples(config, data, tmp_path, monkeypatch):
    train = scenes(tmp_path / "train", 20, 7, with_night=False).with_tags([0, 1])
    first = Tagger.train(
        train,
        config.model_copy(update={"training": config.training.model_copy(update={"C": (0.01,)})}),
    )
    shutil.rmtree(tmp_path / "train")
    monkeypatch.setenv("MKLVISION_CACHE", str(tmp_path / "cache"))
    later, _ = first.retrain(replace(data[0].take([0, 1]).with_tags([0, 1]), boxes=None))
    np.testing.assert_array_equal(later.model.locator.planes, first.model.locator.planes)


def test_learning_maps_takes_no_second_pass(data, config, empty_cache, monkeypatch):
    passes, describe = [], Network.describe_all
    monkeypatch.setattr(Network, "describe_all", lambda *a: passes.append(1) or describe(*a))
    assert Tagger.train(data[0], config).model.locator.counts.all() and len(passes) == 50


def test_tiles_locate_a_small_thing(config, tmp_path):
    options = {"size": (448, 336), "side": (20, 26), "with_night": False}
    train, val = (scenes(tmp_path / str(n), n, n, **options).with_tags([0, 1]) for n in (32, 8))
    tiled = load_config("tiled")
    words = {"spots": tiled.vocabularies["spots"].model_copy(update={"words": 32})}
    changes = {
        "tile": 112,
        "views": config.views | tiled.views,
        "vocabularies": config.vocabularies | words,
    }
    network = config.network.model_copy(update={"tokens": 64})
    tagger = Tagger.train(
        replace(train, boxes=None), config.model_copy(update=changes | {"network": network})
    )
    assert tagger.locate(val.pictures[0])[0].maps["red"].shape == (24, 32)
    assert overlap_of(tagger, val) > 0.35


def test_a_name_alone_has_a_map_and_a_bundle_holds_its_network(
    named_config, data, tmp_path, monkeypatch
):
    from mklvision.views import networks

    tagger = Tagger.from_names(["red"], named_config)
    expected = tagger.locate(data[1].pictures[1], everything=True)[0]
    tagger.save(tmp_path / "m.mklv", bundle=True)
    monkeypatch.setenv("MKLVISION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(networks, "load_weights", lambda *_: pytest.fail("weights were read"))
    networks._load.cache_clear()
    found = Tagger.load(tmp_path / "m.mklv").locate(data[1].pictures[1], everything=True)[0]
    assert found.detections == expected.detections and np.ptp(found.maps["red"]) > 0


def test_a_name_for_a_whole_picture_has_no_place(named_config, monkeypatch):
    def embed(texts, *_):
        """The tiny text tower hardly tells words apart, so each gets a direction of its own."""
        seeds = (list(text.split()[-1].rstrip(".").encode()) for text in texts)
        return np.array([np.random.default_rng(seed).normal(size=64) for seed in seeds], np.float32)

    monkeypatch.setattr("mklvision.views.networks.text.embed_texts", embed)
    locator = Tagger.from_names(["night", "winter", "dog"], named_config).model.locator
    assert locator.placed.tolist() == [False, False, True]


def test_a_model_without_maps_says_how_to_get_them(tagger, located, data, tmp_path):
    with pytest.raises(MklvisionError, match=r"no network.*default"):
        tagger.locate(data[1].pictures)
    old = Tagger(replace(located.model, locator=None))
    with pytest.raises(MklvisionError, match="--from"):
        old.locate(data[1].pictures)
    assert overlap_of(old.retrain(replace(data[0], boxes=None))[0], data[1]) > 0.6


def test_an_unreadable_picture_is_reported_in_its_place(located, data, tmp_path):
    (tmp_path / "a.jpg").write_text("text")
    broken, whole = located.locate([tmp_path / "a.jpg", data[1].pictures[1]])
    assert broken.annotation.error and not broken.maps and whole.detections


def test_objects_are_the_maps_separate_hills():
    grid = np.zeros((10, 20))
    grid[2:6, 1:5], grid[5:9, 12:19], grid[0, 10] = 0.9, 1, 0.6
    first, second = Hills(grid).objects(0.5)
    np.testing.assert_allclose(first.edges, [0.6, 0.5, 0.95, 0.9])
    np.testing.assert_allclose(second.edges, [0.05, 0.2, 0.25, 0.6])
    assert (first.height, second.height) == pytest.approx((1, 0.9), abs=0.01)
    for each in (first, second):
        assert (each.edges[:2] < each.peak).all() and (each.peak < each.edges[2:]).all()
        np.testing.assert_allclose(
            [*each.outline.min(axis=0), *each.outline.max(axis=0)], each.edges
        )
    assert Hills(np.zeros((3, 3))).objects(0.5)[0].edges.tolist() == [0, 0, 1, 1]


def test_a_speck_inside_an_objects_box_is_no_object_of_its_own():
    grid = np.zeros((12, 12))
    grid[1:11, 1:4], grid[8:11, 1:11], grid[3:5, 7:9] = 1, 1, 0.9
    assert len(Hills(grid).objects(0.5)) == 1
