"""The GPU's back end on a real cluster. Its one GPU is only declared, so none is needed."""

import json
import sys
from pathlib import Path

import pytest

from clusters import ADDRESS, MKLVISION, can_isolate, cluster
from mklvision import Tagger

pytestmark = pytest.mark.skipif(not can_isolate(), reason="needs root, and network namespaces")


def test_workers_ask_for_their_gpu_and_take_the_device(named_config, folders, tmp_path):
    (tagger := Tagger.from_names(["red"], named_config)).save(model := tmp_path / "m.mklv")
    with cluster() as made:
        made.add_worker(cpus=2, gpus=1)
        made.head.run(sys.executable, Path(__file__).with_name("gpus_on_ray.py"), ADDRESS)
        options = "--all", "-o", tmp_path / "tags.jsonl", "--device", "torch-cpu", "--ray", ADDRESS
        made.head.run(*MKLVISION, "annotate", model, folders / "val", *options)
    rows = map(json.loads, (tmp_path / "tags.jsonl").read_text().splitlines())
    there = [row["probability"] for row in rows]
    here = [each.probabilities["red"] for each in tagger.annotate(folders / "val")]
    assert there == pytest.approx(here, abs=0.05) and there != here
