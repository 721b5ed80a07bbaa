"""Understand: how good each tag is, what it relies on, and what decided one picture."""

from collections.abc import Mapping

import streamlit as st

from mklapps.studio.grid import Card, grid
from mklapps.studio.pictures import show_judgement
from mklapps.studio.session import choose_tag
from mklvision import MklvisionError, Workspace
from mklvision.labels import NO, YES
from mklvision.learning import percent
from mklvision.workspace import Tag

_EXAMPLES = 4
_VIEWS = {
    "overall": "the scene as a whole",
    "name": "how well the tag's name describes it",
    "subject": "what it is a picture of",
    "region": "what its regions show",
    "extremes": "its strongest features",
    "words": "how much there is of each pattern",
    "parts": "the best match of each small part",
    "colour": "its colours",
    "gradients": "its edges",
    "texture": "its fine surface",
    "contrast": "its light and dark specks",
    "fisher": "its local shapes",
    "spots": "small things that stand out",
}


def show(workspace: Workspace) -> None:
    tags = workspace.tags()
    if not tags:
        st.info("Teach a tag first.")
        return
    picture = st.query_params.get("picture")
    if picture not in workspace.catalogue.places:
        picture = None
        st.subheader("How good are the tags?", anchor=False)
        st.dataframe(
            list(map(_summary, tags)), hide_index=True, height=min(290, 38 + 35 * len(tags))
        )
        st.caption(
            "Precision: how often the model's yes is right. Recall: how many of a tag's pictures "
            "get one. Both are cautious estimates for the whole collection, with 95% intervals."
        )
    else:
        _picture(workspace, picture)

    st.subheader("What decided it?" if picture else "What does a tag rely on?", anchor=False)
    tag = workspace.tag(choose_tag(workspace) or "")
    if tag is None or not tag.classifier.beta.any():
        st.info("This tag needs an example, and other pictures to tell it from.")
    elif picture is None:
        _bars(tag.classifier.shares, "Share of the weight")
        st.caption("To see what decided one picture, click it under Browse.")
    else:
        explanation = tag.explain(workspace.features(picture, tag.space), picture)
        _bars(explanation.views, "Against the tag  ←  0  →  for the tag")
        for title, sign in (("Your examples that speak for it", 1), ("And against it", -1)):
            examples = [digest for digest, pull in explanation.examples[::sign] if pull * sign > 0]
            if examples:
                st.write(title)
                grid(workspace, title, [Card(digest) for digest in examples[:_EXAMPLES]])


def _picture(workspace: Workspace, digest: str) -> None:
    jpeg: bytes | str
    try:
        jpeg = workspace.catalogue.show(digest)
    except MklvisionError as error:
        jpeg = str(error)
    said = workspace.judge(digest)
    if said and "tag" not in st.query_params:
        st.query_params["tag"] = next(iter(said))
    st.button("← All tags", type="tertiary", on_click=st.query_params.clear)
    show_judgement(jpeg, workspace.catalogue.name_of(digest), said)


def _summary(tag: Tag) -> dict[str, object]:
    e = tag.estimate
    return {
        "Tag": tag.name,
        "Precision": percent(e.precision, e.precision_interval) if e else "-",
        "Recall": percent(e.recall, e.recall_interval) if e and e.precision else "-",
        "State": "good enough" if e and e.is_good else "keep teaching",
        "Labelled yes": tag.count(YES),
        "Labelled no": tag.count(NO),
        "Tagged in all": int((tag.decisions == YES).sum()),
    }


def _bars(values: Mapping[str, float], title: str) -> None:
    chart = {
        "mark": {"type": "bar", "tooltip": True},
        "encoding": {
            "y": {"field": "View", "type": "nominal", "sort": None, "title": None},
            "x": {
                "field": "Value",
                "type": "quantitative",
                "title": title,
                "axis": {"tickCount": 5},
            },
        },
    }
    rows = [
        {"View": name, "Value": values[name]} for name in sorted(values, key=lambda n: -values[n])
    ]
    st.vega_lite_chart(rows, chart, height=60 + 22 * len(rows), width=640)
    known = [
        f"**{word}**: {text}" for word, text in _VIEWS.items() if any(word in v for v in values)
    ]
    st.caption("A view is one way of looking at a picture. " + "; ".join(known) + ".")
