"""Searching 100,000 indexed pictures against annotating 10 new ones, by command and by library.

The 100,000 files are links to 1,000 photos, as describing that many would take over an hour. Each
has its own index entry, so only the count of distinct views in the cache is smaller than in life.
Also: how many of the ten nearest by the whole kernel are among the sketches' best twenty.
"""

import os
import shutil
from unittest.mock import patch

import numpy as np

from common import MKLVISION, arguments, empty_cache, run, seconds
from mklvision import Tagger, read_dataset
from mklvision.base.cache import Cache
from mklvision.pictures.identity import signature
from mklvision.search.stored import CHUNK, IndexStore

given = arguments(__doc__, voc="one year of a VOCdevkit", model="a model of the default preset")
photos, tagger = read_dataset(given.voc, "val").pictures, Tagger.load(given.model)
with empty_cache() as folder:
    (folder / "own").mkdir()
    originals = [shutil.copy(photo, folder / "own") for photo in photos[:1000]]
    index, store = tagger.index(folder / "own"), IndexStore(tagger.model, Cache())
    entries, rows = store.load()
    paths = [folder / "all" / str(i // 1000) / f"{i}.jpg" for i in range(100_000)]
    for i, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(originals[i % 1000], path)
    for first in range(0, len(paths), CHUNK):
        some = paths[first : first + CHUNK]
        copies = entries.take([rows[originals[int(path.stem) % 1000]] for path in some])
        marks = np.array([signature(path.stat()) for path in some])
        store.put(copies._replace(paths=list(map(str, some)), signatures=marks))

    new, tag, everything = iter(photos[1000:]), tagger.tags[0], folder / "all"

    def ten() -> list:
        return [next(new) for _ in range(10)]

    def command(*words: object) -> float:
        return run(*MKLVISION, words[0], given.model, *words[1:])[0]

    print("command: annotate 10", min(command("annotate", *ten()) for _ in range(3)))
    print("  by tag", min(command("search", everything, "--tag", tag) for _ in range(3)))
    print("  by example", min(command("search", everything, "--like", next(new)) for _ in range(3)))
    print("  by one of them", min(command("search", everything, "--like", p) for p in paths[:3]))
    print("library: annotate 10", seconds(lambda: tagger.annotate(ten()), 3))
    print("  opening the index", seconds(lambda: tagger.index(everything), 3))
    large = tagger.index(everything)
    print("  by tag", seconds(lambda: large.with_tag(tag), 3))
    print("  by example", seconds(lambda: large.like(next(new)), 3))

    found = []
    for example in ten() + ten():
        best = {hit.path for hit in index.like(example, 1000)[:10]}
        with patch("mklvision.search.index._CANDIDATES", 20):
            found.append(len(best & {hit.path for hit in index.like(example, 10)}))
    print("of the ten nearest among 1,000, 20 candidates hold", np.mean(found))
