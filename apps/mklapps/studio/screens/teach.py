"""Teach: confirm or reject a grid of suggestions."""

import streamlit as st

from mklapps.studio.grid import Card, grid
from mklapps.studio.picking import pick_examples
from mklapps.studio.session import GRID, act, batch, choose_tag, forget_batches, go_to, save_answers
from mklvision import Workspace
from mklvision.labels import NO, YES, Label
from mklvision.learning import percent
from mklvision.workspace import Tag


def show(workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = choose_tag(workspace)
        if st.button("New tag", type="secondary" if name else "primary"):
            go_to("Start")
        if name is not None:
            _edit(workspace, name)
    if name is None:
        st.info("There is no tag yet. Start one from a few examples.")
        return
    if (tag := workspace.tag(name)) is None:
        st.info(
            "Your examples are saved. Suggestions come as soon as the first pictures are indexed."
        )
        return
    _standing(workspace, tag)
    if not tag.count(YES):
        st.write("Click a few pictures that have this tag.")
        pick_examples(workspace, name, lambda _: None)
        return
    skipped: set[str] = st.session_state.setdefault("skipped", {}).setdefault(name, set())

    def confirm(marks: list[Label]) -> None:
        save_answers(workspace, marks)
        skipped.update(digest for _, digest, mark in marks if not mark)

    def more_like(digest: str) -> None:
        forget_batches()
        batch(f"teach {name}", lambda: workspace.suggestions(name, GRID, skipped, like=digest))

    questions = batch(f"teach {name}", lambda: workspace.suggestions(name, GRID, skipped))
    cards = [
        Card(
            q.digest,
            "" if q.probability is None else f"{q.probability:.0%}",
            name,
            YES if q.is_likely else NO,
        )
        for q in questions
    ]
    if cards:
        grid(workspace, "teach", cards, "judge", confirm, like=more_like)
    elif workspace.catalogue.is_busy:
        st.info("More suggestions come as pictures are indexed.")
        st.button("Look again")
    elif skipped:
        st.info("Only the pictures that you skipped are left.")
        st.button("Show them again", on_click=skipped.clear)
    else:
        st.success("Every picture is labelled for this tag.")


def _standing(workspace: Workspace, tag: Tag) -> None:
    estimate, said = tag.estimate, f"{tag.count(YES)} yes and {tag.count(NO)} no so far."
    with st.container(horizontal=True, vertical_alignment="center"):
        if estimate is None or estimate.precision is None:
            st.badge("Learning", color="gray")
            state = "Its precision is not known" if tag.can_tag else "It tags nothing by itself"
            st.write(f"{said} {state} yet. Correct the marks below, and confirm.")
        else:
            good = estimate.is_good
            st.badge(
                "Good enough" if good else "Keep teaching", color="green" if good else "orange"
            )
            st.write(
                f"{said} A yes is right in about "
                f"{percent(estimate.precision, estimate.precision_interval)} "
                f"of cases, and finds about {estimate.recall:.0%}."
            )
        if (proposed := workspace.next_tag(tag.name)) not in (None, tag.name):
            st.text(f"Best taught next: {proposed}", width="content")
            st.button("Switch", on_click=lambda: st.query_params.update(tag=str(proposed)))


def _edit(workspace: Workspace, name: str) -> None:
    store, state = workspace.store, st.session_state

    def rename() -> None:
        st.query_params["tag"] = store.rename(name, state[f"name {name}"])

    def merge() -> None:
        store.merge(name, into := state[f"into {name}"])
        st.query_params["tag"] = into
        forget_batches()

    if not (popover := st.popover("Edit tag", on_change="rerun", key=f"edit {name}")).open:
        return
    with popover:
        with st.form(f"rename {name}", border=False):
            st.text_input("New name", name, key=f"name {name}")
            st.form_submit_button("Rename", on_click=act(rename))
        if others := [tag for tag in store.tags() if tag != name]:
            st.selectbox("Merge into", others, key=f"into {name}")
            st.button("Merge", on_click=act(merge))
        st.button("Delete this tag", on_click=act(store.delete, name))
        st.caption("Each of these can be undone.")
