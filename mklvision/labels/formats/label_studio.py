"""Label Studio's JSON export: tasks, each with a picture and its annotations."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.formats.label_studio_shapes import (
    result_frame,
    result_geometry,
    shows_an_area,
)
from mklvision.labels.hierarchy import SEPARATOR, implied_tags, nested, tidy
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.regions import Region
from mklvision.pictures.finding import is_picture


def read_label_studio(content: Any, path: Path, options: ReadOptions) -> ParsedLabels | None:
    tasks = content if isinstance(content, list) else [content]
    if not tasks or not isinstance(tasks[0], dict) or not isinstance(tasks[0].get("data"), dict):
        return None
    parsed, waiting = ParsedLabels(path, "Label Studio", complete=True), 0
    source = str(path)
    for number, task in enumerate(tasks, 1):
        place = f"task {task.get('id', number)}"
        if not (voters := voters_on(task)):
            waiting += 1
            parsed.model_tags += sum(len(_tags(annotation)) for annotation in _submitted(task))
            continue
        entry = parsed.entry(_picture(task["data"], path, place, options), place)
        entry.group = str(task["data"].get(options.get("group"), ""))
        for tag, votes in Counter(tag for voter in voters for tag in _tags(voter)).items():
            parsed.declared.append(tag)
            if (label := majority(votes, len(voters))) != NO:
                entry.set_label(tag, label)
        for region in regions_by(voters, f"{source}, {place}"):
            if entry.labels.get(tidy(region.tag)) == YES:
                entry.add_region(region)
    parsed.declared = sorted(set(parsed.declared))
    if waiting:
        parsed.notices.append(f"Left out {waiting} tasks that no person has annotated.")
    return parsed


def voters_on(task: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the annotations that count: the ground truth, or else all that people made."""
    by_people = [a for a in _submitted(task) if not _is_copied_prediction(a)]
    return [a for a in by_people if a.get("ground_truth")] or by_people


def regions_by(
    voters: list[dict[str, Any]], place: str,
    tags_of: Callable[[dict[str, Any]], Iterable[str]] = lambda result: tags_in(result["value"]),
) -> list[Region]:  # fmt: skip
    """Return each tag's regions from the last of these annotations in which a person drew any.

    A predicted region that was only submitted is still the model's. Beside a person's, it stays as
    a difficult one, so that its object does not count as background.
    """
    regions: dict[str, list[Region]] = {}
    for voter in voters:
        own: dict[str, list[Region]] = {}
        for result in voter["result"]:
            if shows_an_area(value := result.get("value")):
                geometry = result_geometry(value, frame := result_frame(result))
                untouched = result.get("origin") == "prediction"
                for tag in tags_of(result):
                    own.setdefault(tag, []).append(Region(tag, place, frame, *geometry, untouched))
        regions |= {tag: each for tag, each in own.items() if not all(r.difficult for r in each)}
    return [region for own in regions.values() for region in own]


def regions_in_cell(cell: str, place: str) -> list[Region]:
    """Return the regions in a cell of a JSON-MIN or CSV export, which lists the results' values."""
    try:
        values = json.loads(cell) if "original_width" in cell else []
        return regions_by([{"result": [value | {"value": value} for value in values]}], place)
    except ValueError, TypeError, RecursionError:
        return []


def majority(votes: int, voters: int) -> int:
    return YES if 2 * votes > voters else NO if 2 * votes < voters else UNKNOWN


def _submitted(task: dict[str, Any]) -> list[dict[str, Any]]:
    return [a for a in task.get("annotations") or () if not a.get("was_cancelled")]


def tags_in(value: Any) -> Iterator[str]:
    """Yield the tags in a result's value: choices, a taxonomy's paths, or a region's labels."""
    if isinstance(value, list):
        for item in value:
            yield from tags_in(item)
    elif isinstance(value, dict):
        for kind, chosen in value.items():
            if kind in ("choices", "taxonomy") or kind.endswith("labels"):
                for choice in chosen:
                    yield nested(choice) if isinstance(choice, list) else str(choice)
    elif value is not None:
        yield str(value)


def _tags(annotation: dict[str, Any]) -> set[str]:
    named = {tag for result in annotation["result"] for tag in tags_in(result.get("value"))}
    return implied_tags(named) if SEPARATOR in "".join(named) else named


def _is_copied_prediction(annotation: dict[str, Any]) -> bool:
    """Tell an annotation that was made from a prediction in bulk, which nobody looked at."""
    results = annotation["result"]
    untouched = results and all(result.get("origin") == "prediction" for result in results)
    return bool(annotation.get("parent_prediction") or untouched) and not annotation.get(
        "lead_time"
    )


def _picture(data: dict[str, Any], path: Path, place: str, options: ReadOptions) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    pictures = [key for key, value in texts.items() if is_picture(value.partition("?X")[0])]
    if "picture_column" in options:
        pictures = [key for key in texts if key == options["picture_column"]]
    elif "image" in texts or len(texts) == 1:
        pictures = ["image"] if "image" in texts else list(texts)
    if len(pictures) != 1:
        raise MklvisionError(
            f"{path}, {place}: it is not clear which of {', '.join(data)} is the picture. "
            "Name it with --picture-column."
        )
    return texts[pictures[0]].strip()
