"""Review: the doubtful pictures and the suspect labels, worst first."""

import streamlit as st

from mklapps.studio.grid import Card, grid
from mklapps.studio.session import GRID, batch, save_answers
from mklvision import Workspace
from mklvision.labels import NO, YES, Label

_DOUBTFUL, _SUSPECT = "Doubtful pictures", "Suspect labels"


def show(workspace: Workspace) -> None:
    passed: set[tuple[str, str]] = st.session_state.setdefault("reviewed", set())

    def confirm(marks: list[Label]) -> None:
        save_answers(workspace, marks)
        passed.update((tag, digest) for tag, digest, _ in marks)

    kind = st.segmented_control(
        "Show",
        [_DOUBTFUL, _SUSPECT],
        default=_DOUBTFUL,
        required=True,
        label_visibility="collapsed",
    )
    if kind == _DOUBTFUL:
        task = "The model cannot decide these. Does each picture have the tag under it?"
        questions = batch("doubtful", lambda: workspace.doubtful(GRID, passed))
    else:
        task = "The model disagrees with these labels of yours. Click one to change it."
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
        st.write(task)
        grid(workspace, "review", cards, "judge", confirm)
    elif any(tag.can_tag for tag in workspace.tags()):
        st.success("There is nothing to review here.")
    else:
        st.info(
            "No tag is ready. Each needs a few of both yes and no: confirm a batch under Teach."
        )
