"""`mklvision benchmark`: compare methods on a public data set."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mklapps.cli.options import Config, Json, Ray
from mklapps.terminal import say, show_progress
from mklvision import MklvisionError
from mklvision.base import check_writable


def voc(
    root: Annotated[Path, Argument(help="One year of a VOCdevkit.")],
    config: Config = None,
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
    ray: Ray = None,
) -> None:
    """Score single views, their average, MKL, names and scikit-learn's baselines on PASCAL VOC."""
    from mklapps.cli.tables import print_benchmark
    from mklvision import on_ray
    from mklvision.evaluation import check_plot_file, plot_benchmark, run_benchmark

    check_plot_file(plot)
    if export is not None:
        check_writable(export)
    powers = [_power(text) for given in p or [] for text in given.split(",")]
    with on_ray(ray):
        results = run_benchmark(
            root, config or "default", train_split, test_split, powers, seed, export, show_progress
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
    except ValueError, ZeroDivisionError:
        pass
    raise MklvisionError(f"--p got {text!r}. Give numbers from 1 to inf, such as 1.125,4/3,2.")
