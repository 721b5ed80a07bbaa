"""The app while its network is being downloaded."""

import shutil
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from hubs import NAME, fake_hub
from servers import until


def test_the_app_shows_the_download(tiny_network, folders, tmp_path, empty_cache, empty_records):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    (config := tmp_path / "settings.toml").write_text(f"""
extends = "fast"
network = {{ name = "{NAME}", tokens = 36 }}
vocabularies.tokens.words = 32
vocabularies.coarse = {{ words = 8, dimensions = 16 }}
""")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    arguments = ["app", folders / "train", "--config", config, "--port", str(port)]
    with fake_hub(tiny_network, tmp_path / "home") as hub, sync_playwright() as playwright:
        hub.plan = ["crawl"]
        with subprocess.Popen(
            [sys.executable, "-m", "mklapps", *arguments], env=hub.variables
        ) as app:
            try:
                until(is_listening, 60)
                page = playwright.chromium.launch(executable_path=chromium).new_page()
                page.goto(f"http://127.0.0.1:{port}")
                bar = page.get_by_test_id("stProgress")
                expect(bar).to_contain_text(f"Downloading {NAME}: 2 of 4 MB", timeout=60_000)
                hub.hurry.set()
                expect(page.get_by_text("All 36 pictures are indexed")).to_be_visible(
                    timeout=60_000
                )
            finally:
                app.kill()
