"""`mklvision label-studio`: connect a project, fill it with predictions, and manage its models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mklapps.cli.options import Storage, Token
from mklapps.terminal import printable, say, show_progress
from mklvision import MklvisionError

if TYPE_CHECKING:
    from mklapps.plugins.label_studio.client import Studio
    from mklapps.plugins.label_studio.versions import Versions

Project = Annotated[
    str, Argument(help="The address of its page, such as http://localhost:8080/projects/1.")
]


def connect(
    project: Project,
    server: Annotated[
        str, Option(metavar="URL", help="That of `serve`.")
    ] = "http://127.0.0.1:9090",
    seen_as: Annotated[
        str | None, Option(metavar="URL", help="The server's address for Label Studio, if another.")
    ] = None,
    token: Token = None,
) -> None:
    """Connect a project to a running server, and check each link."""
    from mklapps.plugins.label_studio import connecting
    from mklapps.server.tokens import checked, stored_token

    token = checked(token, "The token") if token else stored_token()
    for line in connecting.connect(*_open(project), server, token, seen_as):
        say(line)


def push(
    project: Project,
    model: Annotated[Path | None, Option(help="A file.", show_default="the project's own")] = None,
    storage: Storage = None,
    config: Annotated[
        str, Option(metavar="PRESET|FILE", help="For the choices' names, until there is a model.")
    ] = "default",
) -> None:
    """Store a prediction for every task, in place of our own stale ones."""
    from mklapps.plugins.label_studio import pushing
    from mklvision import Tagger, load_config

    tagger = Tagger.load(model) if model else None
    pushed = pushing.push(*_open(project, storage), tagger, load_config(config), show_progress)
    say(
        f"Stored {pushed.stored} predictions as {pushed.version}, and removed {pushed.removed} "
        f"stale ones. {pushed.current} were there already."
    )


def status(project: Project) -> None:
    """List a project's models, and say how its last training went."""
    history = _versions(project).history()
    for version in history.versions:
        quality = "names alone" if version.map is None else f"{100 * version.map:.1f} mAP"
        print(
            f"Version {version.number}, {version.made:%Y-%m-%d %H:%M} UTC: {len(version.tags)} "
            f"tags, {version.pictures} pictures, {quality}"
        )
    print(printable(history.outcome))


def rollback(project: Project) -> None:
    """Drop a project's model for the one before it."""
    say(_versions(project).roll_back())


def _open(project: str, storage: list[str] | None = None) -> tuple[Studio, int]:
    from mklapps.plugins.label_studio.client import Studio, split_address

    base, number = split_address(project)
    if number is None:
        raise MklvisionError("Give the address of a project's page, which ends like /projects/1.")
    return Studio.at(base, storage or ()), number


def _versions(project: str) -> Versions:
    from mklapps.plugins.label_studio.projects import uid_of, versions_of

    studio, number = _open(project)
    return versions_of(uid_of(studio.project(number)))
