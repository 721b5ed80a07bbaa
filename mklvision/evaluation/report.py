"""An evaluation as one web page, which needs no other file and runs no script."""

import base64
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from mklkernels.arrays import Bools, Floats
from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache
from mklvision.base.errors import UnreadablePicture
from mklvision.base.files import replacing
from mklvision.evaluation.quality import Evaluation, Trial
from mklvision.evaluation.suspects import suspect_labels
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.boxes import in_shares
from mklvision.learning.collection import find_examples
from mklvision.learning.metrics import Interval, percent, precision_curve, wilson
from mklvision.model.decisions import WORDS
from mklvision.model.located import Located
from mklvision.model.locating import locate_pictures
from mklvision.model.model import Model
from mklvision.pictures.decoding import as_jpeg, read_pixels
from mklvision.pictures.overlay import Layer, overlay

_MISTAKES, _SUSPECTS = 6, 36
_THUMBNAIL_PIXELS = 220 * 165
_EDGES = (0.05, 0.2, 0.5, 0.8, 0.95)


class _Card(NamedTuple):
    path: Path | None
    caption: str
    tag: str = ""
    """The one whose map is drawn."""


def write_report(
    model: Model, trial: Trial, evaluation: Evaluation, path: Path, cache: Cache
) -> None:
    probabilities = model.probabilities(trial.scores)
    decisions = model.policy.decide(probabilities, trial.too_far)
    weights, name_shares = model.view_weights, model.name_weights
    sections: list[dict[str, Any]] = []
    for t, tag in enumerate(model.tags):
        p, labels, said = probabilities[:, t], trial.labels[:, t], decisions[:, t]
        known = labels != UNKNOWN

        def cards(rows: Any, p: Floats = p, said: Any = said, tag: str = tag) -> list[_Card]:
            return [
                _Card(trial.paths[i], f"{p[i]:.0%}, {WORDS[said[i]]}", tag)
                for i in rows[:_MISTAKES]
            ]

        order = np.argsort(p, kind="stable")
        sections.append(
            {
                "tag": tag,
                "quality": evaluation.tags[tag],
                "curve": _curve(trial.scores[known, t], labels[known] == YES),
                "calibration": _reliability(p[known], labels[known] == YES),
                "weights": weights[tag],
                "name_share": name_shares[tag],
                "wrong": cards(order[((labels == NO) & (said != NO))[order]][::-1]),
                "missed": cards(order[((labels == YES) & (said != YES))[order]]),
            }
        )
    suspects = suspect_labels(model, _SUSPECTS)
    places = find_examples({suspect.digest for suspect in suspects})
    words = {YES: "labelled {}", NO: "labelled as no {}", UNKNOWN: "not labelled {}"}
    doubted = [
        _Card(
            places.get(s.digest),
            f"{words[s.label].format(s.tag)}; the model says {s.probability:.0%}",
        )
        for s in suspects
    ]
    shown = [card for section in sections for kind in ("wrong", "missed") for card in section[kind]]
    keys = list({(card.path, card.tag) for card in (*shown, *doubted) if card.path})
    layers = _layers(model, [(path, tag) for path, tag in keys if tag], cache)
    pictures = thread_map(lambda key: _inline(key[0], layers.get(key)), keys)

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = percent
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    page = environment.from_string(template).render(
        evaluation=evaluation,
        goals=model.config.decisions,
        sections=sections,
        suspects=doubted,
        has_examples=bool(model.labelled),
        has_maps=bool(layers),
        thumbnails=dict(zip(keys, pictures, strict=True)),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", "backslashreplace")


def _curve(scores: Floats, positive: Bools) -> list[tuple[float, float]]:
    """Return (recall, precision) at up to 200 points."""
    if not positive.any():
        return []
    found, precision = precision_curve(scores, positive)
    rising = np.flatnonzero(np.diff(found, prepend=0))
    rows = rising[np.unique(np.linspace(0, len(rising) - 1, 200).astype(int))]
    return [(0, precision[rows[0]]), *zip(found[rows] / found[-1], precision[rows], strict=True)]


def _reliability(
    probabilities: Floats, positive: Bools
) -> list[tuple[float, float, Interval, int]]:
    """Return each band's mean probability, its true share with the interval, and its size."""
    bands = np.digitize(probabilities, _EDGES)
    points = []
    for inside in (bands == band for band in np.unique(bands)):
        true, n = float(positive[inside].mean()), int(inside.sum())
        points.append((float(probabilities[inside].mean()), true, wilson(true, n), n))
    return points


def _layers(
    model: Model, wanted: list[tuple[Path, str]], cache: Cache
) -> dict[tuple[Path, str], Layer]:
    """Return the map and the boxes for each of these pictures and tags, if the model has maps."""
    if model.locator is None or not (paths := list({path for path, _ in wanted})):
        return {}
    results = dict(zip(paths, locate_pictures(model, paths, cache, True), strict=True))
    return {(path, tag): _layer(results[path], tag) for path, tag in wanted if results[path].maps}


def _layer(located: Located, tag: str) -> Layer:
    boxes = [(in_shares(f.box, located.size), "") for f in located.detections if f.tag == tag]
    return Layer(located.maps[tag], boxes).stretched()


def _inline(path: Path, layer: Layer | None) -> str | None:
    with suppress(UnreadablePicture):
        pixels = overlay(read_pixels(path, _THUMBNAIL_PIXELS), [layer] if layer else [])
        return base64.b64encode(as_jpeg(pixels)).decode()
    return None
