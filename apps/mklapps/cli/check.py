"""`mklvision check`: measure the yeses' precision by a random sample of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mklapps.cli.options import Model, Pictures, Ray
from mklapps.terminal import printable, say, show_progress, stdout
from mklvision import MklvisionError
from mklvision.base import counted

if TYPE_CHECKING:
    from mklvision.evaluation import SpotChecks, TagCheck


def check(
    model: Model,
    pictures: Pictures,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv file for the questions and your answers.")
    ],
    size: Annotated[
        int, Option("--size", "-n", min=1, help="How many yeses of each tag to ask about.")
    ] = 30,
    tags: Annotated[
        list[str] | None, Option(metavar="TAG,...", help="Check only these; * matches anything.")
    ] = None,
    ray: Ray = None,
) -> None:
    """Measure how often a yes is right: answer a random sample, and run this again."""
    from mklvision import Tagger
    from mklvision.model import check_model_path, is_bundle

    old = Tagger.load(model)
    check_model_path(model)
    if output.exists() and output.samefile(model):
        raise MklvisionError(f"{output} is the model. Name another file, such as check.csv.")
    new, found = old.spot_check(
        pictures, output, size=size, tags=tags or (), progress=show_progress, ray=ray
    )
    if changed := new.model.checks != old.model.checks:
        new.save(model, bundle=is_bundle(model))
    _print_checks(found)
    if changed:
        say(f"Stored the results in {model}.")
    if any(check.raised_to is not None for check in found.tags.values()):
        say("Run `mklvision annotate` again, to tag with the new thresholds.")
    if found.questions:
        say(
            f"Wrote {counted(len(found.questions), 'question')} to {output}. In every row, change "
            "review to yes or no. Then run this command again."
        )


def _print_checks(found: SpotChecks) -> None:
    from mklapps.cli.tables import new_table
    from mklvision.learning import percent

    table, lines = new_table("Tag", "Yeses", "Answered", "Right", "Precision"), []
    for tag, c in found.tags.items():
        figures = ["-", "-"]
        if c.right is not None:
            whole = f"{percent(c.precision)} (all)"
            figures = [str(c.right), whole if c.is_whole else percent(c.precision, c.interval)]
        answered = f"{c.answered} of {c.asked}" if c.asked else "-"
        table.add_row(printable(tag), str(c.yeses), answered, *figures)
        if c.raised_to is not None:
            again = any(tag in question.decisions for question in found.questions)
            lines.append(printable(_describe_raise(tag, c, again)))
    stdout.print(table)
    if any(c.right is not None and not c.is_whole for c in found.tags.values()):
        lines.insert(0, "Brackets hold exact 95% intervals, for the yeses among these pictures.")
    if any(c.right is not None and c.is_whole for c in found.tags.values()):
        lines.insert(0, "(all): you answered every yes among these pictures, so that is exact.")
    if not any(c.yeses for c in found.tags.values()):
        lines.append("Nothing to check: the model gives no yes here, besides its own examples.")
    if any(0 < c.answered < c.asked for c in found.tags.values()):
        lines.append("A sample counts once all of it is answered, so that no choice can bias it.")
    for line in lines:
        stdout.print(line, soft_wrap=True)


def _describe_raise(tag: str, check: TagCheck, is_asked_again: bool) -> str:
    short = f"{tag} falls short of a precision of {check.goal:g}"
    if check.raised_to is None or check.raised_to > 1:
        return f"{short} at every threshold, so its yeses become reviews. Add examples."
    rest = "A new sample measures that." if is_asked_again else "Other pictures can measure that."
    return (
        f"{short}, so a yes now needs a probability of {check.raised_to:.6g}, and the others "
        f"become reviews. {rest}"
    )
