"""What is on every page: the navigation, the state of indexing, and undo."""

import math
import time
from functools import partial

import streamlit as st

from mklapps.studio.screens import browse, export, review, start, teach, understand
from mklapps.studio.session import PAGES, act, forget_batches, reported, show_notice
from mklvision import Workspace
from mklvision.views import current_download

_SCREENS = {
    "Start": start,
    "Teach": teach,
    "Review": review,
    "Browse": browse,
    "Understand": understand,
    "Export": export,
}
_DOUBLE_CLICK = 0.5  # seconds
_STYLE = "<style>.stMainBlockContainer { padding: 4.2rem min(4vw, 3rem) 3rem }</style>"


def show(workspace: Workspace) -> None:
    st.set_page_config(page_title="mklvision", layout="wide")
    st.html(_STYLE)
    pages = {
        title: st.Page(
            partial(screen.show, workspace),
            title=title,
            url_path=title.lower(),
            default=screen is start,
        )
        for title, screen in _SCREENS.items()
    }
    st.session_state[PAGES] = pages
    page = st.navigation(list(pages.values()), position="top")
    with reported():
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.fragment(_status, run_every=1.5)(workspace)
            _undo(workspace)
        show_notice()
        page.run()


def _status(workspace: Workspace) -> None:
    catalogue = workspace.catalogue
    total = len(catalogue.files)
    state = catalogue.is_away, catalogue.space is None, catalogue.failure, catalogue.changes
    if (before := st.session_state.setdefault("catalogue state", state)) != state:
        st.session_state["catalogue state"] = state
        if before[0]:  # the drive is back, perhaps with other pictures
            catalogue.refresh()
        st.rerun()
    if catalogue.is_away:
        st.warning("The pictures' folder is not there. Work is paused, and every label is kept.")
    elif download := current_download():
        st.progress(min(download.done / download.total, 1.0), f"{download}. This is done once.")
    elif catalogue.failure:
        st.text(f"Indexing stopped: {catalogue.failure}")
        st.button("Try again", on_click=catalogue.refresh)
    elif catalogue.is_busy:
        done = min(catalogue.done, total - 1)  # the last steps come after the last picture
        st.progress(
            max(done, 0) / max(total, 1),
            f"Indexing: {done:,} of {total:,} pictures. You can label already.",
        )
    else:
        unreadable = f", {len(catalogue.unreadable):,} unreadable" if catalogue.unreadable else ""
        st.caption(f"All {total:,} pictures are indexed{unreadable}.")


def _undo(workspace: Workspace) -> None:
    def undo(number: int) -> None:
        if time.monotonic() - st.session_state.get("undone at", -math.inf) > _DOUBLE_CLICK:
            workspace.store.undo(number)
            workspace.catalogue.refresh()  # an import may have brought pictures from elsewhere
            st.session_state["undone at"] = time.monotonic()
            forget_batches()

    if last := workspace.store.last_action():
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            st.text(f"Last: {last[1][:60]}", width="content")
            st.button("Undo", key=f"undo {last[0]}", on_click=act(undo, last[0]))
