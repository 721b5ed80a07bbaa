"""Results as tables, on stdout."""

from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from mklapps.cli.terminal import printable, stdout
from mklvision import Tagger
from mklvision.evaluation.report import Evaluation

if TYPE_CHECKING:  # it loads scikit-learn, which the other commands do without
    from mklvision.evaluation.voc_benchmark import Results


def print_training(tagger: Tagger) -> None:
    expected, weights = tagger.expected_quality(), tagger.view_weights
    table = _table("Tag", "Examples", "Precision", "Recall")
    table.add_column("Relies on")
    for tag, quality in expected.tags.items():
        main = [f"{view} {share:.0%}" for view, share in weights[tag].items() if share >= 0.05]
        figures = _percent(quality.precision), _percent(quality.recall)
        table.add_row(
            printable(tag), str(quality.examples), *figures, printable(", ".join(main[:3]))
        )
    stdout.print(table)
    learned = tagger.model.learned
    how = (
        "chosen by cross-validation"
        if learned.cross_validated
        else "fixed, or too few examples to choose"
    )
    stdout.print(
        f"Precision and recall of yes are expected values, from {expected.pictures} pictures held "
        f"out in turn.\np = {learned.setting.p:.4g} and C = {learned.setting.C:g}: {how}."
    )


def print_evaluation(evaluation: Evaluation) -> None:
    table = _table("Tag", "Examples", "AP", "Precision", "Recall")
    for tag, q in evaluation.tags.items():
        table.add_row(
            printable(tag), str(q.examples), *map(_percent, (q.ap, q.precision, q.recall))
        )
    stdout.print(table)
    method = "" if evaluation.ap_method == "steps" else f" ({evaluation.ap_method})"
    accuracy = "" if evaluation.accuracy is None else f", accuracy {_percent(evaluation.accuracy)}"
    stdout.print(
        f"mAP{method} {_percent(evaluation.map)}{accuracy}, on {evaluation.pictures} pictures."
    )


def print_benchmark(results: "Results") -> None:
    """Print a row per tag, in blocks of as many methods as fit the terminal."""
    methods, per_block = list(results.ap), max(1, (stdout.width - 16) // 12)
    for first in range(0, len(methods), per_block):
        block = methods[first : first + per_block]
        table = _table("AP", *map(printable, block))
        for tag in results.tags:
            table.add_row(printable(tag), *(_percent(results.ap[m][tag], "") for m in block))
        table.add_section()
        table.add_row("mean", *(_percent(results.mean(m), "") for m in block))
        stdout.print(table)
    stdout.print(f"Average precision: {results.ap_method}. Chosen on the training split:")
    for method, settings in results.chosen.items():
        stdout.print(f"  {printable(method)}: {settings}")


def _table(name: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(name, overflow="fold")
    for figure in figures:
        table.add_column(figure, justify="right", overflow="fold")
    return table


def _percent(value: float | None, unit: str = "%") -> str:
    return "-" if value is None else f"{100 * value:.1f}{unit}"
