"""Real Ray: `local`, and a cluster of two nodes. tests/live has three, and a real store."""

import csv
import io
import re
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import mklvision
from clusters import ADDRESS, HEAD, MKLVISION, can_isolate, cluster, isolated
from mklvision import Tagger
from samples import write_tag_folders
from servers import until

pytestmark = pytest.mark.skipif(not can_isolate(), reason="needs root, and network namespaces")


@pytest.fixture(scope="module")
def two():
    with cluster() as made:
        made.worker = made.add_worker(cpus=2)
        yield made


def rows(text):
    return {
        (r["path"], r["tag"]): float(r["probability"]) for r in csv.DictReader(io.StringIO(text))
    }


def test_local_stays_on_loopback(model_file, folders, run, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    with isolated() as node:
        (node.folder / "ray_bootstrap_config.yaml").unlink()  # as in a user's home
        # With a way out that leads nowhere, Ray has an outside address to be tempted by.
        node.run("sh", "-ec", "ip link add v0 type veth peer v1; ip addr add 10.77.0.9/24 dev v0; "
                 "ip link set v0 up; ip link set v1 up; ip route add default dev v0")  # fmt: skip
        traced = "strace", "-f", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "trace"
        said = node.run(
            *traced, *MKLVISION, "annotate", model_file, folders / "val", "--all", "--ray", "local"
        )
        assert not (node.folder / ".ray").exists()
        until(lambda: not any("raylet" in name for _, name in node.processes()), 20)
    assert said.stdout == run("annotate", model_file, folders / "val", "--all").out
    addresses = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    assert addresses and set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_training_gives_the_local_model(two, tiny_network, folders, run, tmp_path):
    """Only the driver can see the pictures and the network."""
    data = shutil.copytree(folders, tmp_path / "own" / "pictures")
    (data / "train" / "red" / "broken.jpg").write_text("text")
    shutil.copytree(tiny_network, tmp_path / "own" / "network")
    config = tmp_path / "own" / "c.toml"
    config.write_text(
        'network = { name = "network", tokens = 36 }\nvocabularies.tokens.words = 8\n'
    )
    two.worker.hide(tmp_path / "own")
    said = two.head.run(
        *MKLVISION, "train", data, "-o", tmp_path / "ray.mklv", "--config", config, "--ray", ADDRESS
    )
    assert "sent from here" in said.stderr and said.stderr.count("broken.jpg") == 1
    run("train", data, "-o", tmp_path / "here.mklv", "--config", config)
    here, there = (
        Tagger.load(tmp_path / name).annotate(data / "val") for name in ("here.mklv", "ray.mklv")
    )
    for one, other in zip(here, there, strict=True):
        assert other.probabilities == pytest.approx(one.probabilities, abs=2e-3)
    assert (two.worker.folder / "cache" / "views.sqlite").exists()


def test_lost_workers_and_a_killed_driver(two, model_file, run, tmp_path):
    photos, output = write_tag_folders(tmp_path / "photos", 200, seed=3), tmp_path / "tags.parquet"
    command = *MKLVISION, "annotate", model_file, photos, "--all", "--ray", ADDRESS

    def on(node, word):
        return [process for process, name in node.processes() if word in name]

    first = two.head.start(*command)
    assert first.stdout.readline() and first.stdout.readline()
    for process in on(two.head, "mklapps"):
        process.kill()
    first.communicate()
    finished = two.head.run(
        sys.executable,
        "-c",
        "from mklvision.base.cache import Cache; print(len(Cache().keys('done/')))",
    )
    assert int(finished.stdout) >= 4
    until(lambda: not on(two.worker, "_run_chunk"))
    second = two.head.start(*command, "-o", output)
    for process in until(lambda: on(two.worker, "_run_chunk")):
        process.kill()
    assert second.communicate() and second.returncode == 0
    table = pq.read_table(output).to_pylist()
    expected = rows(run("annotate", model_file, photos, "--all").out)
    assert [(r["path"], r["tag"]) for r in table] == list(expected)
    assert [r["probability"] for r in table] == pytest.approx(list(expected.values()), abs=1e-6)


def test_estimators_and_shards(two):
    assert (
        "own"
        in two.head.run(
            sys.executable, Path(__file__).with_name("solving_on_ray.py"), ADDRESS
        ).stdout
    )


def test_a_program_goes_on_after_failed_tasks(two, tmp_path):
    program = Path(__file__).with_name("failing_on_ray.py")
    said = two.head.run("timeout", 200, sys.executable, program, ADDRESS, tmp_path).stderr
    assert "ValueError" not in said and "Exception ignored" not in said


def test_the_tagger_on_shards(two, folders, small_config, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text(
        f"extends = {str(small_config)!r}\ntraining = "
        f"{{ memory = 1e-6, landmarks = 16, folds = 2 }}"
    )
    command = (
        *MKLVISION,
        "train",
        folders,
        "-o",
        tmp_path / "m.mklv",
        "--config",
        config,
        "--ray",
        ADDRESS,
    )
    two.head.run(*command, variables={"MKLVISION_WORKER_GB": "2e-5"})
    assert Tagger.load(tmp_path / "m.mklv").evaluate(folders).map == 1


def test_a_folder_named_mklvision_is_not_taken_for_the_code(two, model_file, folders, tmp_path):
    (tmp_path / "mklvision").mkdir()
    (tmp_path / "mklvision" / "notes.py").write_bytes(b"\xa4")
    program = "env", "-C", tmp_path, Path(sys.executable).with_name("mklvision")
    assert two.head.run(*program, "annotate", model_file, folders / "val", "--ray", ADDRESS).stdout


def test_clear_messages(two, model_file, folders, tmp_path):
    command = *MKLVISION, "annotate", model_file, folders, "--ray"
    assert "No Ray cluster answers" in two.head.run(*command, f"{HEAD}:9", status=1).stderr
    assert "HOST:PORT" in two.head.run(*command, f"http://{HEAD}:8265", status=1).stderr
    other = shutil.copytree(Path(mklvision.__file__).parent, tmp_path / "mklvision")
    (other / "more.py").write_text("changed = True")
    two.worker.run("mount", "--bind", other, Path(mklvision.__file__).parent)
    try:
        said = two.head.run(*command, ADDRESS, status=1).stderr
    finally:
        two.worker.run("umount", "--lazy", Path(mklvision.__file__).parent)
    assert "10.77.0.2" in said and "Install the same" in said and "Traceback" not in said
