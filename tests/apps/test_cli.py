import csv
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from mklapps.demo.scenes import write_scenes
from mklvision import Tagger
from samples import TAGS, write_tag_folders


def test_train_evaluate_annotate(run, folders, small_config, tmp_path):
    model, tags = tmp_path / "m.mklv", tmp_path / "tags.csv"
    table = run("train", folders, "-o", model, "--config", small_config).out
    assert all(word in table for word in (*TAGS, "Relies on", "cannot show", "mklvision check"))
    assert "Precision" not in table and "interval" not in table
    report = json.loads(run("evaluate", model, folders, "--split", "val", "--json").out)
    assert report["map"] == 1 and report["tags"]["red"]["examples"] == 6

    run("annotate", model, folders / "val", "-o", tags, "--all")
    rows = list(csv.DictReader(io.StringIO(tags.read_text())))
    assert (
        ",".join(rows[0]) == "path,tag,probability,decision,by,note,written" and len(rows) == 18 * 3
    )
    assert all((row["decision"] == "yes") == (f"{row['tag']}0" in row["path"]) for row in rows)
    printed = list(csv.DictReader(io.StringIO(run("annotate", model, folders / "val").out)))
    assert printed == [row for row in rows if row["decision"] != "no"]
    run("annotate", model, folders / "val", "-o", tmp_path / "tags.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "tags.jsonl").read_text().splitlines()]
    assert [(line["path"], line["tag"]) for line in lines] == [
        (r["path"], r["tag"]) for r in printed
    ]


def test_a_collection_from_a_table_to_sidecars(run, small_config, tmp_path):
    photos, model = write_tag_folders(tmp_path / "photos", 10, seed=50), tmp_path / "m.mklv"
    rows = [f"{tag}{i:02}.jpg;{tag.upper() if i == 2 else tag}\n" for tag in TAGS for i in range(7)]
    (tmp_path / "labels.csv").write_text("My tags\n\nFile;Tags\n" + "".join(rows) + "x.jpg;red")
    data = tmp_path / "labels.csv", "--images", photos
    found = json.loads(run("inspect", *data, "--json").out)
    assert found["tags"] == {"dots": 7, "red": 8, "stripes": 7}
    assert "row 25: x.jpg" in run("inspect", *data).out
    assert (
        "row 25: there is no picture x.jpg"
        in run("train", *data, "-o", model, "--config", small_config).err
    )

    (photos / "broken.jpg").write_text("text")
    table = list(
        csv.DictReader(io.StringIO(run("annotate", model, photos, "--per-picture", "--xmp").out))
    )
    assert len(table) == 31 and table[0]["status"] == "unreadable" and table[1]["tags"] == "dots"
    assert len(list(photos.rglob("*.xmp"))) == sum(bool(row["tags"]) for row in table) > 25
    run("undo", photos)
    assert not list(photos.rglob("*.xmp"))

    hits = run(
        "search", model, photos, "--like", photos / "red/red08.jpg", "-n", 5
    ).out.splitlines()
    assert hits[1].endswith("red08.jpg,1.000000") and all("red0" in hit for hit in hits[1:])
    assert "→" in run("train", photos, "--from", model, "-o", model, "--precision", "red=99%").out
    assert Tagger.load(model).model.config.decisions.tags["red"].precision == 0.99
    assert "ms a picture" in run("prune", model, photos, "-o", tmp_path / "small.mklv").out


def test_an_unreadable_picture_is_listed_and_the_rest_is_tagged(run, model_file, folders, tmp_path):
    shutil.copy(folders / "val/red/red00.jpg", tmp_path)
    (tmp_path / "bad.jpg").write_text("text")
    output = run("annotate", model_file, tmp_path)
    assert "bad.jpg: not a picture" in output.err and "Skipped 1" in output.err
    assert "red00.jpg,red," in output.out


def test_names_stay_text(run, small_config, tmp_path):
    data = write_tag_folders(tmp_path / "data", 4)
    (data / "red").rename(data / "=1+1")
    (data / "dots").rename(data / "[bold]é")
    assert "[bold]é" in run("train", data, "-o", tmp_path / "m", "--config", small_config).out
    assert ",'=1+1," in run("annotate", tmp_path / "m", data).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train EMPTY -o OUT", "holds no pictures"),
        ("train ONE -o OUT --config classic", "no tag to learn"),
        ("train DATA -o OUT --tags read", "Did you mean red"),
        ("train DATA -o OUT --precision 95", "Try 0.95"),
        ("train DATA -o OUT --recall rde=0.9", "'rde', which is no tag"),
        ("inspect BAD", "not in a format"),
        ("search MODEL DATA", "Search by one of"),
        ("search MODEL DATA --tag blue", "no tag 'blue'"),
        ("search MODEL DATA --like BAD", "cannot be read"),
        ("prune MODEL ONE -o OUT", "lacks the model's tags"),
        ("annotate MODEL DATA --xmp-for picasa", "digikam, darktable, lightroom"),
        ("evaluate MODEL DATA --report OUT", "in .html"),
        ("undo typo", "does not exist"),
        ("train DATA -o OUT --config BAD", "foldz is not a setting"),
        ("train DATA -o OUT --config quick", "presets are accurate, classic, default"),
        ("train DATA -o OUT --config classic --collection typo", "typo does not exist"),
        ("train DATA -o OUT --config classic --describe red=blood", "do not read names"),
        ("tag DATA -o OUT", "Name the tags"),
        ("tag DATA --tags , -o OUT", "names no tag"),
        ("tag DATA --describe dog -o OUT", "is no description"),
        ("tag DATA --tags dog --config fast -o OUT", "do not read names"),
        ("tag DATA --tags dog --split val -o OUT", "need --examples"),
        ("tag DATA --tags dog --precision dgo=0.9 -o OUT", "'dgo', which is no tag"),
        ("tag DATA --tags dog -o BAD", ".csv, .jsonl or .parquet"),
        ("tag DATA --tags dog -o OUT --save OUT", "a file of its own"),
        ("tag DATA --tags dog -o OUT --save EMPTY", "is a folder"),
        ("tag DATA --tags dog --xmp-for picasa", "digikam, darktable, lightroom"),
        ("tag EMPTY --tags dog -o OUT", "no pictures in"),
        ("tag DATA --examples typo -o OUT", "typo does not exist"),
        ("check MODEL DATA -o OUT --tags read", "Did you mean red"),
        ("check MODEL DATA -o MODEL", "is the model"),
        ("check MODEL DATA -o check.parquet", "End its name in .csv"),
        ("check MODEL EMPTY -o OUT", "no pictures in"),
        ("train DATA -o EMPTY", "is a folder"),
        ("train DATA -o photo.JPG", "named as a picture"),
        ("annotate BAD DATA -o OUT", "damaged"),
        ("annotate DATA MODEL -o OUT", "is a folder"),
        ("annotate MODEL EMPTY -o OUT", "no pictures in"),
        ("annotate MODEL BAD -o OUT", "None of the pictures"),
        ("annotate MODEL DATA typo -o OUT", "typo does not exist"),
        ("annotate MODEL DATA -o BAD", ".csv, .jsonl or .parquet"),
        ("evaluate MODEL DATA --split dev", "no split 'dev'"),
        ("benchmark voc DATA --p 0.5", "from 1 to inf"),
    ],
)
def test_a_failure_is_one_message_and_harms_nothing(
    run, arguments, message, folders, model_file, tmp_path
):
    names = {name: tmp_path / name for name in ("EMPTY", "ONE", "BAD")}
    names |= {"DATA": folders, "MODEL": model_file, "OUT": tmp_path / "old.csv"}
    names["EMPTY"].mkdir()
    (names["ONE"] / "red").mkdir(parents=True)
    shutil.copy(folders / "val/red/red00.jpg", names["ONE"] / "red")
    names["BAD"].write_text("training.foldz = 3")
    names["OUT"].write_text("precious")
    before = set(tmp_path.iterdir())
    output = run(*(names.get(word, word) for word in arguments.split()), status=1)
    assert output.err.count("Error: ") == 1 and message in output.err
    assert names["OUT"].read_text() == "precious" and set(tmp_path.iterdir()) == before


