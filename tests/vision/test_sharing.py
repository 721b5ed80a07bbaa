"""Long jobs in real helper processes, which here start at once."""

import os

import psutil
import pytest

from mklvision import MklvisionError, Tagger, load_config
from mklvision.base.cache import Cache
from mklvision.views import sharing
from mklvision.views.described import Described
from mklvision.views.sharing import Plan, shared_out
from samples import write_tag_folders


@pytest.fixture
def teams(monkeypatch):
    """Two helpers, which are waited for, so that they get nearly all the pictures."""
    started, start = [], sharing._Team._start

    def start_and_wait(team):
        start(team)
        started.append([each.result() for each in team._starting])

    monkeypatch.setattr(sharing, "_AFTER", 0)
    monkeypatch.setattr(sharing, "_LEAST_RATE", 0)
    monkeypatch.setattr(Plan, "of", lambda *_: Plan(2, 2, 3))
    monkeypatch.setattr(sharing._Team, "_start", start_and_wait)
    return started


def helpers():
    return [p for p in psutil.Process().children() if "mklvision.base.processes" in p.cmdline()]


def test_helpers_give_the_bits_that_threads_give(
    folders, named_config, tmp_path, monkeypatch, request, caplog
):
    tagger = Tagger.train(folders, named_config)
    photos = write_tag_folders(tmp_path / "photos", 30, seed=5)
    (photos / "stripes" / "zz.jpg").write_bytes(b"no picture")
    expected = tagger.annotate(photos)
    monkeypatch.setenv("MKLVISION_CACHE", str(tmp_path / "cache"))
    started = request.getfixturevalue("teams")
    assert tagger.annotate(photos) == expected
    assert started and not helpers() and "has ended" not in caplog.text


def test_a_lost_helper_costs_no_picture_and_a_jobs_error_is_raised_here(teams, tmp_path, caplog):
    def run(pictures, cache):
        for picture in pictures:
            if picture.name == "20" and os.getpid() != ours:
                os._exit(1)
            if picture.name == "fault":
                raise MklvisionError("the job's own")
            yield Described(picture, str(os.getpid()))

    ours, paths = os.getpid(), [tmp_path / str(n) for n in range(60)]
    results = shared_out(run, load_config("classic"), [*paths, tmp_path / "fault"], Cache())
    done = [next(results) for _ in range(55)]
    assert [r.picture for r in done] == paths[:55]
    assert len({r.digest for r in done}) == 3 and caplog.text.count("has ended") == 1
    with pytest.raises(MklvisionError, match="the job's own"):
        list(results)
    assert not helpers()


@pytest.mark.parametrize(
    ("device", "cores", "memory", "expected"),
    [
        ("cpu", 2, 64, 0),
        ("cpu", 16, 64, 4),
        ("cpu", 16, 5, 2),
        ("mps", 16, 64, 8),
        ("mps", 8, 6, 1),
    ],
)
def test_helpers_fit_the_cores_and_the_memory(monkeypatch, device, cores, memory, expected):
    free = psutil.virtual_memory()._replace(available=memory * 1e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    assert Plan.of(load_config(), device, cores).helpers == expected
