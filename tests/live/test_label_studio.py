"""A real Label Studio. With RECORD=1, its traffic is saved for tests/apps/test_label_studio.py."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage import data

from mklvision import Tagger
from mklvision.labels import voters_on
from photos import overlap, write_photos
from samples import TAGS
from servers import serving, stand_in, until
from studio_journey import PICTURES, RECORDING, SERVER_TOKEN, tag_of, wait_for_training

TOOLS = Path(os.environ["LIVE_TOOLS"])
USER, PASSWORD, LEGACY = "someone@example.com", "only-for-this-test", "0123456789abcdef"


def config(control, choices):
    end = f"</{control[1:].split()[0]}>"
    return f'<View><Image name="photo" value="$image"/>{control}{choices}{end}</View>'


def flat(*tags):
    choices = "".join(f'<Choice value="{tag}"/>' for tag in tags)
    return config('<Choices name="kind" toName="photo" choice="multiple">', choices)


@pytest.fixture(scope="module")
def studio():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    settings = {
        "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": "", "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false", "FEATURE_FLAGS_OFFLINE": "true",
        "ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false",
        "LABEL_STUDIO_BASE_DATA_DIR": str(TOOLS / "label-studio-data"),
        "LABEL_STUDIO_HOST": address,
        "LABEL_STUDIO_USERNAME": USER, "LABEL_STUDIO_PASSWORD": PASSWORD,
        "LABEL_STUDIO_USER_TOKEN": LEGACY, "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
    }  # fmt: skip
    program = TOOLS / "label-studio" / "bin" / "label-studio"
    command = [
        program,
        "start",
        "--no-browser",
        "--internal-host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    headers = {"Authorization": f"Token {LEGACY}"}
    with (
        (TOOLS / "label-studio.log").open("w") as log,
        subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as process,
        httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=120) as client,
    ):

        def answers():
            with suppress(httpx.HTTPError):
                return client.get("/health")

        try:
            until(answers, 400)
            client.event_hooks["response"] = [
                lambda a: a.is_error and pytest.fail(a.read().decode())
            ]
            client.address = address
            yield client
        finally:
            process.kill()


def new_project(studio, label_config):
    number = studio.post("/api/projects/", json={"title": "Patterns", "label_config": label_config})
    number = number.json()["id"]
    files = [(name, (name, content)) for name, content in PICTURES.items()]
    studio.post(f"/api/projects/{number}/import", files=files)
    tasks = studio.get(f"/api/projects/{number}/export?exportType=JSON&download_all_tasks=true")
    return number, {task["id"]: tag_of(task["data"]["image"]) for task in tasks.json()}


def upload(studio, label_config, paths):
    """Return a new project's number, and a task for each picture."""
    created = {"title": "Photos", "label_config": label_config}
    number = studio.post("/api/projects/", json=created).json()["id"]
    for path in paths:
        studio.post(f"/api/projects/{number}/import", files={"a": (path.name, path.read_bytes())})
    tasks = studio.get(f"/api/projects/{number}/export?exportType=JSON&download_all_tasks=true")
    return number, sorted(task["id"] for task in tasks.json())


def annotate(studio, task, *chosen, kind="choices", **more):
    result = {"from_name": "kind", "to_name": "photo", "type": kind, "value": {kind: chosen}}
    studio.post(f"/api/tasks/{task}/annotations/", json={"result": [result], **more})


def predictions(studio, number):
    return studio.get(f"/api/predictions/?project={number}").json()


def personal_token(studio):
    for old in studio.get("/api/token/").json():
        if "refresh" not in old:
            studio.post("/api/token/blacklist/", json={"refresh": old["token"]})
    return studio.post("/api/token/").json()["token"]


@contextmanager
def page_of(studio, number, task):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(lambda url: not url.startswith(studio.address), lambda route: route.abort())
        page.goto(f"{studio.address}/user/login/")
        page.fill("#email", USER)
        page.fill("#password", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "login" not in url)
        # A task that opens while the project's first tab is made may not show its prediction.
        with page.expect_response(lambda answer: "/api/tasks?" in answer.url, timeout=60_000):
            page.goto(f"{studio.address}/projects/{number}/data")
        page.goto(f"{studio.address}/projects/{number}/data?task={task}")
        try:
            yield page
        finally:
            page.screenshot(path=TOOLS / "label-studio.png")


