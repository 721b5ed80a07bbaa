"""Browse: filter by tags, search by an example, and see a new picture's tags."""

import streamlit as st

from mklapps.studio.grid import Card, grid
from mklapps.studio.pictures import show_judgement
from mklapps.studio.session import GRID, on_disk
from mklvision import Workspace
from mklvision.pictures import thumbnail

_MOST_LIKE = 20 * GRID


def show(workspace: Workspace) -> None:
    catalogue = workspace.catalogue
    left, right = st.columns(2, vertical_alignment="top")
    names = left.multiselect(
        "Show pictures with all these tags", workspace.store.tags(), placeholder="Any"
    )
    example = st.query_params.get("like")
    upload = right.file_uploader(
        "Drop in a picture, to see its tags and others like it", key=f"upload {example}"
    )
    if upload is not None:
        with on_disk(upload) as path:
            said, digests = workspace.judge(path), workspace.like(path, _MOST_LIKE, names)
            show_judgement(thumbnail(path, 320 * 240), upload.name, said)
        st.write("Pictures like it:")
    elif example in catalogue.places:
        digests = workspace.like(example, _MOST_LIKE, names)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"Pictures like {catalogue.name_of(example)}", width="content")
            st.button("Show all", on_click=st.query_params.clear)
    else:
        digests = workspace.having(names)

    with st.container(horizontal=True, vertical_alignment="center"):
        pages = max(1, -(-len(digests) // GRID))
        page = st.number_input(
            "Page",
            1,
            pages,
            width=140,
            label_visibility="collapsed",
            key=f"page {names} {example} {upload and upload.file_id}",
        )
        st.caption(
            f"Page {page} of {pages:,}; {len(digests):,} pictures. Click one to see why it has "
            "its tags."
        )
    shown = digests[(page - 1) * GRID : page * GRID]
    captions = workspace.tags_of(shown)
    grid(
        workspace,
        "browse",
        [Card(d, ", ".join(tags) or "–") for d, tags in zip(shown, captions, strict=True)],
    )

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Look for new or moved pictures", on_click=catalogue.refresh)
    if unreadable := dict(catalogue.unreadable):
        with st.expander(f"Unreadable pictures: {len(unreadable):,}"):
            st.text("\n".join(f"{path}: {why}" for path, why in sorted(unreadable.items())[:500]))
