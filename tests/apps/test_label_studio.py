"""The backend against traffic that was recorded from a real Label Studio, and its parts."""

import base64
import io
import json
import os
import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest
from PIL import Image
from skimage import data

from mklapps.plugins.label_studio.boxes import read_boxes
from mklapps.plugins.label_studio.client import Studio, split_address
from mklapps.plugins.label_studio.form import read_form
from mklapps.plugins.label_studio.labels import note_choices, read_labels
from mklapps.plugins.label_studio.names import names_of
from mklapps.plugins.label_studio.pictures import fetch
from mklapps.plugins.label_studio.predicting import Predictor
from mklapps.plugins.label_studio.projects import given_version
from mklapps.plugins.label_studio.training import retrain
from mklapps.plugins.label_studio.versions import Versions
from mklvision import Annotation, Detection, Located, MklvisionError, Tagger, load_config
from mklvision.base.errors import UnreadablePicture
from mklvision.evaluation import Comparison
from servers import jpeg, serving, stand_in
from studio_journey import PICTURES, RECORDING, SERVER_TOKEN, tag_of, wait_for_training

PERSONAL = "personal.access.token"


def test_the_recorded_journey(small_config, run, monkeypatch, empty_records):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", PERSONAL)
    monkeypatch.setenv("MKLVISION_TOKEN", SERVER_TOKEN)
    answers = {}

    def answer(request):
        public = request.path in ("/api/version/", "/api/token/refresh/")
        if not public and request.headers["Authorization"] != "Bearer a.b.c":
            return 401, {}, b""
        if request.path.startswith("/data/upload/"):
            return 200, {}, PICTURES[request.path.rpartition("-")[2]]
        status, content = answers[f"{request.method} {request.path}"]
        return status, {}, json.dumps(content).encode()

    with (
        stand_in(answer) as studio,
        serving("--label-studio", studio.address, "--config", small_config) as server,
    ):
        text = RECORDING.read_text().replace('"STUDIO', f'"{studio.address}')
        number, stages = json.loads(text.replace('"SERVER', f'"{server.address}')).values()
        project = f"{studio.address}/projects/{number}"

        def play(stage):
            server.headers.pop("Authorization", None)
            answers.update(stages[stage]["answers"])
            got = [
                (body, server.request(method, path, headers=headers, json=body).raise_for_status())
                for method, path, headers, body in stages[stage]["requests"]
            ]
            server.headers["Authorization"] = f"Bearer {SERVER_TOKEN}"
            server.post("/webhook", json={"action": "START_TRAINING", "project": {"id": number}})
            wait_for_training(server, number)
            return [(body, answer.json()) for body, answer in got]

        def sent(method, ending):
            found = [r for r in studio.requests if r.method == method and r.path.endswith(ending)]
            return json.loads(found[-1].body)

        assert {"model_version": "mklvision-untrained"} in [got for _, got in play("connect")]
        said = run("label-studio", "connect", project, "--server", server.address).err
        assert re.findall(r"^(\w+):", said, re.M) == [
            "Address",
            "Token",
            "Config",
            "Pictures",
            "Server",
        ]
        assert sent("POST", "/api/ml/")["basic_auth_pass"] == SERVER_TOKEN
        assert "No person has annotated" in run("label-studio", "status", project).out

        play("label")
        model = Tagger.load(next(empty_records.glob("label-studio/*/version-1.mklv"))).model
        assert model.labels[:3].tolist() == [[1, -1, -1], [0, 1, 0], [-1, -1, 1]]
        assert len(model.labels) == 20  # without the skipped task

        asked, got = next(pair for pair in play("predict") if "results" in pair[1])
        ((prediction,),) = got["results"]
        assert prediction["result"][0]["value"] == {
            "choices": [tag_of(asked["tasks"][0]["data"]["image"])]
        }
        tasks = [{"id": 1, "data": {"image": __file__}}, *asked["tasks"], {"id": 2, "data": {}}]
        assert server.post("/predict", json=asked | {"tasks": tasks}).json()["results"] == [
            [],
            [prediction],
            [],
        ]

        play("retrain")
        answers.update(stages["push"]["answers"])
        assert "Stored 36" in run("label-studio", "push", project).err
        pushed = sent("POST", "/import/predictions")
        assert [p["result"][0]["value"]["choices"] for p in pushed] == [
            [tag_of(n)] for n in PICTURES
        ]
        deleted = [
            json.loads(r.body)["model_version"] for r in studio.requests if r.method == "DELETE"
        ]
        assert len(deleted) == 1 and deleted[0].startswith("mklvision-1-")

        assert "from version 2 to version 1" in run("label-studio", "rollback", project).err
        assert server.post("/predict", json=asked).json() == got
        other = server.post("/predict", json=asked | {"project": "77.1"}).json()
        assert other == {"model_version": "mklvision-untrained", "results": [[]]}
        assert not re.search(f"{PERSONAL}|a\\.b\\.c|{SERVER_TOKEN}|legacy-token", server.log())


