"""The example package, laid out as an installer would."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin"


def test_a_view_and_a_kernel_from_another_package(folders, run, tmp_path):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    (info := tmp_path / "mklvision_sharpness-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {target}\n"
            for group, points in project["entry-points"].items()
            for name, target in points.items()
        )
    )
    module = Path(shutil.copy(EXAMPLE / "mklvision_sharpness.py", tmp_path))
    script = f"""
from mklvision import Tagger, load_config
from mklkernels import MKLClassifier
config = load_config({str(EXAMPLE / "sharp.toml")!r}).with_views(["sharp"])
Tagger.train({str(folders)!r}, config).save("m.mklv")
print(Tagger.load("m.mklv").evaluate({str(folders)!r}).accuracy)
model = MKLClassifier([("x", "laplacian", [0])]).fit([[0], [1], [5], [6]], [0, 0, 1, 1])
print(*model.predict([[2], [4]]))
"""

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    assert (done := python("-c", script)).stdout.split() == ["1.0", "0", "1"], done.stderr
    assert "install that package" in run("annotate", tmp_path / "m.mklv", folders, status=1).err
    module.write_text("import a_module_that_is_missing")
    said = python("-m", "mklapps", "annotate", "m.mklv", folders).stderr
    assert "a_module_that_is_missing" in said and "Traceback" not in said
