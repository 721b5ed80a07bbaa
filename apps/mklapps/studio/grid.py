"""A grid of pictures that are marked in the browser, and sent back in one action."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache
from importlib import resources
from typing import Any, Literal, NamedTuple

import streamlit as st

from mklapps.studio.session import act, go_to
from mklvision import MklvisionError, Workspace
from mklvision.labels import Label


class Card(NamedTuple):
    digest: str
    caption: str = ""
    tag: str = ""
    """The tag that a mark on it answers."""
    mark: int = 0
    """1 for yes, -1 for no, 0 for neither."""


Mode = Literal["pick", "judge", "show"]
"""A click turns neither into yes; or yes into no; or opens the picture."""


@cache
def _component() -> Any:
    js, css = (
        resources.files(__package__).joinpath(f"grid.{k}").read_text("utf-8") for k in ("js", "css")
    )
    return st.components.v2.component("mklvision_grid", js=js, css=css)


def grid(
    workspace: Workspace,
    name: str,
    cards: Sequence[Card],
    mode: Mode = "show",
    confirm: Callable[[list[Label]], object] | None = None,
    button: str = "Confirm",
    ask: str | None = None,
    like: Callable[[str], object] | None = None,
) -> None:
    """Show cards. `confirm` gets every card's mark, and `like` the picture to find more of.

    With `ask` there is a field for a tag's name, which then stands in the marks. "More like this"
    leads to Browse, unless `like` is given.
    """
    key = f"grid {name}"

    def confirmed() -> None:
        # The marks name their pictures and tags, so a grid that has gone stale cannot mislabel.
        if confirm is not None and (marks := st.session_state[key]["confirm"]) is not None:
            confirm([(str(tag), str(digest), int(mark)) for tag, digest, mark in marks])

    def liked() -> None:
        if like is not None and (digest := st.session_state[key]["like"]):
            like(digest)

    shown = [card._asdict() | _picture(workspace, card.digest) for card in cards]
    identity = hashlib.sha256(json.dumps([[c.digest, c.tag] for c in cards]).encode()).hexdigest()
    result = _component()(
        key=key,
        data={"id": identity, "cards": shown, "mode": mode, "button": button, "ask": ask},
        on_confirm_change=act(confirmed),
        on_like_change=act(liked),
        on_open_change=lambda: None,
    )
    if result.open:
        go_to("Understand", picture=result.open)
    if result.like and like is None:
        go_to("Browse", like=result.like)


def _picture(workspace: Workspace, digest: str) -> dict[str, str]:
    name = workspace.catalogue.name_of(digest)
    try:
        data = base64.b64encode(workspace.catalogue.show(digest)).decode()
    except MklvisionError as error:
        return {"name": name, "problem": str(error)}
    return {"name": name, "image": f"data:image/jpeg;base64,{data}"}
