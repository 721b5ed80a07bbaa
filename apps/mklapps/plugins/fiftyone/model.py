"""A tagger as a FiftyOne model."""

from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Self

import fiftyone as fo
from fiftyone.core.models import SamplesMixin

from mklvision import Annotation, Tagger
from mklvision.base import Config, PathLike

MARK = "mklvision"
"""The label tag of our predictions. They are not learned from until a person removes it."""


def classifications(annotation: Annotation, least: float | None = None) -> Any:
    if annotation.error is not None:
        return None
    labels = [
        fo.Classification(
            label=tag,
            confidence=annotation.probabilities[tag],
            decision=annotation.decisions[tag],
            by=annotation.giver(tag),
            tags=[MARK],
        )
        for tag in annotation.suggested(least)
    ]
    return fo.Classifications(classifications=labels, given_by=MARK)


class Model(SamplesMixin, fo.Model):  # type: ignore[misc]
    """Reads each sample's own file, so that it gets the probabilities that `annotate` gives."""

    media_type, ragged_batches, transforms, preprocess = "image", False, None, False

    def __init__(self, model: Tagger | PathLike) -> None:
        SamplesMixin.__init__(self)
        self.tagger = model if isinstance(model, Tagger) else Tagger.load(model)
        self.config = SimpleNamespace(confidence_thresh=None)

    @classmethod
    def from_names(
        cls, names: Sequence[str] | Mapping[str, str], config: Config | PathLike = "default"
    ) -> Self:
        """Return a model for tags with no example. The arguments are those of `Tagger`'s method."""
        return cls(Tagger.from_names(names, config))

    def predict(self, arg: Any, sample: Any = None) -> Any:
        return self.predict_all([arg], None if sample is None else [sample])[0]

    def predict_all(self, args: Iterable[Any], samples: Sequence[Any] | None = None) -> list[Any]:
        files = samples and all(sample.media_type == "image" for sample in samples)
        pictures = [sample.filepath for sample in samples] if samples and files else list(args)
        least = self.config.confidence_thresh
        return [classifications(annotation, least) for annotation in self.tagger.stream(pictures)]