@pytest.mark.parametrize(
    ("answers", "advice"),
    [
        ({}, "is not Label Studio"),
        ({"/api/version/": (200, b"<html>")}, "is not Label Studio"),
        ({"/api/projects/3/": (401, b"{}")}, "refused the token"),
        ({"/api/projects/3/": (404, b"{}")}, "no project 3"),
        ({"/api/projects/3/": (200, b"{}")}, "with --label-studio"),
    ],
)
def test_connect_names_the_broken_link(run, monkeypatch, answers, advice):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "key")
    known = {"/api/version/": (200, b'{"release": "1"}')} | answers if answers else {}

    def answer(request):
        status, body = known.get(request.path, (404, b"{}"))
        return status, {}, body

    with stand_in(answer) as studio:
        command = (
            "label-studio",
            "connect",
            f"{studio.address}/projects/3",
            "--server",
            studio.address,
        )
        assert advice in run(*command, status=1).err


def test_addresses_as_people_copy_them():
    assert split_address("localhost:8080/projects/3/data?tab=1") == ("http://localhost:8080", 3)
    assert split_address(" https://a.example/studio/projects/12 ") == (
        "https://a.example/studio",
        12,
    )
    for text in ("http://a.example", "http://a.example/", "http://a.example/projects?page=1"):
        assert split_address(text) == ("http://a.example", None)


def test_pictures_come_only_from_named_places():
    with (
        stand_in(lambda _: (200, {}, b"stranger")) as stranger,
        stand_in(lambda _: (200, {}, b"stored")) as store,
    ):

        def answer(request):
            if "/resolve/" in request.path:
                return 303, {"Location": f"{store.address}/bucket/a.jpg?signed"}, b""
            if "away" in request.path:
                return 302, {"Location": f"{stranger.address}/a.jpg"}, b""
            return 200, {"Set-Cookie": "sessionid=1"}, b"uploaded"

        with stand_in(answer) as own:
            studio = Studio(own.address, "key", [f"{store.address}/bucket"])
            by_name = own.address.replace("127.0.0.1", "localhost")
            for address, content in {
                "/data/upload/1/a b.jpg": b"uploaded",
                f"{by_name}/data/local-files/?d=a.jpg": b"uploaded",
                "s3://bucket/a.jpg": b"stored",
                f"{store.address}/bucket/b.jpg": b"stored",
                f"data:image/png;base64,{base64.b64encode(b'inline').decode()}": b"inline",
            }.items():
                assert fetch(studio, address, 1).data == content
            asked = len(own.requests)
            for address in (
                __file__, f"file://{__file__}", f"{stranger.address}/a.jpg",
                stranger.address.removeprefix("http:") + "/data/upload/a.jpg",
                f"{own.address}@{stranger.address[7:]}/data/upload/a.jpg",
                f"{store.address}/bucket2/a.jpg", f"{store.address}/bucket/%2e%2e/a.jpg",
                "/api/current-user/token", "/data/upload/../../api/users", None, "http://[",
                "/data/upload/%2e%2e/%2e%2e/api/users", "/data/upload/away.jpg",
            ):  # fmt: skip
                with pytest.raises(UnreadablePicture):
                    fetch(studio, address, 1)
    assert not stranger.requests and len(store.requests) == 2 and len(own.requests) == asked + 1
    assert all(r.headers["Authorization"] == "Token key" for r in own.requests)
    assert not any(r.headers["Authorization"] or r.headers["Cookie"] for r in store.requests)


def form_of(*controls):
    return read_form(
        f'<View><!-- a note --><Image name="i" value="$url"/>{"".join(controls)}</View>'
    )


