import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mklvision import MklvisionError
from mklvision.labels.store import LabelStore

pytestmark = pytest.mark.usefixtures("empty_records")


@pytest.fixture
def store(tmp_path, empty_records):
    return LabelStore(tmp_path / "labels.sqlite", create=True)


def content(store):
    return {tag: store.labels(tag) for tag in store.tags()}


@pytest.mark.parametrize("seed", range(5))
def test_any_actions_can_be_undone_in_turn(store, seed):
    rng, states = np.random.default_rng(seed), [{}]
    for step in range(40):
        tag, other = (str(rng.choice(store.tags() or ["a"])) for _ in range(2))
        before, kind = store.last_action(), rng.integers(8) if store.tags() else 7
        if kind == 0:
            store.rename(tag, f"name {step}")
        elif kind == 1:
            store.merge(tag, other)
        elif kind == 2:
            store.delete(tag)
        else:
            store.label(
                (rng.choice([tag, "b", "C"]), str(d), int(rng.integers(-1, 2)))
                for d in rng.permutation(9)[:4]
            )
        if store.last_action() != before:
            states.append(content(store))
        assert content(store) == states[-1]
    reopened = LabelStore(store.path)
    while len(states) > 1:
        assert content(reopened) == states.pop()
        reopened.undo()
    assert content(store) == {} and store.last_action() is None


def test_names_and_merging(store):
    store.label(
        [("cat", "1", 1), ("cat", "2", -1), ("cat", "3", -1), (" Dog ", "1", -1), ("Dog", "2", -1)]
    )
    store.label([("DOG", "4", 1)])
    with pytest.raises(MklvisionError, match="Merge the two"):
        store.rename("cat", "dog")
    with pytest.raises(MklvisionError, match="needs a name"):
        store.label([(" ", "1", 1)])
    store.merge("cat", store.rename("Dog", "dog"))
    assert content(store) == {"dog": {"1": 1, "2": -1, "4": 1}}
    store.rename("dog", "pet")
    assert [store.successor(name) for name in ("cat", "Dog", "owl")] == ["pet", "pet", "owl"]


def test_a_stale_undo_takes_nothing_back(store):
    store.label([("a", "1", 1)])
    number, _ = store.last_action()
    LabelStore(store.path).label([("a", "2", 1)])
    with pytest.raises(MklvisionError, match="no longer the last"):
        store.undo(number)
    assert len(store.labels("a")) == 2


def test_writers_lose_nothing_to_each_other(store):
    stores = [store, LabelStore(store.path)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: stores[i % 2].label([("a", str(i), 1)]), range(40)))
    assert len(store.labels("a")) == 40


def test_another_database_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "own.sqlite").execute("CREATE TABLE t (x)")
    (tmp_path / "text.sqlite").write_text("text" * 99)
    for name in ("own.sqlite", "text.sqlite"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(MklvisionError, match=name):
            LabelStore(tmp_path / name, create=True)
        assert (tmp_path / name).read_bytes() == before


def test_a_store_of_format_version_1_opens_whole(tmp_path):
    dump = (Path(__file__).parents[1] / "fixtures/labels-1.sql").read_text()
    sqlite3.connect(tmp_path / "old.sqlite").executescript(dump)
    old = LabelStore(tmp_path / "old.sqlite")
    assert content(old) == {"pet": {"aa": 1, "bb": -1}} and old.places()["aa"] == Path(
        "photos/1.jpg"
    )
    old.undo()
    assert old.tags() == ["cat"]
