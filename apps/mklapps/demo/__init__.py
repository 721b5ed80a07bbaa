"""The whole job on pictures that need no download."""

from pathlib import Path

from mklapps.demo.scenes import write_scenes
from mklapps.demo.sheet import contact_sheet
from mklvision import MklvisionError, Tagger, read_dataset, write_annotations
from mklvision.base import Progress, data_folder, replacing, silent
from mklvision.evaluation import Evaluation
from mklvision.labels import YES

_NOTE = """Made by `mklvision demo`, which rewrites this folder when it runs again.
The pictures are collages of scikit-image's sample photos; `skimage.data` credits each.
"""


def demo_pictures() -> Path:
    """Return a folder of unlabelled collages for the app, made on first use."""
    home = data_folder() / "demo"
    if not (note := home / "about-this-demo.txt").exists():
        write_scenes(home, 300, 0)
        note.write_text(_NOTE, "utf-8")
    return home / "JPEGImages" / "train"


def run_demo(folder: Path, progress: Progress = silent) -> Evaluation:
    """Fill `folder` with `pictures`, `model.mklv`, `tags.csv` and `contact-sheet.jpg`."""
    note, data = folder / "about-this-demo.txt", folder / "pictures"
    model_file, tags_file, sheet_file = (
        folder / n for n in ("model.mklv", "tags.csv", "contact-sheet.jpg")
    )
    for path in (data, model_file, tags_file, sheet_file):
        if path.exists() and not note.exists():
            raise MklvisionError(f"The demo would overwrite {path}. Choose another folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    note.write_text(_NOTE, "utf-8")
    write_scenes(data)

    tagger = Tagger.train(data, "classic", progress=progress)
    tagger.save(model_file)
    test = read_dataset(data, "val")
    annotations = list(
        progress(tagger.stream(test.pictures), "Tagging pictures", len(test.pictures))
    )
    write_annotations(annotations, tags_file)
    truths = [
        {tag for tag, label in zip(test.tags, row, strict=True) if label == YES}
        for row in test.labels
    ]
    with replacing(sheet_file) as temporary:
        contact_sheet(annotations, truths).save(temporary, "JPEG", quality=88)
    return tagger.evaluate(test)
