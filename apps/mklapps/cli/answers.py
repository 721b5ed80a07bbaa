"""`mklvision answers`: the history of people's answers."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mklapps.cli.options import Json
from mklapps.terminal import say
from mklvision.base import counted

_Pictures = Annotated[list[Path] | None, Argument(help="Picture files or folders.")]
_Tags = Annotated[
    list[str] | None,
    Option("--tag", "--tags", metavar="TAG,...", help="Only these tags; * matches anything."),
]
_Number = Annotated[int | None, Argument(help="An action's number, from `answers list`.")]


def list_answers(pictures: _Pictures = None, tags: _Tags = None, as_json: Json = False) -> None:
    """List the actions in the history. With pictures or --tag, list the answers that hold."""
    from mklapps.cli.tables import print_records
    from mklvision.labels import History, held_answers

    records: list[dict[str, Any]]
    with History() as history:
        if pictures or tags:
            records = [
                {
                    "path": path and str(path),
                    "tag": answer.tag,
                    "answer": "yes" if answer.label > 0 else "no",
                    "time": _when(answer.time),
                    "origin": action.origin,
                    "action": action.number,
                }
                for path, answer, action in held_answers(history, pictures or (), tags or ())
            ]
        else:
            records = [
                {
                    "action": action.number,
                    "time": _when(action.time),
                    "origin": action.origin,
                    "answers": action.answers,
                    "description": action.description,
                    "undone": action.undone,
                }
                | ({"source": action.source and str(action.source)} if as_json else {})
                for action in history.actions()
            ]
    if as_json:
        print(json.dumps(records, indent=2))
    elif records:
        print_records(records)
    else:
        say("There are no answers.")


def undo(number: _Number = None) -> None:
    """Take back the last action, or the one with this number."""
    from mklvision.labels import History

    with History() as history:
        action = history.undo(number)
    say(f"Undid action {action.number}, {action.description}: {counted(action.answers, 'answer')}.")
    say("A model that has learned from them forgets them at its next `train --from`.")


def redo(number: _Number = None) -> None:
    """Restore the action that was undone last, or the one with this number."""
    from mklvision.labels import History

    with History() as history:
        action = history.redo(number)
    say(f"Redid action {action.number}, {action.description}: {counted(action.answers, 'answer')}.")


def forget(pictures: _Pictures = None, tags: _Tags = None) -> None:
    """Forget the answers for some pictures or tags, so that the model decides them again."""
    from mklvision.labels import History, forget_answers

    with History() as history:
        action = forget_answers(history, pictures or (), tags or ())
    say(
        f"Forgot {counted(action.answers, 'answer')}. "
        f"`mklvision answers undo {action.number}` takes that back."
    )


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_answers,
    "undo": undo,
    "redo": redo,
    "forget": forget,
}


def _when(time: float) -> str | None:
    """Return a local time. Earlier releases kept none."""
    return datetime.fromtimestamp(time).astimezone().isoformat(" ", "seconds") if time else None
