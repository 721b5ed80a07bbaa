"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mklapps.cli.terminal import say, show_progress
from mklvision import MklvisionError
from mklvision.files import check_writable

app = typer.Typer(
    help="Learn your own tags from example pictures, and tag the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
benchmarks = typer.Typer(help="Compare methods on a public data set.", no_args_is_help=True)

Data = Annotated[Path, Argument(help="A folder with one folder per tag, or a VOCdevkit folder.")]
Model = Annotated[Path, Argument(help="A model file from `train`.")]
Config = Annotated[
    str, Option(metavar="PRESET|FILE", help="default, classic, accurate, or your own TOML file.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill.")] = Path(
        "mklvision-demo"
    ),
) -> None:
    """Make a small picture set, train, and draw the tags of new pictures. No download."""
    from mklapps.cli.tables import print_evaluation
    from mklvision.demo import run_demo

    print_evaluation(run_demo(output, show_progress))
    say(f"Open {output / 'contact-sheet.jpg'} to see the tags. The model is beside it.")


@app.command()
def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    config: Config = "default",
    split: Annotated[
        str | None, Option(help="The split to learn from.", show_default="train")
    ] = None,
) -> None:
    """Learn tags from example pictures."""
    from mklapps.cli.tables import print_training
    from mklvision import Tagger
    from mklvision.tagger.storage import check_model_path

    check_model_path(output)
    tagger = Tagger.train(data, config, split=split, progress=show_progress)
    tagger.save(output)
    print_training(tagger)
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")


@app.command()
def annotate(
    model: Model,
    pictures: Annotated[list[Path], Argument(help="Picture files, or folders to search.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .csv or .jsonl file.", show_default="CSV on stdout"),
    ] = None,
    with_no: Annotated[bool, Option("--all", help="Also write the tags that got a no.")] = False,
) -> None:
    """Tag pictures."""
    from mklvision import Tagger, write_annotations
    from mklvision.outputs import rows_of, write_csv
    from mklvision.tagger.annotation import Tally, count_pictures

    tagger, tally = Tagger.load(model), Tally()
    total = count_pictures(pictures)
    annotations = tally.count(tagger.stream(pictures))
    if output is not None or not sys.stdout.isatty():  # a bar would overwrite rows on the screen
        annotations = show_progress(annotations, "Tagging pictures", total)
    if output is None:
        write_csv(rows_of(annotations, with_no), sys.stdout)
    else:
        write_annotations(annotations, output, with_no)
    say(
        f"Read {tally.read} pictures: {tally.tagged} tagged, {tally.to_review} to review."
        + (f" Skipped {tally.skipped}, listed above." if tally.skipped else "")
    )


@app.command()
def evaluate(
    model: Model,
    data: Data,
    split: Annotated[
        str | None, Option(help="The split to score.", show_default="val or test")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a model on labelled pictures that it was not trained on."""
    from mklapps.cli.tables import print_evaluation
    from mklvision import Tagger

    evaluation = Tagger.load(model).evaluate(data, split=split, progress=show_progress)
    if as_json:
        print(json.dumps(asdict(evaluation), indent=2))
    else:
        print_evaluation(evaluation)


app.add_typer(benchmarks, name="benchmark")


@benchmarks.command()
def voc(
    root: Annotated[Path, Argument(help="One year of a VOCdevkit.")],
    config: Config = "default",
    train_split: Annotated[str, Option(help="The split to learn from.")] = "train",
    test_split: Annotated[str, Option(help="The split to score.")] = "val",
    p: Annotated[
        list[str] | None,
        Option("--p", "-p", help="Values of p to show too, such as 1.125,4/3,2.", metavar="P,..."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="For the folds and the baselines.")] = 0,
    plot: Annotated[Path, Option(help="The plot to write: .png, .svg or .pdf.")] = Path(
        "voc-benchmark.png"
    ),
    export: Annotated[
        Path | None, Option(help="A .npz file for the kernels, labels and scores.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score single views, their average, MKL and scikit-learn's baselines on PASCAL VOC."""
    from mklapps.cli.tables import print_benchmark
    from mklvision.evaluation.plots import check_plot_file, plot_benchmark
    from mklvision.evaluation.voc_benchmark import run_benchmark

    check_plot_file(plot)
    if export is not None:
        check_writable(export)
    powers = [_power(text) for given in p or [] for text in given.split(",")]
    results = run_benchmark(
        root, config, train_split, test_split, powers, seed, export, show_progress
    )
    if as_json:
        print(
            json.dumps(
                asdict(results) | {"map": {m: results.mean(m) for m in results.ap}}, indent=2
            )
        )
    else:
        print_benchmark(results)
    plot_benchmark(results, plot)
    say(f"Wrote {plot}.")


def _power(text: str) -> float:
    above, _, below = text.partition("/")
    try:
        if (value := float(above) / float(below or 1)) >= 1:
            return value
    except (ValueError, ZeroDivisionError):
        pass
    raise MklvisionError(f"--p got {text!r}. Give numbers from 1 to inf, such as 1.125,4/3,2.")
