"""What `train` and `tag` say about a new model. They claim only what its evidence shows."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from mklapps.cli.tables import describe_decisions, new_table
from mklapps.terminal import printable, stdout
from mklvision import Tagger
from mklvision.evaluation import Evaluation, exact_interval
from mklvision.labels import NO, YES, implied_tags
from mklvision.learning import count_parts, false_alarm_interval, percent
from mklvision.model import are_classes


def print_training(tagger: Tagger, console: Console) -> None:
    model = tagger.model
    if model.detector:
        _print_normal(tagger, console)
        return
    expected = tagger.expected_quality() if model.is_sample else None
    checked = {tag: check for tag, check in model.checks.items() if check.asked}
    columns = ["Precision", "Recall"] if expected else ["Precision"] if checked else []
    table = new_table("Tag", "Examples", *columns)
    table.add_column("Relies on")
    examples = dict(zip(model.tags, (model.labels == YES).sum(axis=0).tolist(), strict=True))
    views, name_shares = tagger.view_weights, tagger.name_weights
    for tag in model.tags:
        figures = ["-"] * len(columns)
        if expected:
            q = expected.tags[tag]
            figures = [
                percent(q.precision, q.precision_interval),
                percent(q.recall, q.recall_interval),
            ]
        if tag in checked:
            _, asked, right = checked[tag]
            figures[0] = percent(right / asked, exact_interval(right, asked))
        relies_on = _relies_on(views[tag], name_shares[tag])
        table.add_row(printable(tag), str(examples[tag]), *figures, printable(relies_on))
    console.print(table)

    lines = _expectation(tagger, expected) if expected else []
    if checked:
        lines.append(f"The precision is that of a spot check for: {', '.join(checked)}.")
    fits = zip(model.tags, model.learned.name_fit, strict=True)
    if model.config.names and (misnamed := [t for t, fit in fits if fit < 0.5 and examples[t]]):
        lines.append(
            "The name does not seem to describe the examples, so it counts little or nothing: "
            f"{', '.join(misnamed)}. --describe gives a tag other words."
        )
    possible = _possible_yeses(tagger)
    if never := [tag for tag in model.tags if tag not in possible]:
        lines.append(f"Not yet good enough for a yes: {', '.join(never)}. Add examples.")
    for line in lines:
        console.print(printable(line), soft_wrap=True)


def offer_spot_check(
    tagger: Tagger, saved: Path | None, pictures: Sequence[Path], console: Console
) -> None:
    """Say which yeses have no known precision, and give the command that measures it."""
    model, possible = tagger.model, _possible_yeses(tagger)
    known = {tag for tag, check in model.checks.items() if check.asked}
    if model.is_sample:
        known |= {t for t, q in tagger.expected_quality().tags.items() if q.precision is not None}
    if not (unknown := [tag for tag in model.tags if tag in possible and tag not in known]):
        return
    which = ", ".join(unknown) if known else "the tags"
    limit = (
        f"The examples cannot show how precise {which} will be on other pictures."
        if model.labelled
        else f"Names alone cannot show how precise {which} will be."
    )
    first = "" if saved else "add --save model.mklv, and then "
    places = [*map(str, pictures)] if 0 < len(pictures) <= 3 else ["PICTURES"]
    command = shlex.join(["mklvision", "check", str(saved or "model.mklv"), *places])
    console.print(
        printable(f"{limit} To measure that, {first}answer a random sample of the yeses:"),
        printable(f"  {command} -o check.csv"),
        sep="\n",
        soft_wrap=True,
    )


def print_comparison(before: Evaluation, new: Tagger) -> None:
    model, after = new.model, new.expected_quality()
    headings = ["AP", "Precision", "Recall"] if model.is_sample else ["AP"]
    # With no picture that lacks a tag, every ranking is perfect.
    has_noes = (model.calibration_labels == NO).any(axis=0)
    ranked = [tag for tag, has in zip(model.tags, has_noes, strict=True) if has]
    if not (ranked := [tag for tag in ranked if after.tags[tag].ap is not None]):
        return
    table = new_table("Old → new", *headings)
    for tag in ranked:
        pairs = [
            (getattr(before.tags.get(tag), name, None), getattr(after.tags[tag], name))
            for name in map(str.lower, headings)
        ]
        table.add_row(printable(tag), *(f"{percent(a)} → {percent(b)}" for a, b in pairs))
    stdout.print(table)
    stdout.print("Both models are measured on the same pictures, each scored as if it were new.")
    if not model.is_sample:
        stdout.print("That shows which ranks the labelled pictures better, and no more.")


def _print_normal(tagger: Tagger, console: Console) -> None:
    model, tag = tagger.model, tagger.tags[0]
    good, defects = (int((model.labels == label).sum()) for label in (NO, YES))
    low, high = false_alarm_interval(model)
    table = new_table("Tag", "Good", "Defects", "False alarms")
    table.add_column("Relies on")
    rate = f"{100 * model.config.normal.false_alarms:g}% ({100 * low:.2g}–{100 * high:.2g})"
    relies_on = _relies_on(tagger.view_weights[tag], 0)
    table.add_row(printable(tag), str(good), str(defects), rate, relies_on)
    console.print(table)
    lines = [
        f"The threshold is from {count_parts(model):,} different good pictures held out in turn, "
        "with a 95% interval."
    ]
    if defects:
        quality = tagger.expected_quality().tags[tag]
        found = percent(quality.recall, quality.recall_interval)
        lines.append(f"Of the real defects, held out in turn, it finds {found}.")
    else:
        lines.append("Good pictures cannot show how many defects it finds; `evaluate` can.")
    console.print(*lines, sep="\n", soft_wrap=True)


def _expectation(tagger: Tagger, expected: Evaluation) -> list[str]:
    learned = tagger.model.learned
    lines = [
        f"Expected from {expected.pictures} pictures held out in turn, with 95% intervals.",
        *describe_decisions(expected).splitlines(),
    ]
    if are_classes(tagger.model.labels, tagger.model.tags):
        lines.append(
            "That holds for pictures that show one of these tags. "
            "If yours show other things too, measure it on them with `mklvision check`."
        )
    if learned.cross_validated:
        lines.append(
            f"Cross-validation chose p = {learned.setting.p:.4g}, C = {learned.setting.C:g}."
        )
    if (coverage := learned.coverage.mean()) < 0.9:
        lines.append(
            f"Only about {coverage:.0%} of the true tags seem labelled; the figures allow for it."
        )
    return lines


def _relies_on(views: dict[str, float], name_share: float) -> str:
    main = {view: share for view, share in list(views.items())[:2] if share >= 0.05}
    if name_share < 0.005:
        return ", ".join(f"{view} {share:.0%}" for view, share in main.items()) or (
            "many views" if views else "nothing yet"
        )
    if name_share >= 0.995:
        return "its name 100%"
    detail = f" ({', '.join(main)})" if main else ""
    return f"its name {name_share:.0%}, examples {1 - name_share:.0%}{detail}"


def _possible_yeses(tagger: Tagger) -> set[str]:
    thresholds = zip(tagger.tags, tagger.model.policy.yes, strict=True)
    return implied_tags(tag for tag, threshold in thresholds if threshold <= 1)