def choices(name, *values, more='choice="multiple"'):
    inside = "".join(f'<Choice value="{value}"/>' for value in values)
    return f'<Choices name="{name}" toName="i" {more}><View>{inside}</View></Choices>'


def test_forms():
    tree = '<Choice value="Animal"><Choice value="Dog" alias="d"/><Choice value="Cat"/></Choice>'
    form = form_of(
        f'<Taxonomy name="what" toName="i">{tree}</Taxonomy>',
        choices("light", "Day", "Night", more=""),
        choices("sharp", "Yes", "No"),
        choices("good", "Yes"),
        choices("box", "Hidden", more='perRegion="true"'),
    )
    assert form.tags[:3] == ["Animal", "Animal|Dog", "Animal|Cat"]
    assert form.tags[3:] == ["Day", "Night", "sharp: Yes", "sharp: No", "good: Yes"]
    chances = {"dog": 0.9, "night": 0.8, "day": 0.7, "sofa": 0.6, "cat": 0.4}
    own = form.match(list(chances))
    prediction = form.prediction(Annotation(None, chances, dict.fromkeys(chances, "review")), own)
    values = [result["value"] for result in prediction["result"]]
    assert values[:3] == [{"taxonomy": [["Animal", "d"]]}, {"choices": ["Night"]}, {"choices": []}]
    assert prediction["score"] == 0.6
    assert form.chosen(prediction) == {"Animal", "Animal|Dog", "Night"}
    for config, advice in ("<View", "not valid XML"), ("<View/>", "no Choices"):
        with pytest.raises(MklvisionError, match=advice):
            read_form(config)


def tasks_with(answers, start=datetime(2020, 1, 1, tzinfo=UTC)):
    def annotation(i, chosen):
        result = [{"from_name": "c", "value": {"choices": list(chosen)}}]
        return {"result": result, "updated_at": (start + timedelta(minutes=i)).isoformat()}

    return [{"annotations": [annotation(i, chosen)]} for i, chosen in enumerate(answers)]


def test_a_choice_added_later_is_unknown_before(tmp_path):
    note_choices(versions := Versions(tmp_path), form_of(choices("c", "a", "b")))
    since = note_choices(versions, form := form_of(choices("c", "a", "b", "c")))
    tasks = tasks_with(["a", "b"]) + tasks_with(["a", "c"], datetime.now(UTC))
    labels = read_labels(form, tasks, since)[1]
    assert labels.T.tolist() == [[1, -1, 1, -1], [-1, 1, -1, -1], [0, 0, -1, 1]]


def test_choices_from_before_we_came():
    form = form_of(choices("c", "a", "b", "c"))
    late = read_labels(form, tasks_with(["a", "b"] * 20 + ["c", "a", "b"] * 10), {})[1]
    assert np.flatnonzero(late[:, 2] == 0).tolist() == list(range(40)) and late[:, :2].all()
    assert read_labels(form, tasks_with("a" * 20 + "b" * 20 + "c" * 20), {})[1].all()


def test_the_words_that_choices_are_known_by():
    tree = '<Choice value="Animal"><Choice value="Cat"/><Choice value="Other"/></Choice>'
    hinted = '<Choice value="A" hint="a dent"/><Choice value="B"/><Choice value="No" hint="dents"/>'
    form = form_of(
        f'<Taxonomy name="what" toName="i">{tree}</Taxonomy>',
        choices("hasRedCar", "Yes", "No", more=""),
        choices("q2", "Yes", "No", "Donut", more=""),
        choices("rest", "no dog", "class_07", "猫", "Rex"),
        f'<Choices name="damage" toName="i">{hinted}</Choices>',
    )
    config = load_config().model_copy(update={"descriptions": {"rex": "a poodle"}})
    assert names_of(form, config) == {
        "Animal": "", "Animal|Cat": "", "hasRedCar: Yes": "red car", "q2: Donut": "Donut", "猫": "",
        "Rex": "a poodle", "damage: A": "a dent",
    }  # fmt: skip
    assert not names_of(form, load_config("fast"))


def test_a_required_choice_gets_the_likeliest():
    chances = {"Night": 0.3, "Day": 0.1}
    annotation = Annotation(None, chances, dict.fromkeys(chances, "no"))
    for values, more, expected in (
        (("Day", "Night"), 'required="true"', ["Night"]),
        (("Day", "Night"), "", []),
        (("Day", "Night", "Other"), 'required="true"', []),
    ):
        form = form_of(choices("c", *values, more=more))
        (result,) = form.prediction(annotation, form.match(list(chances)))["result"]
        assert result["value"]["choices"] == expected


