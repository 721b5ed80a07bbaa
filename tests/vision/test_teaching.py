import shutil
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from mklvision import Tagger, Workspace, inspect_data, read_dataset, write_sidecars
from mklvision.export.coco import write_coco
from mklvision.learning.active import select_batch
from mklvision.views.sources import Sources
from mklvision.workspace import classifier, exports
from samples import TAGS, draw, write_tag_folders

pytestmark = pytest.mark.usefixtures("empty_records")


@pytest.fixture
def workspace(tmp_path, small_config):
    with closing(Workspace(write_tag_folders(tmp_path / "photos", 30, 90), small_config)) as opened:
        opened.catalogue.wait()
        yield opened


def kind(workspace, digest):
    return workspace.catalogue.places[digest].parent.name


def teach(workspace, tag, batches=2):
    first = [d for d in workspace.sample(12) if kind(workspace, d) == tag][:2]
    workspace.label((tag, digest, 1) for digest in first)
    for _ in range(batches):
        asked = workspace.suggestions(tag, 16)
        workspace.label(
            (tag, q.digest, 1 if kind(workspace, q.digest) == tag else -1) for q in asked
        )


def test_a_few_batches_teach_a_tag(workspace):
    assert {kind(workspace, digest) for digest in workspace.sample(4)} == set(TAGS)
    teach(workspace, "dots", 3)
    teach(workspace, "red", 0)
    tag = workspace.tag("dots")
    assert len(tag.said) == 50 and tag.estimate.is_good and workspace.next_tag("dots") == "red"
    assert [kind(workspace, digest) for digest in workspace.having(["dots"])] == ["dots"] * 30
    assert tag.estimate.precision_interval[1] == tag.estimate.recall_interval[1] == 1  # the truth
    new = draw("dots", np.random.default_rng(1))
    assert workspace.judge(new)["dots"][1] == 1
    assert {kind(workspace, digest) for digest in workspace.like(new, 10)} == {"dots"}


def test_the_app_and_its_model_find_the_same_similar_pictures(workspace):
    teach(workspace, "dots")
    digest, places = workspace.sample(1)[0], workspace.catalogue.places
    hits = Tagger(workspace.model()).search(workspace.folder, like=places[digest], top=12)
    assert [places[d] for d in workspace.like(digest, 12)] == [hit.path for hit in hits]
    assert {kind(workspace, d) for d in workspace.like(digest, 40, ["dots"])} == {"dots"}


def test_an_explanation_adds_up_to_the_score(workspace):
    teach(workspace, "red")
    tag = workspace.tag("red")
    features = workspace.features(draw("red", np.random.default_rng(1)), tag.space)
    views, examples = tag.explain(features)
    moved = np.diff(tag.classifier.scores(np.array([tag.space.centre, features]), tag.names[:2]))[0]
    assert sum(views.values()) == pytest.approx(moved, abs=1e-3) and tag.said[examples[0][0]] == 1


def test_many_labels_take_the_linear_solver_to_the_same_tag(workspace, monkeypatch):
    teach(workspace, "red")
    tag = workspace.tag("red")
    monkeypatch.setattr(classifier, "_MOST_FOR_KERNELS", 5)
    linear = classifier.TagClassifier.fit("red", tag.space, tag.labels, tag.names)
    assert np.corrcoef(linear.scores(tag.space.X, tag.names), tag.scores)[0, 1] > 0.99


def test_advice_spreads_a_batch_and_favours_the_rare_tag(workspace):
    space = workspace.catalogue.space
    kinds, free = np.array([kind(workspace, d) for d in space.digests]), np.ones(90, bool)
    alike = partial(space.directions, space.prior)
    picks = select_batch(alike, np.full((90, 1), 0.5), np.array([2]), free, 4)
    assert set(kinds[picks]) == set(TAGS)
    scores = np.where(kinds[:, None] == ["red", "dots"], 0.5, 0.01)
    assert kinds[select_batch(alike, scores, np.array([50, 2]), free, 1)] == "dots"


def test_labels_follow_moved_pictures_and_outlive_deleted_ones(workspace, small_config, tmp_path):
    assert workspace.import_labels(workspace.folder)[0] == 90
    (workspace.folder / "red/red00.jpg").rename(workspace.folder / "moved.jpg")
    (workspace.folder / "red/red01.jpg").unlink()
    found = inspect_data(workspace.store.path)
    assert found.tags == dict.fromkeys(TAGS, 30) and len(found.missing) == 1
    workspace.catalogue.refresh()
    workspace.catalogue.wait()
    assert len(workspace.catalogue.gone) == 1 and "moved.jpg" in {
        p.name for p in workspace.catalogue.places.values()
    }

    workspace.close()
    with closing(Workspace(workspace.folder.rename(tmp_path / "elsewhere"), small_config)) as again:
        assert again.store.path == workspace.store.path
    assert Tagger.train(workspace.store.path, small_config).tags == TAGS