class Recorder:
    """Stands between the two, and keeps each stage's requests to us and answers to ours."""

    def __init__(self):
        self.stages, self.targets = {}, {}

    def begin(self, name):
        self.stage = self.stages[name] = {"requests": [], "answers": {}}

    def passing(self, side):
        def answer(request):
            kept = {
                k: v for k, v in request.headers.items() if k in ("Authorization", "Content-Type")
            }
            got = httpx.request(
                request.method, self.targets[side] + request.path, headers=kept,
                content=request.body, trust_env=False, timeout=120,
            )  # fmt: skip
            if side == "server":
                sent = json.loads(request.body or "null")
                self.stage["requests"].append([request.method, request.path, kept, sent])
            elif not request.path.startswith("/data/"):
                content = got.json() if got.content else None
                self.stage["answers"][f"{request.method} {request.path}"] = got.status_code, content
            return (
                got.status_code,
                {"Content-Type": got.headers.get("Content-Type", "")},
                got.content,
            )

        return answer

    def save(self, number, names):
        """Write it without tokens, ports, and what is only about Label Studio's own machine."""
        for stage in self.stages.values():
            for key, kept in ("POST /api/token/refresh/", None), ("GET /api/version/", "release"):
                if key in stage["answers"]:
                    content = stage["answers"][key][1]
                    stage["answers"][key] = (
                        200,
                        {kept: content[kept]} if kept else {"access": "a.b.c"},
                    )
        text = json.dumps({"project": number, "stages": self.stages}, separators=(",", ":"))
        for old, new in names.items():
            text = text.replace(old, new)
        RECORDING.write_text(text + "\n")


def test_from_no_model_to_predictions_in_the_page(
    studio, small_config, run, monkeypatch, empty_records
):
    number, tasks = new_project(studio, flat(*TAGS))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal_token(studio))
    monkeypatch.setenv("MKLVISION_TOKEN", SERVER_TOKEN)
    recorder = Recorder()
    with ExitStack() as stack:
        front, back = (
            stack.enter_context(stand_in(recorder.passing(s))) for s in ("studio", "server")
        )
        server = stack.enter_context(
            serving("--label-studio", front.address, "--config", small_config)
        )
        server.headers["Authorization"] = f"Bearer {SERVER_TOKEN}"
        recorder.targets = {"studio": studio.address, "server": server.address}
        project = f"{front.address}/projects/{number}/data?tab=1"

        recorder.begin("connect")
        connecting = "label-studio", "connect", project, "--server", server.address
        assert "Connected" in run(*connecting, "--seen-as", back.address).err
        wait_for_training(server, number)

        recorder.begin("label")
        first, tied, overruled, skipped, *others = tasks
        for task in (first, tied, *others[:17]):
            annotate(studio, task, tasks[task])
        annotate(studio, tied, *TAGS)
        annotate(studio, overruled, *set(TAGS) - {tasks[overruled]})
        annotate(studio, overruled, tasks[overruled], ground_truth=True)
        annotate(studio, skipped, was_cancelled=True)
        wait_for_training(server, number)
        assert "Version 1 is in use" in run("label-studio", "status", project).out

        recorder.begin("predict")
        with page_of(studio, number, others[-1]) as page:
            for tag in TAGS:
                box = page.locator(f'input[name="{tag}"]').first
                expect(box).to_be_checked(checked=tag == tasks[others[-1]], timeout=60_000)

        recorder.begin("retrain")
        for task in others[17:20]:
            annotate(studio, task, tasks[task])
        backend = studio.get(f"/api/ml/?project={number}").json()[0]["id"]
        studio.post(f"/api/ml/{backend}/train")
        wait_for_training(server, number)
        assert "Version 2 is in use" in run("label-studio", "status", project).out

        foreign = {"task": first, "result": [], "model_version": "mklvision's rival"}
        studio.post("/api/predictions/", json=foreign)
        recorder.begin("push")
        assert "Stored 36" in run("label-studio", "push", project).err
        ours = [
            p for p in predictions(studio, number) if p["model_version"].startswith("mklvision-2")
        ]
        assert len(ours) == 36 and len(predictions(studio, number)) == 37
        assert all(p["result"][0]["value"]["choices"] == [tasks[p["task"]]] for p in ours)
        if os.environ.get("RECORD"):
            addresses = {front.address: "STUDIO", studio.address: "STUDIO", back.address: "SERVER"}
            recorder.save(number, addresses | {LEGACY: "legacy-token"})

        recorder.begin("the rest")
        assert "Stored 0" in run("label-studio", "push", project).err
        copied = {
            "selectedItems": {"all": False, "included": others[20:]},
            "model_version": ours[0]["model_version"],
        }
        studio.post(f"/api/dm/actions?id=predictions_to_annotations&project={number}", json=copied)
        assert "to version 1" in run("label-studio", "rollback", project).err
        assert "removed 36" in run("label-studio", "push", project).err
        studio.post(f"/api/ml/{backend}/train")
        wait_for_training(server, number)
        assert "Rolled back" in run("label-studio", "status", project).out  # copies are no labels
        assert os.environ["LABEL_STUDIO_API_KEY"] not in server.log()


