"""Searching 100,000 indexed pictures against annotating 10 new ones, by command and by library.

The 100,000 files are links to 1,000 photos, as describing that many would take over an hour. Each
has its own index entry, so only the count of distinct views in the cache is smaller than in life.
Also: how many of the ten nearest by the whole kernel are among the sketches' best twenty, and how
many of the best for some words are among the candidates.
"""

import os
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np

from common import MKLVISION, arguments, empty_cache, run, seconds
from mklvision import Tagger, read_dataset
from mklvision.base.cache import Cache
from mklvision.pictures.identity import signature
from mklvision.search import WordIndex
from mklvision.search.stored import CHUNK, EntryStore

given = arguments(__doc__, voc="one year of a VOCdevkit", model="a model of the default preset")
photos, tagger = read_dataset(given.voc, "val").pictures, Tagger.load(given.model)
with empty_cache() as folder:
    (folder / "own").mkdir()
    originals = [shutil.copy(photo, folder / "own") for photo in photos[:1000]]
    index, cache = tagger.index(folder / "own"), Cache()
    index.with_text("anything")
    paths = [folder / "all" / str(i // 1000) / f"{i}.jpg" for i in range(100_000)]
    for i, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(originals[i % 1000], path)
    for kind, opened in (("outputs/", index), ("words/", index._words)):
        store = EntryStore(cache.keys(kind)[0].rpartition("/")[0] + "/", cache)
        entries = opened._listing.entries
        rows = {Path(path): row for row, path in enumerate(entries.paths)}
        for first in range(0, len(paths), CHUNK):
            some = paths[first : first + CHUNK]
            copies = entries.take([rows[Path(originals[int(path.stem) % 1000])] for path in some])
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
    phrases = (f"a {colour} {tag}" for tag in tagger.tags for colour in ("red", "blue", "white"))
    times = [command("search", everything, "--text", next(phrases)) for _ in range(3)]
    print("  by new words", min(times))
    print("  by words that were seen", command("search", everything, "--text", "anything"))
    print("library: annotate 10", seconds(lambda: tagger.annotate(ten()), 3))
    print("  opening the index", seconds(lambda: tagger.index(everything), 3))
    large = tagger.index(everything)
    print("  by tag", seconds(lambda: large.with_tag(tag), 3))
    print("  by example", seconds(lambda: large.like(next(new)), 3))
    print("  opening the word index", seconds(lambda: WordIndex.of(everything), 3))
    large.with_text("anything")
    print("  by new words", seconds(lambda: large.with_text(next(phrases)), 3))
    print("  by words that were seen", seconds(lambda: large.with_text("anything"), 3))

    found = []
    for example in ten() + ten():
        best = {hit.path for hit in index.like(example, 1000)[:10]}
        with patch("mklvision.search.likeness._CANDIDATES", 20):
            found.append(len(best & {hit.path for hit in index.like(example, 10)}))
    print("of the ten nearest among 1,000, 20 candidates hold", np.mean(found))

    found = []
    for words in (*tagger.tags, "helmet", "sunglasses", "cup", "lamp", "candle", "flag", "clock"):
        best = {hit.path for hit in index.with_text(words, 1000)[:5]}
        with patch("mklvision.search.words._CANDIDATES", 25):
            found.append(len(best & {hit.path for hit in index.with_text(words, 5)}))
    print("of the five best for words among 1,000, 25 candidates hold", np.mean(found))
