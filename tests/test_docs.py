"""The examples in the docs run as they are written."""

import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer
import yaml

from clusters import can_isolate, isolated
from mklapps.cli.commands import app
from mklapps.demo.scenes import write_scenes
from mklvision import Tagger, load_config
from samples import TAGS, write_tag_folders
from servers import jpeg

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]

# `default` would download its network, and the examples' folders are tiny.
WRAPPER = """#!{python}
import mklvision.views.presets as config
import sys
needs_networks = sys.argv[1] in ("tag", "search", "serve") or "boxes.json" in sys.argv
read, own = config._read, {named!r} if needs_networks else {small!r}
config._read = lambda name, at, seen: read(name if seen or name != "default" else own, at, seen)
from mklapps.cli import main
if __name__ == "__main__":
    main()
"""
# These need another program's server, or install something. They are parsed here, and run by
# .ci/run, the tests of their plugins, and tests/live.
ELSEWHERE = re.compile(r"pip install|label-studio|fiftyone|cvat|s3://|examples/plugin|export ")


@pytest.fixture
def desk(tmp_path, monkeypatch, small_config, named_config, model_file):
    """The files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    for seed, folder in enumerate(["tagged", "held-out", "more-examples"]):
        write_tag_folders(tmp_path / folder, 4, seed)
        for old, new in zip(TAGS, ["bottle", "cat", "dog"], strict=True):
            Path(folder, old).rename(Path(folder, new))
    Path("photos").mkdir()
    for i, tag in enumerate(TAGS):
        Path(f"photos/{i}.jpg").write_bytes(jpeg(tag, i))
    Tagger.train("tagged", small_config).save("model.mklv")
    (wrapper := tmp_path / "bin" / "mklvision").parent.mkdir()
    wrapper.write_text(
        WRAPPER.format(python=sys.executable, small=str(small_config), named=str(named_config))
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


def needs_a_network_of_its_own():
    if not can_isolate():
        pytest.skip("needs root, and network namespaces")
    return isolated()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python(page, tmp_path, monkeypatch, capsys, request):
    code = "\n".join(blocks(page, "python"))
    if page == "docs/places.md":
        shutil.copy(request.getfixturevalue("maps_file"), tmp_path / "model.mklv")
        write_tag_folders(tmp_path / "photos", 1, seed=0)
    if "fiftyone" in code:
        pytest.skip("tests/live runs it, in a real FiftyOne")
    if "on_ray" in code:
        with needs_a_network_of_its_own() as node:
            assert node.run(sys.executable, "-c", code).stdout
        return
    monkeypatch.chdir(tmp_path)
    write_scenes(tmp_path / "mklvision-demo" / "pictures", 30, 8)
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_commands(page, desk, tmp_path):
    """It has a network of its own, where the default ports are free."""
    lines = [
        line.replace(".venv/bin/", "") for text in blocks(page, "sh") for line in text.splitlines()
    ]
    with needs_a_network_of_its_own() as node:
        for line in " && ".join(lines).split(" && "):
            words, inside = shlex.split(line), ("sh", "-c", f"cd {tmp_path} && exec {line}")
            if ELSEWHERE.search(line) or words[0] in ("python3.14", "uv", "pytest"):
                command, rest = typer.main.get_command(app), words[1:]
                while words[0] == "mklvision" and hasattr(command, "commands"):
                    command = command.commands[rest.pop(0)]
                assert words[0] != "mklvision" or command.make_context("mklvision", rest)
            elif words[1] in ("app", "serve"):
                said = node.start(*inside).stderr
                address = next(filter(None, (re.search(r"http://[\d.:]+\d", s) for s in said)))[0]
                node.run("curl", "-f", "--retry-connrefused", "--retry", "9", address)
            else:
                assert "Error" not in node.run(*inside).stderr


def test_links():
    for page in [*PAGES, "CHANGELOG.md"]:
        for target in re.findall(r"\]\((?!http)([^)]+)\)", (ROOT / page).read_text("utf-8")):
            name, _, anchor = target.partition("#")
            path = (ROOT / page).parent / name if name else ROOT / page
            assert path.exists(), (page, target)
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], (page, target)


def test_cluster_files():
    check = (
        "import sys, yaml; from ray.autoscaler._private import util; "
        "util.validate_config(util.prepare_config(yaml.safe_load(open(sys.argv[1]))))"
    )
    with needs_a_network_of_its_own() as node:
        node.run(sys.executable, "-c", check, ROOT / "configs" / "ray-cluster.yaml")
    job = yaml.safe_load((ROOT / "configs" / "kuberay-job.yaml").read_text())
    _, name, *rest = job["spec"]["entrypoint"].split()
    assert (
        typer.main.get_command(app).commands[name].make_context(name, rest).params["ray"] == "auto"
    )


def test_settings(tmp_path):
    (tmp_path / "own.toml").write_text(blocks("docs/settings.md", "toml")[0])
    assert "sky" in load_config(tmp_path / "own.toml").views


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("sparsity.py", r" 1 of 200[^\n]*'1'.*200 of 200[^\n]*\['inf'\]"),
        ("bounds.py", r"inf: global"),
    ],
)
def test_examples(script, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", [script, str(tmp_path / "plot.png")])
    runpy.run_path(str(ROOT / "examples" / script))
    assert re.search(expected, capsys.readouterr().out, re.DOTALL)
    assert (tmp_path / "plot.png").stat().st_size > 10_000
