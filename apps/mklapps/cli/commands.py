"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

from collections.abc import Callable

import typer

from mklapps.cli import answers, label_studio, studio
from mklapps.cli.annotate import annotate
from mklapps.cli.benchmark import voc
from mklapps.cli.check import check
from mklapps.cli.demo import demo
from mklapps.cli.evaluate import evaluate
from mklapps.cli.inspect import inspect
from mklapps.cli.locate import locate
from mklapps.cli.options import runs_networks
from mklapps.cli.plugins import cvat, fiftyone
from mklapps.cli.prune import prune
from mklapps.cli.search import search
from mklapps.cli.serve import bundle, serve
from mklapps.cli.tag import tag
from mklapps.cli.train import train
from mklapps.cli.undo import undo

app = typer.Typer(
    help="Tag pictures with your own tags, from their names or from examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
benchmarks = typer.Typer(help="Compare methods on a public data set.", no_args_is_help=True)
history = typer.Typer(help="List, undo and forget people's answers.", no_args_is_help=True)
projects = typer.Typer(
    help="Work with a Label Studio project. Put its token in LABEL_STUDIO_API_KEY.",
    no_args_is_help=True,
)

_WITHOUT_NETWORKS = (
    inspect,
    undo,
    bundle,
    fiftyone,
    label_studio.connect,
    label_studio.status,
    label_studio.rollback,
)
_COMMANDS: dict[typer.Typer, tuple[Callable[..., None], ...]] = {
    app: (
        *(tag, demo, studio.app, inspect, train, annotate, locate, check, evaluate, search),
        *(prune, undo, serve, bundle, fiftyone, cvat),
    ),
    projects: (label_studio.connect, label_studio.push, label_studio.status, label_studio.rollback),
    benchmarks: (voc,),
}

for group, commands in _COMMANDS.items():
    for command in commands:
        group.command()(command if command in _WITHOUT_NETWORKS else runs_networks(command))
for name, command in answers.COMMANDS.items():
    history.command(name)(command)
app.add_typer(history, name="answers")
app.add_typer(projects, name="label-studio")
app.add_typer(benchmarks, name="benchmark")