def test_a_failed_download_names_the_remedy(folders, tmp_path, empty_cache):
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        command = [sys.executable, "-m", "mklapps", "train", folders, "-o", tmp_path / "m"]
        done = subprocess.run(command, env=os.environ | own, capture_output=True, encoding="utf-8")
        hub.shutdown()
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "could not be downloaded" in done.stderr and "--config classic" in done.stderr


def test_demo(run, tmp_path):
    run("demo", "-o", tmp_path)
    assert Tagger.load(tmp_path / "model.mklv").evaluate(tmp_path / "pictures").map > 0.9
    with Image.open(tmp_path / "contact-sheet.jpg") as sheet:
        assert np.asarray(sheet).std() > 30
    (tmp_path / "about-this-demo.txt").unlink()
    assert "would overwrite" in run("demo", "-o", tmp_path, status=1).err


def test_benchmark(run, small_config, tmp_path):
    write_scenes(tmp_path / "VOC2012", 40, 20)
    plot, export = tmp_path / "plot.png", tmp_path / "kernels.npz"
    options = ["--config", small_config, "--p", "4/3,2", "--plot", plot, "--export", export]
    results = json.loads(run("benchmark", "voc", tmp_path, "--json", *options).out)
    wanted = {
        "colour",
        "average",
        "p=1",
        "p=1.333",
        "p=2",
        "Lp-MKL",
        "perceptron",
        "logistic",
        "MLP",
    }
    assert wanted <= set(results["ap"]) and results["ap_method"] == "envelope"
    assert results["map"]["Lp-MKL"] > 0.7 and results["map"]["logistic"] > 0.7
    with np.load(export) as saved, Image.open(plot) as picture:
        assert (
            saved["test_kernels"].shape == (len(results["views"]), 20, 40) and picture.width > 900
        )
        scores = saved["scores"][saved["methods"].tolist().index("Lp-MKL")]
        plain = average_precision_score(saved["test_labels"] > 0, scores)
    assert plain - 1e-9 <= results["map"]["Lp-MKL"] < plain + 0.05


@pytest.mark.parametrize(
    "code",
    [
        "import mklkernels",
        "import mklapps.cli; mklapps.cli.app(['--help'], standalone_mode=False)",
    ],
)
def test_starting_loads_nothing_heavy(code):
    check = "assert not {'cv2', 'ray', 'cvxpy', 'streamlit', 'onnxruntime'} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", f"import sys; {code}; {check}"], check=True, capture_output=True
    )
