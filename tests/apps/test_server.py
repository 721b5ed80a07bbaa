"""The real server, in a process of its own."""

import csv
import io
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from mklvision import Tagger
from samples import TAGS, write_dng, write_tag_folders
from servers import jpeg, serving, stand_in, until

RED = {"files": ("red.jpg", jpeg("red", 0))}


@pytest.fixture(scope="module")
def server(model_file, tmp_path_factory):
    limits = "--max-mb", 3, "--max-files", 40, "--max-megapixels", 4, "--max-queue", 50
    downloads = str(tmp_path_factory.mktemp("hub"))
    with (
        stand_in(lambda _: (404, {}, b"")) as hub,
        serving(model_file, *limits, HF_HOME=downloads, HF_ENDPOINT=hub.address) as client,
    ):
        client.hub = hub
        yield client


def upload(server, *contents, route="/v1/annotate", **fields):
    files = [("files", (f"{i}.jpg", content)) for i, content in enumerate(contents)]
    return server.post(route, files=files, data=fields)


def test_server_command_and_library_agree(server, model_file, run, tmp_path, empty_cache):
    photos = tmp_path / "photos"
    photos.mkdir()
    (photos / "größe <b>.jpg").write_bytes(jpeg("dots", 1))
    (photos / "large.jpg").write_bytes(jpeg("stripes", 2, (1200, 1500)))  # decoded at half size
    Image.open(io.BytesIO(jpeg("red", 3))).save(photos / "red.png")
    write_dng(photos / "raw.dng")
    paths = sorted(photos.iterdir())
    files = [("files", (path.name, path.read_bytes())) for path in paths]
    results = server.post("/v1/annotate", files=files).json()["results"]
    rows = list(csv.DictReader(io.StringIO(run("annotate", model_file, photos, "--all").out)))
    for path, result, own in zip(
        paths, results, Tagger.load(model_file).annotate(paths), strict=True
    ):
        assert result["name"] == path.name and result["decisions"] == own.decisions
        # Two processes may differ in the last bits.
        assert result["probabilities"] == pytest.approx(own.probabilities, rel=1e-9, abs=0)
        printed = {
            row["tag"]: float(row["probability"]) for row in rows if row["path"] == str(path)
        }
        assert printed == pytest.approx(own.probabilities, abs=1e-6)


def test_an_unreadable_picture_gets_its_own_error(server):
    results = upload(server, jpeg("red", 0), b"text", b"", jpeg("dots", 0)[:900], jpeg("dots", 0))
    results = results.json()["results"]
    assert [r["tags"] for r in results] == [["red"], [], [], [], ["dots"]]
    assert [r["error"] is not None for r in results] == [False, True, True, True, False]


def test_boxes_on_request(maps_file):
    pictures, tagger = (
        [jpeg("red", 0, orientation=6), b"text", jpeg("dots", 1)],
        Tagger.load(maps_file),
    )
    routes = "/v1/annotate", "/v1/locate", "/v1/locate?all=true"
    with serving(maps_file, "--max-files", 3) as server, ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda route: upload(server, *pictures, route=route).json(), routes)
        plain, some, everything = (answer["results"] for answer in answers)
        assert server.get("/v1/model").json()["locates"]
        assert upload(server, *pictures, b"", route="/v1/locate").status_code == 413
        assert upload(server, *pictures, route="/v1/locate?all=some").status_code == 422
    assert [(r["width"], r["height"]) for r in some] == [(64, 80), (None, None), (80, 64)]
    assert [{d["tag"] for d in r["detections"]} for r in some] == [{"red"}, set(), {"dots"}]
    for results in (some, everything):
        located = tagger.locate(pictures, everything=results is everything)
        for old, new, own in zip(plain, results, located, strict=True):
            assert new.keys() - old.keys() == {"width", "height", "detections"}
            assert old["decisions"] == new["decisions"] and old["error"] == new["error"]
            assert new["detections"] == json.loads(json.dumps(list(map(vars, own.detections))))


def test_a_model_without_maps_says_how_to_get_them(server):
    answer = upload(server, jpeg("red", 0), route="/v1/locate")
    assert answer.status_code == 409 and "Train one with" in answer.json()["detail"]
    assert not server.get("/v1/model").json()["locates"]


def test_limits(server):
    wide = io.BytesIO()
    Image.new("1", (2100, 2000)).save(wide, "PNG")
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    unannounced = server.post(
        "/v1/annotate",
        content=iter([head, *[bytes(10**6)] * 4]),
        headers={"Content-Type": "multipart/form-data; boundary=b"},
    )
    for answer, word in (
        (upload(server, bytes(3_100_000)), "3 MB"),
        (unannounced, "3 MB"),
        (upload(server, *[b"x"] * 41), "40 files"),
        (upload(server, jpeg("red", 0), wide.getvalue()), "4 megapixels"),
    ):
        assert answer.status_code == 413 and word in answer.json()["detail"]
    for wrong in ({"json": {"files": ["/etc/hostname"]}}, {"data": {"files": __file__}}, {}):
        assert server.post("/v1/annotate", **wrong).status_code == 422
    one_astray = {"files": jpeg("red", 0), "image": jpeg("red", 1)}
    assert server.post("/v1/annotate", files=one_astray).status_code == 422
    assert "/v1/annotate" in server.post("/annotate").json()["detail"]