def test_a_few_copies_do_not_take_over_an_absent_folders_store(workspace, small_config, tmp_path):
    workspace.close()
    shutil.copytree(workspace.folder / "red", tmp_path / "picks")
    workspace.folder.rename(tmp_path / "away")
    with closing(Workspace(tmp_path / "picks", small_config)) as other:
        assert other.store.path != workspace.store.path


def test_a_childs_examples_are_its_parents(workspace):
    first, second = workspace.sample(2)
    workspace.label([("pet|dog", first, 1), ("pet", first, -1), ("pet", second, 1)])
    assert workspace.tag("pet").count(1) == inspect_data(workspace.store.path).tags["pet"] == 2


def test_a_drive_that_goes_away_pauses_indexing(tmp_path, small_config, empty_cache):
    photos = write_tag_folders(tmp_path / "photos", 30, 91)
    with closing(Workspace(photos, small_config)) as workspace:
        workspace.label([("first", workspace.sample(1)[0], 1)])  # before anything is indexed
        photos.rename(tmp_path / "away")
        assert not workspace.catalogue.wait(1.5) and workspace.catalogue.is_away
        (tmp_path / "away").rename(photos)
        workspace.catalogue.wait()
        assert len(workspace.catalogue.space) == 90 and not workspace.catalogue.unreadable
        assert workspace.tag("first").classifier.beta.any()


def test_the_network_sees_each_picture_once(tmp_path, tiny_network, empty_cache, monkeypatch):
    (tmp_path / "own.toml").write_text(f"network = {{ name = '{tiny_network}', tokens = 16 }}")
    photos, seen, describe = (
        write_tag_folders(tmp_path / "photos", 20, 92),
        [],
        Sources.start,
    )
    monkeypatch.setattr(Sources, "start", lambda s, n, p: seen.append(n) or describe(s, n, p))
    for _ in range(2):
        with closing(Workspace(photos, tmp_path / "own.toml")) as workspace:
            workspace.catalogue.wait()
            assert len(workspace.catalogue.space.views) == 10 and seen.count("network") == 60


def test_exports_say_who_gave_each_tag(workspace, tmp_path):
    teach(workspace, "red", 2)
    shutil.copy(workspace.folder / "dots/dots00.jpg", workspace.folder / "copy.jpg")
    workspace.catalogue.refresh()
    workspace.catalogue.wait()
    tag, said = workspace.tag("red"), list(exports.annotations(workspace))
    assert len(said) == 91 and {a.path.parent.name for a in said if a.tags} == {"red"}
    write_coco(said, tmp_path / "tags.json")
    write_sidecars(said)
    for source in (tmp_path / "tags.json", workspace.store.path):
        found = inspect_data(source)
        assert (found.tags, found.negatives) == ({"red": tag.count(1)}, {"red": tag.count(-1)})
    assert inspect_data(workspace.folder, labels="keywords").tags == {"red": tag.count(1)}
    assert read_dataset(workspace.store.path).presumed_labels().size == len(tag.said)
    assert Tagger(workspace.model()).annotate(draw("red", np.random.default_rng(2)))[0].tags == [
        "red"
    ]


@pytest.mark.parametrize("settings", ["small_config", "named_config"])
def test_the_model_file_decides_as_the_app_does(tmp_path, settings, request):
    photos = write_tag_folders(tmp_path / "photos", 20, 93)
    with closing(Workspace(photos, request.getfixturevalue(settings))) as workspace:
        workspace.catalogue.wait()
        teach(workspace, "red", 1)
        dots = [d for d in workspace.catalogue.space.digests if kind(workspace, d) == "dots"]
        workspace.label([*(("pattern|dots", d, 1) for d in dots[:6]), ("pattern", dots[6], 1)])
        shown = list(exports.annotations(workspace))
        on_screen = {tag.name: set(workspace.having([tag.name])) for tag in workspace.tags()}
        Tagger(workspace.model()).save(tmp_path / "app.mklv")
    said = Tagger.load(tmp_path / "app.mklv").annotate(photos)
    assert [a.decisions for a in said] == [a.decisions for a in shown]
    assert [a.probabilities for a in said] == [
        pytest.approx(a.probabilities, abs=1e-3) for a in shown
    ]
    assert on_screen == {tag: {a.digest for a in said if tag in a.tags} for tag in on_screen}
    assert any(set(a.tags) - a.by_people for a in said)
    if settings == "named_config":  # it has the network that maps need
        assert (
            Tagger.load(tmp_path / "app.mklv").locate(said[0].path, everything=True)[0].detections
        )


def test_imported_folders_tag_the_collection_at_once(workspace, tmp_path):
    workspace.import_labels(write_tag_folders(tmp_path / "examples", 12, 94))
    workspace.catalogue.wait()
    said = list(exports.annotations(workspace))
    assert all(a.tags in ([], [a.path.parent.name]) for a in said)
    assert sum(bool(a.tags) for a in said) > 45
