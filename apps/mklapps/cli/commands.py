"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

import typer

from mklapps.cli import studio
from mklapps.cli.annotate import annotate
from mklapps.cli.benchmark import voc
from mklapps.cli.demo import demo
from mklapps.cli.evaluate import evaluate
from mklapps.cli.inspect import inspect
from mklapps.cli.prune import prune
from mklapps.cli.search import search
from mklapps.cli.train import train
from mklapps.cli.undo import undo

app = typer.Typer(
    help="Learn your own tags from example pictures, and tag the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
benchmarks = typer.Typer(help="Compare methods on a public data set.", no_args_is_help=True)

for command in (demo, studio.app, inspect, train, annotate, evaluate, search, prune, undo):
    app.command()(command)
benchmarks.command()(voc)
app.add_typer(benchmarks, name="benchmark")
