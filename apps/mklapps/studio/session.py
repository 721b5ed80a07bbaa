"""What a tab remembers, and how it reports errors. Labels are never kept here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mklvision import MklvisionError, Workspace
from mklvision.labels import Label

PAGES = "pages"
GRID = 24
"""Pictures on the screen at a time."""

_NOTICE, _BATCHES = "notice", "batches"


def batch[Item](name: str, make: Callable[[], list[Item]]) -> list[Item]:
    """Return what was made under this name, so that a grid stays still while it is being marked."""
    batches = st.session_state.setdefault(_BATCHES, {})
    if not batches.get(name):
        batches[name] = make()
    return cast(list[Item], batches[name])


def forget_batches() -> None:
    st.session_state.pop(_BATCHES, None)


def save_answers(workspace: Workspace, marks: list[Label]) -> None:
    """Store a grid's marks. Another tab may have renamed or deleted their tags since."""
    names = {tag: workspace.store.successor(tag) for tag, _, mark in marks if mark}
    if gone := sorted(set(names.values()) - set(workspace.store.tags())):
        notify(f"{', '.join(gone)} had been deleted. It is back, with only these answers.")
    workspace.label((names[tag], digest, mark) for tag, digest, mark in marks if mark)
    forget_batches()


def act(function: Callable[..., object], *arguments: Any) -> Callable[[], None]:
    """Return a callback. It runs before the page is drawn, which then shows its error, if any."""

    def run() -> None:
        try:
            function(*arguments)
        except (MklvisionError, OSError) as error:
            notify(str(error), failed=True)

    return run


def notify(message: str, failed: bool = False) -> None:
    st.session_state[_NOTICE] = message, failed


def show_notice() -> None:
    with st.container():  # always there, so that what follows keeps its place and its state
        if notice := st.session_state.pop(_NOTICE, None):
            _box(*notice)


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except (MklvisionError, OSError) as error:
        _box(str(error), True)


def _box(message: str, failed: bool) -> None:
    # Streamlit's alerts take Markdown, and a message may hold a tag's or a file's name.
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.badge("Not done" if failed else "Done", color="red" if failed else "green")
        st.text(message)


def go_to(title: str, **query: str) -> None:
    st.switch_page(st.session_state[PAGES][title], query_params=query)


def choose_tag(workspace: Workspace) -> str | None:
    """Show a list of the tags. The choice is in the address, so it survives a reload."""
    names = workspace.store.tags()
    if not names:
        return None
    wanted = workspace.store.successor(st.query_params.get("tag", ""))
    st.session_state["tag"] = wanted if wanted in names else names[0]
    return st.selectbox(
        "Tag", names, key="tag", width=260, label_visibility="collapsed",
        on_change=lambda: st.query_params.update(tag=st.session_state["tag"]),
    )  # fmt: skip


def progress[Item](items: Iterable[Item], description: str, total: int, /) -> Iterator[Item]:
    bar = st.progress(0.0, description)
    for i, item in enumerate(items):
        if i % max(1, total // 50) == 0:
            bar.progress(min(i / max(total, 1), 1.0), description)
        yield item
    bar.empty()


@contextmanager
def on_disk(upload: UploadedFile) -> Iterator[Path]:
    """Yield an upload as a file with the same ending, for the readers that every interface uses."""
    with TemporaryDirectory() as folder:
        path = Path(
            folder,
            "upload" + "".join(c for c in Path(upload.name).suffix[:8] if c.isalnum() or c == "."),
        )
        path.write_bytes(upload.getvalue())
        try:
            yield path
        except MklvisionError as error:
            raise MklvisionError(str(error).replace(str(path.resolve()), upload.name)) from error