@contextmanager
def new_project(pictures, control, *options):
    """Yield a server, with a stand-in for a Label Studio that has a task for each picture."""
    config = f'<View><Image name="i" value="$url"/>{control}</View>'
    created, stored = datetime.now(UTC), []  # its time tells a project's copies from another's
    project = {"id": 1, "created_at": str(created), "label_config": config, "model_version": ""}
    tasks = [
        {"id": i, "data": {"url": f"/data/upload/{i}"}, "annotations": []}
        for i in range(len(pictures))
    ]

    def answer(request):
        content = project | {"title": "New", "task_number": 0, "release": "1"}
        if request.path.startswith("/data/upload/"):
            return 200, {}, pictures[int(request.path.rpartition("/")[2])]
        if request.path.endswith("/import/predictions"):
            stored.extend(json.loads(request.body))
        elif request.path.startswith("/api/predictions/"):
            content = stored
        elif "/export" in request.path:
            content = [task for task in tasks if task["annotations"] or "=true" in request.path]
        return 200, {}, json.dumps(content).encode()

    def predict():
        uid = f"1.{int(created.timestamp())}"
        name = server.post("/setup", json={"project": uid, "schema": config}, timeout=3).json()
        asked = {"project": uid, "label_config": config, "tasks": tasks}
        got = server.post("/predict", json=asked).json()
        assert got["model_version"] == name["model_version"]
        return got["model_version"], [prediction for (prediction,) in got["results"]]

    def label(answers):
        for task, done in zip(tasks, tasks_with(answers), strict=False):
            task.update(done)
        train()

    def train():
        server.post("/webhook", json={"action": "START_TRAINING", "project": {"id": 1}})
        wait_for_training(server, 1)

    with stand_in(answer) as studio, serving("--label-studio", studio.address, *options) as server:
        server.project, server.stored = f"{studio.address}/projects/1", stored
        server.predict, server.label, server.train, server.tasks = predict, label, train, tasks
        yield server


def test_from_names_to_a_trained_model_and_back(named_config, run, monkeypatch, empty_records):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "key")
    control, own = (
        choices("c", "dots", "red", "stripes", "dog", "Other"),
        ("--config", named_config),
    )
    with new_project(list(PICTURES.values())[:15], control, *own) as server:
        start, predictions = server.predict()
        push, status = (("label-studio", name, server.project) for name in ("push", "status"))
        assert "cannot be given by name" in run(*push, "--config", "classic", status=1).err
        server.stored.append({"task": 0, "model_version": "mklvision-3-0123abcd"})
        assert "where its server runs" in run(*push, *own, status=1).err
        server.stored.clear()
        assert f"Stored 15 predictions as {start}" in run(*push, *own).err
        assert server.stored == [
            p | {"task": i, "score": pytest.approx(p["score"])} for i, p in enumerate(predictions)
        ]

        server.label([[], []])
        assert "names decide" in run(*status).out and server.predict()[0] == start
        server.label([[tag_of(name)] for name in PICTURES][:12])
        assert "4 tags, 12 pictures" in (said := run(*status).out) and "against" in said
        tagger = Tagger.load(next(empty_records.glob("label-studio/*/version-1.mklv")))
        assert tagger.name_weights["dog"] == 1 and server.predict()[0].startswith("mklvision-1-")
        assert "to the start" in run("label-studio", "rollback", server.project).err
        assert server.predict() == (start, predictions)


def rectangle_labels(*values, name="b", more=""):
    inside = "".join(v if v[0] == "<" else f'<Label value="{v}"/>' for v in values)
    return f'<RectangleLabels name="{name}" toName="i" {more}>{inside}</RectangleLabels>'


def box(label, x, origin="manual", name="b"):
    value = {"x": x, "y": 10, "width": 20, "height": 40, "rectanglelabels": [label]}
    return {"from_name": name, "type": "rectanglelabels", "value": value, "origin": origin}


def submitted(*results, day=1, **more):
    when = f"2020-01-{day:02}T00:00:00Z"
    return {"result": list(results), "updated_at": when, "lead_time": 3.5} | more


