"""One picture beside what the model says of it."""

from collections.abc import Mapping

import streamlit as st

from mklvision.model import WORDS


def show_judgement(jpeg: bytes | str, name: str, said: Mapping[str, tuple[float, int]]) -> None:
    """`jpeg` is the picture, or why it cannot be shown."""
    left, right = st.columns([1, 2])
    if isinstance(jpeg, bytes):
        left.image(jpeg)
    left.text(name if isinstance(jpeg, bytes) else f"{name}: {jpeg}")
    if not said:
        right.info("No tag is learned well enough yet to judge it.")
        return
    right.dataframe(
        [
            {"Tag": tag, "Probability": round(p, 2), "Decision": WORDS[d]}
            for tag, (p, d) in said.items()
        ],
        column_config={
            "Probability": st.column_config.ProgressColumn(
                format="percent", min_value=0, max_value=1
            )
        },
        hide_index=True,
        height=min(250, 38 + 35 * len(said)),
    )
