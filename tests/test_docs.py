"""The examples in the docs run as they are written."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from mklvision import load_config
from mklvision.demo.scenes import write_scenes

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/kernels.md", "docs/tagging.md", "docs/app.md"])
def test_python(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_scenes(tmp_path / "mklvision-demo" / "pictures", 30, 8)
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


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