def test_boxes_beside_choices(maps_file):
    tree = '<Choice value="Colour"><Choice value="Red"/></Choice>'
    form = form_of(
        rectangle_labels('<Label value="red" alias="r" maxUsages="1"/>', "Dots", "stripes"),
        f'<Taxonomy name="what" toName="i">{tree}</Taxonomy>',
    )
    assert form.tags == ["Colour", "Colour|Red", "Dots", "stripes"]
    chances = {"red": 0.9, "dots": 0.6, "stripes": 0.4}
    found = [
        Detection(tag, p, (x, 25, 50, 50), (0, 0), [])
        for tag, p in chances.items()
        for x in (20, 150)
    ]
    located = Located(
        Annotation(None, chances, dict.fromkeys(chances, "review")), (200, 100), found
    )
    choice, *boxes = Predictor(form, Tagger.load(maps_file)).prediction(located)["result"]
    assert choice["value"] == {"taxonomy": [["Colour", "Red"]]}
    assert [b["value"] for b in boxes] == [
        {"x": x, "y": 25, "width": 25, "height": 50, "rotation": 0, "rectanglelabels": [label]}
        for label, x in (("r", 10), ("Dots", 10), ("Dots", 75))
    ]
    assert len({b["id"] for b in boxes}) == 3
    assert form.chosen({"result": boxes}) == {"Colour", "Colour|Red", "Dots"}


def test_only_peoples_boxes_are_learned_from(caplog):
    form = form_of(rectangle_labels('<Label value="dog" alias="d"/>', "cat"))
    ours, moved = box("d", 0, "prediction"), box("d", 50, "prediction-changed")
    cases = [
        ([submitted(ours)], [1, -1], []),
        ([submitted()], [-1, -1], []),
        ([submitted(ours, box("cat", 30))], [1, 1], [("cat", 0.3)]),
        ([submitted(ours, moved)], [1, -1], [("dog", 0.5)]),
        (
            [submitted(ours, day=3), submitted(moved, day=2), submitted(box("d", 70))],
            [1, -1],
            [("dog", 0.5)],
        ),
        ([submitted(box("d", 120), box("cat", 0, name="other"))], [1, -1], []),
    ]
    left_out = [submitted(ours, lead_time=None), submitted(moved, was_cancelled=True)]
    tasks = [{"id": i, "annotations": a} for i, a in enumerate([*(c[0] for c in cases), left_out])]
    tasks, labels = read_labels(form, tasks, {})
    assert labels.tolist() == [case[1] for case in cases]
    found = [[(b.tag, b.left) for b in own if not b.difficult] for own in read_boxes(form, tasks)]
    assert found == [case[2] for case in cases]
    assert "task 5: the box of dog lies outside" in caplog.text


def test_from_predicted_boxes_to_corrected_ones(
    maps_file, model_file, run, monkeypatch, empty_records
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "key")
    tags = ["dots", "red", "stripes"] * 4
    pictures = [jpeg(tag, i, orientation=6 if tag == "red" else 1) for i, tag in enumerate(tags)]

    def edges(prediction):
        values = [result["value"] for result in prediction["result"]]
        return [[v["x"], v["y"], v["width"], v["height"]] for v in values]

    def percent(located):
        return [
            pytest.approx(100 * np.array(d.box) / (located.size * 2)) for d in located.detections
        ]

    def latest():
        return Tagger.load(max(empty_records.glob("label-studio/*/version-*.mklv")))

    with new_project(pictures, rectangle_labels(*tags[:3]), maps_file) as server:
        start, predictions = server.predict()
        expected = list(map(percent, Tagger.load(maps_file).locate(pictures)))
        assert list(map(edges, predictions)) == expected and sum(map(bool, expected)) > 8
        push, status = (("label-studio", name, server.project) for name in ("push", "status"))
        assert "asks for boxes" in run(*push, "--model", model_file, status=1).err
        assert f"Stored 12 predictions as {start}" in run(*push, "--model", maps_file).err
        assert list(map(edges, server.stored)) == expected

        for task, tag in zip(server.tasks, tags, strict=True):
            task["annotations"] = [submitted(box(tag, 5, "prediction"))]
        server.tasks[0]["annotations"] = [submitted(box("dots", 50, "prediction-changed"))]
        server.train()
        assert "people's boxes on 1." in run(*status).out
        server.tasks[0]["annotations"][0]["result"][0]["value"]["x"] = 60
        again = partial(retrain, Studio.at(server.project), 1, latest().model.config, None)
        assert "Version 2 is in use" in again() and again() is None  # only a box has changed
        ((learned,),) = latest().model.boxes.values()
        assert learned.edges == pytest.approx((0.6, 0.1, 0.8, 0.5))
        name, predictions = server.predict()
        assert name.startswith("mklvision-2-")
        assert edges(predictions[0]) == percent(latest().locate(pictures[0])[0]) != []


