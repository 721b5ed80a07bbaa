"""Kills, full disks, read-only folders, rivals and damage. FAULT_ROUNDS makes it longer."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from clusters import MKLVISION, can_isolate, isolated
from mklvision import Tagger
from samples import write_tag_folders, xmp

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 2))
# It says when it has imported everything, so that kills land in the work.
READY = "import mklvision.api, mklapps.cli as c; print(flush=True); c.main()"
needs_root = pytest.mark.skipif(not can_isolate(), reason="needs root, and mount namespaces")


@pytest.fixture
def work(tmp_path, model_file, small_config, empty_cache, empty_records, monkeypatch):
    write_tag_folders(tmp_path / "photos", 8, seed=70)
    (tmp_path / "photos/red/red00.jpg.xmp").write_bytes(xmp(subject=["mine"]))
    shutil.copy(model_file, tmp_path / "old.mklv")
    shutil.copy(small_config, tmp_path / "c.toml")
    monkeypatch.chdir(tmp_path)
    return tmp_path


WRITERS = {
    "m.mklv": ["train", "photos", "-o", "m.mklv", "--config", "c.toml"],
    "p.mklv": ["prune", "old.mklv", "photos", "-o", "p.mklv"],
    "b.mklv": ["bundle", "old.mklv", "-o", "b.mklv"],
    "t.csv": ["annotate", "old.mklv", "photos", "-o", "t.csv", "--xmp"],
    "t.parquet": ["annotate", "old.mklv", "photos", "-o", "t.parquet"],
    "r.html": ["evaluate", "old.mklv", "photos", "--report", "r.html"],
}


def start(arguments):
    command = [sys.executable, "-c", READY, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    return process


def kill_at_random(arguments, rng):
    process = start(arguments)
    ready = time.monotonic()
    assert process.communicate() and process.returncode == 0
    span = time.monotonic() - ready
    for _ in range(ROUNDS):
        yield "before"
        process = start(arguments)
        time.sleep(rng.uniform(0, span))
        process.kill()
        process.communicate()
        yield "after"


@pytest.mark.parametrize("name", WRITERS)
def test_a_killed_command_leaves_a_whole_file(work, run, name, empty_cache):
    for moment in kill_at_random(WRITERS[name], np.random.default_rng(0)):
        if moment == "before":
            whole = (work / name).read_bytes()
            shutil.rmtree(empty_cache, ignore_errors=True)
            if "--xmp" in WRITERS[name]:
                run("undo", "photos")
            continue
        if name.endswith(".mklv"):
            assert len(Tagger.load(name).tags) == 3
        else:
            assert (work / name).read_bytes() == whole
        run(*WRITERS[name])
    run("undo", "photos")
    assert [path.read_bytes() for path in work.rglob("*.xmp")] == [xmp(subject=["mine"])]


def test_a_killed_undo_can_be_finished(work, run):
    run(*WRITERS["t.csv"])
    for moment in kill_at_random(["undo", "photos"], np.random.default_rng(0)):
        if moment == "before":
            run(*WRITERS["t.csv"])
        else:
            run("undo", "photos")
            assert [path.read_bytes() for path in work.rglob("*.xmp")] == [xmp(subject=["mine"])]


def test_rivals_on_one_cache(work, run):
    rivals = [start(WRITERS[name]) for name in ("m.mklv", "m.mklv", "t.csv", "t.csv")]
    for rival in rivals:
        said = rival.communicate()[1].decode()
        assert rival.returncode == 0 and "without" not in said, said
    assert Tagger.load("m.mklv").evaluate("photos").map == 1
    assert (work / "t.csv").read_text() == run("annotate", "old.mklv", "photos").out
    run("undo", "photos")
    assert [path.read_bytes() for path in work.rglob("*.xmp")] == [xmp(subject=["mine"])]


@pytest.mark.parametrize("seed", range(3 * ROUNDS))
def test_a_damaged_cache_changes_no_result(work, run, empty_cache, seed):
    commands = [
        ("annotate", "old.mklv", "photos", "--all"),
        ("search", "old.mklv", "photos", "--tag", "red"),
        ("train", "photos", "-o", "m.mklv", "--config", "c.toml"),
    ]
    expected = [run(*command).out for command in commands]
    data, rng = (
        np.fromfile(path := empty_cache / "views.sqlite", np.uint8),
        np.random.default_rng(seed),
    )
    data[rng.integers(len(data), size=200)] ^= 0x55
    [data, data[: len(data) // 2], data[::-1]][seed % 3].tofile(path)
    assert [run(*command).out for command in commands] == expected
    assert "cache" not in run(*commands[0]).err  # it has mended itself


@needs_root
def test_a_full_disk(work, model_file):
    with isolated() as node:
        (disk := work / "disk").mkdir()
        node.run("mount", "-t", "tmpfs", "-o", "size=2m", "none", disk)
        inside = f'cd {disk} && exec "$@"', "sh"
        node.run("cp", "-r", work / "photos", work / "old.mklv", work / "c.toml", disk)
        node.run(
            "sh", "-c", *inside, "sh", "-c", f"for f in {' '.join(WRITERS)}; do echo old > $f; done"
        )
        node.run("sh", "-c", f"cat /dev/zero > {disk}/filling", status=1)
        full = {"MKLVISION_CACHE": str(disk / "cache"), "MKLVISION_DATA": str(disk / "data")}
        for name, arguments in WRITERS.items():
            said = node.run(
                "sh", "-c", *inside, *MKLVISION, *arguments, status=1, variables=full
            ).stderr
            assert "Traceback" not in said and "disk" in said.splitlines()[-1], said
            assert node.run("cat", disk / name).stdout == "old\n"
        tagging = *MKLVISION, "annotate", "old.mklv", "photos"
        said = node.run("sh", "-c", *inside, *tagging, variables={"MKLVISION_CACHE": "cache"})
        assert said.stdout.count(",yes,") == 24
        node.run("mount", "-o", "remount,size=50m", disk)
        node.run("sh", "-c", *inside, *MKLVISION, *WRITERS["t.csv"], variables=full)


@needs_root
def test_a_read_only_home_and_installation(work):
    with isolated() as node:
        for folder in {node.folder, Path(__file__).parents[1], Path(sys.prefix)}:
            node.run("mount", "--bind", "-o", "ro", folder, folder)
        said = node.run(
            *MKLVISION,
            "annotate",
            work / "old.mklv",
            work / "photos",
            variables={"TMPDIR": str(work)},
        )
    assert said.stdout.count(",yes,") == 24 and "Traceback" not in said.stderr
