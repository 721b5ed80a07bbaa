"""A grid to pick a tag's first examples from: a varied sample, or the pictures like one of them."""

from collections.abc import Callable

import streamlit as st

from mklapps.studio.grid import Card, grid
from mklapps.studio.session import GRID, batch, forget_batches
from mklvision import Workspace
from mklvision.labels import Label


def pick_examples(workspace: Workspace, tag: str | None, then: Callable[[str], object]) -> None:
    """With no `tag`, ask for its name. `then` is called with the name once examples are stored."""
    seen: set[str] = st.session_state.setdefault("sampled", set())
    example = st.session_state.get("example")

    def search(digest: str | None) -> None:
        seen.update(digests if example is None else ())
        if len(seen) + GRID > len(workspace.catalogue.files):
            seen.clear()
        st.session_state["example"] = digest
        forget_batches()

    def save(marks: list[Label]) -> None:
        name = workspace.store.spelling(marks[0][0])
        workspace.label(mark for mark in marks if mark[2])  # the others were not looked at
        search(None)
        then(name)

    if example is None or workspace.catalogue.space is None:
        digests = batch("sample", lambda: workspace.sample(GRID, seen))
    else:
        digests = batch("like", lambda: workspace.like(example, GRID))
    cards = [Card(digest, tag=tag or "", mark=int(digest == example)) for digest in digests]
    ask = "Name a tag, such as dog" if tag is None else None
    grid(workspace, "pick", cards, "pick", save, "Save examples", ask, search)
    st.button("Show other pictures", on_click=search, args=[None])
