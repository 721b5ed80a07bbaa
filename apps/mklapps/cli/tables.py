"""Results as tables, on stdout."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from mklapps.terminal import printable, stdout
from mklvision.learning import percent

if TYPE_CHECKING:  # they load Numba and scikit-learn, which `inspect` does without
    from mklvision.evaluation import Evaluation, PlaceEvaluation, Results
    from mklvision.labels import Inspection
    from mklvision.pruning import Pruning

_MOST_TAGS, _MOST_LINES = 200, 10


def print_evaluation(e: Evaluation) -> None:
    table = new_table("Tag", "Examples", "AP", "Precision", "Recall")
    for tag, q in e.tags.items():
        figures = (
            (q.ap, q.ap_interval),
            (q.precision, q.precision_interval),
            (q.recall, q.recall_interval),
        )
        table.add_row(printable(tag), str(q.examples), *(percent(*figure) for figure in figures))
    stdout.print(table)
    method = "" if e.ap_method == "steps" else f" ({e.ap_method})"
    accuracy = (
        "" if e.accuracy is None else f", accuracy {percent(e.accuracy, e.accuracy_interval)}"
    )
    first, *others = e.tags.values()
    auroc = "" if others or first.auroc is None else f", AUROC {first.auroc:.3f}"
    stdout.print(
        f"mAP{method} {percent(e.map, e.map_interval)}{accuracy}{auroc}, on {e.pictures} pictures."
    )
    stdout.print(
        describe_decisions(e) + (f" {e.unfamiliar} are unfamiliar." if e.unfamiliar else "")
    )
    if e.places:
        stdout.print()
        print_places(e.places)


def print_places(places: PlaceEvaluation) -> None:
    table = new_table("Tag", "Boxes", "Pointing", "CorLoc", "Detection AP")
    for tag, q in places.tags.items():
        figures = (q.pointing, q.pointing_interval), (q.corloc, q.corloc_interval), (q.ap, None)
        table.add_row(printable(tag), str(q.boxes), *(percent(*figure) for figure in figures))
    stdout.print(table)
    stdout.print(
        f"Places, on {places.pictures} pictures: pointing "
        f"{percent(places.pointing, places.pointing_interval)}, CorLoc "
        f"{percent(places.corloc, places.corloc_interval)}.\nDetection AP at an overlap of 0.5: "
        f"{percent(places.ap)}."
    )


def describe_decisions(e: Evaluation) -> str:
    return (
        f"Yes: precision {percent(e.precision, e.precision_interval)}, recall "
        f"{percent(e.recall, e.recall_interval)}.\nWith review: recall "
        f"{percent(e.recall_with_review)}, for looking at {e.to_review:.0%} of the pictures."
    )


def print_pruning(pruning: Pruning) -> None:
    whole = pruning.steps[0]
    table = new_table("Step", pruning.measure, "ms a picture", "Speed")
    table.add_column("Views")
    for step in pruning.steps:
        gone = [name for name in whole.views if name not in step.views]
        views = (
            f"all but {', '.join(gone)}" if len(gone) < len(step.views) else ", ".join(step.views)
        )
        table.add_row(
            "start" if step is whole else "kept" if step.kept else "too weak",
            percent(step.accuracy),
            f"{1000 * step.seconds:.1f}",
            f"{whole.seconds / step.seconds:.1f}x",
            printable(views if gone else "all") + f"; 1 patch in {step.every}" * (step.every > 1),
        )
    stdout.print(table)
    stdout.print("Accuracy is cross-validated. Times are for one core of this machine.")


def print_inspection(found: Inspection) -> None:
    has_boxes = any(found.boxes.values())
    table = new_table("Tag", "Yes", "No", "Unknown", *["Boxes"] * has_boxes)
    tags = sorted(found.tags, key=lambda tag: -found.tags[tag])
    for tag in sorted(tags[:_MOST_TAGS], key=str.casefold):
        yes, no = found.tags[tag], found.negatives[tag]
        counts = yes, no, found.pictures - yes - no, *[found.boxes[tag]] * has_boxes
        table.add_row(printable(tag), *map(str, counts))
    stdout.print(table)
    lines = [f"{found.pictures} pictures and {len(tags)} tags, read as {found.format}."]
    if has_boxes:
        lines.append(f"They have {sum(found.boxes.values())} boxes.")
    if tags[_MOST_TAGS:]:
        lines.append(f"These are the {_MOST_TAGS} commonest tags; --json lists all.")
    if found.split is not None:
        sizes = ", ".join(f"{name} ({count})" for name, count in sorted(found.splits.items()))
        lines.append(f"This is the split {found.split}{sizes and ', of '}{sizes}.")
    lines.append(f"A tag that a picture lacks is {'a no' if found.complete else 'unknown'}.")
    if not found.complete and not found.answers_only:
        lines[-1] += " Training presumes a no, with caution."
    if found.model_tags:
        lines.append(f"{found.model_tags} tags are a model's, and are not learned from.")
    lists = {
        "Missing pictures": [f"{m['where']}: {m['name']}" for m in found.missing],
        "Unreadable pictures": [f"{u['name']}: {u['reason']}" for u in found.unreadable],
        "Copies, counted once": [" = ".join(group) for group in found.duplicates],
        "Spellings taken as one tag": [", ".join(group) for group in found.merged_tags],
        "Tags that differ only in case or spacing": [", ".join(g) for g in found.similar_tags],
        "Notices": found.notices,
    }
    for title, items in lists.items():
        if items:
            lines += [f"{title}: {len(items)}", *(f"  {item}" for item in items[:_MOST_LINES])]
            lines += ["  … --json lists all"] * (len(items) > _MOST_LINES)
    stdout.print("\n".join(map(printable, lines)), soft_wrap=True)


def print_benchmark(results: Results) -> None:
    """Print a row per tag, in blocks of as many methods as fit the terminal."""
    methods, per_block = list(results.ap), max(1, (stdout.width - 16) // 12)
    for first in range(0, len(methods), per_block):
        block = methods[first : first + per_block]
        table = new_table("AP", *map(printable, block))
        for tag in results.tags:
            table.add_row(printable(tag), *(f"{100 * results.ap[m][tag]:.1f}" for m in block))
        table.add_section()
        table.add_row("mean", *(f"{100 * results.mean(m):.1f}" for m in block))
        stdout.print(table)
    stdout.print(f"Average precision: {results.ap_method}. Chosen on the training split:")
    for method, settings in results.chosen.items():
        stdout.print(f"  {printable(method)}: {settings}")


def print_records(records: Sequence[Mapping[str, object]]) -> None:
    """Print a row for each record, and a column for each of their keys."""
    table = new_table(next(iter(records[0])).capitalize())
    for key in list(records[0])[1:]:
        table.add_column(key.capitalize(), overflow="fold")
    for record in records:
        cells = ("yes" if v is True else "" if not v else str(v) for v in record.values())
        table.add_row(*map(printable, cells))
    stdout.print(table)


def new_table(name: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(name, overflow="fold")
    for figure in figures:
        table.add_column(figure, justify="right", overflow="fold")
    return table