def test_a_full_queue_refuses_and_recovers(server):
    batches = [[jpeg("dots", 100 * k + i, (200, 300)) for i in range(40)] for k in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda batch: upload(server, *batch), batches))
    assert {answer.status_code for answer in answers} == {200, 503}
    assert all(a.headers["Retry-After"].isdigit() for a in answers if a.status_code == 503)
    assert server.get("/ready").is_success and upload(server, *batches[0]).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example:80"},
        {"Host": "["},
        {"Origin": "https://page.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_web_pages_are_refused(server, headers):
    assert server.post("/v1/annotate", files=RED, headers=headers).status_code in (400, 403)
    assert server.get("/v1/model", headers=headers).status_code in (400, 403)


def test_it_listens_on_loopback_and_describes_itself(server):
    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert [c.laddr.ip for c in listening] == ["127.0.0.1"]
    assert server.post("/v1/annotate", files=RED, headers={"Origin": server.address}).is_success
    assert server.get("/v1/model").json()["tags"] == TAGS
    page = server.get("/", follow_redirects=True).text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(links) == 3 and all(u[0] == "/" and server.get(u).is_success for u in links)
    samples = [
        s for f in text_string_to_metric_families(server.get("/metrics").text) for s in f.samples
    ]
    assert any(s.labels == {"route": "/v1/annotate", "status": "200"} and s.value for s in samples)


def test_models_are_swapped_under_load(model_file, small_config, tmp_path):
    other = Tagger.train(write_tag_folders(tmp_path / "other", 6, seed=9), small_config)
    taggers = {t.model.fingerprint: t for t in (Tagger.load(model_file), other)}
    path, answers = shutil.copy(model_file, tmp_path / "m.mklv"), []
    with serving(path) as server, ThreadPoolExecutor(3) as pool:
        going = True

        def ask(tag):
            while going:
                answers.append((tag, upload(server, jpeg(tag, 5))))

        clients = [pool.submit(ask, tag) for tag in TAGS]
        try:
            other.save(path)
            until(lambda: server.get("/v1/model").json()["id"] == other.model.fingerprint)
            path.write_bytes(model_file.read_bytes()[:-100])
            assert "damaged" in until(lambda: server.get("/v1/model").json()["refused"])
            assert upload(server, b"").json()["model"] == other.model.fingerprint
            shutil.copy(model_file, path)
            until(lambda: not server.get("/v1/model").json()["refused"])
        finally:
            going = False
        assert [client.result() for client in clients] == [None] * 3
    right = {
        (name, tag): tagger.annotate(jpeg(tag, 5))[0].probabilities
        for name, tagger in taggers.items()
        for tag in TAGS
    }
    assert {answer.json()["model"] for _, answer in answers} == set(taggers)
    for tag, answer in answers:
        assert answer.json()["results"][0]["probabilities"] == right[answer.json()["model"], tag]


def test_beyond_loopback_a_token_is_made(model_file, empty_records):
    """It runs in a network of its own, so that nothing listens on this machine's."""
    if subprocess.run(
        ["sh", "-c", "unshare -rn ip link set lo up"], capture_output=True
    ).returncode:
        pytest.skip("needs network namespaces")
    script = f"""
import sys, pathlib
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from servers import serving
with serving({str(model_file)!r}, "--host", "0.0.0.0") as server:
    token = pathlib.Path({str(empty_records)!r}, "server-token").read_text().strip()
    named = {{"Authorization": "Bearer " + token, "Host": "tags.example"}}
    asked = [
        server.get("/health"), server.get("/v1/model"), server.get("/metrics"),
        server.get("/v1/model", auth=("any", "wrong")),
        server.get("/v1/model", auth=("any", token)),
        server.get("/v1/model", headers=named),
    ]
    print(*(answer.status_code for answer in asked), len(token) > 30, token in server.log())
"""
    command = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$0" -', sys.executable]
    said = subprocess.run(command, input=script, capture_output=True, text=True)
    assert said.stdout.split() == ["200", "401", "401", "401", "200", "200", "True", "False"], said
    assert stat.S_IMODE((empty_records / "server-token").stat().st_mode) == 0o600


def test_a_bundle_serves_with_no_cache_and_no_network(tiny_network, folders, run, tmp_path):
    network, config = shutil.copytree(tiny_network, tmp_path / "network"), tmp_path / "c.toml"
    config.write_text(
        'network = { name = "network", tokens = 36 }\nvocabularies.tokens.words = 8\n'
    )
    run("train", folders, "-o", tmp_path / "m.mklv", "--config", config)
    run("bundle", tmp_path / "m.mklv", "-o", tmp_path / "bundle.mklv")
    expected = Tagger.load(tmp_path / "m.mklv").annotate(RED["files"][1])[0].probabilities
    shutil.rmtree(network)
    with (
        stand_in(lambda _: (404, {}, b"")) as hub,
        serving(
            tmp_path / "bundle.mklv", MKLVISION_CACHE=str(tmp_path / "empty"),
            HF_HOME=str(tmp_path / "hub"), HF_ENDPOINT=hub.address,
        ) as server,
    ):  # fmt: skip
        assert (
            server.post("/v1/annotate", files=RED).json()["results"][0]["probabilities"] == expected
        )
    assert not hub.requests


def test_schemathesis_finds_nothing(model_file, empty_records, tmp_path):
    with (
        stand_in(lambda _: (404, {}, b"")) as studio,
        serving(
            model_file, "--label-studio", studio.address, MKLVISION_TOKEN="secret",
            LABEL_STUDIO_API_KEY="key",
        ) as server,
    ):  # fmt: skip
        command = [
            Path(sys.executable).with_name("schemathesis"), "run", f"{server.address}/openapi.json",
            "--checks=all", "--max-examples=10", "--seed=0", "-H", "Authorization: Bearer secret",
        ]  # fmt: skip
        found = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert found.returncode == 0, found.stdout


def test_mistakes_at_the_start(server, model_file, run, monkeypatch):
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    port = server.address.rpartition(":")[2]
    assert "--port" in run("serve", model_file, "--port", port, status=1).err
    assert "Name a model" in run("serve", status=1).err
    assert "either" in run("serve", model_file, "--tags", "dog", status=1).err
    assert "its own" in run("serve", model_file, "--config", "fast", status=1).err
    classic = "--config", "classic", "--port", 0
    assert "do not read names" in run("serve", "--tags", "dog", *classic, status=1).err
    assert "damaged" in run("serve", __file__, "--port", 0, status=1).err
    assert "LABEL_STUDIO_API_KEY" in run("serve", "--label-studio", server.address, status=1).err


def test_tags_by_name(named_config, tmp_path):
    config, picture = tmp_path / "goals.toml", jpeg("red", 0)
    config.write_text(f"extends = '{named_config}'\ndecisions.tags.dog.precision = 0.9\n")
    options = "--tags", "dog,beach", "--describe", "bat=a quick fox", "--max-tags", 3

    def expected(names):
        return Tagger.from_names(names, named_config).annotate(picture)[0].probabilities

    with serving(*options, "--config", config) as server:
        about = server.get("/v1/model").json()
        assert about["name_weights"] == {"dog": 1, "beach": 1, "bat": 1} and about["takes_tags"]
        assert len(about["networks"]) == 1 and about["network"] is None
        for tags, names in (
            ("", {"dog": "", "beach": "", "bat": "a quick fox"}),
            ("größe, cat,", ["größe", "cat"]),
            (["bat", "cat,Cat"], {"bat": "a quick fox", "cat": ""}),
        ):
            answer = upload(server, picture, tags=tags).json()
            assert answer["results"][0]["probabilities"] == pytest.approx(expected(names), 1e-4)
            assert (answer["model"] == about["id"]) == (not tags)
        for tags, status, advice in (
            ("a,b,c,d", 413, "3 tags"),
            ("x" * 201, 413, "200 characters"),
            (" , |", 422, "names no tag"),
        ):
            answer = upload(server, picture, tags=tags)
            assert answer.status_code == status and advice in answer.json()["detail"]

        (result,) = upload(server, picture, route="/v1/locate?all=1", tags="cat").json()["results"]
        assert result["detections"][0]["tag"] == "cat"

        children = psutil.Process(server.pid).children()
        next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
        assert upload(server, picture, tags="fox").status_code == 503
        assert upload(server, picture, tags="fox").is_success


def test_a_request_cannot_make_another_model_fetch_the_network(server):
    answer, about = upload(server, jpeg("red", 0), tags="dog"), server.get("/v1/model").json()
    assert answer.status_code == 409 and "does not read names" in answer.json()["detail"]
    assert not (server.hub.requests or about["takes_tags"] or about["networks"])


@pytest.mark.skipif("LIVE_TOOLS" not in os.environ, reason="slow, so .ci/live runs it")
def test_health_answers_while_the_text_tower_loads(real_networks, tmp_path):
    Tagger.from_names(["dog"]).save(path := tmp_path / "m.mklv")
    with serving(path) as server, ThreadPoolExecutor(1) as pool:
        answer, waits = pool.submit(upload, server, jpeg("stripes", 0), tags="cow,stripes"), []
        while not answer.done():
            waits.append(server.get("/health").elapsed.total_seconds())
            time.sleep(0.05)
    assert next(iter(answer.result().json()["results"][0]["probabilities"])) == "stripes"
    assert max(waits) < 1  # Label Studio's limit
