import numpy as np

from mklvision.base.cache import Cache
from mklvision.views.jobs import checksum


def test_the_oldest_entries_leave_at_the_limit(empty_cache, monkeypatch):
    monkeypatch.setenv("MKLVISION_CACHE_GB", "0.001")
    cache = Cache()
    for i in range(100):
        cache.put({f"k/{i}": bytes(50_000)})
    kept = cache.keys("k/")
    assert 10 < len(kept) <= 20
    assert kept == [f"k/{99 - i}" for i in range(len(kept))]
    cache.close()
    assert (empty_cache / "views.sqlite").stat().st_size < 1.2e6


def test_a_damaged_cache_begins_anew(empty_cache, caplog):
    empty_cache.mkdir()
    (empty_cache / "views.sqlite").write_bytes(b"rubbish" * 999)
    cache = Cache()
    cache.put({"a": b"1"})
    assert cache.get(["a"]) == {"a": b"1"} and "begins anew" in caplog.text


def test_a_checksum_tells_swapped_rows_apart():
    rows = np.random.default_rng(0).random((50_000, 8))
    swapped = rows[[1, 0, *range(2, len(rows))]]
    assert checksum(rows) == checksum(rows.copy()) != checksum(swapped)