def test_a_taxonomy_with_a_model_to_start_from(studio, model_file, run, monkeypatch, empty_records):
    patterns = '<Choice value="Dots" alias="d"/><Choice value="Stripes"/>'
    choices = f'<Choice value="Pattern">{patterns}</Choice><Choice value="Red"/>'
    number, tasks = new_project(studio, config('<Taxonomy name="kind" toName="photo">', choices))
    paths = {"dots": ["Pattern", "d"], "stripes": ["Pattern", "Stripes"], "red": ["Red"]}
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY)
    with serving(model_file, "--label-studio", f"{studio.address}/projects/{number}") as server:
        until(lambda: "Connected" in server.log())
        everything = {"selectedItems": {"all": True, "excluded": []}}
        studio.post(
            f"/api/dm/actions?id=retrieve_tasks_predictions&project={number}", json=everything
        )
        found = {
            p["task"]: p["result"][0]["value"]["taxonomy"] for p in predictions(studio, number)
        }
        assert found == {task: [paths[tag]] for task, tag in tasks.items()}
        for task in list(tasks)[:18]:
            annotate(studio, task, paths[tasks[task]], kind="taxonomy")
        wait_for_training(server, number)
        said = run("label-studio", "status", f"{studio.address}/projects/{number}").out
        assert "4 tags, 18 pictures" in said and "against" in said


def test_a_prediction_of_no_tag_can_be_submitted(studio, model_file, run, monkeypatch):
    number, tasks = new_project(studio, flat("red", "blue"))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY)
    run("label-studio", "push", f"{studio.address}/projects/{number}", "--model", model_file)
    task = next(task for task, tag in tasks.items() if tag == "dots")
    with page_of(studio, number, task) as page:
        expect(page.locator('input[name="red"]').first).not_to_be_checked(timeout=60_000)
        page.get_by_role("button", name="Submit").click()
        (done,) = until(lambda: studio.get(f"/api/projects/{number}/export?exportType=JSON").json())
    assert len(voters_on(done)) == 1


def test_choices_are_given_by_name_before_anyone_has_labelled(
    studio, real_networks, run, monkeypatch, empty_records, tmp_path
):
    paths = [tmp_path / "cat.jpg", tmp_path / "coffee.jpg"]
    for path in paths:
        Image.fromarray(getattr(data, path.stem)()).save(path)
    number, (cat, coffee) = upload(studio, flat("Cat", "Coffee", "Other"), paths)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY)
    with serving("--label-studio", project := f"{studio.address}/projects/{number}") as server:
        until(lambda: "Connected" in server.log())
        with page_of(studio, number, cat) as page:
            expect(page.locator('input[name="Cat"]').first).to_be_checked(timeout=60_000)
        run("label-studio", "push", project)
    stored = predictions(studio, number)  # a task that was opened may have its prediction twice
    found = {(p["task"], *p["result"][0]["value"]["choices"]) for p in stored}
    assert found == {(cat, "Cat"), (coffee, "Coffee")}
    assert len({p["model_version"] for p in stored}) == 1


def boxes_in(prediction):
    values = [r["value"] for r in prediction["result"] if r["type"] == "rectanglelabels"]
    return [
        (*v["rectanglelabels"], [v[name] / 100 for name in ("x", "y", "width", "height")])
        for v in values
    ]


