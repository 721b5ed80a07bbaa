"""Review: the doubtful pictures and the suspect labels, worst first."""

import streamlit as st

from mklapps.studio.grid import Card, grid
from mklapps.studio.session import GRID, batch, forget_batches
from mklvision import Workspace
from mklvision.datasets import NO, YES
from mklvision.label_store import Label

_DOUBTFUL, _SUSPECT = "Doubtful pictures", "Suspect labels"


def show(workspace: Workspace) -> None:
    passed: set[tuple[str, str]] = st.session_state.setdefault("reviewed", set())

    def confirm(marks: list[Label]) -> None:
        workspace.label(mark for mark in marks if mark[2])
        passed.update((tag, digest) for tag, digest, _ in marks)
        forget_batches()

    kind = st.segmented_control(
        "Show",
        [_DOUBTFUL, _SUSPECT],
        default=_DOUBTFUL,
        required=True,
        label_visibility="collapsed",
    )
    if kind == _DOUBTFUL:
        st.write("The model cannot decide these. Does each picture have the tag under it?")
        questions = batch("doubtful", lambda: workspace.doubtful(GRID, passed))
    else:
        st.write(
            "The model disagrees with these labels of yours. Each shows your answer; click to change it."
        )
        questions = batch("suspects", lambda: workspace.suspects(GRID, passed))
    cards = [
        Card(
            q.digest,
            f"{q.tag}? {q.probability:.0%}",
            q.tag,
            q.label or (YES if q.is_likely else NO),
        )
        for q in questions
    ]
    if cards:
        grid(workspace, "review", cards, "judge", confirm)
    elif any(tag.estimate for tag in workspace.tags()):
        st.success("There is nothing to review here.")
    else:
        st.info("Teach a tag first: it needs a few of both yes and no.")
