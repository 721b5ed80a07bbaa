"""Export: tags as files or into sidecars, and the model."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from mklapps.studio.session import notify, progress, reported
from mklvision import MklvisionError, Tagger, Workspace, undo_sidecars, write_annotations
from mklvision.export import ARGUMENT_FILE, SidecarCounts, SidecarWriter, write_coco
from mklvision.workspace import annotations

_PROGRAMS = {"digiKam or darktable": None, "Lightroom": "lightroom"}
_PREVIEWED = 1000


def show(workspace: Workspace) -> None:
    if not workspace.tags():
        st.info("Teach a tag first.")
        return
    if workspace.catalogue.is_busy:
        st.warning("Indexing is not finished. An export holds only the pictures that are indexed.")
    if young := [tag.name for tag in workspace.tags() if not tag.can_tag]:
        st.warning("Some tags need more examples before the model gives them to any picture:")
        st.text(", ".join(young))
    folder = workspace.store.path.with_suffix(".exports")
    folder.mkdir(exist_ok=True)

    st.subheader("Files", anchor=False)
    st.write("Your own labels, and the model's tags for the other pictures.")
    with st.container(horizontal=True):
        _download(
            "Download CSV",
            folder / "tags.csv",
            lambda p: write_annotations(annotations(workspace), p),
        )
        _download(
            "Download COCO JSON",
            folder / "tags.json",
            lambda p: write_coco(annotations(workspace), p),
        )

    st.subheader("Sidecars for your photo program", anchor=False)
    with reported():
        _sidecars(workspace, folder / ARGUMENT_FILE)

    st.subheader("The model", anchor=False)
    st.write("For `mklvision annotate` and `locate`. It gives the same tags as you see here.")
    if st.button("Make the model file"):
        with reported():
            Tagger(workspace.model(progress)).save(model := folder / "model.mklv")
            st.download_button(
                "Download the model",
                model.read_bytes,
                model.name,
                on_click="ignore",
                type="primary",
            )
    st.caption("This file has a copy of your labels, and every command takes it as DATA:")
    st.code(str(workspace.store.path), language=None, wrap_lines=True)


def _download(label: str, path: Path, write: Callable[[Path], None]) -> None:
    def content() -> bytes:
        write(path)
        return path.read_bytes()

    st.download_button(label, content, path.name, on_click="ignore")


def _sidecars(workspace: Workspace, arguments: Path) -> None:
    st.write("Each yes goes into an XMP file beside its picture. Pictures are never changed.")
    st.caption(
        "A tag of ours that is now a no goes. "
        "After renaming or deleting a tag, take ours out first."
    )
    if workspace.catalogue.is_away:
        raise MklvisionError("Sidecars cannot be written while the folder is away.")
    program = _PROGRAMS[
        st.radio("Program", list(_PROGRAMS), horizontal=True, label_visibility="collapsed")
    ]
    with st.container(horizontal=True):
        previewing, undoing = st.button("Preview the changes"), st.button("Take our tags out again")
    if undoing:
        _report(undo_sidecars(workspace.folder, arguments), "Removed our tags from", arguments)
    if previewing:
        # What is written is what was shown, even if a second tab has taught more since.
        st.session_state["previewed"] = program, list(annotations(workspace))
    if st.session_state.get("previewed", [0])[0] != program:
        return
    said, writer = st.session_state["previewed"][1], SidecarWriter(program, arguments)
    if not previewing and st.session_state.get("write sidecars"):
        for _ in progress(writer.passing(said), "Writing sidecars", len(said)):
            pass
        _report(writer.outcome, "Updated the tags in", arguments)
    elif previewing:
        changes = list(writer.preview(progress(said, "Reading sidecars", len(said))))
        rows = [
            {
                "File": str(path.relative_to(workspace.folder)),
                "Tags to add": ", ".join(tags),
                "Tags to remove": ", ".join(noes),
                "Is new": not path.exists(),
            }
            for path, tags, noes in changes[:_PREVIEWED]
        ]
        if rows and program:
            st.caption(
                "Lightroom reads sidecars only for RAW files. You get a command for the rest."
            )
        if rows:
            st.button(
                f"Write the tags for {len(changes):,} files", key="write sidecars", type="primary"
            )
            st.dataframe(rows, hide_index=True, height=min(250, 38 + 35 * len(rows)))
        else:
            st.success("The sidecars have all these tags already.")


def _report(outcome: SidecarCounts, done: str, arguments: Path) -> None:
    lines = [f"{done} {outcome.sidecars:,} sidecars."]
    if outcome.for_exiftool:
        lines.append(
            f"For {outcome.for_exiftool:,} pictures Lightroom reads only the file itself. To "
            "change "
            f'them, run: exiftool -@ "{arguments}"'
        )
    if outcome.failed:
        lines.append(
            f"{outcome.failed:,} are damaged or may not be written; the terminal lists them."
        )
    notify("\n".join(lines), failed=bool(outcome.failed))
    st.rerun()