class Canvas:
    """The picture in Label Studio's editor. Points are shares of its width and height."""

    def __init__(self, page):
        expect(
            page.locator(".lsf-tree-treenode").filter(has_text=re.compile(r"\w")).first
        ).to_be_visible(timeout=90_000)
        page.wait_for_timeout(2000)  # until the picture has its size
        self.page, self.area = page, page.locator(".konvajs-content").first.bounding_box()

    def at(self, x, y):
        return self.area["x"] + x * self.area["width"], self.area["y"] + y * self.area["height"]

    def select(self, x, y):
        self.page.mouse.click(*self.at(x, y))
        self.page.wait_for_timeout(500)

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=8)
        self.page.mouse.up()
        self.page.wait_for_timeout(500)

    def submit(self):
        with self.page.expect_response(
            lambda r: r.request.method == "POST" and "/annotations" in r.url
        ):
            self.page.get_by_role("button", name="Submit").first.click()


def test_boxes_are_predicted_corrected_and_learned_from(
    studio, real_networks, run, monkeypatch, empty_records, tmp_path
):
    photos = write_photos(tmp_path)
    labels = '<Label value="Cat" alias="c"/><Label value="Coffee"/>'
    choices = '<Choices name="kind" toName="photo"><Choice value="coffee"/></Choices></View>'
    both = config('<RectangleLabels name="box" toName="photo">', labels).replace("</View>", choices)
    number, tasks = upload(studio, both, [path for path, _, _ in photos])
    project = f"{studio.address}/projects/{number}"
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY)
    with serving("--label-studio", project) as server:
        until(lambda: "Connected" in server.log())
        assert "Boxes: 2 of the tags" in server.log()
        for step, (task, (_, tag, edges)) in enumerate(zip(tasks, photos, strict=True)):
            with page_of(studio, number, task) as page:
                canvas, centre = Canvas(page), (edges[:2] + edges[2:]) / 2
                page.screenshot(path=TOOLS / f"label-studio-boxes-{step}.png")
                assert canvas.area["width"] > canvas.area["height"]  # it is shown upright
                prediction = next(p for p in predictions(studio, number) if p["task"] == task)
                (label, box), *_ = boxes_in(prediction)
                assert label == {"cat": "c", "coffee": "Coffee"}[tag] and overlap(box, edges) > 0.3
                canvas.select(*centre)
                if step == 0:  # move the box
                    canvas.drag(centre, (centre[0] - 0.05, centre[1] + 0.05))
                elif step == 1:  # delete it, and draw another
                    page.keyboard.press("Backspace")
                    page.locator(".lsf-label").filter(has_text="Coffee").first.click()
                    canvas.drag(edges[:2], edges[2:])
                canvas.submit()  # the last box was only selected
        wait_for_training(server, number)
        assert "people's boxes on 2." in run("label-studio", "status", project).out

    model = Tagger.load(max(empty_records.glob("label-studio/*/version-*.mklv"))).model
    assert model.tags == ["coffee", "Cat"] and (model.labels == 1).sum(axis=0).tolist() == [1, 2]
    learned = sorted((box.tag, box.edges) for boxes in model.boxes.values() for box in boxes)
    assert [tag for tag, _ in learned] == ["Cat", "coffee"]
    for (_, edges), task, origin in zip(
        learned, tasks, ("prediction-changed", "manual"), strict=False
    ):
        (done,) = studio.get(f"/api/tasks/{task}/annotations/").json()
        ((_, box),) = boxes_in({"result": [r for r in done["result"] if r["origin"] == origin]})
        assert overlap(box, np.array(edges)) == pytest.approx(1)
    assert overlap(box, photos[1][2]) > 0.7  # the editor may zoom a little

    said = run("label-studio", "status", project).out
    with serving("--label-studio", project) as server:  # the next day
        until(lambda: "Connected" in server.log())
        wait_for_training(server, number)
        assert run("label-studio", "status", project).out == said
        run("label-studio", "push", project)
    stored = predictions(studio, number)
    assert (
        len({p["model_version"] for p in stored}) == 1 and "-0-" not in stored[0]["model_version"]
    )
    for task, (_, _, edges) in zip(tasks, photos, strict=True):
        prediction = next(p for p in stored if p["task"] == task)
        assert overlap(boxes_in(prediction)[0][1], edges) > 0.3
