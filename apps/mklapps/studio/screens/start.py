"""Start: a first tag from a varied sample, or labels that exist already."""

from contextlib import nullcontext
from typing import Any

import streamlit as st

from mklapps.studio.picking import pick_examples
from mklapps.studio.session import forget_batches, go_to, notify, on_disk, progress, reported
from mklvision import Workspace

_OPTIONS = (
    "split",
    "images",
    "labels",
    "tags",
    "picture-column",
    "tag-column",
    "tag-separator",
    "sheet",
)
_LISTS = {"tags": "tags", "tag-column": "tag_columns"}


def show(workspace: Workspace) -> None:
    if taught := st.session_state.pop("just taught", None):
        go_to("Teach", tag=taught)
    ways = "Teach a new tag", "Import labels that you have"
    if (
        st.segmented_control(
            "Begin", ways, default=ways[0], required=True, label_visibility="collapsed"
        )
        == ways[1]
    ):
        _import(workspace)
        return
    st.write(
        "Name the tag, click a few pictures that have it, and save. If you see only one, ask "
        "for more like it."
    )
    pick_examples(workspace, None, lambda name: st.session_state.update({"just taught": name}))


def _import(workspace: Workspace) -> None:
    with st.form("import", border=False):
        st.write(
            "A folder per tag, photo keywords, a spreadsheet, or an export of a labelling tool."
        )
        place = st.text_input("A folder or file on this computer", str(workspace.folder))
        upload = st.file_uploader("Or a label file")
        st.caption("Fill these in only if a message asks for one.")
        reading: dict[str, Any] = {}
        with st.container(horizontal=True):
            for name in _OPTIONS:
                if text := st.text_input(f"`--{name}`", width=220).strip():
                    reading[_LISTS.get(name, name.replace("-", "_"))] = (
                        [text] if name in _LISTS else text
                    )
        if st.form_submit_button("Import", type="primary"):
            with reported(), on_disk(upload) if upload else nullcontext(place) as source:
                count, notices = workspace.import_labels(source, progress=progress, **reading)
                notify("\n".join([f"Imported {count:,} labels.", *notices]))
                forget_batches()
                go_to("Teach")