def test_a_model_of_good_parts_stays_one(
    folders, tiny_network, monkeypatch, empty_records, tmp_path
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "key")
    (config := tmp_path / "normal.toml").write_text(
        f"network.name = '{tiny_network}'\ntraining.folds = 2\n"
        "normal = { tokens = 36, bank = 64, synthetic = 24, false_alarms = 0.1 }\n"
    )
    Tagger.train_normal(folders / "train" / "stripes", config).save(start := tmp_path / "m.mklv")
    pictures = [jpeg("dots", 0), jpeg("stripes", 100)]
    with new_project(pictures, rectangle_labels("Anomaly"), start) as server:
        assert server.predict()[1][0]["result"][0]["value"]["rectanglelabels"] == ["Anomaly"]
        server.tasks[0]["annotations"] = [submitted(box("Anomaly", 50))]
        server.tasks[1]["annotations"] = [submitted()]
        server.train()
        assert server.predict()[0].startswith("mklvision-1-"), server.log()
    model = Tagger.load(next(empty_records.glob("label-studio/*/version-1.mklv"))).model
    assert model.detector and model.tags == ["Anomaly"] and len(model.labels) == 12 + 2


def test_a_model_without_maps_still_gives_choices(tagger):
    boxes_only = Predictor(form_of(rectangle_labels("red")), tagger)
    assert not boxes_only.is_useful and "Train one with" in boxes_only.why_no_boxes
    both = Predictor(form_of(choices("c", "red"), rectangle_labels("red")), tagger)
    (result,) = both.prediction(*both.work.stream([jpeg("red", 0)]))["result"]
    assert both.is_useful and result["value"] == {"choices": ["red"]}


def test_other_maps_are_another_version(maps_file):
    one, with_boxes = Tagger.load(maps_file), form_of(rectangle_labels("red"))
    locator = replace(one.model.locator, thresholds=one.model.locator.thresholds / 2)
    other, plain = Tagger(replace(one.model, locator=locator)), form_of(choices("c", "red"))
    assert given_version(one, with_boxes) != given_version(other, with_boxes)
    assert given_version(one, plain) == given_version(other, plain)


def test_new_boxes_may_cost_a_little(maps_file, tmp_path):
    versions, tagger = Versions(tmp_path), Tagger.load(maps_file)
    assert "Kept the old" in versions.offer(tagger, Comparison(1, 0.97))
    assert "Kept the old" in versions.offer(tagger, Comparison(1, 0.9), tolerance=0.05)
    assert "is in use" in versions.offer(tagger, Comparison(1, 0.97), tolerance=0.05)


def test_a_version_of_names_alone_can_be_kept(named_config, tmp_path):
    versions = Versions(tmp_path)
    assert "by names" in versions.offer(Tagger.from_names(["dog"], named_config), None)
    assert versions.current.map is None and "the start" in versions.roll_back()


@pytest.mark.skipif("LIVE_TOOLS" not in os.environ, reason="slow, so .ci/live runs it")
def test_real_choices_are_given_before_and_after_the_first_labels(
    real_networks, monkeypatch, empty_records
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "key")
    pictures, truth = [], [["Cat"], [], ["Coffee"], ["Rocket"]]
    for photo in (data.cat, data.brick, data.coffee, data.rocket):
        Image.fromarray(photo()).save(file := io.BytesIO(), "JPEG")
        pictures.append(file.getvalue())
    with new_project(pictures, choices("c", "Cat", "Coffee", "Rocket", "Other", more="")) as server:
        for count in range(3):
            if count:
                server.label(truth[:count])
            name, predictions = server.predict()
            assert [p["result"][0]["value"]["choices"] for p in predictions] == truth
            assert name.startswith(f"mklvision-{count}-"), server.log()
