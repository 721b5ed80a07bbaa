"""VOC from a real S3 server, on three nodes each with its network and cache. -s shows figures."""

import json
import os
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from clusters import ADDRESS, HEAD, MKLVISION, can_isolate, cluster
from mklvision import Tagger
from servers import until

pytestmark = pytest.mark.skipif(not can_isolate(), reason="needs root, and network namespaces")

KEYS = {"accessKey": "tester", "secretKey": "only-for-this-test"}
STORE = {
    "AWS_ENDPOINT_URL": f"http://{HEAD}:8333",
    "AWS_ACCESS_KEY_ID": KEYS["accessKey"],
    "AWS_SECRET_ACCESS_KEY": KEYS["secretKey"],
}
UPLOAD = """
import os, sys, time
from pyarrow import fs
store = fs.S3FileSystem(
    endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1", allow_bucket_creation=True
)
for _ in range(60):
    try:
        store.create_dir("photos/VOC2007")
        break
    except OSError:
        time.sleep(1)
fs.copy_files(sys.argv[1], "photos/VOC2007", destination_filesystem=store)
"""
VOC = "s3://photos/VOC2007"


@pytest.fixture(scope="module")
def three(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    user = {"name": "tester", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    with cluster(cpus=1, **STORE) as made:
        # It talks to itself over sockets with fixed names in /tmp, so it gets a /tmp of its own.
        made.head.daemon(
            "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /tmp && exec "$@"', folder,
            Path(os.environ["LIVE_TOOLS"], "conda/bin/weed"), "server", "-s3", "-dir=/tmp",
            f"-ip={HEAD}", "-s3.config=/tmp/users.json", "-master.volumeSizeLimitMB=256",
        )  # fmt: skip
        made.head.run(sys.executable, "-c", UPLOAD, shared / "VOC2007")
        made.workers = [made.add_worker(), made.add_worker()]
        yield made


@pytest.fixture(scope="module")
def local_map(shared):
    return Tagger.train(shared / "VOC2007").evaluate(shared / "VOC2007").map


def cached(node, pattern, forget=False):
    if not (path := node.folder / "cache" / "views.sqlite").exists():
        return 0
    with closing(sqlite3.connect(path, timeout=60)) as cache, cache:
        query = "DELETE" if forget else "SELECT 1"
        return len(cache.execute(f"{query} FROM entries WHERE key GLOB ?", [pattern]).fetchall())


def run(three, *arguments, kill_when=None):
    """Run a command on the head. Once `kill_when` holds, a whole worker node is killed."""
    start = time.monotonic()
    process = three.head.start(*MKLVISION, *arguments, "--ray", ADDRESS)
    if kill_when:
        until(lambda: time.sleep(0.3) or process.poll() is not None or kill_when(), 900)
        assert process.poll() is None, process.communicate()
        three.workers.pop().kill()
    said = process.communicate()[1]
    assert process.returncode == 0 and "sent from here" not in said, said
    print(f"\n{arguments[0]} took {time.monotonic() - start:.0f} s")
    if kill_when:
        three.workers.append(three.add_worker())


@pytest.mark.parametrize("killed", ["never", "extraction", "solving"])
def test_training(three, shared, local_map, tmp_path, killed):
    for node in (three.head, *three.workers):
        cached(node, "solved/*" if killed == "solving" else "*", forget=True)
    when = {
        "extraction": lambda: cached(three.head, "view/*") > 8000,
        "solving": lambda: cached(three.head, "solved/*") > 30,
    }
    run(three, "train", VOC, "-o", tmp_path / "m.mklv", kill_when=when.get(killed))
    assert killed != "never" or all(cached(node, "view/*") > 3000 for node in three.workers)
    tagger = Tagger.load(tmp_path / "m.mklv")
    score = tagger.evaluate(shared / "VOC2007").map
    print(f"{100 * score:.3f} mAP, against {100 * local_map:.3f} on one machine")
    assert abs(score - local_map) <= 0.001 and len(set(tagger.model.digests)) == 2500


def test_every_picture_once(three, shared, local_map, tmp_path):
    tagger = Tagger.train(shared / "VOC2007")
    tagger.save(model := tmp_path / "m.mklv")
    before = cached(three.head, "done/*")
    run(
        three, "annotate", model, f"{VOC}/JPEGImages", "-o", tmp_path / "tags.parquet", "--all",
        kill_when=lambda: cached(three.head, "done/*") > before + 300,
    )  # fmt: skip
    rows = pq.read_table(tmp_path / "tags.parquet").to_pylist()
    own = {a.path.name: a for a in tagger.annotate(shared / "VOC2007" / "JPEGImages")}
    assert Counter(row["path"] for row in rows) == {f"{VOC}/JPEGImages/{n}": 20 for n in own}
    assert all(r["probability"] == own[Path(r["path"]).name].probabilities[r["tag"]] for r in rows)
