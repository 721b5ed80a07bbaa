"""The server's answers, as its OpenAPI document shows them."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from mklapps.server.naming import reads_names
from mklvision import Annotation, Located, Tagger

_REFUSALS = {
    400: "The body is malformed.",
    401: "The token is missing or wrong.",
    403: "A web page or a foreign host name was refused.",
    404: "There is no such thing here.",
    409: "Something needs setting up first.",
    413: "There are too many bytes, files, pixels or tags.",
    422: "The request lacks something.",
    503: "The queue is full. See Retry-After.",
}


class Problem(BaseModel):
    detail: str


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _REFUSALS[status]} for status in statuses}


class Health(BaseModel):
    status: Literal["UP"] = "UP"


class Result(BaseModel):
    """What the model says about one picture."""

    name: str = Field(description="The upload's file name.")
    status: str = Field(description="unreadable, unfamiliar, review, tagged or untagged.")
    tags: list[str] = Field(description="Those with a yes.")
    review: list[str]
    probabilities: dict[str, float] = Field(description="By tag, likeliest first.")
    decisions: dict[str, str] = Field(description="By tag: yes, review or no.")
    error: str | None = Field(description="Why the picture could not be read.")
    by: str = Field(description="Whose the decisions are: model, person or both.")
    by_person: list[str] = Field(description="The tags whose decision is a person's.")

    @classmethod
    def of(cls, name: str, a: Annotation, **more: Any) -> Self:
        return cls(
            name=name, status=a.status, tags=a.tags, review=a.to_review,
            probabilities=a.probabilities, decisions=a.decisions, error=a.error, by=a.by,
            by_person=[tag for tag in a.decisions if tag in a.by_people], **more,
        )  # fmt: skip


class Results(BaseModel):
    model: str = Field(description="The `id` of the model that answered.")
    results: list[Result] = Field(description="One for each upload, in order.")


class Detection(BaseModel):
    """One object. All is in pixels of the upright picture, from its top left corner."""

    tag: str
    score: float = Field(description="The tag's probability; less, for a further object.")
    box: tuple[float, float, float, float] = Field(description="x, y, width and height.")
    peak: tuple[float, float] = Field(description="The x and y where the tag's map is highest.")
    outline: list[tuple[float, float]] = Field(description="A polygon around the object.")


class LocatedResult(Result):
    """What the model says about one picture, and where."""

    width: int | None = Field(description="Of the upright picture, if it could be read.")
    height: int | None
    detections: list[Detection] = Field(description="The highest score first.")

    @classmethod
    def of_located(cls, name: str, located: Located) -> Self:
        width, height = located.size if located.annotation.error is None else (None, None)
        detections = [Detection(**vars(found)) for found in located.detections]
        return cls.of(name, located.annotation, width=width, height=height, detections=detections)


class LocatedResults(BaseModel):
    model: str = Field(description="The `id` of the model that answered.")
    results: list[LocatedResult] = Field(description="One for each upload, in order.")


class Description(BaseModel):
    id: str
    tags: list[str]
    pictures: int = Field(description="How many it learned from.")
    network: str | None = Field(description="The DINOv2 among `networks`.")
    networks: list[str] = Field(description="Those that it runs on each picture.")
    takes_tags: bool = Field(description="Whether a request may name its own `tags`.")
    locates: bool = Field(description="Whether it has maps, which /v1/locate needs.")
    name_weights: dict[str, float] = Field(
        description="Each name's share in its tag's score: 1 with no example, 0 if it misleads."
    )
    view_weights: dict[str, dict[str, float]]
    refused: str | None = Field(description="Why a newer model file is not in use.")

    @classmethod
    def of(cls, tagger: Tagger, refused: str | None) -> Self:
        model = tagger.model
        networks = {kind: each.name for kind, each in model.needed_config.networks.items()}
        return cls(
            id=model.fingerprint, tags=tagger.tags, pictures=len(model.labelled),
            network=networks.get("network"), networks=list(networks.values()),
            takes_tags=reads_names(tagger), name_weights=tagger.name_weights,
            locates=model.locator is not None, view_weights=tagger.view_weights, refused=refused,
        )  # fmt: skip
