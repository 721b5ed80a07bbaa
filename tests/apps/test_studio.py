"""The app in a real browser."""

import csv
import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from mklvision import Tagger, inspect_data
from samples import TAGS, draw

ODD = "**<img src=x>** :smile: [a](b)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def photos(tmp_path, empty_records):
    rng, folder = np.random.default_rng(0), tmp_path / "photos"
    folder.mkdir()
    for i in range(150):
        draw(TAGS[i % 3], rng).save(folder / f"{TAGS[i % 3]} *{i}*.jpg")
    (folder / "broken.jpg").write_text("text")
    return folder


@contextmanager
def running(browser, *arguments):
    """Yield a page of the app. Leaving the block kills the process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mklapps", "app", *arguments, "--port", str(port)]
    with subprocess.Popen(command) as app, browser.new_context() as context:
        try:
            while app.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            page, asked = context.new_page(), []
            page.on("request", lambda request: asked.append(request.url))
            page.goto(address := f"http://127.0.0.1:{port}")
            yield page
            expect(page.get_by_test_id("stException")).to_have_count(0)
            assert all(url.startswith((address, "data:", "blob:")) for url in asked)
        finally:
            app.kill()


def visit(page, title):
    page.get_by_test_id("stTopNavLink").filter(has_text=title).first.click()


def start_tag(page, name, kind):
    page.get_by_placeholder("Name a tag").fill(name)
    for i in range(2):  # a pick is kept while other pictures are looked at
        shown = page.locator(".root").get_attribute("data-id")
        page.locator(f'.card[data-name^="{kind}"][aria-checked=false] img').first.click()
        if i == 0:
            page.get_by_role("button", name="Show other pictures").click()
            expect(page.locator(f'.root[data-id="{shown}"]')).to_have_count(0)
    page.get_by_role("button", name="Save examples").click()
    expect(page.get_by_text("2 yes and 0 no so far")).to_be_visible()


def answer(page, is_right, keyboard=False):
    """Mark a whole grid truly, and confirm it. Returns the answers by file."""
    expect(page.locator(".judge:not(.waiting) .card").first).to_be_visible()
    shown, answers = page.locator(".root").get_attribute("data-id"), {}
    expect(page.get_by_role("button", name="Confirm")).to_be_enabled()
    page.locator(".card").first.focus()
    for card in page.locator(".card").all():
        name = card.get_attribute("data-name")
        answers[name] = is_right(name, card.locator(".caption").text_content())
        if keyboard:
            page.keyboard.press("y" if answers[name] else "n")
        elif answers[name] != (card.get_attribute("aria-checked") == "true"):
            card.locator("img").click()
    page.keyboard.press("Enter") if keyboard else page.get_by_role("button", name="Confirm").click()
    expect(page.locator(f'.root[data-id="{shown}"]')).to_have_count(0)
    return answers


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return Path(started.value.path())


def test_from_an_unlabelled_folder_to_tags_and_through_a_kill(
    browser, photos, small_config, tmp_path
):
    store, kinds = tmp_path / "labels.sqlite", {"red": "red", ODD: "dots"}
    arguments = photos, "--config", small_config, "--store", store
    with running(browser, *arguments) as page:
        expect(page.locator(".card")).to_have_count(24)
        expect(page.get_by_text("All 151 pictures are indexed, 1 unreadable")).to_be_visible()
        for name, kind in kinds.items():
            start_tag(page, name, kind)
            for keyboard in (False, True):
                answer(page, lambda file, _, kind=kind: file.startswith(kind), keyboard)
            if name == "red":  # one batch goes wrong in one picture, for the review to find
                flipped = iter([True])
                answer(page, lambda file, _: file.startswith("red") or next(flipped, False))  # noqa: B023
                page.get_by_role("button", name="New tag").click()
        expect(page.get_by_text(f"Last: 24 labels for {ODD}")).to_be_visible()
        assert not page.locator('img[src="x"]').count()

        visit(page, "Review")
        page.get_by_text("Suspect labels").click()
        expect(page.get_by_text("The model disagrees")).to_be_visible()
        fixed = answer(
            page, lambda file, caption: file.startswith(kinds[caption.rpartition("?")[0]])
        )
        assert False in fixed.values()

        visit(page, "Browse")
        draw("red", np.random.default_rng(99)).save(tmp_path / "new.png")
        page.locator("input[type=file]").set_input_files(tmp_path / "new.png")
        expect(page.get_by_text("Pictures like it")).to_be_visible()
        expect(page.locator('.card[data-name^="red"]')).to_have_count(24)
        page.locator(".card img").first.click()
        expect(page.get_by_text("Your examples that speak for it")).to_be_visible()

        visit(page, "Export")
        rows = list(csv.DictReader(download(page, "Download CSV").read_text().splitlines()))
        yeses = [row for row in rows if row["decision"] == "yes"]
        assert len(yeses) > 95 and all(
            Path(r["path"]).name.startswith(kinds[r["tag"]]) for r in yeses
        )
        assert len(
            json.loads(download(page, "Download COCO JSON").read_text())["annotations"]
        ) == len(yeses)
        page.get_by_role("button", name="Preview the changes").click()
        expect(
            write := page.get_by_role("button", name=f"Write the tags for {len(yeses)} files")
        ).to_be_visible()
        assert not list(photos.glob("*.xmp"))
        write.click()
        expect(page.get_by_text(f"Updated the tags in {len(yeses)} sidecars")).to_be_visible()
        page.get_by_role("button", name="Make the model file").click()
        assert Tagger.load(download(page, "Download the model")).annotate(tmp_path / "new.png")[
            0
        ].tags == ["red"]

        visit(page, "Teach")
        answer(page, lambda file, _: file.startswith("dots"))  # the kill follows at once

    found = inspect_data(store)
    assert {tag: found.tags[tag] + found.negatives[tag] for tag in kinds} == {"red": 74, ODD: 74}
    with running(browser, *arguments) as page:
        visit(page, "Teach")
        standing = page.get_by_text(f"{found.tags[ODD]} yes and {found.negatives[ODD]} no so far")
        expect(standing).to_be_visible()
        second = page.context.new_page()
        second.goto(page.url)
        second.get_by_role("button", name="Edit tag").click()
        second.get_by_role("button", name="Delete this tag").click()
        expect(second.get_by_text(f"{found.tags['red']} yes and")).to_be_visible()
        second.get_by_role("button", name="Undo").click()
        expect(second.get_by_text("Last: 24 labels")).to_be_visible()
        page.reload()
        expect(standing).to_be_visible()

        lost = page.locator(".card").first.get_attribute("data-name")
        (photos / lost).unlink()
        page.get_by_role("button", name="Edit tag").click()
        expect(page.get_by_text(f"{lost}: moved or deleted")).to_be_visible()
        photos.rename(tmp_path / "away")
        expect(page.get_by_text("Work is paused")).to_be_visible()
        (tmp_path / "away").rename(photos)
        expect(page.get_by_text("All 150 pictures are indexed")).to_be_visible()
    assert inspect_data(store).tags == found.tags


def test_the_demo_opens_and_imports_labels(browser, empty_records):
    with running(browser) as page:
        expect(page.locator(".card")).to_have_count(24)
        page.get_by_text("Import labels that you have").click()
        page.get_by_label("A folder or file on this computer").fill(str(empty_records / "nothing"))
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("does not exist")).to_be_visible()
        table = b"file;tags\ntrain-000.jpg;one\ntrain-001.jpg;one\nabsent.jpg;one\n"
        page.locator("input[type=file]").set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": table}
        )
        expect(page.get_by_text("a.csv")).to_be_visible()
        page.wait_for_load_state("networkidle")
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("row 4: there is no picture absent.jpg")).to_be_visible()
        expect(page.get_by_text("2 yes and 0 no so far")).to_be_visible()
